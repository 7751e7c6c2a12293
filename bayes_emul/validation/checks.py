"""`validate` and `compare_methods`: making the held-out predictions."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.arrays import Ints
from bayes_emul.checks import check_whole
from bayes_emul.emulators.adaptive import AdaptiveChaos
from bayes_emul.emulators.emulator import Emulator
from bayes_emul.emulators.fit import checked_method, emulate, fit_table
from bayes_emul.emulators.folds import assign_folds, find_groups
from bayes_emul.emulators.gaussian_process import GaussianProcess
from bayes_emul.emulators.prediction import interval_levels
from bayes_emul.emulators.protocol import Method
from bayes_emul.emulators.run_table import FEWEST_RUNS, RunTable, check_transform, read_test_runs
from bayes_emul.emulators.stack import Stack
from bayes_emul.emulators.summaries import describe_method
from bayes_emul.errors import DataError
from bayes_emul.mcmc.execution import Execution
from bayes_emul.validation.result import Validation

_STREAM = 7_919  # keeps the folds' random numbers apart from those of the fit


def validate(
    emulator: Emulator,
    x: Any = None,
    y: Any = None,
    *,
    folds: int = 5,
    probability: float = 0.9,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
) -> Validation:
    """Compare an emulator with test runs `x` and `y`, or without them by cross-validation.

    Cross-validation refits the method `folds` times, keeping each of the emulator's groups of
    rows in one fold. With as many folds as groups, it leaves one out at a time. `probability` is
    that of the intervals, and `seed` defaults to the emulator's.
    """
    if not isinstance(emulator, Emulator):
        raise DataError("validate() takes a fitted emulator first. Make one with emulate().")
    if (x is None) != (y is None):
        raise DataError("Give the test runs' inputs and outputs, or neither to cross-validate.")
    interval_levels(probability)
    seed = emulator.seed if seed is None else seed
    execution = Execution.create(seed, executor, workers, progress).child(_STREAM)
    if x is None:
        return _cross_validate(emulator, folds, probability, execution)
    coded, values = read_test_runs(emulator.table, x, y)
    rows = np.arange(len(values))
    check_transform(emulator.outputs.transform, values, emulator.outputs.names, pd.Index(rows))
    groups = find_groups(coded, emulator.inputs.categorical)
    return Validation(emulator, coded, values, groups, (emulator,), (rows,), probability)


def compare_methods(
    x: Any,
    y: Any,
    methods: Sequence[Method] | Mapping[str, Method] | None = None,
    *,
    x_test: Any = None,
    y_test: Any = None,
    folds: int = 5,
    probability: float = 0.9,
    seed: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fit several methods to the same runs, and score them on the same test runs or folds.

    `methods` defaults to `Stack`, `AdaptiveChaos` and `GaussianProcess`; a dict names the rows.
    `settings` go to `emulate`. The result has a row per method (and output), the lowest CRPS
    first, with the scores of `validate` and the seconds that the fit took.
    """
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    running = {key: settings[key] for key in ("progress", "executor", "workers") if key in settings}
    tables = {}
    for name, method in _named(methods).items():
        start = time.perf_counter()
        emulator = emulate(x, y, method=method, seed=seed, **settings)
        seconds = time.perf_counter() - start
        check = validate(emulator, x_test, y_test, folds=folds, probability=probability, **running)
        tables[name] = check.scores.assign(seconds=seconds)
    table = pd.concat(tables, names=["method"]).sort_values("crps", kind="stable")
    if emulator.outputs.size == 1:
        return table.droplevel("output")
    return table.swaplevel().loc[list(emulator.outputs.names)]


def _cross_validate(
    emulator: Emulator, folds: int, probability: float, execution: Execution
) -> Validation:
    check_whole("folds", folds, 2)
    if emulator.needs_test_runs:
        raise DataError("This method needs every run, so none can be left out. Give test runs.")
    fold_of = assign_folds(emulator.groups, folds, execution.rng())
    held = tuple(np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of))
    if len(fold_of) - max(map(len, held)) < FEWEST_RUNS:
        raise DataError("Too few runs are left to fit each fold. Raise folds, or give test runs.")
    outputs = emulator.outputs
    refit = partial(
        _refit,
        emulator.table,
        emulator.method,
        outputs.transform,
        len(outputs.loadings) if outputs.reduced else None,
        outputs.coordinate is not None,
    )
    fits = tuple(execution.map(refit, held, "Folds"))
    return Validation(emulator, emulator.x, emulator.y, emulator.groups, fits, held, probability)


def _refit(
    table: RunTable,
    method: Method,
    transform: str | None,
    components: int | None,
    is_curve: bool,
    held: Ints,
    execution: Execution,
) -> Emulator:
    kept = table.subset(np.setdiff1d(np.arange(len(table.y)), held))
    return fit_table(kept, method, execution, transform, components, is_curve)


def _named(methods: Sequence[Method] | Mapping[str, Method] | None) -> dict[str, Method]:
    if methods is None:
        methods = [Stack(), AdaptiveChaos(), GaussianProcess()]
    if not isinstance(methods, Sequence | Mapping) or len(methods) == 0:
        raise DataError("methods takes a list, as in [AdaptiveChaos(), GaussianProcess()].")
    if isinstance(methods, Mapping):
        return {name: checked_method(method) for name, method in methods.items()}
    return {describe_method(method): method for method in map(checked_method, methods)}
