"""A fitted emulator as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.columns import as_frame, describe_rows, has_names
from bayes_emul.data.errors import DataError, ExtrapolationWarning, warn
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.outputs import OutputSpace
from bayes_emul.data.roles import is_names
from bayes_emul.data.run_table import RunTable, read_test_runs
from bayes_emul.data.unused import inputs_are, warn_of_unused
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.latents import measure_errors
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.results.prediction import Prediction
from bayes_emul.emulators.results.sources import EmulatorSource, require_error_estimate

Outputs = str | int | Sequence[str | int] | None


@dataclass(frozen=True, eq=False, repr=False)
class FittedEmulator:
    """A posterior over a simulator's outputs.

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
        self._warn_of_unused(x, "the new inputs")
        self._warn_if_outside(coded, x.index if isinstance(x, pd.DataFrame) else None)
        return self.predict_coded(coded, noise=noise)

    def predict_coded(self, x: Floats, *, noise: bool = True) -> Prediction:
        """`predict`, for an unchecked (points, inputs) array like `self.x`."""
        source = self.source(x, noise=noise)
        return Prediction(source, self.outputs.names, transform=self.outputs.mapping)

    def failure_coded(self, x: Floats) -> Floats:
        """(points,) the probability that a run fails, for an array like `self.x`."""
        return np.full(len(x), len(self.failed) / (len(self.failed) + len(self.x)))

    def source(self, x: Floats, *, noise: bool = True) -> EmulatorSource:
        """The law at an array like `self.x`, on the modelled (perhaps log) scale."""
        parts = self.inputs, self.outputs, self.surrogates, self.nugget_correlation
        return EmulatorSource(*parts, x, noise)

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

    def with_test_runs(self, x: Any, y: Any) -> Self:
        """A copy whose error is measured on further runs, for a method with no estimate of it."""
        if not self.needs_test_runs:
            raise DataError("This emulator estimates its own error. Check it with validate().")
        surrogates, correlation = measure_errors(
            self.outputs, self.surrogates, self.inputs, *self.read_test_runs(x, y)
        )
        return replace(self, surrogates=surrogates, nugget_correlation=correlation)

    def read_test_runs(self, x: Any, y: Any) -> tuple[Floats, Floats]:
        """Further runs, as arrays like `self.x` and `self.y`."""
        runs = read_test_runs(self.table, x, y)
        named = ([y] if isinstance(y, str) else y) if is_names(y) else ()
        self._warn_of_unused(x, "the test runs", *(named if len(named) == 1 else ()))
        if has_names(y) and as_frame(y, "the test outputs").shape[1] > 1:
            self._warn_of_unused(y, "the test outputs")
        return runs

    def select(self, output: str | int) -> Self:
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

    def _warn_of_unused(self, table: Any, what: str, *others: str) -> None:
        """A table of runs also holds the outputs, and those are passed over quietly."""
        if has_names(table) or isinstance(table, pd.Series):
            names = self.inputs.names
            known = (*names, *self.outputs.names, *others)
            warn_of_unused(as_frame(table, what, names).columns, known, what, inputs_are(names))

    def _warn_if_outside(self, x: Floats, labels: pd.Index | None) -> None:
        outside = self.extrapolated(x)
        if not outside.any():
            return
        rows = np.flatnonzero(outside.any(axis=1))
        space = self.inputs
        ranges = [
            f"{space.names[j]!r} ({space.show(j, space.lows[j])} to {space.show(j, space.highs[j])})"
            for j in np.flatnonzero(outside.any(axis=0))[:5]
        ]
        warn(
            f"The new inputs in {describe_rows(rows if labels is None else labels[rows])} lie "
            f"beyond the runs, in {', '.join(ranges)}. Those predictions are extrapolations; "
            "add runs there before relying on them.",
            ExtrapolationWarning,
        )
