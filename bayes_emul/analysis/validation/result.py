"""What `validate` returns."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_emul._numerics.arrays import Bools, Floats, Ints, read_only
from bayes_emul.analysis.validation import output_law
from bayes_emul.analysis.validation.joint_errors import JointErrors
from bayes_emul.data.outputs import divide
from bayes_emul.emulators.results.fitted import FittedEmulator

_POOR_FIT = 0.5  # share of the variance explained
_COVERAGE_SLACK = 0.05
_DRAWS = 500
_SHOWN_OUTPUTS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Held-out predictions beside the simulator's own values.

    `fits[k]` predicts `rows[k]` of `x` and `y`, which it never saw. Scores are numbers for one
    output and arrays for several. Methods that take `output` accept a name or a position.
    """

    emulator: FittedEmulator
    x: Floats
    y: Floats
    groups: Ints
    fits: tuple[FittedEmulator, ...]
    rows: tuple[Ints, ...]
    probability: float
    seed: int | None = None
    """For the bootstrap and the joint draws; by default the emulator's."""
    skipped: Bools | None = None
    """Like `y`, the values that are not scored: wild ones, and gaps in curves."""

    @property
    def scores(self) -> pd.DataFrame:
        """A row per output: rmse, mae, crps, the intervals' width and coverage, and r2."""
        figures = self._figures
        errors = self.y - figures["mean"]
        rounding = 1e-14 * np.abs(self.y)
        beyond = np.maximum(figures["lower"] - self.y, self.y - figures["upper"])
        inside = np.where(np.isnan(beyond), np.nan, beyond <= rounding)
        average: Callable[[Floats], Any] = partial(np.mean, axis=0, where=self._scored)
        square, variance = average(errors**2), average((self.y - average(self.y)) ** 2)
        varies = (variance > 0) & ~self.emulator.outputs.constant
        columns = {
            "rmse": np.sqrt(square),
            "mae": average(np.abs(errors)),
            "crps": average(figures["crps"]),
            "width": average(figures["upper"] - figures["lower"]),
            "coverage": average(inside),
            "r2": np.where(varies, 1 - divide(square, variance), np.nan),
        }
        return pd.DataFrame(columns, index=pd.Index(self.emulator.outputs.names, name="output"))

    @property
    def rmse(self) -> Any:
        """The root mean square error."""
        return self._score("rmse")

    @property
    def mae(self) -> Any:
        """The mean absolute error."""
        return self._score("mae")

    @property
    def crps(self) -> Any:
        """The mean continuous ranked probability score."""
        return self._score("crps")

    @property
    def width(self) -> Any:
        """The intervals' mean width."""
        return self._score("width")

    @property
    def coverage(self) -> Any:
        """The share of the values that lie inside their intervals."""
        return self._score("coverage")

    def points(self, output: str | int = 0) -> pd.DataFrame:
        """A row per run: actual, mean, sd, lower, upper, crps, cdf and standardised_error."""
        column = self.emulator.outputs.index(output)
        figures = {name: values[:, column] for name, values in self._figures.items()}
        table = pd.DataFrame({"actual": self.y[:, column], **figures})[self._scored[:, column]]
        sd = table["sd"].where(table["sd"] > 0)
        return table.assign(standardised_error=(table["actual"] - table["mean"]) / sd)

    def pivoted_errors(self, output: str | int = 0) -> pd.Series:
        """Uncorrelated errors of unit variance, by row, the most uncertain point first.

        Large ones early in the order point to a wrong variance, and late to wrong correlations.
        """
        return self._joint_errors(output).pivoted()

    def mahalanobis(self, output: str | int = 0) -> pd.Series:
        """The distance; its reference law's expected, lower and upper; and a two-sided p_value."""
        return self._joint_errors(output).mahalanobis(self.probability, self._rng())

    def distribution(
        self, output: str | int = 0, *, thresholds: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """The output's mean, sd and exceedance probabilities over these points.

        Columns simulator and emulator each have _lower and _upper: bootstrap intervals for the
        first, Oakley and O'Hagan's for the second. `thresholds` default to the mean + 2 and 3 sd.
        """
        return output_law.statistics(*self._samples(output), self.probability, thresholds)

    def density(self, output: str | int = 0) -> pd.DataFrame:
        """The output's density on a grid, with the columns of `distribution`."""
        return output_law.density(*self._samples(output), self.probability)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What these runs show to be wrong, and what to do."""
        scores, runs = self.scores, len(np.unique(self.groups))
        # Rows of one run err together, so runs are counted, not rows.
        covered = np.floor(scores["coverage"].fillna(1.0).to_numpy() * runs + 1e-9)
        unlikely = special.bdtr(covered, runs, self.probability) < 0.01 / len(scores)
        narrow = scores["coverage"][
            unlikely & (covered / runs < self.probability - _COVERAGE_SLACK)
        ]
        poor = scores["r2"][scores["r2"] < _POOR_FIT]
        notes = list(self._design_notes())
        if len(narrow):
            notes.append(
                f"The {self.probability:.0%} intervals are too narrow: they cover "
                f"{_worst(narrow)}. Add runs, or try other methods with compare_methods()."
            )
        if len(poor) and runs >= 5:
            notes.append(
                f"Of the variance, the emulator explains only {_worst(poor.clip(lower=0))}. "
                "Unless the simulator is that noisy, add runs or look for a missing input."
            )
        return tuple(notes)

    @property
    def title(self) -> str:
        """What was done, in a line."""
        runs = len(np.unique(self.groups))
        rows = f"{len(self.y):,} rows" + (f" in {runs:,} groups" if runs < len(self.y) else "")
        kind = f"{len(self.fits)}-fold cross-validation" if len(self.fits) > 1 else "Test runs"
        return f"{kind}: {rows}, {self.probability:.0%} intervals{self._skipping}"

    def __repr__(self) -> str:
        table = self.scores.rename_axis(None)
        text = table.to_string(float_format="{:.4g}".format, max_rows=_SHOWN_OUTPUTS)
        return "\n".join([self.title, text, *(f"Warning: {note}" for note in self.warnings)])

    def _repr_html_(self) -> str:
        table = self.scores.to_html(float_format="{:.4g}".format, max_rows=_SHOWN_OUTPUTS)
        notes = "".join(f"<p><b>Warning:</b> {html.escape(note)}</p>" for note in self.warnings)
        return f"<div><p><b>{self.title}</b></p>{notes}{table}</div>"

    @cached_property
    def _scored(self) -> Bools:
        return np.ones(self.y.shape, dtype=bool) if self.skipped is None else ~self.skipped

    @property
    def _skipping(self) -> str:
        count = np.sum(~self._scored)
        return f"; wild or missing values ({count:,}) are not scored" if count else ""

    @cached_property
    def _figures(self) -> dict[str, Floats]:
        """(runs, outputs) arrays; all but the mean are NaN without an estimate of the error."""
        names = ("mean", "sd", "lower", "upper", "crps", "cdf")
        figures = {name: np.full(self.y.shape, np.nan) for name in names}
        for fit, rows in zip(self.fits, self.rows, strict=True):
            p, y = fit.predict_coded(self.x[rows]), self.y[rows]
            values = [p.mean]
            if not fit.needs_test_runs:
                values += [p.sd, *p.interval(self.probability), p.crps(y), p.cdf(y)]
            for name, value in zip(names, values, strict=False):
                figures[name][rows] = value.reshape(y.shape)
        return figures

    def _score(self, name: str) -> Any:
        values = self.scores[name].to_numpy()
        return float(values[0]) if len(values) == 1 else read_only(values)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.emulator.seed if self.seed is None else self.seed)

    def _joint_errors(self, output: str | int) -> JointErrors:
        column = self.emulator.outputs.index(output)
        fits = [fit.select(column) for fit in self.fits]
        # A run at a floor does not say where the modelled function lies.
        exact = self._scored[:, column] & (
            self.emulator.outputs.mapping.sides(self.y)[:, column] == 0
        )
        rows = [own[exact[own]] for own in self.rows]
        return JointErrors.of(fits, rows, self.x, self.y[:, column], self._rng())

    def _samples(self, output: str | int) -> tuple[Floats, Floats, Floats]:
        """The simulator's values, bootstrap counts of each, and the emulator's joint draws."""
        column, rng = self.emulator.outputs.index(output), self._rng()
        count = int(np.clip(10_000_000 // len(self.y), 100, _DRAWS))
        draws = self._figures["mean"][None, :, column]
        if not any(fit.needs_test_runs for fit in self.fits):
            draws = np.empty((count, len(self.y)))
            for fit, rows in zip(self.fits, self.rows, strict=True):
                draws[:, rows] = fit.select(column).predict_coded(self.x[rows]).sample(count, rng)
        scored = self._scored[:, column]
        counts = output_law.bootstrap_counts(self.groups[scored], count, rng)
        return self.y[scored, column], counts, draws[:, scored]

    def _design_notes(self) -> list[str]:
        if len(self.fits) > 1:
            return []
        seen = pd.util.hash_pandas_object(pd.DataFrame(self.emulator.x), index=False)
        reused = pd.util.hash_pandas_object(pd.DataFrame(self.x), index=False).isin(seen).sum()
        outside = self.emulator.extrapolated(self.x).any(axis=1).sum()
        notes = []
        if reused and not self.emulator.stochastic:
            notes.append(
                f"{reused:,} test runs were also fitted, which flatters the scores. Leave them out."
            )
        if outside > 0.05 * len(self.x):
            notes.append(f"{outside:,} test runs lie beyond the fitted runs, and are extrapolated.")
        return notes


def _worst(shares: pd.Series) -> str:
    others = f" (and {len(shares) - 1:,} more outputs fall short)" if len(shares) > 1 else ""
    return f"{shares.min():.0%} for {shares.idxmin()}{others}"
