"""The fitted emulator that users hold."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_emul.arrays import Bools, Floats, Ints
from bayes_emul.columns import describe_rows
from bayes_emul.emulators import summaries
from bayes_emul.emulators.prediction import Prediction
from bayes_emul.emulators.protocol import Method
from bayes_emul.emulators.run_table import RunTable, read_test_runs
from bayes_emul.emulators.sources import EmulatorSource, require_error_estimate
from bayes_emul.emulators.surrogate import Surrogate
from bayes_emul.errors import DataError, ExtrapolationWarning, warn
from bayes_emul.inputs import InputSpace
from bayes_emul.outputs import OutputSpace

if TYPE_CHECKING:
    import xarray as xr

Outputs = str | int | Sequence[str | int] | None


@dataclass(frozen=True, eq=False, repr=False)
class Emulator:
    """A posterior over a simulator's outputs, made by `emulate`.

    Attributes:
        inputs: The inputs' names and laws.
        outputs: The outputs' names, and how they are made from q latent outputs.
        surrogates: One for each latent output; none if every output is constant.
        method: The settings that were fitted.
        x: (runs, inputs) in the user's units, with categories as codes.
        y: (runs, outputs) in the user's units, never transformed.
        groups: (runs,) labels shared by the rows that come from one run.
        stochastic: Whether the nugget is the simulator's own noise, not emulation error.
        seed: Repeats the fit.
        nugget_correlation: (q, q) correlation of the latent outputs' nuggets.
        failed: (dropped runs, inputs), like `x`; NaN where a value lies outside its law.
        units: The unit of an input or output, by name.
        remarks: What was done to the table before fitting.
    """

    inputs: InputSpace
    outputs: OutputSpace
    surrogates: tuple[Surrogate, ...]
    method: Method
    x: Floats
    y: Floats
    groups: Ints
    stochastic: bool
    seed: int
    nugget_correlation: Floats
    failed: Floats
    units: dict[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    def predict(self, x: Any, *, noise: bool = True) -> Prediction:
        """A new run at each row of `x`, or with `noise=False` the function without its nugget."""
        coded = self.inputs.encode(x, "the new inputs")
        if len(coded) == 0:
            raise DataError("The new inputs have no rows. Give at least one point.")
        self._warn_if_outside(coded, x.index if isinstance(x, pd.DataFrame) else None)
        return self.predict_coded(coded, noise=noise)

    def predict_coded(self, x: Floats, *, noise: bool = True) -> Prediction:
        """`predict`, for an unchecked (points, inputs) array like `self.x`."""
        return Prediction(self.source(x, noise=noise), self.outputs.names, self.outputs.log)

    def source(self, x: Floats, *, noise: bool = True) -> EmulatorSource:
        """The law at an array like `self.x`, on the modelled (perhaps log) scale."""
        parts = self.inputs, self.outputs, self.surrogates, self.nugget_correlation
        return EmulatorSource(*parts, x, noise)

    def moments(self, probability: float = 0.9, *, outputs: Outputs = None) -> pd.DataFrame:
        """The output's mean and variance under the inputs' laws: estimate, lower and upper.

        With several outputs, the rows are (output, moment).
        """
        from bayes_emul.sensitivity import moments

        return moments(self, probability, outputs)

    def sobol(
        self, probability: float = 0.9, *, pairs: bool = False, outputs: Outputs = None
    ) -> pd.DataFrame:
        """Sobol indices, a row per input: first and total, each with _lower and _upper.

        With `pairs`, a row per pair of inputs: second, second_lower and second_upper. With several
        outputs, the index starts with the output. `attrs["notes"]` says what the indices assume.
        """
        from bayes_emul.sensitivity import sobol

        return sobol(self, probability, outputs, pairs)

    def main_effects(
        self,
        probability: float = 0.9,
        *,
        output: str | int = 0,
        inputs: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The output's mean given each input's value: input, value, estimate, lower and upper."""
        from bayes_emul.sensitivity import main_effects

        return main_effects(self, probability, output, inputs)

    def terms(self) -> pd.DataFrame:
        """Polynomial terms, with their inclusion probabilities and coefficients."""
        return summaries.terms_table(self)

    def term_counts(self) -> pd.DataFrame:
        """The posterior of k, the number of terms: a row per k, a column per latent output."""
        return summaries.term_count_table(self)

    def weights(self) -> pd.DataFrame:
        """Each member's weight: a row per latent output, a column per member."""
        return summaries.weight_table(self)

    def summary(self) -> pd.DataFrame:
        """A row per latent output: its noise, size, held-out error and convergence."""
        return summaries.summary_table(self)

    @cached_property
    def convergence_notes(self) -> tuple[str, ...]:
        """Where the chains failed their check, and what to do."""
        return summaries.convergence_warnings(self)

    @property
    def model_notes(self) -> tuple[str, ...]:
        """Where the data and the model are at odds."""
        return summaries.model_warnings(self)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Everything that the fit warned of."""
        return self.model_notes + self.convergence_notes

    @cached_property
    def idata_groups(self) -> "dict[str, xr.Dataset]":
        """The groups of `idata`, as plain datasets."""
        from bayes_emul.emulators.inference_data import emulator_groups

        return emulator_groups(self)

    @property
    def idata(self) -> Any:
        """The fit in the form that the installed ArviZ takes."""
        from bayes_emul.interop.arviz import to_idata

        return to_idata(self.idata_groups)

    @property
    def table(self) -> RunTable:
        """The runs, ready to be fitted again."""
        runs = self.x, self.y, self.groups
        return RunTable(self.inputs, self.outputs.names, *runs, self.stochastic, self.failed)

    @property
    def needs_test_runs(self) -> bool:
        """Whether it gives only a mean until `with_test_runs` has measured its error."""
        return any(surrogate.needs_test_runs for surrogate in self.surrogates)

    def require_error_estimate(self) -> None:
        """Raise a DataError that names `with_test_runs`, if it needs them."""
        require_error_estimate(self.surrogates)

    def with_test_runs(self, x: Any, y: Any) -> "Emulator":
        """A copy whose error is measured on further runs, for a method with no estimate of it."""
        from bayes_emul.emulators.latents import measure_errors

        if not self.needs_test_runs:
            raise DataError("This emulator estimates its own error. Check it with validate().")
        surrogates, correlation = measure_errors(
            self.outputs, self.surrogates, self.inputs, *read_test_runs(self.table, x, y)
        )
        return replace(self, surrogates=surrogates, nugget_correlation=correlation)

    def select(self, output: str | int) -> "Emulator":
        """The emulator of one output alone, by name or position, without refitting."""
        column = self.outputs.index(output)
        used = np.flatnonzero(self.outputs.loadings[:, column])
        return replace(
            self,
            outputs=self.outputs.select(column),
            surrogates=tuple(self.surrogates[k] for k in used),
            y=self.y[:, column : column + 1],
            nugget_correlation=self.nugget_correlation[np.ix_(used, used)],
        )

    def extrapolated(self, x: Floats) -> Bools:
        """Which entries of an array like `self.x` lie well beyond the runs.

        New points drawn like the runs often land just outside them, so a few gaps are allowed,
        though none beyond what a stated law can give.
        """
        space = self.inputs
        slack = np.minimum(6 / space.distinct, 0.05) * (space.highs - space.lows)
        first, last = np.array([law.support for law in space.laws]).T
        lows = np.where(space.declared, np.minimum(first, space.lows), -np.inf)
        highs = np.where(space.declared, np.maximum(last, space.highs), np.inf)
        lows, highs = np.maximum(lows, space.lows - slack), np.minimum(highs, space.highs + slack)
        return replace(space, lows=lows, highs=highs).outside(x)

    def label(self, name: str) -> str:
        """An input's or output's name, with its unit if that is known."""
        return f"{name} ({self.units[name]})" if name in self.units else name

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` and ArviZ both open."""
        from bayes_emul.storage import save

        save(self, path)

    def to_pytensor(self, *arguments: Any, **settings: Any) -> Any:
        """The mean and covariance as differentiable expressions, for a PyMC model of your own."""
        from bayes_emul.interop.pymc import to_pytensor

        return to_pytensor(self, *arguments, **settings)

    def __repr__(self) -> str:
        return summaries.as_text(self)

    def _repr_html_(self) -> str:
        return summaries.as_html(self)

    def _warn_if_outside(self, x: Floats, labels: pd.Index | None) -> None:
        outside = self.extrapolated(x)
        if not outside.any():
            return
        rows = np.flatnonzero(outside.any(axis=1))
        space = self.inputs
        ranges = [
            f"{space.names[j]!r} ({space.lows[j]:.6g} to {space.highs[j]:.6g})"
            for j in np.flatnonzero(outside.any(axis=0))[:5]
        ]
        warn(
            f"The new inputs in {describe_rows(rows if labels is None else labels[rows])} lie "
            f"beyond the runs, in {', '.join(ranges)}. Those predictions are extrapolations; "
            "add runs there before relying on them.",
            ExtrapolationWarning,
        )
