"""A simulator's inputs: their names, laws and ranges, and the maps between scales.

`x` is always (points, inputs) in the user's units, with categories as codes and times as
seconds. `z` is the same after standardising, which is all that a surrogate sees.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.columns import as_frame, describe_rows, has_names, is_text, numbers, suggest
from bayes_emul.data.derived import Derived
from bayes_emul.data.errors import DataError, ExtrapolationWarning, warn
from bayes_emul.data.inferred import infer_laws
from bayes_emul.data.laws import (
    Categorical,
    Distribution,
    Joints,
    Named,
    as_distribution,
    named_in,
    split_joints,
)
from bayes_emul.data.laws.from_values import MOST_LEVELS, is_constant
from bayes_emul.data.laws.recurrences import standardisation
from bayes_emul.data.limits import MAX_INPUTS, MAX_LEVELS, check_limit
from bayes_emul.data.times import TimeScale

_UNLIMITED = np.iinfo(np.int32).max
_ROUNDED_PART = 0.005
"""By how much of the whole a part may be off, as when it is given in whole percent."""
_SAME_VALUE = 1e-9
"""Values closer than this share of an input's range count as one."""


@dataclass(frozen=True, eq=False)
class InputSpace:
    """The inputs, in order.

    Between `lows` and `highs` lies the region that the runs cover, `distinct` counts the values
    that they take, and `declared` says whether the user stated the law. `times` has the scale
    of each input that is a date, a clock time or a duration, whose law is one of seconds.

    `laws` set the scales and the polynomials, and are the default priors. Draws and averages
    follow them too, except where `joints` has a law for dependent inputs, or for one input whose
    runs are on levels: the emulator then still predicts between those.

    `columns` are all those of the runs, where some were left out as labels or as `derived`.
    """

    names: tuple[str, ...]
    laws: tuple[Distribution, ...]
    lows: Floats
    highs: Floats
    distinct: Ints
    declared: Bools
    times: dict[str, TimeScale] = field(default_factory=dict)
    joints: Joints = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    derived: tuple[Derived, ...] = ()

    @classmethod
    def from_laws(cls, laws: Mapping[Any, Any]) -> InputSpace:
        """Inputs that have laws but no runs yet."""
        stated, joints = split_joints(laws)
        _check_count(count := len(stated))
        stated, times = _time_ranges(stated)
        converted = tuple(as_distribution(spec, name) for name, spec in stated.items())
        lows, highs = np.array([law.support for law in converted]).T.copy()
        distinct, declared = np.full(count, _UNLIMITED), np.ones(count, bool)
        return cls(tuple(stated), converted, lows, highs, distinct, declared, times, joints)

    @classmethod
    def from_runs(cls, frame: pd.DataFrame, inputs: Mapping[Any, Any] | None = None) -> InputSpace:
        """The columns of `frame`, with the laws in `inputs` and inferred ones for the rest."""
        _check_count(frame.shape[1])
        if inputs is not None and not isinstance(inputs, Mapping):
            raise DataError("inputs= takes a dict from column names to laws: {'a': (0, 1)}.")
        names, (stated, joints) = tuple(frame.columns), split_joints(inputs or {})
        for name in stated.keys() - set(names):
            raise DataError(
                f"inputs= names {name!r}, which is not a column of the runs. "
                + suggest(name, names)
            )
        stated, ranges = _time_ranges(stated)
        times = _time_scales(frame, stated, ranges)
        columns = [_seconds(frame[name], times, "the runs") for name in names]
        known = [
            as_distribution(stated[name], name) if name in stated else _levels(column)
            for name, column in zip(names, columns, strict=True)
        ]
        x = np.column_stack(
            [_encode(*pair, "the runs") for pair in zip(columns, known, strict=True)]
        )
        declared = np.array([name in stated for name in names])
        laws, inferred = infer_laws(x, known, declared)
        joints |= {tuple(names[j] for j in group): law for group, law in inferred.items()}
        lows, highs, distinct = map(
            np.array, zip(*map(_coverage, names, x.T, laws, strict=True), strict=True)
        )
        return cls(names, laws, lows, highs, distinct, declared, times, joints)

    @property
    def size(self) -> int:
        """The number of inputs."""
        return len(self.names)

    @property
    def categorical(self) -> Bools:
        """Which inputs are categorical."""
        return np.array([isinstance(law, Categorical) for law in self.laws], dtype=bool)

    @property
    def periodic(self) -> Bools:
        """Which inputs are periodic."""
        return np.array([law.period is not None for law in self.laws], dtype=bool)

    @property
    def dependent(self) -> Joints:
        """The joint laws of two or more inputs."""
        return {names: law for names, law in self.joints.items() if len(names) > 1}

    def positions(self, names: Iterable[str]) -> Ints:
        """Where the named inputs stand."""
        return np.array([self.names.index(name) for name in names], dtype=np.int64)

    def only(self, names: Iterable[str]) -> InputSpace:
        """The named inputs, in that order, and after them any others on which they depend."""
        chosen = dict.fromkeys(names)
        joints = {own: law for own, law in self.joints.items() if chosen.keys() & own}
        kept = tuple(chosen | dict.fromkeys(named_in(joints)))
        at = self.positions(kept)
        arrays = self.lows[at], self.highs[at], self.distinct[at], self.declared[at]
        times = {name: scale for name, scale in self.times.items() if name in kept}
        return InputSpace(kept, tuple(self.laws[j] for j in at), *arrays, times, joints)

    def margin(self, j: int) -> Distribution:
        """The law of one input alone, as draws and averages follow it."""
        for names, law in self.joints.items():
            if self.names[j] in names:
                return law.margins[names.index(self.names[j])]
        return self.laws[j]

    @property
    def continuous(self) -> Bools:
        """Which inputs have a continuous law, and vary between the runs."""
        return np.array([not law.discrete for law in self.laws]) & (self.distinct > 1)

    def gridded(self, runs: int) -> Bools:
        """Which continuous inputs the runs, of which there are `runs`, repeat at a few levels."""
        return self.continuous & (self.distinct <= min(MOST_LEVELS, runs // 2))

    def as_frame(self, table: Any, what: str) -> pd.DataFrame:
        """A user's table, whose unnamed columns are the inputs, or else all those of the runs."""
        if not (has_names(table) or isinstance(table, pd.Series)) and self.columns:
            with suppress(DataError):
                return as_frame(table, what, self.columns)
        return as_frame(table, what, self.names)

    def encode(self, table: Any, what: str = "the inputs") -> Floats:
        """`x` from a user's table. Columns are matched by name, and others are ignored."""
        frame = self.as_frame(table, what)
        x = np.empty((len(frame), self.size))
        for j, name in enumerate(self.names):
            if name not in frame.columns:
                others = [column for column in frame.columns if column not in self.names]
                hint = f" {suggest(name, others)}" if others else ""
                raise DataError(f"Column {name!r} is missing from {what}. Add it.{hint}")
            x[:, j] = self.encode_column(j, frame[name], what)
        for relation in self.derived:
            relation.check(frame, what)
        for names, joint in self.joints.items():
            _check_total(names, x[:, self.positions(names)].sum(axis=1), joint.total, frame, what)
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
        name, law = self.names[j], self.laws[j]
        if (name,) in self.joints:
            return self.joints[name,].describe()
        if name not in self.times:
            return law.describe()
        low, high = (self.show(j, end) for end in law.support)
        kind = "uniform" if isinstance(law, Named) and law.family == "uniform" else "like its runs,"
        return f"fixed at {low}" if law.discrete else f"{kind} from {low} to {high}"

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
        return (self.laws[j].wrap(values) - form.centre) / form.width

    def unstandardise(self, z: Floats) -> Floats:
        """`x` from `z`."""
        x = np.empty(z.shape)
        for j, law in enumerate(self.laws):
            form = standardisation(law)
            scaled = form.centre + form.width * z[:, j]
            x[:, j] = law.from_normal(z[:, j]) if form.to_normal else scaled
        return x

    def from_unit(self, u: Floats) -> Floats:
        """`x` at the quantiles `u` (points, inputs). Uniform `u` gives draws of the whole law."""
        # An unbounded law has no finite quantile on the cube's faces.
        inner = np.clip(u, 1e-15, 1.0 - 1e-15)
        x = np.column_stack([law.ppf(inner[:, j]) for j, law in enumerate(self.laws)])
        for names, joint in self.joints.items():
            own = self.positions(names)
            x[:, own] = joint.from_normal(ndtri(inner[:, own[: joint.dimension]]))
        return x

    def outside(self, x: Floats) -> Bools:
        """Which entries of `x` lie beyond the region that the runs cover."""
        slack = 1e-12 * np.maximum(np.abs(self.lows), np.abs(self.highs))
        return (x < self.lows - slack) | (x > self.highs + slack)


def _check_count(count: int) -> None:
    if count == 0:
        raise DataError("There are no inputs. Give at least one column.")
    check_limit(count, MAX_INPUTS, "inputs", "Screen out those that have no effect.")


def _check_total(
    names: tuple[str, ...], sums: Floats, total: float | None, frame: pd.DataFrame, what: str
) -> None:
    if total is not None and (wrong := np.abs(sums / total - 1) > _ROUNDED_PART * len(names)).any():
        warn(
            f"Columns {', '.join(map(repr, names))} are parts of a whole, but in "
            f"{describe_rows(frame.index[wrong])} of {what} they add up to {sums[wrong][0]:.4g}, "
            f"not {total:g}. Correct them: the emulator is for mixtures that do.",
            ExtrapolationWarning,
        )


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


def _levels(column: pd.Series) -> Categorical | None:
    if not is_text(column):
        return None
    levels = sorted(column.dropna().unique(), key=str)
    remedy = "If it is a label rather than an input, leave it out."
    check_limit(len(levels), MAX_LEVELS, f"levels in column {column.name!r}", remedy)
    return Categorical(levels)


def _coverage(name: str, column: Floats, law: Distribution) -> tuple[float, float, int]:
    """The range that a column's runs cover, and how many distinct values they take."""
    values = np.sort(column)
    if isinstance(law, Categorical):
        unseen = [level for code, level in enumerate(law.levels) if code not in values]
        if unseen:
            raise DataError(
                f"No run has {unseen[0]!r} in column {name!r}, so nothing is known about "
                "that level. Add runs, or take it out of the levels."
            )
        return 0.0, len(law.levels) - 1.0, len(law.levels)
    low, high = float(values[0]), float(values[-1])
    if is_constant(values):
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


def _encode(column: pd.Series, law: Distribution | None, what: str) -> Floats:
    if isinstance(law, Categorical):
        codes = pd.Index(law.levels, dtype=object).get_indexer(pd.Index(column, dtype=object))
        levels = ", ".join(map(repr, law.levels))
        _refuse(column, codes < 0, what, f"which is not one of its levels. Use {levels}.")
        return codes.astype(np.float64)
    values = _finite_numbers(column, what)
    if law is None:
        return values
    impossible = f"which its law, {law.describe()}, cannot give. Correct the value or the law."
    if standardisation(law).to_normal:
        low, high = law.support
        off_scale = (values <= low) | (values >= high) | ~np.isfinite(law.to_normal(values))
        _refuse(column, off_scale, what, impossible)
    elif law.discrete and len(atoms := law.nodes()[0]) > 1:
        nearest = atoms[np.searchsorted(0.5 * (atoms[1:] + atoms[:-1]), values)]
        _refuse(column, ~np.isclose(values, nearest, rtol=1e-9, atol=0.0), what, impossible)
    return law.wrap(values)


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
