"""Compiled quantiles of Student-t mixtures: safeguarded Newton steps on tabulated tails."""

from functools import lru_cache

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import compiled

_CELLS = 1024
_HALFWAY = 2.0  # the score that lies in the middle of a table
_NEGLIGIBLE_TAIL = 1e-14
_SMALLEST_SCALE = 1e-13  # stands in for a point mass, relative to the mixture's spread


@lru_cache(maxsize=256)
def tabulate(dof: float) -> tuple[Floats, float]:
    """The upper tail of a standard Student-t law, and the score past which it is negligible.

    The table holds a cubic per cell, (cells + 1, 4), in u = t / (t + 2), which maps all scores
    onto the unit interval. It matches the tail to about 1e-11.
    """
    dof = min(dof, 1e12)
    u = np.arange(_CELLS) / _CELLS
    scores = _HALFWAY * u / (1 - u)
    peak = special.poch(dof / 2, 0.5) / np.sqrt(np.pi * dof)
    density = peak * np.exp(-(dof + 1) / 2 * np.log1p(scores**2 / dof))
    tail = np.append(special.stdtr(dof, -scores), [0.0, 0.0])
    slope = np.append(-density * _HALFWAY / (1 - u) ** 2 / _CELLS, [0.0, 0.0])
    rise, left, right = np.diff(tail), slope[:-1], slope[1:]
    cubics = [tail[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise]
    return np.stack(cubics, axis=1), float(-special.stdtrit(dof, _NEGLIGIBLE_TAIL))


@compiled
def solve_quantiles(
    weights: Floats,
    means: Floats,
    scales: Floats,
    table_of: Ints,
    tables: Floats,
    reaches: Floats,
    levels: Floats,
    normal_scores: Floats,
) -> Floats:
    """(P, n) quantiles of n mixtures whose `means` and `scales` are (n, C)."""
    points, count = means.shape
    out = np.empty((len(levels), points))
    precisions = np.empty(count)
    active = np.empty(count, dtype=np.int64)
    for i in range(points):
        centre, spread = _centre_and_spread(weights, means[i], scales[i])
        if not 0.0 < spread < np.inf:
            for k in range(len(levels)):
                out[k, i] = centre + spread * normal_scores[k]
            continue
        for c in range(count):
            precisions[c] = 1.0 / max(scales[i, c] / spread, _SMALLEST_SCALE)
            means[i, c] = (means[i, c] - centre) / spread
        for k in range(len(levels)):
            root = _solve(
                weights, means[i], precisions, table_of, tables, reaches, active,
                levels[k], normal_scores[k],
            )  # fmt: skip
            out[k, i] = centre + spread * root
    return out


@compiled
def _centre_and_spread(weights: Floats, means: Floats, scales: Floats) -> tuple[float, float]:
    offset = 0.0
    for c in range(len(weights)):
        offset += weights[c] * (means[c] - means[0])
    centre = means[0] + offset
    square = 0.0
    for c in range(len(weights)):
        square += weights[c] * ((means[c] - centre) ** 2 + scales[c] ** 2)
    return centre, np.sqrt(square)


@compiled
def _solve(
    weights: Floats,
    means: Floats,
    precisions: Floats,
    table_of: Ints,
    tables: Floats,
    reaches: Floats,
    active: Ints,
    level: float,
    start: float,
) -> float:
    """One quantile of one mixture that has been scaled to a spread of 1.

    Newton's method fails on a mixture of spikes, so it falls back on bisection. Components that
    then lie wholly outside the bracket are set aside, which makes that case a quick selection.
    """
    count = len(weights)
    for c in range(count):
        active[c] = c
    low, high, x = -np.inf, np.inf, start
    settled, last_step = 0.0, 2.0
    tolerance = 1e-7 * min(level, 1.0 - level)
    for _ in range(200):
        mass, density = _evaluate(weights, means, precisions, table_of, tables, active, count, x)
        gap = settled + mass - level
        if abs(gap) <= tolerance:
            return x - gap / density if abs(gap) < 1e-5 * density else x
        if gap > 0.0:
            high = x
        else:
            low = x
        if high - low < 1e-12 * (1.0 + abs(x)):
            break
        newton = x - gap / max(density, 1e-300)
        if low < newton < high and abs(newton - x) < 0.6 * last_step:
            last_step, x = abs(newton - x), newton
        elif high - low == np.inf:
            last_step = 1.0 + abs(x)
            x += -last_step if gap > 0.0 else last_step
        else:
            last_step, x = 0.5 * (high - low), 0.5 * (low + high)
            kept = 0
            for k in range(count):
                c = active[k]
                if (low - means[c]) * precisions[c] > reaches[table_of[c]]:
                    settled += weights[c]
                elif (means[c] - high) * precisions[c] <= reaches[table_of[c]]:
                    active[kept] = c
                    kept += 1
            count = kept
    return x


@compiled
def _evaluate(
    weights: Floats,
    means: Floats,
    precisions: Floats,
    table_of: Ints,
    tables: Floats,
    active: Ints,
    count: int,
    x: float,
) -> tuple[float, float]:
    """The active components' share of the distribution function and of the density at x."""
    mass, density = 0.0, 0.0
    for k in range(count):
        c = np.uint64(active[k])
        score = (x - means[c]) * precisions[c]
        inverse = 1.0 / (abs(score) + _HALFWAY)
        position = _CELLS * abs(score) * inverse
        cell, table = np.uint32(position), np.uint64(table_of[c])
        s = position - cell
        linear = tables[table, cell, 1]
        square = tables[table, cell, 2]
        cube = tables[table, cell, 3]
        tail = tables[table, cell, 0] + s * (linear + s * (square + s * cube))
        slope = linear + s * (2.0 * square + 3.0 * s * cube)
        mass += weights[c] * (0.5 + np.copysign(0.5 - tail, score))
        density -= weights[c] * slope * inverse * inverse * precisions[c]
    return mass, density * _CELLS * _HALFWAY
