"""A simulator that is a cheap Python function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayes_emul.data.errors import DataError


@dataclass(frozen=True, eq=False)
class FunctionSimulator:
    """A cheap simulator, with its signature, so that a saved fit makes sense without it."""

    function: Callable[..., Any]
    name: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]
    takes_any: bool
    vectorized: bool = False

    @classmethod
    def wrap(cls, function: Callable[..., Any], vectorized: bool = False) -> FunctionSimulator:
        """Read the function's signature. A command states its inputs, which may be any text."""
        if stated := getattr(function, "stated_inputs", None):
            if vectorized:
                raise DataError("vectorized describes a function, not a Command. Leave it out.")
            arguments, required = stated
            return cls(function, repr(function), arguments, required, False)
        try:
            found = list(inspect.signature(function).parameters.values())
        except ValueError:
            raise DataError(
                "The simulator's arguments cannot be read. Wrap it: lambda x, theta: f(x, theta)."
            ) from None
        named = [a for a in found if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
        return cls(
            function,
            getattr(function, "__name__", type(function).__name__),
            tuple(a.name for a in named),
            tuple(a.name for a in named if a.default is a.empty),
            any(a.kind is a.VAR_KEYWORD for a in found),
            bool(vectorized),
        )

    def attempt(self, arguments: dict[str, Any]) -> tuple[Any, str]:
        """The result, or else why there is none: solvers often raise at impossible parameters."""
        try:
            result = self.function(**arguments)
        except DataError:
            raise
        except Exception as error:
            return None, f"{type(error).__name__}: {error}"
        return result, "it returned None" if result is None else ""
