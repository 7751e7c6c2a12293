"""A quick, rough sample of a posterior that is a little unlike the last one.

Each wave of a campaign needs only a few hundred points to choose runs by. They come from
sequential Monte Carlo (Del Moral, Doucet and Jasra), on a path from a mixture of the prior and of
Gaussians around the last wave's points. The space is one in which the prior is standard normal.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.samplers.importance import resample

PARTICLES = 200
_FIRST_DRAWS = 1200
_PRIOR_PARTS, _LOCAL_PARTS, _GLOBAL_WIDTHS = 6, 6, (1.0, 1.0, 4.0)
_KEPT_SHARE = 0.4  # of the particles, in effective number, at each step of the path
_MOST_MOVES, _WANTED_ACCEPTANCE = 12, 0.35
# The mean squared move, in sds, at which a resampling is forgotten. Independence would give 2.
_FAR_ENOUGH = 0.8


def track_posterior(
    log_likelihood: Callable[[Floats], Floats], earlier: Floats, rng: np.random.Generator
) -> Floats:
    """Equally weighted points. `earlier` are those of a similar posterior, or of the prior."""
    start = _Mixture.around(earlier, rng)

    def densities(points: Floats) -> Floats:
        """(points, 2): the log density at the path's start, and what its end adds to that."""
        first = start.log_density(points)
        last = np.nan_to_num(log_likelihood(points), nan=-np.inf, neginf=-np.inf)
        return np.column_stack([first, last - np.sum(points**2, axis=1) / 2 - first])

    points = start.draw(_FIRST_DRAWS, rng)
    values = densities(points)
    if not np.isfinite(values[:, 1]).any():
        raise DataError("No parameters fit the data and the constraints. Check the priors.")
    power, step = 0.0, 0.7
    while power < 1:
        rise = _longest_rise(values[:, 1], 1 - power)
        rows = resample(_weights(values[:, 1], rise), PARTICLES, rng)
        power = 1.0 if rise == 1 - power else power + rise
        points, values = points[rows], values[rows]
        step = _move(densities, points, values, power, step, rng)
    return points


def _weights(logarithms: Floats, power: float) -> Floats:
    return np.exp(max(power, 1e-300) * (logarithms - logarithms.max()))


def _longest_rise(logarithms: Floats, most: float) -> float:
    wanted = _KEPT_SHARE * min(PARTICLES, np.isfinite(logarithms).sum())

    def excess(log_rise: float) -> float:
        weights = _weights(logarithms, np.exp(log_rise))
        return float(weights.sum() ** 2 / (weights @ weights) - wanted)

    if excess(np.log(most)) >= 0:
        return most
    return float(np.exp(optimize.brentq(excess, -690.0, np.log(most), xtol=1e-3)))


def _move(
    densities: Callable[[Floats], Floats],
    points: Floats,
    values: Floats,
    power: float,
    step: float,
    rng: np.random.Generator,
) -> float:
    """Move the points in place, and give the next step size.

    A Crank-Nicolson proposal is reversible under the points' own Gaussian, so the acceptance ratio
    is that of the target over this Gaussian.
    """
    centre, root = points.mean(axis=0), _root(points, 1.0)
    scores = np.linalg.solve(root, (points - centre).T).T
    origins = scores.copy()
    for _ in range(_MOST_MOVES):
        steps = np.minimum(step * np.exp(rng.normal(0, 0.5, (len(points), 1))), 1.0)
        moved = np.sqrt(1 - steps**2) * scores + steps * rng.standard_normal(scores.shape)
        trials = centre + moved @ root.T
        tried = densities(trials)
        ratios = (tried - values) @ [1.0, power] + np.sum(moved**2 - scores**2, axis=1) / 2
        taken = np.log(rng.random(len(points))) < ratios
        points[taken], values[taken], scores[taken] = trials[taken], tried[taken], moved[taken]
        step = min(step * np.exp(2 * (taken.mean() - _WANTED_ACCEPTANCE)), 1.5)
        if np.mean((scores - origins) ** 2) > _FAR_ENOUGH:
            break
    return step


def _root(points: Floats, widening: float) -> Floats:
    """A covariance's factor, which leans to the diagonal when the points are few for their size."""
    covariance = np.atleast_2d(np.cov(points.T))
    ridge = (1e-6 + max(points.shape[1] / len(points) - 0.2, 0.0)) * covariance.diagonal() + 1e-18
    return np.linalg.cholesky(widening * (covariance + np.diag(ridge))).astype(float)


@dataclass(frozen=True, eq=False)
class _Mixture:
    """Equally weighted Gaussians, of which the first `_PRIOR_PARTS` are the prior."""

    centres: Floats
    roots: Floats

    @classmethod
    def around(cls, points: Floats, rng: np.random.Generator) -> "_Mixture":
        size = points.shape[1]
        parts = [(np.zeros(size), np.eye(size))] * _PRIOR_PARTS
        parts += [(points.mean(axis=0), _root(points, width)) for width in _GLOBAL_WIDTHS]
        for point in points[rng.choice(len(points), _LOCAL_PARTS)]:
            near = points[np.argsort(np.sum((points - point) ** 2, axis=1))[: len(points) // 3]]
            parts.append((near.mean(axis=0), _root(near, 2.0)))
        return cls(np.array([part[0] for part in parts]), np.array([part[1] for part in parts]))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        scores = rng.standard_normal(
            (len(self.roots), count // len(self.roots), len(self.roots[0]))
        )
        return np.concatenate(self.centres[:, None] + scores @ self.roots.mT)

    def log_density(self, points: Floats) -> Floats:
        scores = (points - self.centres[:, None]) @ np.linalg.inv(self.roots).mT
        volumes = np.log(np.einsum("kii->ki", self.roots)).sum(axis=1, keepdims=True)
        return np.logaddexp.reduce(-np.sum(scores**2, axis=2) / 2 - volumes, axis=0)
