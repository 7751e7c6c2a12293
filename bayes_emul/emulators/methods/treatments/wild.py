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
_NOTABLE = 2.5  # likewise, for a run right beside a suspect
_WIDE = 2.0  # times the median sd of a held-out prediction
_GROSS = 2.0  # in sds of the output; extrapolation does not explain so large an error
_MOST_ROUNDS = 6
_TAIL_DOF = np.array([2.0, 2.5, 3.0, 4.0, 6.0, 10.0])
_FALSE_ALARM_RATE = 0.01  # for each table, if the errors are Student-t
_LEAST_EXCESS = 3.0  # times the 95th percentile of the other errors; less does no harm
_LEAST_ERROR = 0.02  # in sds of the output
_FEET = 2  # the other runs with the greatest errors, which are looked for beside a suspect
_FOOT = 0.005  # a run with this share of a wild run's error may be the foot of its peak
_MOST_COMPARED, _SHUFFLES = 20, 1_000
_CLUSTER_RATE = 0.02


def find_wild(z: Floats, predict: Predictor, rng: np.random.Generator, least: float) -> Bools:
    """Which of the runs at `z` are wild, with errors of at least `least` sds of the output.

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
        # A pilot is overconfident where it extrapolates, which is where its sds are widest.
        wide = np.maximum(sds / np.median(sds) / _WIDE, 1.0)
        scores = errors / sds / np.where(np.abs(errors) < _GROSS, wide, 1.0)
        harmful = is_harmful(errors, wild) & (np.abs(errors) > least)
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
    highest = np.argsort(-heights)[:_FEET]
    feet = highest[((heights > _FOOT) & (np.abs(scores) > _NOTABLE * _robust_sd(scores)))[highest]]
    squares = (z - z[top]) ** 2
    overall = np.array([np.sum(squares.sum(axis=1) <= squares[foot].sum()) for foot in feet])
    singly = np.array([np.sum(squares <= squares[foot], axis=0) for foot in feet])
    # These ranks count the top itself. A foot may lie beside it; or, on a ridge, both in one input.
    peak = np.any(overall <= 1 + _FEET)
    ridge = len(feet) == _FEET and np.any(singly.max(axis=0) <= 1 + 2 * _FEET)
    return bool(peak or ridge or _clustered(z, wild, rng))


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
