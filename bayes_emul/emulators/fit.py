"""`emulate`: from a table of runs to a fitted emulator."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.arrays import Floats, read_only
from bayes_emul.columns import has_names, suggest
from bayes_emul.emulators.emulator import Emulator
from bayes_emul.emulators.latents import fit_latents, nugget_correlation
from bayes_emul.emulators.protocol import Method
from bayes_emul.emulators.run_table import RunTable, read_runs
from bayes_emul.emulators.stack import Stack
from bayes_emul.errors import ConvergenceWarning, DataError, ModelWarning, warn
from bayes_emul.mcmc.execution import Execution
from bayes_emul.roles import read_coordinate


def emulate(
    x: Any,
    y: Any,
    *,
    inputs: Mapping[str, Any] | None = None,
    method: Method | None = None,
    seed: int | np.random.Generator | None = None,
    stochastic: bool | None = None,
    groups: Any = None,
    transform: str | None = None,
    units: Mapping[str, str] | None = None,
    drop_failed: bool = False,
    coordinate: Any = None,
    components: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Emulator:
    """Fit an emulator to simulator runs.

    Args:
        x: The inputs, a row per run: a DataFrame, a dict of columns or an array.
        y: One output, a column per output, or the names of those columns in `x`.
        inputs: The law of each input, by name. One that is left out is uniform over its runs.
        method: `Stack()` unless given.
        seed: Makes the fit repeatable. Without it one is drawn, and kept as `emulator.seed`.
        stochastic: Whether the simulator is noisy. Repeats with differing outputs imply it.
        groups: Labels, or the name of a column of `x`, shared by the rows that come from one run.
            Without it, rows that differ only in an input such as time are grouped.
        transform: "log" for outputs that must stay positive.
        units: A unit for any input or output, by name, for summaries, plots and `idata`.
        drop_failed: Leave out runs with a missing or infinite output, rather than refuse them.
        coordinate: Where each output lies on a curve or in a field, as in `{"time": times}`.
        components: How many principal components to emulate. Without it, up to 12 outputs are
            emulated one by one, and more, or a curve, through as many components as help.
        progress: Whether to show a bar; by default only on a terminal or in a notebook.
        executor: Runs chains, folds and outputs elsewhere. The result is the same.
        workers: The number of threads, when there is no executor.
        checkpoint: A folder from which an interrupted fit resumes.

    Example:
        >>> x = np.linspace(0, 1, 20)
        >>> emulator = emulate({"t": x}, np.sin(x), seed=1)
        >>> round(float(emulator.predict({"t": 0.5}).mean[0]), 3)
        0.479
    """
    execution = Execution.create(seed, executor, workers, progress, checkpoint)
    method = checked_method(method)
    table = read_runs(
        x,
        y,
        inputs=inputs,
        groups=groups,
        stochastic=stochastic,
        transform=transform,
        drop_failed=drop_failed,
    )
    positions, axes = _read_coordinate(coordinate, len(table.names))
    known_units = _read_units(units, [*table.inputs.names, *table.names, *axes])
    emulator = fit_table(table, method, execution, transform, components, positions is not None)
    outputs = replace(emulator.outputs, coordinate=positions, coordinate_names=axes)
    emulator = replace(emulator, outputs=outputs, units=known_units)
    for note in emulator.model_notes:
        warn(note, ModelWarning)
    for note in emulator.convergence_notes:
        warn(note, ConvergenceWarning)
    return emulator


def fit_table(
    table: RunTable,
    method: Method,
    execution: Execution,
    transform: str | None,
    components: int | None,
    is_curve: bool,
) -> Emulator:
    """Fit runs that have already been checked, without raising the fit's warnings."""
    outputs, surrogates, runs = fit_latents(
        table, method, execution, transform, components, is_curve
    )
    return Emulator(
        inputs=table.inputs,
        outputs=outputs,
        surrogates=surrogates,
        method=method,
        x=read_only(table.x),
        y=read_only(table.y),
        groups=read_only(table.groups),
        stochastic=table.stochastic,
        seed=int(np.array(execution.seed.entropy).flat[0]),
        nugget_correlation=nugget_correlation(surrogates, runs),
        failed=read_only(table.failed),
        remarks=table.remarks,
    )


def checked_method(method: Any) -> Method:
    """The user's method, or the default."""
    if method is None:
        return Stack()
    if isinstance(method, type):
        raise DataError(f"method is a class. Call it, as in method={method.__name__}().")
    if not isinstance(method, Method):
        raise DataError(f"method is {method!r}. Give settings, as in method=GaussianProcess().")
    return method


def _read_coordinate(coordinate: Any, outputs: int) -> tuple[Floats | None, tuple[str, ...]]:
    if coordinate is None:
        return None, ()
    frame = pd.DataFrame(read_coordinate(coordinate))
    positions = np.array(frame, dtype=float, order="C")
    if len(positions) != outputs:
        raise DataError(
            f"The coordinate has {len(positions):,} positions "
            f"for {outputs:,} outputs. Give one for each column of y."
        )
    if frame.duplicated().any():
        rows = np.flatnonzero(frame.duplicated())
        raise DataError(f"The coordinate repeats at position {rows[0]}. Keep one output there.")
    if frame.shape[1] == 1:
        return positions[:, 0], (frame.columns[0] if has_names(coordinate) else "coordinate",)
    default = (f"coordinate{k + 1}" for k in range(frame.shape[1]))
    return positions, tuple(frame.columns if has_names(coordinate) else default)


def _read_units(units: Mapping[str, str] | None, names: list[str]) -> dict[str, str]:
    if units is not None and not isinstance(units, Mapping):
        raise DataError("units= takes a dict from names to units, as in {'load': 'kN'}.")
    for name in (units or {}).keys() - set(names):
        raise DataError(f"units= names {name!r}, which is unknown. {suggest(str(name), names)}")
    return {name: str(unit) for name, unit in (units or {}).items()}
