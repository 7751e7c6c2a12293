"""Users' functions, which a file names but does not hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from bayes_emul.data.errors import DataError

_Function = Callable[..., Any]


class AbsentFunction:
    """Stands in for a function that was not given to `load`, and asks for it when called."""

    def __init__(self, name: str, argument: str) -> None:
        self.__name__, self.argument = name, argument

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise DataError(
            f"This needs the function {self.__name__!r}, and a saved file holds no code. "
            f"Load the file with be.load(path, {self.argument})."
        )


@dataclass
class FunctionSupply:
    """Hands the functions given to `load` to the places that held them."""

    simulator: _Function | Mapping[str, _Function] | None
    constraints: Sequence[_Function]

    def __post_init__(self) -> None:
        self._constraints = iter(self.constraints)
        self._saved: dict[str, str] = {}

    def supply(self, name: str, owner: str, experiment: str) -> _Function:
        """The function that was called `name` in an object tagged `owner`."""
        if owner == "Constraint":
            return next(self._constraints, AbsentFunction(name, "constraints=[...]"))
        self._saved[experiment] = name
        if isinstance(self.simulator, Mapping):
            given = self.simulator.get(experiment)
        else:
            given = self.simulator
        argument = f"{{{experiment!r}: function}}" if experiment else "function"
        return given or AbsentFunction(name, f"simulator={argument}")

    def check_all_used(self) -> None:
        """Refuse a function that has no place, or that would fill the places of several."""
        if next(self._constraints, None) is not None:
            raise DataError("constraints= has more functions than this fit had. Give only those.")
        if self.simulator is None:
            return
        if not self._saved:
            raise DataError("This fit has no function as its simulator. Leave out simulator=.")
        if isinstance(self.simulator, Mapping):
            fits = set(self.simulator) <= set(self._saved)
        else:
            fits = len(self._saved) == 1
        if not fits:
            names = ", ".join(f"{key!r}: {name}" for key, name in self._saved.items())
            raise DataError(f"Give a function for each experiment: simulator={{{names}}}.")
