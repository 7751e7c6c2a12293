"""A stack's members' predictions of held-out runs."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.chunking import chunks
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.protocol import Method, Runs, stack_settings
from bayes_emul.emulators.methods.stack.blending import choose_weights
from bayes_emul.mcmc.running.execution import Execution

_EXACT = 1e-6
_LEAST_TRIAL_RUNS, _AMPLE_TRIAL_RUNS = 40, 70
"""Members first race on two folds, or on one that is ample. Too few runs drop no member."""
_HOPELESS, _HOPELESS_RUNS = 1.5, 60
"""A member drops out when its mean and median errors are 1.5 + 60 / runs times another's."""
_DECISIVE_TRIAL_RUNS = 150
"""A member that earns no weight on this many runs drops out too."""
_PROMISING = 0.6
"""A screened member's errors must be below this share of the leader's, as a screen flatters."""
_WORTH_SCREENING = 1e-3
"""With a mean error below this, in sds of the output, the leader has missed no feature."""


def cross_validate(
    methods: Sequence[Method], runs: Runs, fold_of: Ints, execution: Execution
) -> tuple[list[int], Floats, Floats]:
    """The members that stay in the race, with their `errors` and `sds` for `blending`."""
    folds = [fold_of == fold for fold in np.unique(fold_of)]
    results = np.zeros((len(methods), 2, len(runs.y)))

    def predict(m: int, stage: int, some: list[Bools]) -> None:
        tasks = [(stack_settings(methods[m]).fold, runs, left_out) for left_out in some]
        label = f"Weighing {type(methods[m]).__name__}"
        predicted = execution.child(m, stage).map(_predict_fold, tasks, label) if tasks else []
        for left_out, result in zip(some, predicted, strict=True):
            results[m][:, left_out] = result

    # A polynomial can be exact on a grid and wrong between its levels.
    trusted = not runs.inputs.gridded(len(runs.y)).any()
    first = 1 if len(np.unique(runs.groups[folds[0]])) >= _AMPLE_TRIAL_RUNS else 2
    trial, weights = np.any(folds[:first], axis=0), runs.root_precisions
    trial_runs = len(np.unique(runs.groups[trial]))
    entered: list[int] = []
    finished = set()
    for m, method in enumerate(methods):
        screen = stack_settings(method).screen
        if screen and entered:
            least = np.abs(results[entered, 0] * weights)[:, trial].mean(axis=1).min()
            errors = screen(runs, execution.child(m, 2)) if least > _WORTH_SCREENING else None
            if errors is None or np.abs(errors * weights)[trial].mean() > _PROMISING * least:
                continue
        entered.append(m)
        predict(m, 0, folds[:first])
        if trusted and is_exact(results[m, 0, trial] * weights[trial]):
            predict(m, 1, folds[first:])
            finished.add(m)
            if is_exact(results[m, 0] * weights):
                return [m], results[[m], 0], results[[m], 1]
    if trusted and trial_runs >= _LEAST_TRIAL_RUNS:
        sizes = np.abs(results[entered, 0] * weights)[:, trial]
        entered = [entered[k] for k in _hopeful(sizes, _HOPELESS + _HOPELESS_RUNS / trial_runs)]
    if trusted and trial_runs >= _DECISIVE_TRIAL_RUNS:
        scaled, rng = (results[entered, 0] * weights)[:, trial], execution.child(len(methods)).rng()
        entered = [entered[k] for k in choose_weights(scaled, runs.groups[trial], rng).nonzero()[0]]
    for m in (m for m in entered if m not in finished):
        predict(m, 1, folds[first:])
    return entered, results[entered, 0], results[entered, 1]


def is_exact(errors: Floats) -> bool:
    """Whether held-out errors, in sds of the output, leave nothing to gain."""
    return bool(np.abs(errors).mean() < _EXACT)


def _hopeful(sizes: Floats, factor: float) -> list[int]:
    """Return the members that no other beats by `factor`, from errors' `sizes` (members, rows)."""
    typical = np.column_stack([sizes.mean(axis=1), np.median(sizes, axis=1)])
    beaten = np.all(typical[:, None] > factor * typical, axis=2).any(axis=1)
    return np.flatnonzero(~beaten).tolist()


def _predict_fold(task: tuple[Method, Runs, Bools], execution: Execution) -> Floats:
    """Fit afresh, so that nothing is learned from the held-out runs, and predict those."""
    method, runs, left_out = task
    surrogate = method.fit(runs.subset(~left_out), execution)
    if surrogate.needs_test_runs:
        raise DataError(f"{method} has no estimate of its own error. Leave it out of the Stack.")
    held_out = runs.subset(left_out)
    z, y, relative_noise = held_out.z, held_out.y, held_out.relative_noise
    result = np.empty((2, len(y)))
    for rows in chunks(len(y)):
        law = surrogate.mixture(z[rows], noise=relative_noise is None)
        lower, upper = law.quantiles([0.05, 0.95])
        result[:, rows] = y[rows] - law.mean, (upper - lower) / (2 * ndtri(0.95))
    if relative_noise is not None:
        result[1] = np.sqrt(result[1] ** 2 + surrogate.nugget * relative_noise)
    return result
