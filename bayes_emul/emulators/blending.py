"""A stack's weights and spread, from its members' out-of-fold predictions.

`errors` and `sds` are (members, rows): each row less its prediction from other folds, and the sd
of the Gaussian whose 90% interval is as wide as that prediction's.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import erf

from bayes_emul.arrays import Floats, Ints
from bayes_emul.mixture import Mixture

_RESAMPLES = 200
_LEAST_WEIGHT = 0.08
_SPREAD_RANGE = (0.5, 10.0)
_NOMINAL, _FEWEST_HELD, _MOST_HELD = 0.9, 0.9, 0.94
"""Intervals that claim 90% of the held-out runs are resized until they hold 90 to 94%."""
_PRIOR_GROUPS = 5.0
"""The members' own intervals count for as much as this many held-out runs."""


def choose_weights(errors: Floats, sds: Floats, groups: Ints, rng: np.random.Generator) -> Floats:
    """The weights with the best CRPS, averaged over a Bayesian bootstrap of the runs.

    The best weights on a few runs are mostly chance, and averaging pulls them together.
    """
    candidates = _lattice(len(errors))
    scores = np.array([_best_scores(weights, errors, sds) for weights in candidates])
    _, group_of = np.unique(groups, return_inverse=True)
    resamples = rng.exponential(size=(group_of.max() + 1, _RESAMPLES))[group_of]
    weights = candidates[np.argmin(scores @ resamples, axis=0)].mean(axis=0)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0.0
    return weights / weights.sum()


def blend(weights: Floats, errors: Floats, sds: Floats) -> Mixture:
    """The stack's prediction of each row, less that row."""
    used = weights > 0
    return Mixture(weights[used], -errors[used], sds[used], np.full(used.sum(), np.inf))


def choose_spread(law: Mixture, groups: Ints) -> float:
    """The factor on all deviations from the mean that makes the intervals of a `blend` cover."""
    ends = law.quantiles([(1 - _NOMINAL) / 2, (1 + _NOMINAL) / 2]) - law.mean
    errors = -law.mean
    reach = np.maximum(np.where(errors < 0, -ends[0], ends[1]), 0.1 * (ends[1] - ends[0]))
    count = len(np.unique(groups))
    levels = np.minimum(1.0, np.array([_FEWEST_HELD, _MOST_HELD]) * (count + 1) / count)
    needed = np.clip(1.0, *np.quantile(np.abs(errors) / np.maximum(reach, 1e-300), levels))
    return float(np.clip(needed ** (count / (count + _PRIOR_GROUPS)), *_SPREAD_RANGE))


def _lattice(members: int) -> Floats:
    """Weight vectors spread evenly over the simplex, (candidates, members)."""
    steps = 10 if members <= 3 else 4
    picks = combinations_with_replacement(range(members), steps)
    return np.array([np.bincount(pick, minlength=members) / steps for pick in picks])


def _best_scores(weights: Floats, errors: Floats, sds: Floats) -> Floats:
    """Each run's CRPS under the blend, at the spread that suits it best."""
    used = weights > 0
    scores = [
        _crps(weights[used], errors[used], sds[used], spread) for spread in np.geomspace(0.4, 4, 8)
    ]
    return np.nan_to_num(min(scores, key=np.sum), nan=1e100)


def _crps(weights: Floats, errors: Floats, sds: Floats, spread: float) -> Floats:
    """E|X - y| - E|X - X'| / 2, for a mixture of Gaussians."""
    centre = weights @ errors
    means, variances = centre + spread * (errors - centre), (spread * sds) ** 2
    between = _mean_distance(means[:, None] - means, variances[:, None] + variances)
    return weights @ _mean_distance(means, variances) - 0.5 * weights @ (weights @ between)


def _mean_distance(mean: Floats, variance: Floats) -> Floats:
    """E|X| for a Gaussian X."""
    width = np.sqrt(2 * variance + 1e-200)
    return mean * erf(mean / width) + width / np.sqrt(np.pi) * np.exp(-((mean / width) ** 2))
