"""Looks for modes that the annealed population lost, by climbing from where it once was.

With a learned noise the posterior can collapse suddenly, and the first walkers to find a narrow
mode then take over the population. The chains would all agree, on a part of the posterior.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.samplers.moves import Moves, Walkers

_MOST_EVALUATIONS = 100
_LOWEST_PEAK = 8.0
"""A peak counts unless its log density lies this far below another's, or the population's."""
_SAME_MODE = 4.0
"""Points closer than this many sds, times the root of their dimension, are in one mode."""


class _Arrived(Exception):
    """A scout has reached ground that is already known."""


def find_lost_modes(
    moves: Moves, population: Walkers, starts: Floats, check_stop: Callable[[], None]
) -> list[tuple[Floats, Floats]]:
    """Each high peak that the proposal misses, the highest first, with a root of its precision."""
    densities, usual_weight = moves.log_density(population), np.median(moves.log_weight(population))
    low_density = np.quantile(densities, 0.1)
    found: list[tuple[Floats, Floats]] = []

    def is_known(point: Walkers) -> bool:
        covered = moves.log_weight(point)[0] < usual_weight + 2
        if covered and moves.log_density(point)[0] > low_density:
            return True
        distances = (np.mean(((point.u[0] - peak) @ root) ** 2) for peak, root in found)
        return min(distances, default=np.inf) < _SAME_MODE**2

    heights = [np.median(densities)]
    for start in starts:
        check_stop()
        with suppress(_Arrived):
            peak = _climb(moves, start, is_known)
            if (height := moves.log_density(peak)[0]) > max(heights) - _LOWEST_PEAK:
                found.append((peak.u[0], _precision_root(moves, peak.u[0])))
                heights.append(height)
    order = np.argsort(heights[1:])[::-1]
    return [found[k] for k in order if heights[k + 1] > max(heights) - _LOWEST_PEAK]


def _climb(moves: Moves, start: Floats, is_known: Callable[[Walkers], bool]) -> Walkers:
    from scipy.optimize import minimize

    def cost(u: Floats) -> tuple[float, Floats]:
        point, slopes = moves.likelihood_slopes(u[None])
        if not np.isfinite(point.log_likelihood[0]):
            return 1e10, np.zeros(len(u))
        if is_known(point):
            raise _Arrived
        # A discrete score has no slope, and the prior's pull would only drag it into a wall.
        return -moves.log_density(point)[0], np.where(slopes[0] == 0, 0.0, u - slopes[0])

    options = {"maxfun": _MOST_EVALUATIONS, "maxcor": 20, "ftol": 1e-7, "gtol": 1e-2}
    peak = minimize(cost, start, method="L-BFGS-B", jac=True, options=options).x
    return moves.evaluate(peak[None])


def _precision_root(moves: Moves, peak: Floats) -> Floats:
    """By differences of the slopes. No direction counts as wider than the prior."""
    steps = 0.3 / np.sqrt(np.diag(moves.proposal.local_precision))
    _, slopes = moves.likelihood_slopes(np.vstack([peak, peak + np.diag(steps)]))
    curvature = (slopes[0] - slopes[1:]) / steps[:, None]
    values, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    return axes * np.sqrt(1 + np.abs(values))
