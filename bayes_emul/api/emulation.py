"""`emulate`: from a table of runs to an emulator."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.api.emulator import Emulator
from bayes_emul.api.method_settings import refuse_idle_settings
from bayes_emul.data.checks import check_whole
from bayes_emul.data.columns import has_names, suggest
from bayes_emul.data.errors import ConvergenceWarning, DataError, ModelWarning, warn
from bayes_emul.data.options import FitOptions, read_bounds
from bayes_emul.data.placeholders import stated_placeholders
from bayes_emul.data.roles import read_coordinate
from bayes_emul.data.run_table import read_runs
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.methods.stack import Stack
from bayes_emul.emulators.results.fitting import checked_method, fit_table
from bayes_emul.mcmc.running.execution import Execution


class _Unstated(str):
    """A default that can be told from the same word when the user gives it."""


_UNSTATED = _Unstated("auto")


def emulate(
    x: Any,
    y: Any,
    *,
    inputs: Mapping[Any, Any] | None = None,
    method: Method | None = None,
    seed: int | np.random.Generator | None = None,
    stochastic: bool | None = None,
    groups: Any = None,
    transform: str | None = _UNSTATED,
    bounds: Any = None,
    failed: Any = None,
    fidelity: str | None = None,
    robust: bool | None = None,
    varying_noise: bool | None = None,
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
        inputs: The law of each input, by name or tuple of names. One left out follows its runs.
        method: `Stack()` unless given.
        seed: Makes the fit repeatable. Without it one is drawn, and kept as `emulator.seed`.
        stochastic: Whether the simulator is noisy. Repeats with differing outputs imply it.
        groups: Labels, or the name of a column of `x`, shared by the rows that come from one run.
            Without it, rows that differ only in an input such as time are grouped.
        transform: "auto" takes a logarithm or the like where that predicts better, and keeps to a
            floor or ceiling at which the runs pile up. "log" always takes the logarithm, and None
            does neither. A method with settings of its own gets "auto" only if you pass it.
        bounds: `(low, high)`, which no prediction leaves; either may be None. Or a dict of those.
        failed: The value that marks a failed run, or a list of them. Without it, codes such as -999
            and 1e20 are recognised where they stand apart; `[]` says that there are none.
        fidelity: A column of `x` that says which simulator made each run. Its largest value is the
            one that is wanted, and the others' runs help to emulate it.
        robust: Whether to look for wild runs, and leave them out with a warning.
        varying_noise: Whether the noise varies with the inputs. Without it, the runs decide.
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
    refuse_idle_settings(method)
    table = read_runs(
        x,
        y,
        inputs=inputs,
        groups=groups,
        stochastic=stochastic,
        transform=transform,
        drop_failed=drop_failed,
        failed=failed,
        is_curve=coordinate is not None,
        fidelity=fidelity,
    )
    limits = read_bounds(bounds, table.y, table.names, table.labels)
    if limits is not None:
        table = replace(table, y=np.clip(table.y, *limits))
    options = _read_options(method, transform, robust, varying_noise, stochastic, fidelity)
    options = replace(options, bounds=limits, placeholders=stated_placeholders(failed))
    if components is not None:
        check_whole("components", components, 1, min(table.y.shape))
    positions, axes = _read_coordinate(coordinate, len(table.names))
    known_units = _read_units(units, [*table.inputs.names, *table.names, *axes])
    fitted = fit_table(table, method, execution, options, components, positions is not None)
    outputs = replace(fitted.outputs, coordinate=positions, coordinate_names=axes)
    emulator = Emulator.of(replace(fitted, outputs=outputs, units=known_units))
    for note in emulator.model_notes:
        warn(note, ModelWarning)
    for note in emulator.convergence_notes:
        warn(note, ConvergenceWarning)
    return emulator


def _read_options(
    method: Method,
    transform: str | None,
    robust: bool | None,
    varying_noise: bool | None,
    stochastic: bool | None,
    fidelity: str | None,
) -> FitOptions:
    for name, value in {"robust": robust, "varying_noise": varying_noise}.items():
        if not (value is None or isinstance(value, bool | np.bool_)):
            raise DataError(f"{name} is {value!r}. Give True or False, or leave it out.")
    if varying_noise and stochastic is not None and not stochastic:
        raise DataError("varying_noise=True needs a noisy simulator. Leave out stochastic=False.")
    members = method.members if isinstance(method, Stack) else (method,)
    fixed = any(getattr(each, "nugget", None) for each in members)
    asked = (transform == "auto" and transform is not _UNSTATED) or varying_noise
    if fixed and asked:
        raise DataError(
            "A fixed nugget is a constant variance on a known scale. Leave out either it, or "
            "transform='auto' and varying_noise=True."
        )
    if fidelity is not None and (asked or robust):
        raise DataError(
            "With fidelity=, the runs are fitted as they are. Leave out transform='auto', "
            "robust=True and varying_noise=True; transform='log' and bounds= still apply."
        )
    # A method with settings of its own states the model to fit.
    chooses = isinstance(method, Stack) or method in (GaussianProcess(), AdaptiveChaos())
    chooses = chooses and not fixed and fidelity is None
    if transform is _UNSTATED:
        transform = "auto" if chooses else None
    if varying_noise is None and not (chooses and (stochastic is None or stochastic)):
        varying_noise = False
    robust = chooses if robust is None else bool(robust)
    return FitOptions(
        transform, None, robust, None if varying_noise is None else bool(varying_noise)
    )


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
