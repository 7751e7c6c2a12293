"""Field measurements and what is known of their errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints, read_only
from bayes_emul.calibration.statement.error_model import (
    COUNTS,
    LINKS,
    Scales,
    check_error_model,
    read_cov,
    read_noise,
    read_per_value,
    read_realisations,
    read_sd,
    read_trials,
)
from bayes_emul.calibration.statement.priors import as_prior, positive_law
from bayes_emul.data.columns import as_frame, describe_rows, has_names, is_text, numbers, suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import assign, changed
from bayes_emul.data.laws import Distribution
from bayes_emul.data.limits import MAX_OBSERVATIONS, check_limit
from bayes_emul.data.roles import (
    check_same_rows,
    is_names,
    read_coordinate,
    take_columns,
    take_groups,
)
from bayes_emul.data.times import TimeScale
from bayes_emul.data.transforms import Transform


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Observations:
    """Measurements of the real system.

    Args:
        x: The design variables, a row per observation; None if none was recorded.
        y: The measurements, or the names of their columns in `x`. The first axis counts
            observations, except that a 1-D `y` is one observation of a simulator with several
            outputs. With several outputs, NaN is a gap.
        sd: The known error: a number, or one per observation, per output or per value.
        cov: The errors' covariance, over all values (row by row) or over one row's outputs.
        noise_sd: A learned error, added to `sd` or `cov`: True, or its prior. With neither `sd`
            nor `cov`, it is learned anyway.
        dof: Makes the errors Student-t, with the standard deviations above as their scale.
        x_sd: The error of a recorded design variable, by name: a number or one per observation.
        uncertain: The prior of a design variable that was not recorded, by name.
        groups: Labels, or a column of `x`, shared by rows with the same uncertain inputs.
        coordinate: Where the columns of `y` lie on a curve or in a field.
        error: "normal"; "lognormal", whose sds are those of the logarithm; or for counts "poisson",
            "negative_binomial" or "binomial".
        trials: For "binomial", the number out of which each value is counted.
        below, above: Detection limits. A value at or beyond one is known only to be so.
        realisations: How many runs of a noisy simulator a value averages; inf for its mean.
        autocorrelation: Whether learned errors along an ordered variable may be correlated, or
            the prior of the distance over which they are. Left out, they may be in long series.
        absolute_sd: For "lognormal", whether `sd` or `cov` is in the units of `y` after all.
        output_groups: For outputs with no coordinate, a label each. Those that share one form a
            curve along their order.

    Example:
        >>> Observations({"load": [4.0, 5.3]}, [5.1, 6.2], sd=0.05)
        <Observations: 2 rows of 1 output; design variables: load; known errors>
    """

    x: dict[str, np.ndarray]
    y: Floats
    sd: Floats | None
    cov: Floats | None
    noise_sd: Scales | bool
    dof: float | None
    x_sd: dict[str, Floats]
    uncertain: dict[str, Distribution]
    groups: Ints | None
    coordinate: dict[str, Floats]
    error: str
    trials: Floats | None
    below: Floats | None
    above: Floats | None
    realisations: float
    autocorrelation: Distribution | bool | None
    absolute_sd: bool
    output_groups: Ints | None
    rows: np.ndarray
    outputs: tuple[str, ...]
    """The names of the columns of `y`; empty if they have none."""
    named_x: bool
    flat: bool
    """Whether `y` was 1-D, and so may yet prove to be a single row."""

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        sd: Any = None,
        cov: Any = None,
        noise_sd: Any = None,
        dof: float | None = None,
        x_sd: Mapping[str, Any] | None = None,
        uncertain: Mapping[str, Any] | None = None,
        groups: Any = None,
        coordinate: Any = None,
        error: str = "normal",
        trials: Any = None,
        below: Any = None,
        above: Any = None,
        realisations: float = 1,
        autocorrelation: Any = None,
        absolute_sd: bool = False,
        output_groups: Any = None,
    ) -> None:
        design, table, outputs = _read_tables(x, y)
        design, labels = take_groups(design, groups, "the field inputs")
        rows = design.index if len(design) == len(table) and design.shape[1] else table.index
        values = np.column_stack([numbers(column, "the field data") for _, column in table.items()])
        flat = isinstance(y, pd.Series) or (not outputs and np.ndim(y) == 1)
        if design.shape[1] and not (flat and len(design) == 1):
            check_same_rows(x, y, design, table)
        limits = {"below": below, "above": above}
        check_error_model(
            error,
            sd=sd,
            cov=cov,
            dof=dof,
            noise_sd=noise_sd,
            trials=trials,
            autocorrelation=autocorrelation,
            absolute_sd=absolute_sd,
            **limits,
        )
        if not (autocorrelation is None or isinstance(autocorrelation, bool)):
            autocorrelation = positive_law(autocorrelation, "autocorrelation")
        known = sd is not None or cov is not None or error in ("poisson", "binomial")
        assign(
            self,
            x={name: _design_column(column) for name, column in design.items()},
            y=read_only(values),
            sd=None if sd is None else read_sd(sd, values, rows, outputs),
            cov=None if cov is None else read_cov(cov, values),
            noise_sd=read_noise(noise_sd, known),
            dof=None if dof is None or np.isinf(dof) else float(dof),
            x_sd=_read_x_sd(x_sd, design),
            uncertain=_read_uncertain(uncertain, design),
            groups=labels,
            coordinate=read_coordinate(coordinate),
            error=error,
            trials=None if trials is None else read_trials(trials, values, rows, outputs),
            **{
                name: None if limit is None else read_per_value(limit, name, values, rows, outputs)
                for name, limit in limits.items()
            },
            realisations=read_realisations(realisations),
            autocorrelation=autocorrelation,
            absolute_sd=bool(absolute_sd),
            output_groups=None
            if output_groups is None
            else pd.factorize(np.ravel(output_groups))[0],
            rows=_plain(rows),
            outputs=outputs,
            named_x=x is None or has_names(x),
            flat=bool(flat),
        )

    def as_one_row(self) -> Observations:
        """The same numbers, as one observation of many outputs."""
        if any(len(column) != 1 for column in self.x.values()):
            raise DataError(
                "The simulator has several outputs, so a 1-D y is a single observation, but x has "
                "several rows. Give y a row per observation and a column per output."
            )
        tables = {name: getattr(self, name) for name in ("y", "sd", "trials", "below", "above")}
        labelled = self.rows.dtype.kind == "U"
        return changed(
            self,
            **{name: table.T for name, table in tables.items() if table is not None},
            rows=np.zeros(1, dtype=np.int64),
            outputs=tuple(self.rows.tolist()) if labelled else (),
            flat=False,
        )

    @property
    def design_names(self) -> tuple[str, ...]:
        """The recorded design variables, then the uncertain ones."""
        return (*self.x, *self.uncertain)

    @property
    def link(self) -> Transform:
        """The transform of values (..., 1) to the scale on which a discrepancy adds."""
        return Transform.named(LINKS[self.error], 1)

    @property
    def sides(self) -> Floats:
        """Like `y`: -1 for a value at or under its lower limit, 1 at or over its upper, else 0."""
        low = -np.inf if self.below is None else self.below
        return 1.0 * (self.y >= (np.inf if self.above is None else self.above)) - (self.y <= low)

    @property
    def limited(self) -> Floats:
        """`y`, with each value that lies beyond a limit put at it."""
        values = self.y if self.below is None else np.where(self.sides < 0, self.below, self.y)
        return values if self.above is None else np.where(self.sides > 0, self.above, values)

    @property
    def levels(self) -> Floats:
        """Like `y`, what each value suggests for the simulator's: for a count, never 0."""
        if self.trials is not None:
            return (self.y + 0.5) / (self.trials + 1)
        return self.y + 0.5 if self.error in COUNTS else self.limited

    @property
    def is_gaussian(self) -> bool:
        """Whether each value, or its logarithm, is the signal plus an error that is seen."""
        return self.error not in COUNTS and not self.sides.any()

    def check_values(self) -> None:
        """Refuse the measurements that this kind of error cannot give."""
        y, present = self.y, ~np.isnan(self.y)
        self._refuse(np.isinf(y) | ~present.any(axis=1, keepdims=True), "missing or not finite")
        if self.error == "lognormal":
            self._refuse(self.limited <= 0, "not positive", "Use normal errors, or give below=.")
        if self.error in COUNTS:
            self._refuse(present & ((y < 0) | (y % 1 != 0)), "not a count", "Give whole numbers.")
        if self.trials is not None:
            self._refuse(y > self.trials, "more than its trials")
        if self.below is not None and self.above is not None:
            self._refuse(self.below >= self.above, "between crossed limits", "Swap the two.")

    def _refuse(
        self, wrong: Bools, fault: str, remedy: str = "Correct it, or remove the row."
    ) -> None:
        if wrong.any():
            column = int(wrong.any(axis=0).argmax())
            name = repr(self.outputs[column]) if self.outputs else "y"
            rows = describe_rows(self.rows[wrong.any(axis=1)])
            raise DataError(f"The measurement {name} is {fault} in {rows}. {remedy}")

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        count, width = self.y.shape
        design = ", ".join(self.design_names) or "none"
        return (
            f"<Observations: {count:,} row{'s' * (count > 1)} of {width:,} output"
            f"{'s' * (width > 1)}; design variables: {design}; {self.describe_errors()}>"
        )

    def describe_errors(self) -> str:
        """The error model, in a few words."""
        if self.error in COUNTS:
            return f"{self.error.replace('_', ' ').replace('poisson', 'Poisson')} errors"
        kinds = ["known"] * (self.sd is not None) + ["correlated"] * (self.cov is not None)
        kinds += ["learned"] * (self.noise_sd is not False)
        shape = f" Student-t ({self.dof:g})" if self.dof else ""
        shape += " lognormal" * (self.error == "lognormal")
        beyond = np.count_nonzero(self.sides)
        remark = f" ({beyond:,} beyond a limit)" if beyond else ""
        remark += " that may be autocorrelated" * bool(self.autocorrelation)
        return f"{' and '.join(kinds)}{shape} errors{remark}"


def _read_tables(x: Any, y: Any) -> tuple[pd.DataFrame, pd.DataFrame, tuple[str, ...]]:
    """The design variables, the measurements and the outputs' names."""
    design = pd.DataFrame() if x is None else as_frame(x, "the field inputs")
    if is_names(y):
        (design, table), named = take_columns(design, y, "y", "the field inputs"), True
    else:
        table, named = as_frame(y, "the field data"), has_names(y)
    if isinstance(y, pd.Series):
        table = table.set_axis(y.index)
    if table.size == 0:
        raise DataError("There are no field measurements. Give at least one.")
    check_limit(len(table), MAX_OBSERVATIONS, "observations", "Average those at one setting.")
    if not named:
        table = table.set_axis([f"y{j + 1}" for j in range(table.shape[1])], axis="columns")
    return design, table, tuple(table.columns) if named else ()


def _design_column(column: pd.Series) -> np.ndarray:
    """Floats, times or labels, in an array that can be saved."""
    if column.dtype.kind in "Mm":
        if isinstance(column.dtype, np.dtype) and not column.hasnans:
            return read_only(column.to_numpy(copy=True))
        # Numpy has no time zones, so such dates are kept as text with their offsets.
        column = column.astype(str).mask(column.isna())
    if (is_text(column) or _has_padded_codes(column)) and column.notna().all():
        return _plain(pd.Index(column.astype(object)).infer_objects())
    values = (
        np.where(column.isna(), np.nan, 0.0)
        if is_text(column)
        else numbers(column, "the field inputs")
    )
    if (missing := ~np.isfinite(values)).any():
        raise DataError(
            f"Column {column.name!r} of the field inputs is missing or not finite in "
            f"{describe_rows(column.index[missing])}. Fill it in, or give a guess and an x_sd."
        )
    return read_only(values)


def _has_padded_codes(column: pd.Series) -> bool:
    """Whether some cell is text such as "007", which as a number would name another level."""
    return column.dtype.kind == "O" and bool(column.astype(str).str.fullmatch(r"0\d+").any())


def _plain(labels: pd.Index) -> np.ndarray:
    values = labels.to_numpy()
    return read_only(np.array(values if values.dtype.kind in "iufb" else list(map(str, labels))))


def _read_x_sd(x_sd: Any, design: pd.DataFrame) -> dict[str, Floats]:
    errors = {}
    for name, sd in _named(x_sd, "x_sd").items():
        if name in design.columns and TimeScale.of(design[name], "the field inputs"):
            sd = TimeScale(dates=False).encode(pd.Series(np.ravel(sd), name=name), "x_sd")
        elif name not in design.columns or is_text(design[name]):
            hint = suggest(name, design.columns)
            raise DataError(f"x_sd names {name!r}, which is not a numeric column of x. {hint}")
        values = np.ravel(pd.to_numeric(np.ravel(sd), errors="coerce")).astype(float)
        if len(values) not in (1, len(design)) or not np.all(np.isfinite(values) & (values >= 0)):
            raise DataError(f"x_sd of {name!r} is {sd!r}. Give one sd, or one per observation.")
        errors[name] = read_only(np.resize(values, len(design)))
    return errors


def _read_uncertain(uncertain: Any, design: pd.DataFrame) -> dict[str, Distribution]:
    laws = _named(uncertain, "uncertain")
    for name in (name for name in laws if name in design.columns):
        raise DataError(
            f"{name!r} is both recorded in x and uncertain. Drop the column, or use x_sd for it."
        )
    return {name: as_prior(law, name) for name, law in laws.items()}


def _named(given: Any, argument: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise DataError(f"{argument} takes a dict, with the design variables' names as keys.")
    return {str(name): value for name, value in (given or {}).items()}
