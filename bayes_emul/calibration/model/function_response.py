"""A function simulator's values at some cells, for a batch of parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.error_laws import to_link
from bayes_emul.calibration.model.experiment import Site
from bayes_emul.calibration.model.unknowns import Values, count_of
from bayes_emul.calibration.statement.design import function_column
from bayes_emul.calibration.statement.function import FunctionSimulator
from bayes_emul.calibration.statement.priors import user_values
from bayes_emul.data.errors import DataError


class FunctionResponse:
    """Calls the user's function, once for each point of a batch unless it is vectorized."""

    def __init__(self, site: Site) -> None:
        self.model, self.cells = site
        experiment, outputs = self.model.experiment, self.cells.outputs
        assert isinstance(experiment.simulator, FunctionSimulator)
        self.simulator, self.names = experiment.simulator, experiment.observations.outputs
        self.constants = dict(experiment.fixed)
        self.width, self.columns = experiment.observations.y.shape[1], outputs.columns
        if experiment.takes_coordinate:
            # Solvers expect their grid in order, and each position once.
            positions, columns = np.unique(outputs.positions, axis=0, return_inverse=True)
            self.constants |= dict(zip(outputs.axes, positions.T.copy(), strict=True))
            self.width, self.columns, self.names = len(positions), columns.ravel(), ()

    def __call__(self, values: Values) -> Floats:
        """(B, m) on the link's scale, with NaN where the function failed."""
        return to_link(self.model.observations.error, self.natural(values))

    def natural(self, values: Values) -> Floats:
        """The same, as the function gave them."""
        model, cells = self.model, self.cells
        design = model.design_at(values, cells)
        parameters = {name: model.parameter(values, name) for name in model.experiment.parameters}
        table = np.column_stack([np.zeros(count_of(values)), *parameters.values()])
        first = again = np.arange(len(table))
        if len(design) == 1 and len(table) > 1:
            # Points that differ only in their errors' scales need no call of their own.
            first, again = np.unique(table, axis=0, return_index=True, return_inverse=True)[1:]
        numbers = {
            name: user_values(model.laws[name], own[first]) for name, own in parameters.items()
        }
        results = np.empty((len(first), len(cells.design), self.width))
        for settings, given in self._alike():
            columns = {
                name: function_column(model.experiment, model.space, j, design[:, settings, j])
                for j, name in enumerate(model.space.names)
            }
            free = {name: own for name, own in numbers.items() if name not in given}
            free |= {name: np.full(len(first), given.pop(name)) for name in numbers.keys() - free}
            shape = (len(first), len(settings), self.width)
            results[:, settings] = self._results(columns, free, self.constants | given, shape)
        return results[:, cells.setting, self.columns[cells.output]][again.ravel()]

    def _alike(self) -> list[tuple[Ints, dict[str, Any]]]:
        """The settings that share their given values, as a function takes those one at a time."""
        if not self.cells.given:
            return [(np.arange(len(self.cells.design)), {})]
        groups = pd.DataFrame(self.cells.given).groupby(list(self.cells.given)).indices.values()
        given = self.cells.given.items()
        return [
            (np.asarray(own), {name: column[own[0]] for name, column in given}) for own in groups
        ]

    def _results(
        self,
        columns: dict[str, np.ndarray],
        numbers: dict[str, np.ndarray],
        constants: dict[str, Any],
        shape: tuple[int, int, int],
    ) -> Floats:
        """(B, S, width). A batch that fails is tried in halves, down to the points at fault."""
        results, vectorized = np.full(shape, np.nan), self.simulator.vectorized
        waiting = [(0, shape[0])] if vectorized else [(b, b + 1) for b in range(shape[0])]
        for start, stop in waiting:
            rows: Any = slice(start, stop) if vectorized else start
            # Copies, as a simulator may change its arguments in place.
            arguments = {
                name: own[rows if len(own) > 1 else 0].copy() for name, own in columns.items()
            }
            for name, own in numbers.items():
                arguments[name] = own[rows, None].copy() if vectorized else own[rows]
            result, failure = self.simulator.attempt(arguments | constants)
            if not failure:
                results[rows] = self.shaped(result, results[rows].shape)
            elif stop - start > 1:
                waiting += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
            else:
                self.model.last_failure = failure
        return results

    def shaped(self, result: Any, shape: tuple[int, ...]) -> Floats:
        """The result as something that broadcasts to `shape`, ([batch,] S, width)."""
        if isinstance(result, Mapping | pd.DataFrame):
            names: Any = self.names or list(result)
            for name in (name for name in names if name not in result):
                raise DataError(f"The simulator's result has no {name!r}. Add that output.")
            result = np.stack(np.broadcast_arrays(*(result[name] for name in names)), axis=-1)
        values, (*batch, settings, width) = np.asarray(result), shape
        if values.dtype.kind == "c":
            values = np.where(values.imag == 0, values.real, np.nan)
        if values.size == 1 and (
            not np.isfinite(values).all() or (width == 1 and batch in ([], [1]))
        ):
            return values.reshape(1)
        if values.shape == (*batch, settings) and width == 1:
            return values[..., None]
        if values.shape == (*batch, width):
            return values[..., None, :]
        if values.shape in (shape, (*batch, 1, width)):
            return values
        wanted = shape[:-1] if width == 1 else shape
        lead = "a batch, and in it " * len(batch)
        raise DataError(
            f"The simulator returned shape {np.shape(result)} for {settings} distinct "
            f"settings of the design variables. It must return {wanted}: {lead}a row per setting."
        )
