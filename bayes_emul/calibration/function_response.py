"""A function simulator's values at the field settings, for a batch of parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.grid import Grid
from bayes_emul.calibration.statement.experiment import Experiment, FunctionSimulator
from bayes_emul.calibration.statement.priors import user_values
from bayes_emul.calibration.unknowns import Values, count_of
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Distribution


class FunctionResponse:
    """Calls the user's function once for each point of a batch. A failed call gives NaN."""

    call_cost = 15.0

    def __init__(
        self, experiment: Experiment, laws: Mapping[str, Distribution], grid: Grid, points: Points
    ) -> None:
        assert isinstance(experiment.simulator, FunctionSimulator)
        self.experiment, self.simulator, self.laws = experiment, experiment.simulator, laws
        self.outputs = experiment.observations.outputs
        self.constants = dict(experiment.fixed)
        self.width, self.columns = experiment.observations.y.shape[1], grid.columns
        if takes_coordinate(experiment):
            # Solvers expect their grid in order, and each position once.
            positions, columns = np.unique(grid.positions, axis=0, return_inverse=True)
            self.constants |= dict(zip(grid.axes, positions.T.copy(), strict=True))
            self.width, self.columns, self.outputs = len(positions), columns.ravel(), ()
        self.numbers = points.design.shape[1] * self.width
        self.point_cost = self.mean_cost = 40 + self.numbers / 50
        self.last_failure = ""

    def mean(self, parameters: Values, points: Points) -> Floats:
        """(B, m)"""
        count, settings = count_of(parameters), points.design.shape[1]
        design = {
            name: self.design_column(name, points.design[:, :, j])
            for j, name in enumerate(self.experiment.observations.design_names)
        }
        scalars = {
            name: list(user_values(self.laws[name], values))
            for name, values in parameters.items()
            if name in self.experiment.parameters
        }
        results = np.full((count, settings, self.width), np.nan)
        for b in range(count):
            # Copies, as a simulator may change its arguments in place.
            arguments = {name: column[b % len(column)].copy() for name, column in design.items()}
            arguments.update({name: values[b] for name, values in scalars.items()})
            result, failure = self.simulator.attempt(arguments | self.constants)
            if failure:
                self.last_failure = failure
            else:
                results[b] = self._shaped(result, settings)
        return results[:, points.setting, self.columns[points.output]]

    def moments(self, parameters: Values, points: Points) -> tuple[Floats, None]:
        """The mean, and no covariance."""
        return self.mean(parameters, points), None

    def design_column(self, name: str, values: Floats) -> np.ndarray:
        """A coded design variable, as the function takes it."""
        column = user_values(self.laws[name], values)
        recorded = self.experiment.observations.x.get(name, values)
        return column.astype(bool) if recorded.dtype == bool else column

    def _shaped(self, result: Any, settings: int) -> Floats:
        """The result as (S, K), or as something that broadcasts to it."""
        if isinstance(result, Mapping | pd.DataFrame):
            names: Any = self.outputs or list(result)
            for name in (name for name in names if name not in result):
                raise DataError(f"The simulator's result has no {name!r}. Add that output.")
            result = np.column_stack(np.broadcast_arrays(*(result[name] for name in names)))
        values = np.asarray(result)
        if values.dtype.kind == "c":
            values = np.where(values.imag == 0, values.real, np.nan)
        if values.ndim == 1 and self.width == 1:
            values = values[:, None]
        lone = values.size == 1 and (self.width == 1 or not np.isfinite(values).all())
        if not (lone or values.shape in ((settings, self.width), (1, self.width), (self.width,))):
            wanted = (settings,) if self.width == 1 else (settings, self.width)
            raise DataError(
                f"The simulator returned shape {np.shape(result)} for {settings} distinct "
                f"settings of the design variables. It must return {wanted}: a row per setting."
            )
        return values


def takes_coordinate(experiment: Experiment) -> bool:
    """Whether the function is given the positions at which its curve is wanted."""
    axes = experiment.observations.coordinate
    return bool(axes) and all(axis in experiment.inputs for axis in axes)


def count_outputs(experiment: Experiment, laws: Mapping[str, Distribution]) -> int:
    """How many outputs the simulator has, where that decides what a 1-D `y` means."""
    simulator, observations = experiment.simulator, experiment.observations
    if not isinstance(simulator, FunctionSimulator):
        return simulator.outputs.size
    several_rows = any(len(column) > 1 for column in observations.x.values())
    if not observations.flat or observations.coordinate or several_rows:
        return observations.y.shape[1]
    arguments = {name: column.copy() for name, column in observations.x.items()} | experiment.fixed
    for quantile in (0.5, 0.25, 0.75, 0.1, 0.9, 0.01, 0.99):
        at = np.array([quantile])
        arguments |= {n: user_values(law, law.ppf(at)) for n, law in observations.uncertain.items()}
        arguments |= {n: user_values(laws[n], laws[n].ppf(at))[0] for n in experiment.parameters}
        with np.errstate(all="ignore"):
            result, failure = simulator.attempt(arguments)
        if not failure:
            return len(result) if isinstance(result, Mapping) else np.size(result)
    return 1
