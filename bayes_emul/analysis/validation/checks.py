"""`validate`: making the held-out predictions."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Ints
from bayes_emul.analysis.validation.result import Validation
from bayes_emul.data.checks import check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.folds import assign_folds, find_groups
from bayes_emul.data.run_table import FEWEST_RUNS
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.emulators.results.fitting import refit
from bayes_emul.emulators.results.prediction import interval_levels
from bayes_emul.mcmc.running.execution import Execution

_FOLDS = 5
_STREAM = 7_919  # keeps the folds' random numbers apart from those of the fit


def validate(
    emulator: FittedEmulator,
    x: Any = None,
    y: Any = None,
    *,
    folds: int | None = None,
    probability: float = 0.9,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
) -> Validation:
    """Compare an emulator with test runs `x` and `y`, or without them by cross-validation.

    Cross-validation refits the method `folds` times, 5 by default, keeping each of the emulator's
    groups of rows in one fold. With as many folds as groups, it leaves one out at a time.
    `probability` is that of the intervals, and `seed` defaults to the emulator's.
    """
    if not isinstance(emulator, FittedEmulator):
        raise DataError("validate() takes a fitted emulator first. Make one with emulate().")
    check_request(x, y, folds, probability)
    seed = emulator.seed if seed is None else seed
    execution = Execution.create(seed, executor, workers, progress).child(_STREAM)
    if x is None:
        return replace(
            _cross_validate(emulator, folds or _FOLDS, probability, execution), seed=seed
        )
    coded, values = emulator.read_test_runs(x, y)
    rows = np.arange(len(values))
    groups = find_groups(coded, emulator.inputs.categorical)
    return Validation(emulator, coded, values, groups, (emulator,), (rows,), probability, seed)


def check_request(x: Any, y: Any, folds: int | None, probability: float) -> None:
    """Refuse arguments of `validate` that are wrong whatever the emulator."""
    if (x is None) != (y is None):
        raise DataError("Give the test runs' inputs and outputs, or neither to cross-validate.")
    if folds is not None:
        check_whole("folds", folds, 2)
        if x is not None:
            raise DataError("folds is for cross-validation. Leave out either it or the test runs.")
    interval_levels(probability)


def _cross_validate(
    emulator: FittedEmulator, folds: int, probability: float, execution: Execution
) -> Validation:
    if emulator.needs_test_runs:
        raise DataError("This method needs every run, so none can be left out. Give test runs.")
    fold_of = assign_folds(emulator.groups, folds, execution.rng())
    held = tuple(np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of))
    if len(fold_of) - max(map(len, held)) < FEWEST_RUNS:
        raise DataError("Too few runs are left to fit each fold. Raise folds, or give test runs.")
    fits = tuple(execution.map(partial(_refit, emulator), held, "Folds"))
    runs = emulator.x, emulator.y, emulator.groups
    return Validation(emulator, *runs, fits, held, probability, skipped=emulator.set_aside)


def _refit(emulator: FittedEmulator, held: Ints, execution: Execution) -> FittedEmulator:
    kept = emulator.table.subset(np.setdiff1d(np.arange(len(emulator.y)), held))
    return refit(emulator, replace(kept, failed=kept.failed[:0]), execution)
