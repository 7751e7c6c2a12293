"""Where a prediction is wanted: new design variables, new outputs, and their errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.design import Recoding
from bayes_emul.calibration.function_response import takes_coordinate
from bayes_emul.calibration.grid import Grid, moved_grid, whole_grid
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.statement.error_model import read_sd
from bayes_emul.data.columns import as_frame, describe_rows
from bayes_emul.data.errors import DataError, ExtrapolationWarning, warn
from bayes_emul.data.laws import Distribution
from bayes_emul.data.roles import read_coordinate


@dataclass(frozen=True, eq=False)
class NewPoints:
    """A coded `design` (points, P) and a `grid` of outputs.

    `missing` holds, by column, the prior and the coding of each uncertain variable left out.
    """

    design: Floats
    grid: Grid
    missing: dict[int, tuple[Distribution, Recoding]]

    @classmethod
    def read(cls, likelihood: Likelihood, x: Any, coordinate: Any) -> "NewPoints":
        """From the user's arguments, with a warning where they lie beyond the runs."""
        space, observations = likelihood.space, likelihood.experiment.observations
        frame = (
            pd.DataFrame(index=range(1))
            if x is None
            else as_frame(x, "the new inputs", space.names or None)
        )
        if len(frame) == 0:
            raise DataError("The new inputs have no rows. Give at least one point.")
        design, missing = np.tile(likelihood.design[0], (len(frame), 1)), {}
        for j, name in enumerate(space.names):
            if name in frame.columns:
                design[:, j] = space.encode_column(j, frame[name], "the new inputs")
            elif name in observations.uncertain:
                missing[j] = observations.uncertain[name], likelihood.recodings[name]
            else:
                raise DataError(f"Column {name!r} is missing from the new inputs. Add it.")
        if (outside := space.outside(design)).any():
            names = ", ".join(repr(space.names[j]) for j in np.flatnonzero(outside.any(axis=0)))
            rows = describe_rows(frame.index[np.flatnonzero(outside.any(axis=1))])
            warn(
                f"The new inputs in {rows} lie beyond the runs, in {names}. Those predictions "
                "are extrapolations.",
                ExtrapolationWarning,
            )
        return cls(design, _new_grid(likelihood, coordinate), missing)

    def completed(self, settings: slice, count: int, rng: np.random.Generator) -> Floats:
        """Some settings (`count` or 1, S, P), with what is missing drawn from its prior."""
        if not self.missing:
            return self.design[None, settings]
        design = np.repeat(self.design[None, settings], count, axis=0)
        for j, (prior, recode) in self.missing.items():
            design[:, :, j] = recode(prior.sample(design.shape[:2], rng))
        return design


def _new_grid(likelihood: Likelihood, coordinate: Any) -> Grid:
    """By default, an emulator's whole curve, or else the outputs that were measured."""
    emulator, grid = likelihood.emulator, likelihood.grid
    if emulator is not None and emulator.outputs.coordinate is not None:
        whole = whole_grid(emulator)
        return (
            whole
            if coordinate is None
            else moved_grid(whole, read_coordinate(coordinate), emulator.outputs)
        )
    if coordinate is None:
        return grid
    if emulator is None and takes_coordinate(likelihood.experiment):
        return moved_grid(grid, read_coordinate(coordinate), None)
    raise DataError(
        "The simulator cannot be read at other positions. Fit the emulator with coordinate=, "
        "or give the function an argument with the coordinate's name."
    )


def known_error(likelihood: Likelihood, new: NewPoints, sd: Any) -> Floats:
    """(points, outputs) a new measurement's known sd: as given, or else as in the data."""
    shape, observations = (len(new.design), new.grid.size), likelihood.experiment.observations
    if sd is not None:
        return read_sd(sd, np.zeros(shape), pd.RangeIndex(shape[0]), new.grid.names)
    if observations.cov is not None:
        table = np.sqrt(np.diag(observations.cov)).reshape(observations.y.shape)
    elif observations.sd is not None:
        table = observations.sd
    else:
        return np.zeros(shape)
    present = np.ma.masked_array(table, np.isnan(observations.y))
    same_outputs = np.array_equal(new.grid.positions, likelihood.grid.positions)
    for axis in (None, 0) if same_outputs else (None,):
        lowest, highest = (np.ma.filled(end(present, axis), np.nan) for end in (np.min, np.max))
        if np.allclose(lowest, highest, rtol=1e-9, atol=0.0):
            return np.broadcast_to(lowest, shape)
    raise DataError(
        "The measurements' sd varies, so a new one's is not known. Give it as sd=, "
        "or predict kind='reality'."
    )
