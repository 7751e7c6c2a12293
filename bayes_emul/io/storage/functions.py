"""Users' functions, which a file names but does not hold."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from bayes_emul.data.errors import DataError
from bayes_emul.io.storage.schema import Record, records_in

_Function = Callable[..., Any]
Simulators = _Function | Mapping[str, _Function] | None


class AbsentFunction:
    """Stands in for a function that was not given to `load`, and asks for it when called."""

    def __init__(self, name: str, argument: str) -> None:
        self.__name__, self.argument = name, argument

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise DataError(
            f"This needs the function {self.__name__!r}, and a saved file holds no code. "
            f"Load the file with be.load(path, {self.argument})."
        )


def supply_functions(fit: Record, simulator: Simulators, constraints: Sequence[_Function]) -> None:
    """Put the functions given to `load` where the record has their names."""
    statement = fit.fields["calibration"].fields if fit.kind == "posterior" else {}
    simulators = {
        name: each.fields["simulator"] for name, each in statement.get("experiments", {}).items()
    }
    _supply_simulators(
        {k: v.fields for k, v in simulators.items() if v.kind == "function"}, simulator
    )
    places = [r.fields for r in records_in(fit) if r.kind == "constraint" and r.fields["function"]]
    given = iter(constraints)
    for place in places:
        place["function"] = next(given, AbsentFunction(place["function"], "constraints=[...]"))
    if next(given, None) is not None:
        raise DataError("constraints= has more functions than this fit had. Give only those.")


def _supply_simulators(places: dict[str, dict[str, Any]], given: Simulators) -> None:
    if given is not None and not places:
        raise DataError("This fit has no function as its simulator. Leave out simulator=.")
    functions = given if isinstance(given, Mapping) else dict.fromkeys(list(places)[:1], given)
    ambiguous = len(places) > 1 and not isinstance(given, Mapping | None)
    if ambiguous or not set(functions) <= set(places):
        names = ", ".join(f"{key!r}: {place['function']}" for key, place in places.items())
        raise DataError(f"Give a function for each experiment: simulator={{{names}}}.")
    for experiment, place in places.items():
        argument = f"{{{experiment!r}: function}}" if experiment else "function"
        absent = AbsentFunction(place["function"], f"simulator={argument}")
        place["function"] = functions.get(experiment) or absent
