"""How an expensive simulator is called for one experiment, and what its results say of the data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.model.error_laws import to_link
from bayes_emul.calibration.model.experiment import ExperimentModel, Site
from bayes_emul.calibration.model.function_response import FunctionResponse
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.calibration.statement.design import design_bounds, function_column
from bayes_emul.calibration.statement.priors import fixed_at, user_values
from bayes_emul.campaigns.running.outcome import OK, Outcome
from bayes_emul.campaigns.running.runner import as_rows
from bayes_emul.campaigns.running.simulators import Function, Program, Simulator, hash_text
from bayes_emul.data.columns import shortened, suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace

_FAR = 1e50
_SAME_SETTING = 1e-6
_NUMBERED = re.compile(r"(?P<name>.*)_\d+", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Calls:
    """The calls of `function`, a Python function or a program, for one `experiment` of `exact`.

    That model is never evaluated.

    Most calls give every setting of the design variables at once. Where they cannot, a call's
    setting is chosen along with its parameters. A call's result is a flat row: setting by setting,
    and within each the measured outputs.
    """

    exact: Model
    experiment: ExperimentModel
    function: Any

    @cached_property
    def chooses_settings(self) -> bool:
        """Whether a call is for one setting of the design variables."""
        names = self.experiment.space.names
        if isinstance(self.function, Program):
            return bool(set(names) & set(self.function.placeholders(names)))
        return bool(self.experiment.cells.sampled)

    @cached_property
    def space(self) -> InputSpace:
        """The design variables, over the range of the field's settings, then the parameters."""
        model, laws = self.experiment, {}
        bounds = design_bounds(model.experiment, model.space, model.design)
        for name, law, (low, high) in zip(
            model.space.names, model.space.laws, bounds.T, strict=True
        ):
            laws[name] = law if law.discrete else (low, high) if low < high else fixed_at(low)
        laws |= {name: model.laws[name] for name in model.experiment.parameters}
        return replace(InputSpace.from_laws(laws), times=model.space.times)

    @property
    def chosen(self) -> Bools:
        """Which of those inputs are chosen for each call."""
        return (np.arange(self.space.size) >= self.experiment.space.size) | self.chooses_settings

    @property
    def subject(self) -> list[str]:
        """What must stay the same for earlier calls to be of use."""
        space, fixed = self.space, self.experiment.experiment.fixed
        laws = [
            f"{space.names[j]}: {space.describe(j)}" for j in np.flatnonzero(self.chosen).tolist()
        ]
        return laws + [f"{name} = {value}" for name, value in fixed.items()]

    def completed(self, chosen: Floats) -> Floats:
        """Calls (B, inputs) from their chosen inputs."""
        first = self.experiment.cells.design[:1, : self.space.size - chosen.shape[1]]
        return np.hstack([np.repeat(first, len(chosen), axis=0), chosen])

    @property
    def settings(self) -> int:
        """The number of settings at which one call gives the outputs."""
        return 1 if self.chooses_settings else len(self.experiment.cells.design)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of a result's entries."""
        outputs = self.experiment.outputs.names
        if self.settings == 1:
            return outputs
        return tuple(f"{name}_{s + 1}" for s in range(self.settings) for name in outputs)

    @cached_property
    def columns(self) -> np.ndarray:
        """(m,) each cell's place in a result."""
        cells = self.experiment.cells
        return cells.output + (self.settings > 1) * cells.setting * cells.outputs.size

    @cached_property
    def simulator(self) -> Simulator:
        """What the runner runs."""
        return self.function if isinstance(self.function, Program) else _Shaped(self.function, self)

    def inputs(self, values: Values, rng: np.random.Generator) -> Floats:
        """The calls (B, inputs) at these unknowns. Settings that are chosen are taken in turn;
        otherwise the first stands for them all."""
        model = self.experiment
        x = np.column_stack([model.parameter(values, name) for name in model.experiment.parameters])
        design, rows = model.design_at(values, model.cells), np.arange(len(x))
        order = rng.permutation(design.shape[1]) if self.chooses_settings else np.zeros(1, int)
        return np.hstack([design[rows % len(design), order[rows % len(order)]], x])

    def table(self, x: Floats) -> pd.DataFrame:
        """The calls' inputs as the user knows them."""
        table, model = self.space.decode(x), self.experiment
        for name in model.experiment.parameters:
            table[name] = user_values(model.laws[name], x[:, self.space.names.index(name)])
        return table if self.chooses_settings else table[list(model.experiment.parameters)]

    def rows(self, x: Floats) -> list[Mapping[str, Any]]:
        """Each call's values, for the runner."""
        fixed = self.experiment.experiment.fixed if isinstance(self.function, Program) else {}
        return [{**row, **fixed} for row in as_rows(self.table(x))]

    def results(self, outcomes: list[Outcome]) -> Floats:
        """(calls, entries), with NaN for a call that failed."""
        y = np.full((len(outcomes), len(self.names)), np.nan)
        for row, outcome in zip(y, outcomes, strict=True):
            if outcome.status == OK:
                row[:] = self._measured(outcome.outputs)
        return y

    def residuals(self, x: Floats, y: Floats, variances: Floats) -> Floats:
        """The residuals (calls, N) of the measured values from the results `y`, in sds.

        A call for one setting stands for them all: its own residuals are scaled up, and the rest 0.
        """
        model, field = self.experiment, self.experiment.field
        with np.errstate(all="ignore"):
            signal = to_link(model.observations.error, field.per_value(y[:, self.columns]))
            residuals = np.nan_to_num(model.law.residuals(signal, variances), nan=_FAR)
        residuals = np.clip(residuals, -_FAR, _FAR)
        if not self.chooses_settings:
            return residuals
        size, design = model.space.size, model.cells.design
        spreads = np.maximum(design.std(axis=0), 1e-300)
        nearest = KDTree(design / spreads).query(x[:, :size] / spreads)[1]
        own = model.cells.setting[field.cell] == nearest[:, None]
        return residuals * own / np.sqrt(own.mean(axis=1, keepdims=True))

    def _measured(self, outputs: dict[str, float]) -> Floats:
        """A program may give more outputs than were measured, or a table with a row per setting."""
        model = self.experiment
        if all(name in outputs for name in self.names) and not self._is_table:
            return np.array([outputs[name] for name in self.names])
        if self._is_table:
            return self._at_settings(as_columns(outputs)).ravel()
        stated = model.observations.outputs
        unnamed = not stated or len(stated) == 1 or "y1" in outputs
        if unnamed and len(outputs) == len(self.names):
            return np.array(list(outputs.values()))
        if not stated:
            raise DataError(
                f"The simulator gives {len(outputs):,} numbers, and each observation has "
                f"{len(self.names):,}. Name the columns of y and the outputs alike."
            )
        missing = next(name for name in stated if name not in outputs)
        raise DataError(
            f"The simulator gives no output {missing!r}. {suggest(missing, outputs)} To match the "
            "rows of a program's table to the field's, give both a column such as time."
        )

    @property
    def _is_table(self) -> bool:
        is_program = isinstance(self.function, Program)
        return is_program and self.experiment.space.size > 0 and not self.chooses_settings

    def _at_settings(self, table: dict[str, Floats]) -> Floats:
        """The rows at the field's settings; along one variable, interpolated between rows."""
        from scipy.interpolate import CubicSpline

        model, design = self.experiment, self.experiment.cells.design
        others = [name for name in table if name not in model.space.names]
        wanted = model.outputs.names if len(others) > 1 else others
        for name in (name for name in wanted if name not in table):
            raise DataError(f"The command's table has no column {name!r}. {suggest(name, others)}")
        grid, values = (np.column_stack([table[n] for n in k]) for k in (model.space.names, wanted))
        spans = np.maximum(np.ptp(grid, axis=0), 1e-300)
        distances, nearest = KDTree(grid / spans).query(design / spans)
        if not (apart := distances > _SAME_SETTING).any():
            return values[nearest]
        if grid.shape[1] == 1 and np.all(
            (design >= grid.min()) & (design <= grid.max()) | ~apart[:, None]
        ):
            positions, rows = np.unique(grid[:, 0], return_index=True)
            return CubicSpline(positions, values[rows])(design[:, 0])
        place = [f"{n} = {v:g}" for n, v in zip(model.space.names, design[apart][-1], strict=True)]
        raise DataError(f"The command's table has no row at {shortened(place, 5)}. Extend it.")


def as_columns(outputs: Mapping[str, float]) -> dict[str, Floats]:
    """The table whose columns gave the outputs `name_1`, `name_2` and so on."""
    columns: dict[str, list[float]] = {}
    for name, value in outputs.items():
        if found := _NUMBERED.fullmatch(name):
            columns.setdefault(found["name"], []).append(value)
    return {name: np.array(values) for name, values in columns.items()}


@dataclass(frozen=True, eq=False)
class _Shaped(Function):
    """A function that is called as a cheap one would be, with the design variables as arrays."""

    calls: Calls

    def fingerprint(self) -> dict[str, str]:
        model = self.calls.experiment
        given = (
            model.cells.design.tolist(),
            model.outputs.positions.tolist(),
            model.experiment.fixed,
        )
        return super().fingerprint() | {"where it is evaluated": hash_text(repr(given))}

    def call(self, values: Mapping[str, Any]) -> Any:
        calls, model = self.calls, self.calls.experiment
        response, design = FunctionResponse(Site(model, model.cells)), model.cells.design
        if calls.chooses_settings:
            design = model.space.encode({name: values[name] for name in model.space.names})
        arguments = {
            name: function_column(model.experiment, model.space, j, design[:, j].copy())
            for j, name in enumerate(model.space.names)
        }
        batched = response.simulator.vectorized
        for name in model.experiment.parameters:
            arguments[name] = np.array([[values[name]]]) if batched else np.array([values[name]])[0]
        result = self.function(**arguments, **response.constants)
        if result is None or (len(design) == 1 and not model.observations.coordinate):
            return result
        shape = (1,) * batched + (len(design), response.width)
        table = np.broadcast_to(response.shaped(result, shape), shape)[..., response.columns]
        return dict(zip(calls.names, table.ravel(), strict=True))
