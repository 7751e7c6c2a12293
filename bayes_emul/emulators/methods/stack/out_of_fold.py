"""A stack's members' predictions of held-out runs."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.protocol import Method, Runs, stack_settings
from bayes_emul.emulators.results.prediction import chunks
from bayes_emul.mcmc.running.execution import Execution

_EXACT = 1e-6
_TRIAL_FOLDS, _LEAST_TRIAL_RUNS = 2, 40
_HOPELESS = 3.0
"""A member drops out when its mean and its median error are this many times another's."""


def cross_validate(
    methods: Sequence[Method], runs: Runs, fold_of: Ints, execution: Execution
) -> tuple[list[int], Floats, Floats]:
    """The members that stay in the race, with their `errors` and `sds` for `blending`."""
    folds = [fold_of == fold for fold in np.unique(fold_of)]
    results = np.empty((len(methods), 2, len(runs.y)))

    def predict(m: int, stage: int, some: list[Bools]) -> None:
        tasks = [(stack_settings(methods[m]).fold, runs, left_out) for left_out in some]
        label = f"Weighing {type(methods[m]).__name__}"
        predicted = execution.child(m, stage).map(_predict_fold, tasks, label) if tasks else []
        for left_out, result in zip(some, predicted, strict=True):
            results[m][:, left_out] = result

    # A polynomial can be exact on a grid and wrong between its levels.
    trusted = not runs.inputs.gridded(len(runs.y)).any()
    trial, finished = np.any(folds[:_TRIAL_FOLDS], axis=0), set()
    weights = runs.root_precisions
    for m in range(len(methods)):
        predict(m, 0, folds[:_TRIAL_FOLDS])
        if trusted and is_exact(results[m, 0, trial] * weights[trial]):
            predict(m, 1, folds[_TRIAL_FOLDS:])
            finished.add(m)
            if is_exact(results[m, 0] * weights):
                return [m], results[[m], 0], results[[m], 1]
    racing = trusted and len(np.unique(runs.groups[trial])) >= _LEAST_TRIAL_RUNS
    sizes = np.abs(results[:, 0, trial]) * weights[trial]
    hopeful = _hopeful(sizes) if racing else list(range(len(methods)))
    for m in (m for m in hopeful if m not in finished):
        predict(m, 1, folds[_TRIAL_FOLDS:])
    return hopeful, results[hopeful, 0], results[hopeful, 1]


def is_exact(errors: Floats) -> bool:
    """Whether held-out errors, in sds of the output, leave nothing to gain."""
    return bool(np.abs(errors).mean() < _EXACT)


def _hopeful(sizes: Floats) -> list[int]:
    """The members that no other beats by far, from the sizes (members, rows) of their errors."""
    typical = np.column_stack([sizes.mean(axis=1), np.median(sizes, axis=1)])
    beaten = np.all(typical[:, None] > _HOPELESS * typical, axis=2).any(axis=1)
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
