"""Where a prediction is wanted: new design variables, and new outputs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.field import Cells
from bayes_emul.calibration.statement.outputs import MeasuredOutputs
from bayes_emul.data.columns import as_frame, describe_rows, numbers
from bayes_emul.data.errors import DataError, ExtrapolationWarning, warn
from bayes_emul.data.roles import read_coordinate
from bayes_emul.data.unused import inputs_are, warn_of_unused

_WHAT = "the new inputs"


def read_cells(model: ExperimentModel, x: Any, coordinate: Any) -> Cells:
    """Read the points and outputs to predict, and warn where they lie beyond the runs.

    An uncertain variable that is left out is `sampled`, and any other input is `given`.
    """
    space, experiment = model.space, model.experiment
    frame = pd.DataFrame(index=range(1)) if x is None else as_frame(x, _WHAT, space.names or None)
    if len(frame) == 0:
        raise DataError("The new inputs have no rows. Give at least one point.")
    design = np.tile(model.design[0], (len(frame), 1))
    for j, name in enumerate(space.names):
        if name in frame.columns:
            design[:, j] = space.encode_column(j, frame[name], _WHAT)
        elif name not in model.observations.uncertain:
            raise DataError(f"Column {name!r} is missing from the new inputs. Add it.")
    others = dict.fromkeys((*experiment.inputs, *experiment.fixed, *experiment.parameters))
    settable = [
        name for name in others if name not in (*space.names, *model.observations.coordinate)
    ]
    known = (*space.names, *settable, *model.outputs.names, *experiment.unused)
    warn_of_unused(frame.columns, known, _WHAT, inputs_are([*space.names, *settable]))
    given = {name: _given(model, frame[name]) for name in settable if name in frame.columns}
    _warn_if_outside(model, frame, design, given)
    sampled = tuple(name for name in space.names if name not in frame.columns)
    cells = Cells.product(design, _new_outputs(model, coordinate))
    return replace(cells, sampled=sampled, given=given)


def _given(model: ExperimentModel, column: pd.Series) -> np.ndarray:
    if (missing := column.isna()).any():
        rows = describe_rows(column.index[missing])
        raise DataError(f"Column {column.name!r} of {_WHAT} is missing in {rows}. Fill it in.")
    law = model.laws.get(str(column.name))
    return (
        numbers(column, _WHAT)
        if law and not (law.discrete or model.emulator)
        else column.to_numpy()
    )


def _warn_if_outside(
    model: ExperimentModel, frame: pd.DataFrame, design: Floats, given: dict[str, np.ndarray]
) -> None:
    if model.emulator is None:
        return
    whole = model.emulator.inputs
    x = np.tile(model.emulator.x[0], (len(design), 1))
    x[:, [whole.names.index(name) for name in model.space.names]] = design
    for name in given:
        x[:, whole.names.index(name)] = whole.encode_column(
            whole.names.index(name), frame[name], _WHAT
        )
    if (outside := whole.outside(x)).any():
        names = ", ".join(repr(whole.names[j]) for j in np.flatnonzero(outside.any(axis=0)))
        rows = describe_rows(frame.index[np.flatnonzero(outside.any(axis=1))])
        warn(
            f"The new inputs in {rows} lie beyond the runs, in {names}. Those predictions "
            "are extrapolations.",
            ExtrapolationWarning,
        )


def _new_outputs(model: ExperimentModel, coordinate: Any) -> MeasuredOutputs:
    """By default, an emulator's whole curve, or else the outputs that were measured."""
    emulator = model.emulator
    if emulator is not None and emulator.outputs.coordinate is not None:
        whole = MeasuredOutputs.of_emulator(emulator)
        return (
            whole
            if coordinate is None
            else whole.moved(read_coordinate(coordinate), emulator.outputs)
        )
    if coordinate is None:
        return model.outputs
    if emulator is None and model.experiment.takes_coordinate:
        return model.outputs.moved(read_coordinate(coordinate), None)
    raise DataError(
        "The simulator cannot be read at other positions. Fit the emulator with coordinate=, "
        "or give the function an argument with the coordinate's name."
    )
