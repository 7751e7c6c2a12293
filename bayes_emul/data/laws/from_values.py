"""The law of one input, from the values that its runs or draws take."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc, ndtr, ndtri

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.laws.kinds import Distribution, Finite, Named
from bayes_emul.data.laws.tabulation import tabulate

MOST_LEVELS = 20
"""An input that is repeated at no more values than this is on a grid, or is a code."""
_EVIDENT = 0.01
"""A simple law stands unless values as far from it would be rarer than this."""
_FEWEST_TO_TELL = 8
_MOST_KNOTS, _MOST_JUDGED = 200, 10_000
_RANK_NOISE = 0.3
"""By chance, n values stray from a curve through some of them by about this many sqrt(n) ranks."""
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def is_constant(values: Floats) -> bool:
    """Whether the values differ by no more than rounding."""
    return bool(np.ptp(values) <= 1e-14 * abs(values.max()))


def has_levels(values: Floats) -> bool:
    """Whether the values repeat a few levels."""
    return len(np.unique(values)) <= min(MOST_LEVELS, len(values) // 2)


def level_probabilities(counts: Ints) -> Floats:
    """The levels' probabilities: equal, unless their counts plainly differ by Pearson's test."""
    statistic = np.sum((counts - counts.mean()) ** 2) / counts.mean()
    unequal = len(counts) > 1 and chdtrc(len(counts) - 1, statistic) < _EVIDENT
    return counts / counts.sum() if unequal else np.full(len(counts), 1 / len(counts))


def law_of(values: Floats) -> Distribution:
    """The values' own levels if they repeat a few, or else `continuous_law`."""
    if not has_levels(values):
        return continuous_law(values)
    levels, counts = np.unique(values, return_counts=True)
    return Finite(levels, level_probabilities(counts))


def continuous_law(values: Floats, columns: int = 1) -> Distribution:
    """Uniform where the values look so, else log-uniform, else their own quantiles.

    For values at a few levels it is the range between those. The more `columns` are judged, the
    plainer the evidence must be, or a wide table would have some odd laws by chance.
    """
    if is_constant(values):
        return Finite(values[:1].copy(), np.ones(1))
    ordered = np.sort(values)
    levelled = has_levels(values)
    judged = np.unique(values) if levelled else ordered
    rarity = _EVIDENT / max(columns / 2, 1)
    uniform = _looks_uniform(judged, rarity)
    if ordered[0] > 0 and _looks_uniform(logs := np.log(judged), rarity):
        log_odds = np.sum(np.log(np.ptp(judged) / np.ptp(logs)) - logs)
        if not uniform or log_odds > -np.log(rarity):
            ratio = np.exp(np.ptp(logs) / (len(values) - 1))
            return Named("loguniform", _ends(ordered, ordered[0] / ratio, ordered[-1] * ratio))
    if not (uniform or levelled):
        return _own_quantiles(ordered)
    gap = np.ptp(ordered) / (len(values) - 1)
    low, high = _ends(ordered, ordered[0] - gap, ordered[-1] + gap)
    return Named("uniform", (), low, high - low)


def _ends(ordered: Floats, low: float, high: float) -> tuple[float, float]:
    """A padded range, stopped at 0 where no value is beyond it, and at 1 for fractions."""
    if ordered[0] >= 0:
        low, high = max(low, 0.0), min(high, 1.0) if ordered[-1] <= 1 else high
    return float(low), float(min(high, 0.0) if ordered[-1] <= 0 else high)


def _looks_uniform(ordered: Floats, rarity: float) -> bool:
    """Neyman's smooth test of the values between the extremes, to degrees 2 and 8."""
    if len(ordered) < _FEWEST_TO_TELL:
        return True
    inside = 2 * (ordered[1:-1] - ordered[0]) / np.ptp(ordered) - 1
    terms = len(inside) * (2 * np.arange(9) + 1) * legvander(inside, 8).mean(axis=0) ** 2
    return bool(min(chdtrc(2, terms[1:3].sum()), chdtrc(8, terms[1:].sum())) > rarity / 2)


def _own_quantiles(ordered: Floats) -> Distribution:
    tail, curve = 0.5 / len(ordered), _quantile_curve(ordered)
    first, last = ordered[0], ordered[-1]
    low, high = _ends(ordered, first - (ordered[2] - first) / 2, last + (last - ordered[-3]) / 2)

    def quantiles(scores: Floats) -> Floats:
        beyond = ndtr(-np.abs(scores)) / tail
        outer = np.where(scores < 0, low + (first - low) * beyond, high - (high - last) * beyond)
        return np.where(beyond < 1, outer, curve(scores))

    label = f"its own quantiles, from {low:.4g} to {high:.4g}"
    return tabulate(quantiles, (low, high), label, "a column")


def _quantile_curve(ordered: Floats) -> Callable[[Floats], Floats]:
    """A monotone map from normal scores, through some of the values.

    Through all, its density would be noise. Knots are added where it misses by more than that,
    as across a gap between two clusters.
    """
    from scipy.interpolate import PchipInterpolator

    count = len(ordered)
    scores = ndtri((np.arange(count) + 0.5) / count)
    even = np.linspace(scores[0], scores[-1], min(int(np.sqrt(count)) + 3, _MOST_KNOTS))
    knots = np.unique(np.round(ndtr(even) * count - 0.5).astype(np.int64))
    judged = np.arange(0, count, 1 + count // _MOST_JUDGED)
    values = ordered[judged]
    first, last = (np.searchsorted(values, values, side) for side in _SIDES)
    for _ in range(_MOST_KNOTS):
        curve = PchipInterpolator(scores[knots], ordered[knots])
        low, high = (np.searchsorted(curve(scores[judged]), values, side) for side in _SIDES)
        misses = np.maximum(low - last, first - high)
        if misses.max() <= _RANK_NOISE * np.sqrt(len(judged)):
            break
        knots = np.union1d(knots, judged[misses.argmax()])
    return curve
