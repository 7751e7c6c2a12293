"""Wild runs: far beyond the tail of the other runs' errors, with none like them nearby."""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul._numerics.mixture import student_log_density

Predictor = Callable[[Bools], tuple[Floats, Floats]]
"""From the rows to leave out of a fit, to every row's standardised held-out error and its sd."""

FEWEST_RUNS_TO_JUDGE = 15
_MOST_WILD = 0.15  # share of the runs; more than that are a part of the simulator's behaviour
SUSPECT = 3.5  # in robust sds
_MOST_ROUNDS = 6
_TAIL_DOF = np.array([2.0, 2.5, 3.0, 4.0, 6.0, 10.0])
_FALSE_ALARM_RATE = 0.01  # for each table, if the errors are Student-t
_LEAST_EXCESS = 3.0  # times the 95th percentile of the other errors; less does no harm
_LEAST_ERROR = 0.02  # in sds of the output
_BESIDE = 2  # the nearest runs, and those with the greatest errors, that are compared
_FOOT = 0.005  # a run with this share of a wild run's error may be the foot of its peak
_MOST_COMPARED, _SHUFFLES = 20, 1_000
_CLUSTER_RATE = 0.02


def find_wild(z: Floats, predict: Predictor, rng: np.random.Generator) -> Bools:
    """Which of the runs at `z` are wild.

    One wild run spoils the prediction of its neighbours, and several hide each other. So every
    suspect is left out at first, and those that the clean fit explains are let back in.
    """
    none = np.zeros(len(z), dtype=bool)
    if len(z) < FEWEST_RUNS_TO_JUDGE:
        return none
    errors, sds = predict(none)
    wild = _worst(errors / sds, SUSPECT * _robust_sd(errors / sds))
    for _ in range(_MOST_ROUNDS):
        if not wild.any():
            return none
        errors, sds = predict(wild)
        scores = errors / sds
        harmful = is_harmful(errors, wild)
        before, wild = wild, _worst(scores * harmful, _tail_limit(scores[~wild], len(z)))
        if np.array_equal(before, wild):
            return none if _is_feature(z, wild, errors, scores, rng) else wild
    return none


def is_harmful(errors: Floats, suspects: Bools) -> Bools:
    """Which standardised errors are large enough, beside the ordinary runs', to spoil a fit."""
    sizes = np.abs(errors)
    return sizes > max(_LEAST_EXCESS * np.quantile(sizes[~suspects], 0.95), _LEAST_ERROR)


def _is_feature(
    z: Floats, wild: Bools, errors: Floats, scores: Floats, rng: np.random.Generator
) -> bool:
    """Whether the runs lie together, or the tallest has the foot of a peak beside it."""
    top = np.argmax(np.abs(errors) * wild)
    heights = np.where(wild, 0.0, errors / errors[top])
    highest = np.argsort(-heights)[:_BESIDE]
    nearest = np.argsort(np.sum((z - z[top]) ** 2, axis=1))[1 : 1 + _BESIDE]
    feet = (heights > _FOOT) & (np.abs(scores) > SUSPECT * _robust_sd(scores))
    return bool(
        np.isin(highest[heights[highest] > _FOOT], nearest).any()
        or _clustered(z, wild, rng)
        or (feet.any() and _clustered(z, wild | feet, rng))
    )


def _robust_sd(scores: Floats) -> float:
    return float(np.median(np.abs(scores)) / special.ndtri(0.75)) + 1e-12


def _worst(scores: Floats, limit: float) -> Bools:
    """The scores beyond the limit, or the largest of them if they are too many."""
    sizes = np.abs(scores)
    return sizes > max(limit, np.quantile(sizes, 1 - _MOST_WILD))


def _tail_limit(scores: Floats, count: int) -> float:
    """The size that `count` draws from the Student-t law of these scores would hardly reach."""
    scales = np.median(np.abs(scores)) / special.stdtrit(_TAIL_DOF, 0.75) + 1e-12
    best = np.argmax(student_log_density(scores[:, None], scales, _TAIL_DOF).sum(axis=0))
    return float(-scales[best] * special.stdtrit(_TAIL_DOF[best], _FALSE_ALARM_RATE / (2 * count)))


def _clustered(z: Floats, chosen: Bools, rng: np.random.Generator) -> bool:
    """Whether the chosen runs lie nearer each other than chance allows, in all inputs or in one.

    Then they are a peak, a ridge or the far side of a step.
    """
    rows = rng.permutation(np.flatnonzero(chosen))[:_MOST_COMPARED]
    if len(rows) < 2:
        return False
    sets = np.array([rows, *(rng.choice(len(z), len(rows), False) for _ in range(_SHUFFLES))])
    itself, overall, chances = np.diag(np.full(len(rows), np.inf)), 0.0, []

    def chance(squares: Floats) -> float:
        spread = np.log((squares + itself).min(axis=2) + 1e-6).sum(axis=1)
        return float(np.mean(spread[1:] <= spread[0]))

    for column in z.T:
        squares = (column[sets][:, :, None] - column[sets][:, None, :]) ** 2
        overall += squares
        chances.append(chance(squares) * len(z.T))
    # Two runs can be no nearer than neighbours, which happens by chance once in `len(z)` times.
    rate = max(_CLUSTER_RATE, 2.5 / len(z) * (len(rows) == 2))
    return chance(np.asarray(overall)) < rate or min(chances) < _CLUSTER_RATE
