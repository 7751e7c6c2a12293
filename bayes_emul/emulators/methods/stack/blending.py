"""A stack's weights and spread, from its members' out-of-fold predictions.

`errors` and `sds` are (members, rows): each row less its prediction from other folds, and the sd
of the Gaussian whose 90% interval is as wide as that prediction's.
"""

from itertools import combinations_with_replacement

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.mixture import Mixture

_RESAMPLES, _MOST_SCORED_ROWS = 200, 3_000
_LEAST_SHARE = 0.4
"""A member is dropped below this share of an equal weight."""
_SPREAD_RANGE = (0.5, 10.0)
_NOMINAL, _FEWEST_HELD, _MOST_HELD = 0.9, 0.92, 0.95
"""Intervals that claim 90% of the held-out runs are resized until they hold 92 to 95%. The margin
is for the last fit, whose kernel and terms no held-out run has tested."""


def choose_weights(errors: Floats, groups: Ints, rng: np.random.Generator) -> Floats:
    """The weights with the least absolute error, averaged over a Bayesian bootstrap of the runs.

    The best weights on a few runs are mostly chance, and averaging pulls them together.
    """
    candidates = _lattice(len(errors))
    rows = rng.permutation(len(groups))[:_MOST_SCORED_ROWS]
    scores = np.abs(candidates @ errors[:, rows])
    _, group_of = np.unique(groups[rows], return_inverse=True)
    resamples = rng.exponential(size=(group_of.max() + 1, _RESAMPLES))[group_of]
    weights = candidates[np.argmin(scores @ resamples, axis=0)].mean(axis=0)
    weights[weights < _LEAST_SHARE / len(weights)] = 0.0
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
    return float(np.clip(needed, *_SPREAD_RANGE))


def _lattice(members: int) -> Floats:
    """Weight vectors spread evenly over the simplex, (candidates, members)."""
    steps = 10 if members <= 3 else 4
    picks = combinations_with_replacement(range(members), steps)
    return np.array([np.bincount(pick, minlength=members) / steps for pick in picks])
