"""Priors: as the user states them, and as fast functions of a standard normal score."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import assign
from bayes_emul.data.laws import Categorical, Distribution, Finite, Named, as_distribution

# Dense where priors have their mass, and reaching as far as doubles can tell tails apart.
_SCORES = 2.0 * np.sinh(np.linspace(-1.0, 1.0, 8001) * np.arcsinh(37.0 / 2.0))


@dataclass(frozen=True, eq=False, init=False)
class Population:
    """A parameter that differs between experiments, drawn for each from one normal law.

    `mean` and `sd` are the priors of that law's mean and standard deviation, or numbers that fix
    them. With `log=True` they describe the parameter's logarithm.

    Example:
        >>> stiffness = Population(mean=(0.0, 10.0), sd=(0.0, 2.0))
    """

    mean: Distribution
    sd: Distribution
    log: bool

    def __init__(self, mean: Any, sd: Any, *, log: bool = False) -> None:
        centre = fixed_at(mean) if is_number(mean) else as_prior(mean, "the population's mean")
        assign(self, mean=centre, sd=positive_law(sd, "the population's sd"), log=bool(log))

    @property
    def extent(self) -> tuple[float, float]:
        """The rough centre and spread of one experiment's value (or its log) under the prior."""
        low, middle, high = self.mean.ppf([0.16, 0.5, 0.84])
        return float(middle), float(np.hypot((high - low) / 2, self.sd.ppf(0.7)))

    def describe(self) -> str:
        """A short statement, for summaries."""
        family = "lognormal" if self.log else "normal"
        return f"{family} population, mean {self.mean.describe()}, sd {self.sd.describe()}"


def as_prior(spec: Any, name: str) -> Distribution:
    """`as_distribution`, but numeric levels stand for themselves rather than for codes."""
    law = as_distribution(spec, name)
    if isinstance(law, Categorical) and all(is_number(level) for level in law.levels):
        order = np.argsort(law.levels)
        return Finite(np.array(law.levels, dtype=float)[order], np.array(law.probabilities)[order])
    return law


def positive_law(spec: Any, name: str) -> Distribution:
    """The prior of a scale, or a number that fixes it."""
    if is_number(spec):
        if not 0 < spec < np.inf:
            raise DataError(f"{name} is {spec}. Give a positive number, or a prior.")
        return fixed_at(spec)
    law = as_prior(spec, name)
    if isinstance(law, Categorical) or law.support[0] < 0:
        raise DataError(
            f"The prior of {name}, {law.describe()}, allows values that are not positive. "
            "Use a half-normal, a lognormal or a range."
        )
    return law


def is_number(value: Any) -> bool:
    """Whether `value` is one real number."""
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def fixed_at(value: float) -> Distribution:
    """The law with one possible value."""
    return Finite(np.array([float(value)]), np.ones(1))


def is_fixed(law: Distribution) -> bool:
    """Whether the law has only one possible value."""
    return law.support[0] == law.support[1]


def user_values(law: Distribution, values: Floats) -> np.ndarray:
    """The law's numbers as a user's function expects them: levels, integers or floats."""
    if isinstance(law, Categorical):
        return np.array(law.levels, dtype=object)[values.astype(np.int64)]
    return values.astype(np.int64) if _is_whole(law) else values


@functools.lru_cache(maxsize=256)
def _is_whole(law: Distribution) -> bool:
    return law.discrete and not np.any(law.nodes()[0] % 1)


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """`law.from_normal` as a table, since scipy takes longer than a likelihood to evaluate."""

    scores: Floats
    values: Floats
    discrete: bool

    def __call__(self, u: Floats) -> Floats:
        if self.discrete:
            return self.values[np.searchsorted(self.scores, u)]
        return np.interp(u, self.scores, self.values)


@functools.lru_cache(maxsize=256)
def score_map(law: Distribution) -> ScoreMap:
    """The table for a law."""
    if law.discrete:
        values, probabilities = law.nodes()
        below, above = np.cumsum(probabilities)[:-1], np.cumsum(probabilities[::-1])[::-1][1:]
        return ScoreMap(np.where(below < 0.5, ndtri(below), -ndtri(above)), values, True)
    if isinstance(law, Named) and law.family == "norm":
        # A straight line has no end, and data can pull a normal prior very far.
        scores = np.sinh(np.linspace(-20.0, 20.0, 41))
        return ScoreMap(scores, law.from_normal(scores), False)
    with np.errstate(all="ignore"):
        values = law.from_normal(_SCORES)
    usable = np.abs(values) < 1e150
    return ScoreMap(_SCORES[usable], values[usable], False)


def typical_law(prior: Distribution | Population) -> Distribution:
    """Where a parameter mostly lies, which is all that a simulator needs to know of it."""
    if not isinstance(prior, Population):
        return prior
    centre, width = prior.extent
    if prior.log:
        return Named("lognorm", (width,), 0.0, float(np.exp(centre)))
    return Named("norm", (), centre, width)
