"""Conditions that the parameters must meet, which cut the prior down."""

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: lambda value: value,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.And: operator.and_,
    ast.Or: operator.or_,
}
_FUNCTIONS = ("abs", "sqrt", "exp", "log")


@dataclass(frozen=True, eq=False)
class Constraint:
    """An inequality in `text`, or a `function` of the parameters in `names` that gives a bool."""

    text: str
    names: tuple[str, ...]
    function: Callable[..., Any] | None = None

    @classmethod
    def read(cls, spec: Any, parameters: tuple[str, ...]) -> Constraint:
        """From text such as "a + b < 1", or from a function such as `lambda a, b: a < b`."""
        if isinstance(spec, str):
            constraint = cls(spec, parameters)
            result = constraint.formula({name: np.ones(1) for name in parameters})
            if np.asarray(result).dtype != bool:
                raise DataError(f"The constraint {spec!r} is not an inequality. Use <, <=, >, >=.")
            return constraint
        if not callable(spec):
            raise DataError(f"A constraint is {spec!r}. Give text such as 'a < b', or a function.")
        arguments = inspect.signature(spec).parameters.values()
        if any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
            return cls(getattr(spec, "__name__", "function"), parameters, spec)
        for argument in arguments:
            if argument.name not in parameters and argument.default is argument.empty:
                raise _not_a_parameter(argument.name, parameters)
        names = tuple(argument.name for argument in arguments if argument.name in parameters)
        return cls(f"{getattr(spec, '__name__', 'function')}({', '.join(names)})", names, spec)

    def holds(self, values: Mapping[str, Floats]) -> Bools:
        """Whether it is met at each of B draws.

        A parameter's values are (B,), or (B, E) if it differs between E experiments.
        """
        count = len(next(iter(values.values())))
        columns = {name: values[name].reshape(count, -1) for name in self.names}
        if self.function is None:
            met = self.formula(columns)
        else:
            met = np.vectorize(self.function, otypes=[bool])(**columns)
        return np.ones(count, dtype=bool) & np.atleast_2d(met).all(axis=1)

    def formula(self, values: Mapping[str, Any]) -> Any:
        """The text, evaluated. It is parsed, and never run as code."""
        with np.errstate(all="ignore"):
            try:
                return _evaluate(_parse(self.text), values)
            except SyntaxError, KeyError, TypeError:
                raise DataError(
                    f"The constraint {self.text!r} cannot be read. Use the parameters' names, "
                    f"numbers, + - * / **, < <= > >=, and, or, {', '.join(_FUNCTIONS)}."
                ) from None


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> ast.expr:
    return ast.parse(text.strip(), mode="eval").body


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    def value(part: ast.expr) -> Any:
        return _evaluate(part, values)

    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.Name() | ast.Attribute():
            name = ast.unparse(node)
            if name not in values:
                raise _not_a_parameter(name, tuple(values))
            return values[name]
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](value(node.operand))
        case ast.BinOp():
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        case ast.BoolOp():
            return functools.reduce(_OPERATORS[type(node.op)], map(value, node.values))
        case ast.Compare():
            sides = [value(side) for side in (node.left, *node.comparators)]
            links = (_OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(node.ops))
            return functools.reduce(operator.and_, links)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            return getattr(np, name)(value(argument))
    raise SyntaxError


def _not_a_parameter(name: str, parameters: tuple[str, ...]) -> DataError:
    hint = suggest(name, parameters)
    return DataError(f"A constraint uses {name!r}, which is not a parameter. {hint}")
