"""A user's simulator runs, checked once and turned into arrays."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.columns import as_frame, describe_rows, has_names, numbers
from bayes_emul.data.errors import DataError
from bayes_emul.data.fidelity import CheaperRuns, check_levels, take_fidelity
from bayes_emul.data.folds import find_groups, find_repeats, find_swept_inputs
from bayes_emul.data.footers import count_data_rows, summary_words
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import named_in
from bayes_emul.data.limits import MAX_OUTPUTS, MAX_RUNS, check_limit
from bayes_emul.data.outputs import varying_columns
from bayes_emul.data.placeholders import describe_plateau, read_placeholders
from bayes_emul.data.reading import read_inputs
from bayes_emul.data.reduction import MOST_SEPARATE_OUTPUTS, looks_like_curves
from bayes_emul.data.roles import check_same_rows, is_names, take_columns, take_groups

FEWEST_RUNS = 3
_MOST_MISSING = 0.5  # share of a curve; a run with more missing has failed
_SAME_OUTPUT = 1e-5  # in standard deviations of an output


@dataclass(frozen=True, eq=False)
class RunTable:
    """Runs that are ready to fit: `x` (n, inputs) and `y` (n, outputs) in the user's units.

    `y` is NaN in the gaps of a curve. `failed` holds the inputs of runs that were dropped.
    `remarks` says what was done, and `notes` what the user should check. `rows` has the label of
    each run in the user's table, if that is known. With several fidelities, these runs are the
    top level's, and `cheaper` has the rest.
    """

    inputs: InputSpace
    names: tuple[str, ...]
    x: Floats
    y: Floats
    groups: Ints
    stochastic: bool
    failed: Floats
    remarks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    rows: pd.Index | None = None
    cheaper: CheaperRuns | None = None

    @property
    def labels(self) -> pd.Index:
        """What to call each run in a message."""
        return pd.RangeIndex(len(self.y)) if self.rows is None else self.rows

    def subset(self, rows: Ints | Bools) -> RunTable:
        """Some of the rows, under the same laws."""
        return replace(
            self, x=self.x[rows], y=self.y[rows], groups=self.groups[rows], rows=self.labels[rows]
        )


def read_runs(
    x: Any,
    y: Any,
    *,
    inputs: Mapping[str, Any] | None = None,
    groups: Any = None,
    stochastic: bool | None = None,
    transform: str | None = None,
    drop_failed: bool = False,
    failed: Any = None,
    is_curve: bool = False,
    fidelity: str | None = None,
) -> RunTable:
    """Check the arguments of `emulate` that describe the runs."""
    frame = as_frame(x, "the runs", _array_names(x, inputs))
    check_limit(len(frame), MAX_RUNS, "runs", "Use a random subset.")
    frame, outputs = _split_outputs(frame, y)
    frame, labels = take_groups(frame, groups, "the runs")
    _check_groups(labels, len(frame))
    check_same_rows(x, y, frame, outputs)
    count = _count_runs(frame, outputs)
    footer, frame, outputs = frame.index[count:], frame.iloc[:count], outputs.iloc[:count]
    labels = None if labels is None else labels[:count]
    frame, levels = take_fidelity(frame, fidelity)
    values = _output_values(outputs, "the outputs")
    names = tuple(outputs.columns)
    placeholders, notes = read_placeholders(values, failed, frame.index)
    usable = _finished_runs(values, placeholders, names, frame.index, drop_failed, is_curve)
    values = np.where(placeholders, np.nan, values)[usable]
    lost, frame = frame[~usable], frame[usable]
    check_transform(transform, values, names, frame.index)
    _check_enough(len(frame), "runs")
    if transform != "log":
        _check_magnitudes(values, names)
    space, remarks = read_inputs(frame, _without_gaps(values), inputs, lost)
    coded = space.encode(frame, "the runs")
    if len(footer):
        remarks.append(f"A summary of the runs was left out: {describe_rows(footer)}.")
    if len(lost):
        remarks.append(f"Failed runs were dropped: {describe_rows(lost.index)}.")
    if (gaps := np.isnan(values)).any():
        remarks.append(
            f"Missing values ({gaps.sum():,}) were filled in from the rest of each curve, "
            f"in {describe_rows(frame.index[np.flatnonzero(gaps.any(axis=1))])}."
        )
    if failed is None:
        remarks += describe_plateau(values, names, find_repeats(space.standardise(coded)))
    if labels is None:
        remarks += _describe_groups(space, coded)
    table = RunTable(
        space,
        names,
        coded,
        values,
        find_groups(coded, space.categorical) if labels is None else labels[usable],
        bool(stochastic),
        _encode_failed(space, lost[list(space.names)]),
        tuple(remarks),
        notes,
        frame.index,
    )
    if fidelity is None or levels is None:
        return _settle_repeats(table, stochastic)
    top = replace(table, failed=table.failed[levels[~usable] == levels.max()])
    return _split_levels(top, fidelity, levels, usable, stochastic)


def read_test_runs(table: RunTable, x: Any, y: Any) -> tuple[Floats, Floats]:
    """Further runs as (m, inputs) and (m, outputs) arrays, with columns matched by name."""
    frame = table.inputs.as_frame(x, "the test runs")
    if is_names(y):
        frame, outputs = _split_outputs(frame, y)
    else:
        outputs = as_frame(y, "the test outputs", table.names)
    check_same_rows(x, y, frame, outputs)
    if len(frame) == 0:
        raise DataError("There are no test runs. Give at least one.")
    if outputs.shape[1] == len(table.names) == 1:
        outputs = outputs.set_axis(table.names, axis="columns")
    for name in pd.Index(table.names).difference(outputs.columns):
        raise DataError(f"Output {name!r} is missing from the test runs. Add it.")
    values = _output_values(outputs[list(table.names)], "the test outputs")
    if (failed := ~np.isfinite(values)).any():
        rows = frame.index[np.flatnonzero(failed.any(axis=1))]
        raise DataError(
            f"Output {table.names[failed.any(axis=0).argmax()]!r} is missing or not finite in "
            f"{describe_rows(rows)} of the test runs. Leave those out."
        )
    return table.inputs.encode(frame, "the test runs"), values


def _count_runs(frame: pd.DataFrame, outputs: pd.DataFrame) -> int:
    """The number of rows above any footer of totals or means."""
    columns = [frame.index.to_series(), *(column for _, column in frame.items())]
    words = summary_words(column.tolist() for column in columns if column.dtype.kind == "O")
    numeric = [
        table.select_dtypes(["number"], ["timedelta", "complex"]) for table in (frame, outputs)
    ]
    values = np.hstack([table.to_numpy(dtype=float, na_value=np.nan) for table in numeric])
    try:
        return count_data_rows(words, values, list(frame.index))
    except DataError as error:
        raise DataError(f"In the runs, {error}") from None


def _split_outputs(frame: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inputs and the outputs, where `y` is a table or names columns of `frame`."""
    if is_names(y):
        return take_columns(frame, y, "y", "the runs")
    outputs = as_frame(y, "the outputs")
    if not has_names(y) or _has_inherited_name(y, frame):
        width = outputs.shape[1]
        stem = "output" if any(name.rstrip("0123456789") == "y" for name in frame.columns) else "y"
        default = [stem] if width == 1 else [f"{stem}{j + 1}" for j in range(width)]
        return frame, outputs.set_axis(default, axis="columns")
    for name in outputs.columns.intersection(frame.columns):
        raise DataError(f"Column {name!r} is both an input and an output. Drop or rename one.")
    return frame, outputs


def _has_inherited_name(y: Any, frame: pd.DataFrame) -> bool:
    """Arithmetic on an input keeps its name. The same values mean an output left among inputs."""
    if not isinstance(y, pd.Series) or str(y.name) not in frame.columns:
        return False
    return frame.shape[1] == 1 or not y.equals(frame[str(y.name)])


def _output_values(outputs: pd.DataFrame, what: str) -> Floats:
    """(n, outputs) floats, with NaN for empty cells."""
    if outputs.shape[1] == 0:
        raise DataError("There are no outputs. Give at least one column.")
    check_limit(outputs.shape[1], MAX_OUTPUTS, "outputs", "Thin the grid, or fit it in parts.")
    if (outputs.dtypes == np.float64).all():
        return np.array(outputs, order="C")
    return np.column_stack([numbers(column, what) for _, column in outputs.items()])


def check_transform(transform: str | None, y: Floats, names: Sequence[str], rows: pd.Index) -> None:
    """Refuse an unknown transform, or values that it cannot take."""
    if transform not in ("auto", None, "log"):
        raise DataError(f"transform is {transform!r}. Give 'auto', 'log' or None.")
    if transform == "log" and (wrong := y <= 0).any():
        j = int(np.argmax(wrong.any(axis=0)))
        raise DataError(
            f"Output {names[j]!r} is zero or negative in {describe_rows(rows[wrong[:, j]])}, "
            "which has no logarithm. Correct it, or leave out transform='log'."
        )


def _array_names(x: Any, inputs: Any) -> list[str] | None:
    """A plain array's columns take the names in `inputs`, in order, if it has one for each."""
    if has_names(x) or not isinstance(inputs, Mapping):
        return None
    default = as_frame(x, "the runs").columns
    names = named_in(inputs)
    return names if len(names) == len(default) and set(names) != set(default) else None


def _check_groups(labels: Ints | None, rows: int) -> None:
    if labels is not None and len(labels) != rows:
        raise DataError(f"groups has {len(labels):,} labels for {rows:,} rows. Give one each.")
    if labels is not None and rows >= FEWEST_RUNS:
        _check_enough(int(labels.max()) + 1, "groups")


def _finished_runs(
    y: Floats,
    placeholders: Bools,
    names: Sequence[str],
    rows: pd.Index,
    drop_failed: bool,
    is_curve: bool,
) -> Bools:
    """The runs to fit, given which values are `placeholders`. A curve may have gaps."""
    broken = placeholders | ~np.isfinite(y)
    if len(y) and (empty := broken.all(axis=0)).any():
        listed = ", ".join(repr(names[j]) for j in np.flatnonzero(empty)[:10])
        raise DataError(f"Output {listed} has no finite value in any run. Leave it out.")
    failed = np.count_nonzero(broken, axis=1) > 0
    if failed.any() and (is_curve or y.shape[1] > MOST_SEPARATE_OUTPUTS):
        partial = ~np.isinf(y).any(axis=1) & (broken.mean(axis=1) <= _MOST_MISSING)
        covered = (~broken[partial]).sum(axis=0).min() >= FEWEST_RUNS
        if covered and (is_curve or looks_like_curves(np.where(broken, np.nan, y)[partial])):
            failed = ~partial
    if (unmarked := failed & ~placeholders.any(axis=1)).any() and not drop_failed:
        name = names[int(np.argmax(broken[unmarked].any(axis=0)))]
        raise DataError(
            f"Output {name!r} is missing or not finite: the simulator failed in "
            f"{describe_rows(rows[np.flatnonzero(unmarked)])}. Repeat those runs, or leave them "
            "out with drop_failed=True."
        )
    return ~failed


def _without_gaps(y: Floats) -> Floats:
    """The outputs with each gap set to its column's median, for checks that need every value."""
    return np.where(np.isnan(y), np.nanmedian(y, axis=0), y) if np.isnan(y).any() else y


def _encode_failed(space: InputSpace, failed: pd.DataFrame) -> Floats:
    """The failed runs' inputs, with NaN for a value that the finished runs' laws cannot hold."""
    coded = np.full(failed.shape, np.nan)
    for j, (_, column) in enumerate(failed.items()):
        try:
            coded[:, j] = space.encode_column(j, column)
        except DataError:
            for value in column.dropna().unique():
                with suppress(DataError):
                    coded[(column == value).to_numpy(), j] = space.encode_column(j, value)[0]
    return coded


def _describe_groups(space: InputSpace, x: Floats) -> list[str]:
    swept = [space.names[j] for j in np.flatnonzero(find_swept_inputs(x, space.categorical))]
    if not swept:
        return []
    return [f"Rows that differ only in {' or '.join(swept)} count as one run in cross-validation."]


def _split_levels(
    table: RunTable, name: str, levels: Floats, usable: Bools, stochastic: bool | None
) -> RunTable:
    """The top level's runs, with the others as `cheaper`. `table` has the `usable` rows."""
    values, positions = np.unique(levels, return_inverse=True)
    positions = positions[usable]
    check_levels(name, values, np.bincount(positions, minlength=len(values)), FEWEST_RUNS)
    *below, top = (
        _settle_repeats(table.subset(positions == k), stochastic) for k in range(len(values))
    )
    x, y = np.vstack([each.x for each in below]), np.vstack([each.y for each in below])
    groups = np.concatenate([each.groups for each in below])
    own = np.repeat(np.arange(len(below)), [len(each.y) for each in below])
    return replace(top, cheaper=CheaperRuns(name, values, x, y, groups, own))


def _settle_repeats(table: RunTable, stochastic: bool | None) -> RunTable:
    """Repeats that differ show a noisy simulator; those that agree add nothing, and are merged."""
    setting = find_repeats(table.inputs.standardise(table.x))
    _, first = np.unique(setting, return_index=True)
    _check_enough(len(first), "distinct settings of the inputs")
    if stochastic or len(first) == len(setting):
        return table
    apart = np.abs(table.y - table.y[first[setting]]) > _SAME_OUTPUT * np.nanstd(table.y, axis=0)
    differing = apart[:, varying_columns(_without_gaps(table.y))].any(axis=1)
    if not differing.any():
        remark = f"{len(setting) - len(first):,} repeated rows were merged."
        return replace(table.subset(first), remarks=(*table.remarks, remark))
    if stochastic is not None:
        clashing = table.labels[setting == setting[np.argmax(differing)]]
        raise DataError(
            f"The inputs are the same in {describe_rows(clashing)}, but the outputs differ. "
            "Add the input that tells them apart, or leave out stochastic=False."
        )
    remark = "Repeated inputs gave differing outputs, so the simulator is taken to be noisy."
    return replace(table, stochastic=True, remarks=(*table.remarks, remark))


def _check_magnitudes(y: Floats, names: Sequence[str]) -> None:
    """Variances square the outputs, and the squares must still be ordinary numbers."""
    sizes = np.nanmax(np.abs(y), axis=0)
    if (sizes > 1e100).any() or 0 < sizes.max() < 1e-100:
        name = names[int(sizes.argmax())]
        raise DataError(
            f"Output {name!r} reaches {sizes.max():.3g}, which is too far from 1 "
            "to compute with. Change its unit, or use transform='log'."
        )


def _check_enough(count: int, what: str) -> None:
    if count < FEWEST_RUNS:
        raise DataError(f"There are {count} {what}, and {FEWEST_RUNS} are the fewest. Add runs.")
