"""A simulator's inputs: their names, laws and ranges, and the maps between scales.

`x` is always (points, inputs) in the user's units, with categories as codes and times as
seconds. `z` is the same after standardising, which is all that a surrogate sees.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.columns import as_frame, describe_rows, is_text, numbers, suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Categorical, Distribution, Finite, Named, as_distribution
from bayes_emul.data.laws.recurrences import standardisation
from bayes_emul.data.limits import MAX_INPUTS, MAX_LEVELS, check_limit
from bayes_emul.data.times import TimeScale

_UNLIMITED = np.iinfo(np.int32).max
_MOST_GRID_LEVELS = 20
_SAME_VALUE = 1e-9
"""Values closer than this share of an input's range count as one."""


@dataclass(frozen=True, eq=False)
class InputSpace:
    """The inputs, in order.

    Between `lows` and `highs` lies the region that the runs cover, `distinct` counts the values
    that they take, and `declared` says whether the user stated the law. `times` has the scale
    of each input that is a date, a clock time or a duration, whose law is one of seconds.
    """

    names: tuple[str, ...]
    laws: tuple[Distribution, ...]
    lows: Floats
    highs: Floats
    distinct: Ints
    declared: Bools
    times: dict[str, TimeScale] = field(default_factory=dict)

    @classmethod
    def from_laws(cls, laws: Mapping[str, Any]) -> "InputSpace":
        """Inputs that have laws but no runs yet."""
        _check_count(len(laws))
        laws, times = _time_ranges(laws)
        converted = tuple(as_distribution(spec, name) for name, spec in laws.items())
        lows, highs = np.array([law.support for law in converted]).T.copy()
        count = len(converted)
        names = tuple(map(str, laws))
        distinct, declared = np.full(count, _UNLIMITED), np.ones(count, bool)
        return cls(names, converted, lows, highs, distinct, declared, times)

    @classmethod
    def from_runs(
        cls, frame: pd.DataFrame, inputs: Mapping[str, Any] | None = None
    ) -> "InputSpace":
        """The columns of `frame`, with the laws in `inputs` and inferred ones for the rest."""
        _check_count(frame.shape[1])
        if inputs is not None and not isinstance(inputs, Mapping):
            raise DataError("inputs= takes a dict from column names to laws: {'a': (0, 1)}.")
        stated = {str(name): spec for name, spec in (inputs or {}).items()}
        for name in stated.keys() - set(frame.columns):
            raise DataError(
                f"inputs= names {name!r}, which is not a column of the runs. "
                + suggest(name, frame.columns)
            )
        stated, ranges = _time_ranges(stated)
        times = _time_scales(frame, stated, ranges)
        frame = frame.copy(deep=False)
        for name in times:
            frame[name] = _seconds(frame[name], times, "the runs")
        laws = tuple(
            as_distribution(stated[name], name) if name in stated else _infer_law(frame[name])
            for name in frame.columns
        )
        pairs = zip(frame.columns, laws, strict=True)
        lows, highs, distinct = zip(
            *(_coverage(frame[name], law) for name, law in pairs), strict=True
        )
        declared = np.array([name in stated for name in frame.columns])
        names = tuple(frame.columns)
        return cls(
            names, laws, np.array(lows), np.array(highs), np.array(distinct), declared, times
        )

    @property
    def size(self) -> int:
        """The number of inputs."""
        return len(self.names)

    @property
    def categorical(self) -> Bools:
        """Which inputs are categorical."""
        return np.array([isinstance(law, Categorical) for law in self.laws], dtype=bool)

    @property
    def continuous(self) -> Bools:
        """Which inputs have a continuous law, and vary between the runs."""
        return np.array([not law.discrete for law in self.laws]) & (self.distinct > 1)

    def gridded(self, runs: int) -> Bools:
        """Which continuous inputs the runs, of which there are `runs`, repeat at a few levels."""
        return self.continuous & (self.distinct <= min(_MOST_GRID_LEVELS, runs // 2))

    def encode(self, table: Any, what: str = "the inputs") -> Floats:
        """`x` from a user's table. Columns are matched by name, and others are ignored."""
        frame = as_frame(table, what, self.names)
        x = np.empty((len(frame), self.size))
        for j, name in enumerate(self.names):
            if name not in frame.columns:
                others = [column for column in frame.columns if column not in self.names]
                hint = f" {suggest(name, others)}" if others else ""
                raise DataError(f"Column {name!r} is missing from {what}. Add it.{hint}")
            x[:, j] = self.encode_column(j, frame[name], what)
        return x

    def encode_column(self, j: int, values: Any, what: str = "the inputs") -> Floats:
        """One input's column of `x`, from a value or a sequence of them."""
        column = values if isinstance(values, pd.Series) else pd.Series(np.ravel(values))
        return _encode(_seconds(column.rename(self.names[j]), self.times, what), self.laws[j], what)

    def decode(self, x: Floats) -> pd.DataFrame:
        """The table that `x` stands for, with levels and times in place of codes."""
        return pd.DataFrame(
            {name: self.decode_column(j, x[:, j]) for j, name in enumerate(self.names)}
        )

    def decode_column(self, j: int, values: Floats) -> pd.Index:
        """The levels, times or numbers that one input's column of `x` stands for."""
        law, scale = self.laws[j], self.times.get(self.names[j])
        if isinstance(law, Categorical):
            return pd.Index(law.levels).take(values.astype(np.int64))
        return scale.decode(values) if scale else pd.Index(values)

    def show(self, j: int, value: float) -> str:
        """One entry of `x` as text for a message or a label."""
        if scale := self.times.get(self.names[j]):
            return scale.show(value)
        return (
            str(self.decode_column(j, np.array([value]))[0])
            if self.categorical[j]
            else f"{value:.6g}"
        )

    def describe(self, j: int) -> str:
        """One input's law, in a few words."""
        if self.names[j] not in self.times:
            return self.laws[j].describe()
        low, high = (self.show(j, end) for end in self.laws[j].support)
        return f"fixed at {low}" if self.laws[j].discrete else f"uniform from {low} to {high}"

    def standardise(self, x: Floats) -> Floats:
        """`z` from `x`."""
        z = np.empty(x.shape)
        for j in range(self.size):
            z[:, j] = self.standardise_column(j, x[:, j])
        return z

    def standardise_column(self, j: int, values: Floats) -> Floats:
        """One input's `z` from its `x`, in any shape."""
        form = standardisation(self.laws[j])
        if form.to_normal:
            return self.laws[j].to_normal(values)
        return (values - form.centre) / form.width

    def unstandardise(self, z: Floats) -> Floats:
        """`x` from `z`."""
        x = np.empty(z.shape)
        for j, law in enumerate(self.laws):
            form = standardisation(law)
            scaled = form.centre + form.width * z[:, j]
            x[:, j] = law.from_normal(z[:, j]) if form.to_normal else scaled
        return x

    def from_unit(self, u: Floats) -> Floats:
        """`x` at the quantiles `u` of the laws, (points, inputs)."""
        # An unbounded law has no finite quantile on the cube's faces.
        inner = np.clip(u, 1e-15, 1.0 - 1e-15)
        return np.column_stack([law.ppf(inner[:, j]) for j, law in enumerate(self.laws)])

    def outside(self, x: Floats) -> Bools:
        """Which entries of `x` lie beyond the region that the runs cover."""
        slack = 1e-12 * np.maximum(np.abs(self.lows), np.abs(self.highs))
        return (x < self.lows - slack) | (x > self.highs + slack)


def _check_count(count: int) -> None:
    if count == 0:
        raise DataError("There are no inputs. Give at least one column.")
    check_limit(count, MAX_INPUTS, "inputs", "Screen out those that have no effect.")


def _time_ranges(laws: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, TimeScale]]:
    """The laws with each pair of times as a range of seconds, and those pairs' scales."""
    converted, times = dict(laws), {}
    for name, law in laws.items():
        if isinstance(law, tuple) and len(law) == 2:
            ends = pd.Series(law, ["low", "high"], name=name)
            if scale := TimeScale.of(ends, "the stated ranges"):
                low, high = scale.encode(ends, "the stated ranges").tolist()
                if not low < high:
                    raise DataError(
                        f"The range of {name!r} is {law[0]} to {law[1]}. Put the earlier first."
                    )
                converted[name], times[str(name)] = (low, high), scale
    return converted, times


def _time_scales(
    frame: pd.DataFrame, stated: Mapping[str, Any], ranges: Mapping[str, TimeScale]
) -> dict[str, TimeScale]:
    """The scale of each column of times, except those whose levels are stated."""
    times = dict(ranges)
    for name in frame.columns:
        if name in ranges or isinstance(stated.get(name), Categorical):
            continue
        if scale := TimeScale.of(frame[name], "the runs"):
            if name in stated:
                raise DataError(
                    f"Column {name!r} of the runs holds {scale.kind}, but its law is one of plain "
                    "numbers. State its range as a pair of such times, or leave the law out."
                )
            times[name] = scale
    return times


def _seconds(column: pd.Series, times: Mapping[str, TimeScale], what: str) -> pd.Series:
    """The column as it is, or in seconds if its input is a time."""
    if (scale := times.get(str(column.name))) is None:
        return column
    return pd.Series(scale.encode(column, what), column.index, name=column.name)


def _infer_law(column: pd.Series) -> Distribution:
    if is_text(column):
        levels = sorted(column.dropna().unique(), key=str)
        remedy = "If it is a label rather than an input, leave it out."
        check_limit(len(levels), MAX_LEVELS, f"levels in column {column.name!r}", remedy)
        return Categorical(levels)
    values = _finite_numbers(column, "the runs")
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-14 * abs(high):
        return Finite(np.array([low]), np.ones(1))
    gap = (high - low) / (len(values) - 1)
    return Named("uniform", (), low - gap, high - low + 2 * gap)


def _coverage(column: pd.Series, law: Distribution) -> tuple[float, float, int]:
    """The range that a column's runs cover, and how many distinct values they take."""
    values = np.sort(_encode(column, law, "the runs"))
    if isinstance(law, Categorical):
        unseen = [level for code, level in enumerate(law.levels) if code not in values]
        if unseen:
            raise DataError(
                f"No run has {unseen[0]!r} in column {column.name!r}, so nothing is known about "
                "that level. Add runs, or take it out of the levels."
            )
        return 0.0, len(law.levels) - 1.0, len(law.levels)
    low, high = float(values[0]), float(values[-1])
    if high - low <= 1e-14 * abs(high):
        return low, high, 1
    distinct = 1 + int(np.sum(np.diff(values) > _SAME_VALUE * (high - low)))
    # A new draw from the law often falls a few gaps beyond the most extreme run.
    reach = 6.0 / len(values)
    below, above = law.cdf([low, high])
    outer = law.ppf([max(below - reach, 0.01 * below), min(above + reach, 0.99 + 0.01 * above)])
    first, last = law.support
    lowest = first if below <= reach and np.isfinite(first) else outer[0]
    highest = last if 1 - above <= reach and np.isfinite(last) else outer[1]
    return (
        min(low, lowest) if np.isfinite(lowest) else low,
        max(high, highest) if np.isfinite(highest) else high,
        distinct,
    )


def _encode(column: pd.Series, law: Distribution, what: str) -> Floats:
    if isinstance(law, Categorical):
        codes = pd.Index(law.levels, dtype=object).get_indexer(pd.Index(column, dtype=object))
        levels = ", ".join(map(repr, law.levels))
        _refuse(column, codes < 0, what, f"which is not one of its levels. Use {levels}.")
        return codes.astype(np.float64)
    values = _finite_numbers(column, what)
    impossible = f"which its law, {law.describe()}, cannot give. Correct the value or the law."
    if standardisation(law).to_normal:
        low, high = law.support
        off_scale = (values <= low) | (values >= high) | ~np.isfinite(law.to_normal(values))
        _refuse(column, off_scale, what, impossible)
    elif law.discrete and len(atoms := law.nodes()[0]) > 1:
        nearest = atoms[np.searchsorted(0.5 * (atoms[1:] + atoms[:-1]), values)]
        _refuse(column, ~np.isclose(values, nearest, rtol=1e-9, atol=0.0), what, impossible)
    return values


def _finite_numbers(column: pd.Series, what: str) -> Floats:
    values = numbers(column, what)
    remedy = "where a finite number is needed. Fill it in, or remove the row."
    _refuse(column, ~np.isfinite(values), what, remedy)
    return values


def _refuse(column: pd.Series, wrong: Bools, what: str, reason: str) -> None:
    if wrong.any():
        value = column[wrong].tolist()[0]
        rows = describe_rows(column.index[wrong])
        raise DataError(f"Column {column.name!r} of {what} has {value!r} in {rows}, {reason}")
