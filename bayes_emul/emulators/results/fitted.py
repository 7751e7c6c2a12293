"""A fitted emulator as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.columns import as_frame, describe_rows, has_names
from bayes_emul.data.errors import DataError, ExtrapolationWarning, warn
from bayes_emul.data.fidelity import CheaperRuns
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.options import FitOptions
from bayes_emul.data.outputs import OutputSpace
from bayes_emul.data.roles import is_names
from bayes_emul.data.run_table import RunTable, check_transform, read_test_runs
from bayes_emul.data.unused import inputs_are, warn_of_unused
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.failures import FailureModel
from bayes_emul.emulators.methods.fidelities import level_below
from bayes_emul.emulators.methods.levels import lower_outputs
from bayes_emul.emulators.methods.nuggets import measure_errors
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.results.prediction import Prediction
from bayes_emul.emulators.results.sources import (
    EmulatorSource,
    joined_source,
    require_error_estimate,
)

Outputs = str | int | Sequence[str | int] | None
_LIKELY = 0.5  # the probability of failure beyond which a prediction warns
_FAINT_NOISE = 1e-3  # share of the variance; less moves no mean that matters
_NORMAL_RULE = np.polynomial.hermite_e.hermegauss(7)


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
        options: What the fit was told, or was free to choose, about the outputs.
        notes: Warnings about values that were set aside.
        wild: (runs, outputs) the values that were left out as wild; None if there were none.
        missing: Likewise the gaps in curves, which `y` has filled in.
        failure_model: Where runs fail; None if none did.
        cheaper: With several fidelities, the runs below the top level; `x` and `y` are the top's.
        level_matching: (cheaper levels, 2, outputs) each one's offsets and factors on the top's.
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
    options: FitOptions = field(default_factory=FitOptions)
    notes: tuple[str, ...] = ()
    wild: Bools | None = None
    missing: Bools | None = None
    failure_model: FailureModel | None = None
    cheaper: CheaperRuns | None = None
    level_matching: Floats | None = None

    def predict(self, x: Any, *, noise: bool = True) -> Prediction:
        """A new run at each row of `x`, or with `noise=False` the function without its nugget."""
        coded = self._read_new_inputs(x)
        labels = x.index if isinstance(x, pd.DataFrame) else pd.RangeIndex(len(coded))
        self._warn_if_outside(coded, labels)
        self._warn_if_failing(coded, labels)
        depths = self._steps_down(x, len(coded), "the new inputs")
        if not depths.any():
            return self.predict_coded(coded, noise=noise)
        parts = [
            (depths == steps, self._below(steps).source(coded[depths == steps], noise=noise))
            for steps in np.unique(depths)
        ]
        return Prediction(joined_source(parts), self.outputs.names, transform=self.outputs.mapping)

    def failure_probability(self, x: Any) -> Floats:
        """The probability that a run at each row of `x` fails, learned from the runs that did."""
        return self.failure_coded(self._read_new_inputs(x))

    def predict_coded(self, x: Floats, *, noise: bool = True) -> Prediction:
        """`predict`, for an unchecked (points, inputs) array like `self.x`."""
        source = self.source(x, noise=noise)
        return Prediction(source, self.outputs.names, transform=self.outputs.mapping)

    def failure_coded(self, x: Floats) -> Floats:
        """(points,) the probability that a run fails, for an array like `self.x`."""
        if self.failure_model is None:
            return np.full(len(x), len(self.failed) / (len(self.failed) + len(self.x)))
        return self.failure_model.probability(self.inputs.standardise(x))

    def mean_outputs(self, modelled: Floats, z: Floats, columns: list[int]) -> Floats:
        """The mean of a run in the user's units, given the function's `modelled` values at `z`.

        Those are (..., columns), and `z` is (..., inputs). Under a transform, noise moves
        the mean away from the transformed function.
        """
        mapping, used = self.outputs.mapping.select(columns), self.outputs.loadings[:, columns]
        if all(self.surrogates[k].nugget < _FAINT_NOISE for k in np.flatnonzero(used.any(axis=1))):
            return mapping.backward(modelled)
        variances = self.source(self.x[:0]).noise_variance(z.reshape(-1, z.shape[-1]))
        sds = np.sqrt(variances[:, columns]).reshape(*z.shape[:-1], -1)
        terms = zip(*_NORMAL_RULE, strict=True)
        total = sum(weight * mapping.backward(modelled + node * sds) for node, weight in terms)
        return np.divide(total, _NORMAL_RULE[1].sum())

    def source(self, x: Floats, *, noise: bool = True) -> EmulatorSource:
        """The law at an array like `self.x`, on the modelled scale."""
        parts = self.inputs, self.outputs, self.surrogates, self.nugget_correlation
        return EmulatorSource(*parts, x, noise)

    @property
    def table(self) -> RunTable:
        """The runs, ready to be fitted again."""
        y = self.y if self.missing is None else np.where(self.missing, np.nan, self.y)
        runs = self.x, y, self.groups
        return RunTable(self.inputs, self.outputs.names, *runs, self.stochastic, self.failed)

    @property
    def set_aside(self) -> Bools:
        """(runs, outputs) the entries of `y` that are no evidence: wild values and filled gaps."""
        marks = [mask for mask in (self.wild, self.missing) if mask is not None]
        return np.any([np.zeros(self.y.shape, dtype=bool), *marks], axis=0)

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
        """Further runs, as arrays like `self.x` and `self.y`; of several fidelities, the top's."""
        runs = read_test_runs(self.table, x, y)
        check_transform(
            self.options.transform, runs[1], self.outputs.names, pd.RangeIndex(len(runs[1]))
        )
        named = ([y] if isinstance(y, str) else y) if is_names(y) else ()
        self._warn_of_unused(x, "the test runs", *(named if len(named) == 1 else ()))
        if has_names(y) and as_frame(y, "the test outputs").shape[1] > 1:
            self._warn_of_unused(y, "the test outputs")
        top = self._steps_down(x, len(runs[0]), "the test runs") == 0
        if not top.any():
            raise DataError(
                "No test run is of the top fidelity, which is what is checked. Add some."
            )
        return runs[0][top], runs[1][top]

    def select(self, output: str | int) -> Self:
        """The emulator of one output alone, by name or position, without refitting."""
        column = self.outputs.index(output)
        used = np.flatnonzero(self.outputs.loadings[:, column])

        def own(values: Any) -> Any:
            return None if values is None else values[..., column : column + 1]

        return replace(
            self,
            options=replace(self.options, bounds=own(self.options.bounds)),
            wild=own(self.wild),
            cheaper=self.cheaper and replace(self.cheaper, y=own(self.cheaper.y)),
            level_matching=own(self.level_matching),
            missing=own(self.missing),
            outputs=self.outputs.select(column),
            surrogates=tuple(self.surrogates[k] for k in used),
            y=own(self.y),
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

    def output_label(self, output: str | int) -> str:
        """An output as a reader knows it: by its place on a curve, or else by its name."""
        outputs, column = self.outputs, self.outputs.index(output)
        if outputs.coordinate is None:
            return self.label(outputs.names[column])
        place = zip(
            outputs.coordinate_names, np.atleast_1d(outputs.coordinate[column]), strict=True
        )
        stated = (
            f"{name} = {value:.4g} {self.units.get(name, '')}".strip() for name, value in place
        )
        return f"the output at {', '.join(stated)}"

    def label(self, name: str) -> str:
        """An input's or output's name, with its unit if that is known."""
        return f"{name} ({self.units[name]})" if name in self.units else name

    def _read_new_inputs(self, x: Any) -> Floats:
        coded = self.inputs.encode(x, "the new inputs")
        if len(coded) == 0:
            raise DataError("The new inputs have no rows. Give at least one point.")
        self._warn_of_unused(x, "the new inputs")
        return coded

    def _steps_down(self, table: Any, rows: int, what: str) -> Ints:
        """(rows,) how many fidelities below the top each row asks for; 0 if it does not say."""
        named = has_names(table) or isinstance(table, pd.Series)
        if self.cheaper is not None and named:
            frame = as_frame(table, what, self.inputs.names)
            if self.cheaper.name in frame:
                levels = self.cheaper.read_levels(frame[self.cheaper.name], what)
                return len(self.cheaper.values) - 1 - levels
        return np.zeros(rows, dtype=np.int64)

    def _below(self, steps: int) -> Self:
        """Enough of the emulator of a cheaper level to predict with."""
        if steps == 0 or self.level_matching is None:
            return self
        surrogates = self.surrogates
        for _ in range(steps):
            surrogates = tuple(map(level_below, surrogates))
        outputs = lower_outputs(self.outputs, self.level_matching[-steps])
        return replace(self, outputs=outputs, surrogates=surrogates)

    def _warn_if_failing(self, x: Floats, labels: pd.Index) -> None:
        if self.failure_model is not None and (failing := self.failure_coded(x) > _LIKELY).any():
            warn(
                f"The new inputs in {describe_rows(labels[failing])} lie where the runs failed, so "
                "the simulator may give no output there, and those predictions rest on runs "
                "elsewhere. See failure_probability().",
                ExtrapolationWarning,
            )

    def _warn_of_unused(self, table: Any, what: str, *others: str) -> None:
        """Warn of columns that are neither inputs nor outputs, nor among `others`."""
        if has_names(table) or isinstance(table, pd.Series):
            names = self.inputs.names
            known = (*names, *self.inputs.columns, *self.outputs.names, *others)
            known += (self.cheaper.name,) if self.cheaper else ()
            warn_of_unused(as_frame(table, what, names).columns, known, what, inputs_are(names))

    def _warn_if_outside(self, x: Floats, labels: pd.Index) -> None:
        outside = self.extrapolated(x)
        if not outside.any():
            return
        rows = np.flatnonzero(outside.any(axis=1))
        space = self.inputs
        ranges = [
            f"{space.names[j]!r} "
            f"({space.show(j, space.lows[j])} to {space.show(j, space.highs[j])})"
            for j in np.flatnonzero(outside.any(axis=0))[:5]
        ]
        warn(
            f"The new inputs in {describe_rows(labels[rows])} lie "
            f"beyond the runs, in {', '.join(ranges)}. Those predictions are extrapolations; "
            "add runs there before relying on them.",
            ExtrapolationWarning,
        )
