"""The kinds of law of one input. Each is plain data, so it can be saved without pickle."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_LEVELS, check_limit

MAX_ATOMS = 1_000_000
TAIL_PROBABILITY = 1e-14
"""An unbounded discrete law's atoms stop where less than this remains beyond them."""


class Distribution(ABC):
    """A law on the real line. Every method works elementwise on arrays."""

    @property
    @abstractmethod
    def discrete(self) -> bool:
        """Whether the law has only atoms, and no density."""

    @property
    def mixed(self) -> bool:
        """Whether the law has both atoms and a density, as a hurdle or a censored law does."""
        return False

    @property
    def period(self) -> float | None:
        """The distance after which values repeat, as an angle's do."""
        return None

    def wrap(self, x: Floats) -> Floats:
        """The same values, each within one period of the support's lower end if there is one."""
        if self.period is None:
            return x
        low, high = self.support
        return np.where((x >= low) & (x < high), x, low + (x - low) % self.period)

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The lowest and highest possible value, either of which may be infinite."""

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Floats:
        """The quantile function."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Floats:
        """The probability of a value at or below `x`."""

    @abstractmethod
    def describe(self) -> str:
        """A short statement of the law, for summaries."""

    def from_normal(self, u: ArrayLike) -> Floats:
        """The value whose quantile is that of the standard normal score `u`."""
        return self.ppf(ndtr(u))

    def to_normal(self, x: ArrayLike) -> Floats:
        """The standard normal score at the quantile of `x`."""
        return ndtri(self.cdf(x))

    def sample(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Independent draws."""
        return self.from_normal(rng.standard_normal(size))

    def nodes(self) -> tuple[Floats, Floats]:
        """Values and probabilities that stand for the law in any smooth expectation.

        The trapezoidal rule in the normal score converges geometrically, and reaches far
        enough into both tails for the high moments that polynomials need.
        """
        scores = np.linspace(-20.0, 20.0, 4001)
        with np.errstate(all="ignore"):
            values = self.from_normal(scores)
        usable = np.isfinite(values)
        weights = np.exp(-0.5 * scores[usable] ** 2)
        return values[usable], weights / weights.sum()


@dataclass(frozen=True)
class Named(Distribution):
    """A law of `scipy.stats`, by its name and arguments."""

    family: str
    shapes: tuple[float, ...] = ()
    loc: float = 0.0
    scale: float = 1.0

    @cached_property
    def frozen(self) -> Any:
        """The scipy object."""
        import scipy.stats

        family = getattr(scipy.stats, self.family)
        if isinstance(family, scipy.stats.rv_discrete):
            return family(*self.shapes, loc=self.loc)
        return family(*self.shapes, loc=self.loc, scale=self.scale)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "frozen"}

    @property
    def discrete(self) -> bool:
        return self.family not in ("uniform", "norm") and hasattr(self.frozen.dist, "pmf")

    @property
    def support(self) -> tuple[float, float]:
        # Most laws are uniform, and importing scipy.stats for them would cost a second.
        if self.family == "uniform":
            return self.loc, self.loc + self.scale
        low, high = self.frozen.support()
        return float(low), float(high)

    def ppf(self, q: ArrayLike) -> Floats:
        if self.family == "uniform":
            return self.loc + self.scale * np.asarray(q, dtype=float)
        return np.maximum(self.frozen.ppf(q), self.support[0])

    def cdf(self, x: ArrayLike) -> Floats:
        if self.family == "uniform":
            return np.clip((np.asarray(x, dtype=float) - self.loc) / self.scale, 0.0, 1.0)
        return np.asarray(self.frozen.cdf(x), dtype=float)

    def from_normal(self, u: ArrayLike) -> Floats:
        scores = np.asarray(u, dtype=float)
        if self.family == "norm":
            return self.loc + self.scale * scores
        if self.family == "uniform":
            return self.ppf(ndtr(scores))
        tail = ndtr(-np.abs(scores))
        if self.discrete:
            tail = np.maximum(tail, TAIL_PROBABILITY)
        values = np.empty(scores.shape)
        values[scores > 0] = self.frozen.isf(tail[scores > 0])
        values[~(scores > 0)] = self.frozen.ppf(tail[~(scores > 0)])
        return np.clip(values, *self.support)

    def to_normal(self, x: ArrayLike) -> Floats:
        if self.family == "norm":
            return (np.asarray(x, dtype=float) - self.loc) / self.scale
        below = self.cdf(x)
        above = 1.0 - below if self.family == "uniform" else self.frozen.sf(x)
        return np.where(below < 0.5, ndtri(below), -ndtri(above))

    def nodes(self) -> tuple[Floats, Floats]:
        if not self.discrete:
            return super().nodes()
        low, high = self.from_normal([-np.inf, np.inf])
        # High-degree polynomials weigh the far tail, which the quantile function cannot reach.
        margin = min(3.0 * (high - low) + 100.0, 10_000.0)
        low, high = max(low - margin, self.support[0]), min(high + margin, self.support[1])
        remedy = "Use a continuous law for it instead."
        check_limit(int(high - low), MAX_ATOMS, f"values in {self.describe()}", remedy)
        values = np.arange(low, high + 1.0)
        probabilities = self.frozen.pmf(values)
        possible = probabilities > 1e-200
        return values[possible], probabilities[possible] / probabilities[possible].sum()

    def describe(self) -> str:
        if self.family == "uniform":
            return f"uniform({self.loc:g}, {self.loc + self.scale:g})"
        if self.family == "norm":
            return f"normal(mean={self.loc:g}, sd={self.scale:g})"
        arguments = [f"{shape:g}" for shape in self.shapes]
        arguments += [f"loc={self.loc:g}"] * (self.loc != 0)
        arguments += [f"scale={self.scale:g}"] * (self.scale != 1)
        return f"{self.family}({', '.join(arguments)})"


@dataclass(frozen=True)
class Periodic(Distribution):
    """An angle or a phase: uniform from `low` to `high`, which are the same point.

    >>> Periodic(0, 360)
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        ends = self.low, self.high
        numeric = all(isinstance(end, numbers.Real) for end in ends)
        if not (numeric and np.isfinite(ends).all() and self.low < self.high):
            raise DataError(
                f"Periodic got {ends}. Give the two ends of one period with the lower first, "
                "as in Periodic(0, 360)."
            )
        object.__setattr__(self, "low", float(self.low))
        object.__setattr__(self, "high", float(self.high))

    @property
    def discrete(self) -> bool:
        return False

    @property
    def period(self) -> float:
        return self.high - self.low

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def ppf(self, q: ArrayLike) -> Floats:
        return self.low + self.period * np.asarray(q, dtype=float)

    def cdf(self, x: ArrayLike) -> Floats:
        return np.clip((np.asarray(x, dtype=float) - self.low) / self.period, 0.0, 1.0)

    def describe(self) -> str:
        return f"periodic({self.low:g}, {self.high:g})"


@dataclass(frozen=True, eq=False)
class Tabulated(Distribution):
    """Any law with a density, as its quantiles `values` at rising normal `scores`.

    An atom is a value that stands twice, at the two ends of its range of scores.
    """

    scores: Floats
    values: Floats
    low: float
    high: float
    label: str

    @cached_property
    def _quantile_spline(self) -> Any:
        return _monotone_spline(self.scores, self.values)

    @cached_property
    def _score_spline(self) -> Any:
        return _monotone_spline(self.values, self.scores)

    @cached_property
    def mixed(self) -> bool:
        return bool((np.diff(self.values) == 0).any())

    @property
    def discrete(self) -> bool:
        return False

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def ppf(self, q: ArrayLike) -> Floats:
        return self.from_normal(ndtri(q))

    def cdf(self, x: ArrayLike) -> Floats:
        return ndtr(self.to_normal(x))

    def from_normal(self, u: ArrayLike) -> Floats:
        values = _continue_linearly(self._quantile_spline, self.scores, self.values, u)
        return np.clip(values, self.low, self.high)

    def to_normal(self, x: ArrayLike) -> Floats:
        if not self.mixed:
            return _continue_linearly(self._score_spline, self.values, self.scores, x)
        # No spline can jump, so this is linear between the quantiles on either side.
        points = np.asarray(x, dtype=float)
        after = np.searchsorted(self.values, points, side="right")
        cell = np.clip(after, 1, len(self.values) - 1) - 1
        with np.errstate(all="ignore"):
            share = (points - self.values[cell]) / np.diff(self.values)[cell]
        scores = self.scores[cell] + share * np.diff(self.scores)[cell]
        return np.select([points < self.low, points >= self.high], [-np.inf, np.inf], scores)

    def nodes(self) -> tuple[Floats, Floats]:
        if not self.mixed:
            return super().nodes()
        # The midpoint rule on the table's own cells gives each atom its whole probability.
        middles = 0.5 * (self.scores[1:] + self.scores[:-1])
        weights = np.diff(ndtr(self.scores))
        return self.from_normal(middles), weights / weights.sum()

    def describe(self) -> str:
        return self.label


def _monotone_spline(knots: Floats, values: Floats) -> Any:
    from scipy.interpolate import PchipInterpolator

    with np.errstate(all="ignore"):
        return PchipInterpolator(knots, values)


def _continue_linearly(spline: Any, knots: Floats, values: Floats, at: ArrayLike) -> Floats:
    points = np.asarray(at, dtype=float)
    inside = np.clip(points, knots[0], knots[-1])
    slopes = (values[[1, -1]] - values[[0, -2]]) / (knots[[1, -1]] - knots[[0, -2]])
    slope = np.where(points < inside, slopes[0], slopes[1])
    return spline(inside) + np.where(slope > 0, points - inside, 0.0) * slope


class _Atoms(Distribution):
    """What every law with finitely many values shares."""

    @abstractmethod
    def nodes(self) -> tuple[Floats, Floats]:
        """The values in rising order, and their probabilities."""

    @property
    def discrete(self) -> bool:
        return True

    @property
    def support(self) -> tuple[float, float]:
        values, _ = self.nodes()
        return float(values[0]), float(values[-1])

    def ppf(self, q: ArrayLike) -> Floats:
        values, probabilities = self.nodes()
        return values[np.searchsorted(np.cumsum(probabilities)[:-1], np.asarray(q, dtype=float))]

    def cdf(self, x: ArrayLike) -> Floats:
        values, probabilities = self.nodes()
        cumulative = np.concatenate([[0.0], np.cumsum(probabilities)[:-1], [1.0]])
        return cumulative[np.searchsorted(values, np.asarray(x, dtype=float), side="right")]


@dataclass(frozen=True, eq=False)
class Finite(_Atoms):
    """Numeric `values`, in rising order, with their `probabilities`."""

    values: Floats
    probabilities: Floats

    def nodes(self) -> tuple[Floats, Floats]:
        return self.values, self.probabilities

    def describe(self) -> str:
        low, high = self.support
        if low == high:
            return f"fixed at {low:g}"
        return f"discrete({len(self.values)} values from {low:g} to {high:g})"


@dataclass(frozen=True, init=False)
class Categorical(_Atoms):
    """An input that takes one of some unordered `levels`, equally likely by default.

    >>> Categorical(["steel", "brass"], probabilities=[0.7, 0.3])

    As a `Distribution` it works on the codes 0, 1, ... of the levels.
    """

    levels: tuple[Any, ...]
    probabilities: tuple[float, ...]

    def __init__(self, levels: Sequence[Any], probabilities: Sequence[float] | None = None) -> None:
        plain = tuple(level.item() if isinstance(level, np.generic) else level for level in levels)
        if isinstance(levels, str) or not plain or len(set(plain)) < len(plain):
            raise DataError(f"Categorical needs a list of distinct levels, but got {levels!r}.")
        if not all(isinstance(level, str | int | float) for level in plain):
            raise DataError(f"Levels must be text or numbers, but got {levels!r}. Use str().")
        check_limit(len(plain), MAX_LEVELS, "levels", "Merge the rare ones.")
        weights = np.ones(len(plain)) if probabilities is None else np.array(probabilities, float)
        if weights.shape != (len(plain),) or not np.all(np.isfinite(weights) & (weights > 0)):
            raise DataError(f"Give one positive probability for each of the {len(plain)} levels.")
        if not np.isclose(weights.sum(), 1.0, rtol=1e-12, atol=0.0):
            weights /= weights.sum()
        object.__setattr__(self, "levels", plain)
        object.__setattr__(self, "probabilities", tuple(weights.tolist()))

    def nodes(self) -> tuple[Floats, Floats]:
        return np.arange(len(self.levels), dtype=float), np.array(self.probabilities)

    def describe(self) -> str:
        levels = list(map(str, self.levels))
        if len(set(self.probabilities)) > 1:
            levels = [f"{a} {p:.0%}" for a, p in zip(levels, self.probabilities, strict=True)]
        return f"categorical({', '.join(levels)})"
