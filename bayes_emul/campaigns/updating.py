"""An emulator fitted again with further runs, under the laws that it already has."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.data.columns import as_frame, numbers, suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.folds import find_groups
from bayes_emul.data.options import read_bounds
from bayes_emul.data.placeholders import stated_placeholders
from bayes_emul.data.roles import check_same_rows, is_names
from bayes_emul.data.run_table import RunTable, read_runs
from bayes_emul.data.unused import inputs_are, warn_of_unused
from bayes_emul.emulators.methods.levels import pool_levels
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.methods.stack import Stack
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.emulators.results.fitting import refit
from bayes_emul.mcmc.running.execution import Execution

# Most of a stack's time goes on its folds. Fewer and smaller ones still rank its members.
_FOLDS = 3
# A member that earned no weight sits out until the number of runs passes a power of this.
_RUNG = 1.5


def updated(
    emulator: FittedEmulator, x: Any, y: Any, failed: Any, execution: Execution
) -> FittedEmulator:
    """Runs that were chosen say nothing of the inputs' laws, so those are not inferred again."""
    options = emulator.options
    if failed is not None:
        options = replace(options, placeholders=stated_placeholders(failed))
    table = _joined(emulator, *_read_new_runs(emulator, x, y), options.placeholders)
    method = _quicker(emulator, len(table.x))
    quicker = replace(emulator, method=method, cheaper=table.cheaper, options=options)
    fitted = refit(quicker, table, execution)
    return replace(fitted, method=emulator.method)


def _quicker(emulator: FittedEmulator, runs: int) -> Method:
    method = emulator.method
    if not isinstance(method, Stack):
        return method
    weighted = {label for each in emulator.surrogates for label in each.labels}
    members = [each for each in method.members if type(each).__name__ in weighted]
    rungs = np.floor(np.log([len(emulator.x), runs]) / np.log(_RUNG))
    kept = members if members and rungs[0] == rungs[1] else method.members
    return Stack(kept, folds=method.folds or _FOLDS)


def _read_new_runs(emulator: FittedEmulator, x: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """The inputs, with times as seconds and any levels, and the outputs in the emulator's order."""
    space, names, what = emulator.inputs, emulator.outputs.names, "the new runs"
    cheaper = emulator.cheaper
    frame = space.as_frame(x, what)
    if len(frame) == 0:
        raise DataError("There are no new runs. Give at least one.")
    if y is None or is_names(y):
        wanted = list(names) if y is None else [y] if isinstance(y, str) else list(y)
        outputs = _columns(frame, wanted, what)
    else:
        outputs = as_frame(y, "the new outputs", names)
        check_same_rows(x, y, frame, outputs)
    known = (*space.names, *space.columns, *names, *outputs.columns, "status")
    known += (cheaper.name,) if cheaper else ()
    warn_of_unused(frame.columns, known, what, inputs_are(space.names))
    if outputs.shape[1] == len(names) == 1:
        outputs = outputs.set_axis(names, axis="columns")
    outputs = _columns(outputs, names, what)
    inputs = replace(space, times={}).decode(space.encode(frame, what)).set_axis(frame.index)
    if cheaper is not None:
        levels = np.full(len(frame), len(cheaper.values) - 1)
        if cheaper.name in frame:
            levels = cheaper.read_levels(frame[cheaper.name], what)
        inputs = cheaper.with_levels(inputs, levels)
    return inputs, np.column_stack([numbers(outputs[name], what) for name in names])


def _columns(frame: pd.DataFrame, outputs: Sequence[str], what: str) -> pd.DataFrame:
    for name in (name for name in outputs if name not in frame):
        raise DataError(f"Output {name!r} is missing from {what}. {suggest(name, frame.columns)}")
    return frame[list(outputs)]


def _joined(emulator: FittedEmulator, x: pd.DataFrame, y: np.ndarray, failed: Any) -> RunTable:
    """The old runs and the new, checked as one table."""
    old, space = emulator.table, replace(emulator.inputs, times={}, derived=())
    if (cheaper := emulator.cheaper) is None:
        earlier = space.decode(old.x)
    else:
        old, levels = pool_levels(old, cheaper)
        earlier = cheaper.with_levels(space.decode(old.x), levels)
    labels = [f"{k} (of the earlier runs)" for k in range(len(old.x))]
    frame = pd.concat([earlier.set_axis(labels), x])
    laws = dict(zip(space.names, space.laws, strict=True))
    for name, count in zip(space.names, space.distinct, strict=True):
        if count == 1 and frame[name].nunique() > 1:
            del laws[name]  # its law was only that it never varied
    groups = None
    if not np.array_equal(old.groups, find_groups(old.x, space.categorical)):
        own = find_groups(space.encode(x), space.categorical)
        groups = np.concatenate([old.groups, old.groups.max() + 1 + own])
    table = read_runs(
        frame,
        pd.DataFrame(np.vstack([old.y, y]), frame.index, list(old.names)),
        inputs=laws,
        groups=groups,
        stochastic=old.stochastic or None,
        transform=emulator.options.transform,
        drop_failed=True,
        failed=failed,
        is_curve=emulator.outputs.coordinate is not None,
        fidelity=cheaper.name if cheaper else None,
    )
    if (bounds := emulator.options.bounds) is not None:
        read_bounds(dict(zip(old.names, bounds.T, strict=True)), table.y, old.names, table.labels)
        table = replace(table, y=np.clip(table.y, *bounds))
    new = table.inputs
    lows, highs = np.minimum(new.lows, space.lows), np.maximum(new.highs, space.highs)
    inputs = replace(emulator.inputs, laws=new.laws, lows=lows, highs=highs, distinct=new.distinct)
    return replace(table, inputs=inputs, failed=np.vstack([old.failed, table.failed]))
