"""Distributions as a problem file names them."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Categorical, Distribution, Periodic, as_distribution
from bayes_emul.io.problem.section import Section


def _scipy(family: str, *shapes: float, **arguments: float) -> Any:
    import scipy.stats

    laws = scipy.stats.rv_continuous | scipy.stats.rv_discrete
    known = {name: law for name, law in vars(scipy.stats).items() if isinstance(law, laws)}
    if family not in known:
        raise DataError(f"scipy.stats has no law {family!r}. {suggest(family, known)}")
    return known[family](*shapes, **arguments)


def _normal(mean: float, sd: float, low: float = -math.inf, high: float = math.inf) -> Any:
    if math.isinf(low) and math.isinf(high):
        return _scipy("norm", loc=mean, scale=sd)
    return _scipy("truncnorm", (low - mean) / sd, (high - mean) / sd, loc=mean, scale=sd)


# Each takes its arguments in a table by name, or in a list in this order.
_LAWS: dict[str, Callable[..., Any]] = {
    "uniform": lambda low, high: (low, high),
    "loguniform": lambda low, high: _scipy("loguniform", low, high),
    "integers": lambda low, high: _scipy("randint", low, high + 1),
    "periodic": Periodic,
    "normal": _normal,
    "halfnormal": lambda sd: _scipy("halfnorm", scale=sd),
    "lognormal": lambda mu, sigma: _scipy("lognorm", sigma, scale=math.exp(mu)),
    "student": lambda dof, loc=0, scale=1: _scipy("t", dof, loc=loc, scale=scale),
    "exponential": lambda scale: _scipy("expon", scale=scale),
    "gamma": lambda shape, scale: _scipy("gamma", shape, scale=scale),
    "weibull": lambda shape, scale: _scipy("weibull_min", shape, scale=scale),
    "beta": lambda a, b, low=0, high=1: _scipy("beta", a, b, loc=low, scale=high - low),
    "triangular": lambda low, mode, high: _scipy(
        "triang", (mode - low) / (high - low), loc=low, scale=high - low
    ),
    "poisson": lambda rate: _scipy("poisson", rate),
    "binomial": lambda n, p: _scipy("binom", n, p),
}
_KINDS = (*_LAWS, "levels", "scipy")


def read_laws(section: Section) -> dict[str, Distribution]:
    """A law for each key."""
    return {name: read_law(section, name) for name in section}


def read_law(section: Section, key: str) -> Distribution:
    """The law at `key`, such as `{uniform = [0, 1]}`."""
    where, value = section.where(key), section.values[key]
    if isinstance(value, list):
        raise DataError(
            f"{where} is the list {value}, which could be a range or levels. "
            f"Write {{uniform = {value}}} or {{levels = {value}}}."
        )
    if not isinstance(value, dict) or not value:
        raise DataError(f"{where} is {value!r}. Name a law, as in {{uniform = [0, 1]}}.")
    law = section.section(key)
    if "levels" in law:
        law.allow(("levels", "probabilities"))
        weights = law.items_of("probabilities", float) or None
        return Categorical(law.items_of("levels", str, float), weights)
    kind, *others = law.allow(_KINDS)
    if others:
        raise DataError(f"{where} names the laws {kind} and {others[0]}. Keep one.")
    try:
        return as_distribution(_build(law, kind), key)
    except TypeError, ArithmeticError:
        raise DataError(f"{law.where(kind)} has missing or invalid arguments.") from None


def _build(law: Section, kind: str) -> Any:
    if kind == "scipy":
        given = law.section(kind, shorthand="name")
        named = {key: given.get(key, float) for key in given if key != "name"}
        return _scipy(given.require("name", str), **named)
    build = _LAWS[kind]
    parameters = inspect.signature(build).parameters
    if isinstance(law.get(kind, list, dict), list):
        return build(*law.items_of(kind, float))
    given = law.section(kind).allow(parameters)
    wanted = [name for name, each in parameters.items() if each.default is each.empty]
    return build(**{name: given.require(name, float) for name in {*wanted, *given}})


def read_number_or_law(section: Section, key: str) -> float | Distribution:
    """A number, which fixes a value, or a law, which is its prior."""
    value = section.get(key, float, dict, list)
    return value if isinstance(value, int | float) else read_law(section, key)


def names_a_law(table: dict[str, Any]) -> bool:
    """Whether a table is a law, rather than a number or law for each of some names.

    A name may be `beta` too, but then it holds a number or a law, and not a law's arguments.
    """
    return any(
        key in _KINDS and not isinstance(value, int | float) and not _holds_a_law(value)
        for key, value in table.items()
    )


def _holds_a_law(value: Any) -> bool:
    return isinstance(value, dict) and any(key in _KINDS for key in value)


def has_text_levels(law: Any) -> bool:
    """Whether a column under this law must be read as text."""
    return isinstance(law, Categorical) and all(isinstance(level, str) for level in law.levels)
