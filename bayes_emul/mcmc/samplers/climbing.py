"""Finds the posterior's modes, by damped Newton steps from draws of the prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.samplers.fitting import evened
from bayes_emul.mcmc.samplers.proposal import Components, covariance_root
from bayes_emul.mcmc.samplers.target import Target, finite, log_prior

_ARRIVALS = 8
"""Climbs go on until this many have arrived for each mode. One more mode with a basin like
theirs would then have been missed with a probability of exp(-8)."""
_CLIMBS_PER_ARRIVAL = 4
"""They stop short of that where most climbs end on low ground."""
_DRAWS_PER_START, _FIRST_DRAWS = 4, 300
_WIDER = 1.7
"""Half of the draws are so much wider than the prior, as the data may favour its tails."""
_MOST_PRIOR_DRAWS = 20_000
_MOST_STEPS, _MOST_RETRIES = 40, 8
_LONGEST_STEP = 1.5
"""In scores. Further out a bounded prior's values stop changing, and a climb would strand."""
_AT_TOP = 0.02
"""A climb ends where a full Newton step promises less than this in log density."""
_NOTABLE, _NEGLIGIBLE = 1e-3, 1e-6
"""Shares of the heaviest mode's mass: to be counted as a mode, and to be kept at all."""
_MOST_LOWER = 10.0
_MOST_CLIMBED = 60
"""With more scores than this, those of single observations are left at the prior's centre."""


@dataclass(eq=False)
class _Peak:
    u: Floats
    height: float
    precision: Floats
    reached: bool
    arrivals: int = 1


def find_modes(
    target: Target, rng: np.random.Generator, effort: float, advance: Callable[[], None]
) -> Components:
    """Laplace's approximation at each mode. `effort` multiplies the number of climbs."""
    climber, climbs, wanted = _Climber(target), 0, round(effort * _ARRIVALS)
    modes, arrivals, is_first = 1, 0, True
    while arrivals < wanted * modes and climbs < _CLIMBS_PER_ARRIVAL * wanted * modes:
        count = max(wanted * modes - arrivals, _ARRIVALS // 2)
        climber.climb(*climber.starts(count, rng), advance)
        if is_first:
            climber.climb_variations(advance)
        climbs, is_first = climbs + count, False
        found = climber.components()
        notable = found.weights > _NOTABLE
        reached = np.array([peak.reached for peak in climber.peaks])
        modes = max(_count_apart(Components(*(part[notable & reached] for part in found))), 1)
        arrivals = sum(
            peak.arrivals for peak, flag in zip(climber.peaks, notable, strict=True) if flag
        )
    return _weighty(found)


def modes_near(target: Target, centres: Floats, advance: Callable[[], None]) -> Components:
    """The same from `centres` alone, which are the modes of a target much like this one."""
    climber, heights = _Climber(target), target.log_likelihood(centres) + log_prior(centres)
    climber.climb(centres.copy(), heights, advance)
    climber.climb_variations(advance)
    return _weighty(climber.components())


def _weighty(found: Components) -> Components:
    weights, centres, roots = (part[found.weights > _NEGLIGIBLE] for part in found)
    return Components(evened(weights), centres, roots)


def _count_apart(peaks: Components) -> int:
    """How many lie several sds apart in some score. On a ridge, each climb has its own peak."""
    sds = np.linalg.norm(peaks.roots, axis=2)
    gaps = np.abs(peaks.centres[:, None] - peaks.centres) / (sds[:, None] + sds)
    return int(np.sum(~np.tril(np.all(gaps < 2, axis=2), -1).any(axis=1)))


class _Climber:
    """Levenberg and Marquardt's method on the first `size` scores, for many points at once."""

    def __init__(self, target: Target) -> None:
        self.target, self.peaks = target, list[_Peak]()
        self.size = target.size if target.size <= _MOST_CLIMBED else target.shared
        self.discrete = {j: cuts for j, cuts in target.thresholds.items() if j < self.size}
        self.smooth = ~np.isin(np.arange(self.size), list(self.discrete))

    def starts(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Some of many draws from the prior, with their log densities.

        Half are the best. The others are far from any better draw, and so in basins of their own.
        """
        wanted, drawn = max(_DRAWS_PER_START * count, 0 if self.peaks else _FIRST_DRAWS), 0
        u, values = np.empty((0, self.target.size)), np.empty(0)
        while len(u) < _DRAWS_PER_START * count and drawn < _MOST_PRIOR_DRAWS:
            fresh = rng.standard_normal((max(wanted, drawn), self.target.size))
            fresh[::2] *= _WIDER
            if drawn <= wanted:  # the centre of the other scores may be impossible
                fresh[:, self.size :] = 0.0
            found, drawn = self.target.log_likelihood(fresh), drawn + len(fresh)
            possible = np.isfinite(found)
            u, values = np.vstack([u, fresh[possible]]), np.append(values, found[possible])
        if len(u) == 0:
            raise DataError(self.target.describe_failure())
        values = values + log_prior(u)
        order = np.argsort(-values, kind="stable")[: max(len(u) // 3, count)]
        gaps = cdist(u[order], u[order]) + np.triu(np.full((len(order),) * 2, np.inf))
        isolation = np.where(np.arange(len(order)) < count // 2, np.inf, gaps.min(axis=1))
        best = order[np.argsort(-isolation, kind="stable")[:count]]
        return u[best], values[best]

    def climb(self, u: Floats, heights: Floats, advance: Callable[[], None]) -> None:
        """Follow each point upwards, until it is at a top or at one that is already known."""
        damping, steps = np.zeros(len(u)), np.full((len(u), self.size), 1e-3)
        for step in range(_MOST_STEPS):
            advance()
            slopes, information = self.target.curvature(u, steps)
            slopes = (slopes - u[:, : self.size]) * self.smooth
            information = finite(information) * np.outer(self.smooth, self.smooth)
            # The last term keeps the prior's share from being lost in rounding.
            precision = information + np.eye(self.size) * (1 + 1e-12 * information)
            steps = 0.02 / np.sqrt(np.diagonal(precision, axis1=1, axis2=2))
            promise = np.sum(slopes * _solve(precision, slopes), axis=1) / 2
            at_top, before = (promise < _AT_TOP) & (step > 0), heights.copy()
            self._step(u, heights, slopes, precision, damping, ~at_top)
            stalled = (heights - before < _AT_TOP / 10) & (step > 0)
            going = ~(at_top | stalled) & (step < _MOST_STEPS - 1)
            for k in np.argsort(-heights):
                if self._arrives(u[k], heights[k]):
                    going[k] = False
                elif not going[k]:
                    self.peaks.append(_Peak(u[k].copy(), heights[k], precision[k], at_top[k]))
            u, heights, damping, steps = u[going], heights[going], damping[going], steps[going]
            if len(u) == 0:
                return

    def climb_variations(self, advance: Callable[[], None]) -> None:
        """Climb from the best of the target's variations on the highest peak, if it is high."""
        top = max(self.peaks, key=lambda peak: peak.height)
        if len(u := self.target.variations(top.u)):
            heights = self.target.log_likelihood(u) + log_prior(u)
            if heights[best := int(heights.argmax())] > top.height - _MOST_LOWER:
                self.climb(u[[best]], heights[[best]], advance)

    def components(self) -> Components:
        """A Gaussian for each peak, with weights relative to the heaviest."""
        centres = np.array([peak.u for peak in self.peaks])
        heights = np.array([peak.height for peak in self.peaks]) - log_prior(centres)
        roots = np.tile(np.eye(self.target.size), (len(centres), 1, 1))
        variances, axes = np.linalg.eigh(np.array([peak.precision for peak in self.peaks]))
        covariances = axes / np.maximum(variances, 1.0)[:, None] @ axes.mT
        roots[:, : self.size, : self.size] = covariance_root(covariances)
        for j, cuts in self.discrete.items():
            # The prior, cut down to the scores that give the same value.
            level, edges = np.searchsorted(cuts, centres[:, j]), ndtr([-np.inf, *cuts, np.inf])
            shares = edges[level] + np.outer([0.1, 0.5, 0.9], edges[level + 1] - edges[level])
            low, centres[:, j], high = ndtri(np.clip(shares, 1e-15, 1 - 1e-15))
            roots[:, j, j] = np.maximum(high - low, 1e-9) / 2.5
        masses = heights + log_prior(centres) + Components(heights, centres, roots).log_volumes
        return Components(np.exp(masses - masses.max()), centres, roots)

    def _step(
        self,
        u: Floats,
        heights: Floats,
        slopes: Floats,
        precision: Floats,
        damping: Floats,
        trying: Bools,
    ) -> None:
        """Move the points in place, with more damping for each one until it gains."""
        rows = np.flatnonzero(trying)
        for _ in range(_MOST_RETRIES):
            if len(rows) == 0:
                return
            own, identity = precision[rows], np.eye(self.size)
            moves = _solve(own + damping[rows, None, None] * identity, slopes[rows])
            moves /= np.maximum(np.abs(moves).max(axis=1, keepdims=True) / _LONGEST_STEP, 1.0)
            tried = u[rows]
            tried[:, : self.size] += moves
            found = self.target.log_likelihood(tried) + log_prior(tried)
            gains = found > heights[rows]
            u[rows[gains]], heights[rows[gains]] = tried[gains], found[gains]
            # This much damping would about halve a step in the direction that failed.
            halving = np.sum(slopes[rows] * moves, axis=1) / (np.sum(moves**2, axis=1) + 1e-300)
            damping[rows] = np.where(gains, damping[rows] / 5, damping[rows] + 2 * halving)
            rows = rows[~gains]

    def _arrives(self, u: Floats, height: float) -> bool:
        """Whether the point lies within a known peak, which then counts it."""
        for peak in self.peaks:
            apart = (u - peak.u)[: self.size] * self.smooth
            if apart @ peak.precision @ apart < 4 + self.size and height < peak.height + 1:
                levels = (np.searchsorted(c, [u[j], peak.u[j]]) for j, c in self.discrete.items())
                if all(first == second for first, second in levels):
                    peak.arrivals += 1
                    return True
        return False


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrices, vectors[..., None])[..., 0], dtype=float)
