"""A law as plain data, from another library's quantile, distribution or probability function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws.kinds import MAX_ATOMS, TAIL_PROBABILITY, Finite, Tabulated
from bayes_emul.data.limits import check_limit

Function = Callable[[Any], Any]

_SCORES = np.linspace(-7.0, 7.0, 1401)
_NEGLIGIBLE = 1e-9
"""A cell with less probability is not split, and a repeated quantile with less is no atom."""
_MOST_BEND = 0.01
"""How far a cell's middle quantile may lie from halfway, as a share of the cell's width."""
_MOST_QUANTILES = 20_000


def invalid(name: str) -> DataError:
    """The error for a law whose arguments make no sense."""
    return DataError(
        f"The law of {name!r} has missing, invalid or non-scalar arguments. "
        "Give each one as a single number, as in scipy.stats.norm(0, 1)."
    )


def tabulate(quantiles: Function, support: Any, label: str, name: str) -> Tabulated | Finite:
    """The law with these `quantiles` at normal scores. Each atom keeps its probability."""
    scores, values = _refined(quantiles)
    scores, values = scores[np.isfinite(values)], values[np.isfinite(values)]
    distinct, first, counts = np.unique(
        np.maximum.accumulate(values), return_index=True, return_counts=True
    )
    last = first + counts - 1
    shares = ndtr(scores[last]) - ndtr(scores[first])
    # Near a bound, rounding makes neighbouring quantiles equal too.
    atoms = shares > _NEGLIGIBLE
    if shares.sum() > 1.0 - 100 * _NEGLIGIBLE * atoms.sum():
        return Finite(distinct[atoms], shares[atoms] / shares[atoms].sum())
    if len(distinct) < 4:
        raise invalid(name)
    kept = np.union1d(first, last[atoms])
    low, high = map(float, support)
    return Tabulated(scores[kept], np.repeat(distinct, counts)[kept], low, high, label)


def _refined(quantiles: Function) -> tuple[Floats, Floats]:
    """Scores and quantiles, with cells halved until straight, which finds atoms' edges and gaps."""
    scores, values = _SCORES, np.asarray(quantiles(_SCORES), dtype=float)
    cells = np.arange(len(scores) - 1)
    while len(cells) and len(scores) < _MOST_QUANTILES:
        middles = 0.5 * (scores[cells] + scores[cells + 1])
        low, middle, high = values[cells], quantiles(middles), values[cells + 1]
        with np.errstate(all="ignore"):
            bent = np.abs(middle - 0.5 * (low + high)) > _MOST_BEND * (high - low)
            flat = np.pad(np.diff(values) == 0, 1)
        bent |= (flat[cells] | flat[cells + 2]) & (high > low)  # an atom may end in this cell
        bent &= ndtr(scores[cells + 1]) - ndtr(scores[cells]) > _NEGLIGIBLE
        scores, values = np.insert(scores, cells + 1, middles), np.insert(values, cells + 1, middle)
        halves = (cells + np.arange(len(cells)))[bent]
        cells = np.union1d(halves, halves + 1)
    return scores, values


def quantiles_from_tails(ppf: Function, isf: Function) -> Function:
    """Quantiles at rising normal scores, each from the tail in which it is accurate."""

    def quantiles(scores: Floats) -> Floats:
        tail = ndtr(-np.abs(scores))
        return np.concatenate([ppf(tail[scores <= 0]), isf(tail[scores > 0])])

    return quantiles


def inverse(log_cdf: Function, draws: Floats) -> Function:
    """The function that gives the least number at which `log_cdf` reaches each of its targets.

    Libraries' formulas often overflow far from a law's mass, so the search works outwards from
    the `draws`, and believes nothing beyond the first NaN or turn. A target that is never
    reached gives an infinity.
    """
    centre = np.median(draws)
    steps = max(np.median(np.abs(draws - centre)), 1e-9 * abs(centre), 1e-9) * 2.0 ** np.arange(400)
    ladder = np.concatenate([centre - steps[::-1], centre + steps])
    below, above = np.split(log_cdf(ladder), 2)
    below = np.minimum.accumulate(np.where(np.isnan(below), -np.inf, below)[::-1])[::-1]
    above = np.maximum.accumulate(np.where(np.isnan(above), 0.0, above))
    heights = np.maximum.accumulate(np.concatenate([below, above]))

    def invert(targets: Floats) -> Floats:
        rung = np.searchsorted(heights, targets)
        inside = np.clip(rung, 1, len(ladder) - 1)
        low, high = _ranks(ladder[inside - 1]), _ranks(ladder[inside])
        # Bisecting the ranks of doubles lands exactly on an atom or a bound, whatever its size.
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            points = _doubles(middle)
            found = log_cdf(points)
            reached = np.where(np.isnan(found), points > centre, found >= targets)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.select([rung < inside, rung > inside], [-np.inf, np.inf], _doubles(high))

    return invert


def _ranks(doubles: Floats) -> Ints:
    """Consecutive integers for consecutive doubles."""
    return np.where(doubles < 0, -1, 1) * np.abs(doubles).view(np.int64)


def _doubles(ranks: Ints) -> Floats:
    return np.where(ranks < 0, -1.0, 1.0) * np.abs(ranks).view(np.float64)


def on_integers(pmf: Function, typical: Any, name: str) -> Finite:
    """The law with these probabilities, found by working outwards from some `typical` values."""
    low, high = float(np.min(typical)), float(np.max(typical))
    if not np.isfinite(high - low):
        raise invalid(name)
    check_limit(int(high - low), MAX_ATOMS, f"values of {name!r}", "Use a continuous law.")
    margin = 16.0
    while True:
        values = np.arange(low - margin, high + margin + 1.0)
        probabilities = np.nan_to_num(np.asarray(pmf(values), dtype=float))
        beyond = margin * probabilities[[0, -1]].max()
        if beyond < TAIL_PROBABILITY or margin > MAX_ATOMS / 2:
            break
        margin *= 2
    tails = np.minimum(np.cumsum(probabilities), np.cumsum(probabilities[::-1])[::-1])
    possible = (probabilities > 0) & (tails > TAIL_PROBABILITY)
    if not possible.any():
        raise invalid(name)
    return Finite(values[possible], probabilities[possible] / probabilities[possible].sum())
