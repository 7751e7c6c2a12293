"""Dates, clock times and durations, which are continuous inputs coded as seconds."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.columns import describe_rows
from bayes_emul.data.errors import DataError

_SAMPLE = 200
_ZONE = r"\s?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"
_TIME_OF_DAY = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]M)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:(?P<numbers>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
    rf"|\d\d?[- ]{_MONTH}[- ](?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})"
    rf"(?P<time>(?:T|,?\s+){_TIME_OF_DAY}(?P<zone>{_ZONE})?)?",
    re.IGNORECASE,
)
_DURATION = re.compile(
    r"(?P<days>-?\d+) days?|(?:(?P<whole_days>-?\d+) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?\s?(?P<half>[AP]M)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TimeScale:
    """How a column of times is coded as seconds.

    A date counts from the start of 1970, and a clock time is the duration since midnight. `zone`
    is the time zone in which dates are shown, if they have one.
    """

    dates: bool
    zone: str | None = None

    @classmethod
    def of(cls, values: Any, what: str = "the inputs") -> TimeScale | None:
        """The scale of a column or an array, or None if it does not hold times."""
        times = as_times(pd.Series(values), what)
        if times is None:
            return None
        if times.dtype.kind == "m" or times.dt.tz is None:
            return cls(times.dtype.kind == "M")
        zone = str(times.dt.tz)
        # Some libraries' zones have no name by which to find them again.
        return cls(True, zone if re.fullmatch(r"[\w/+:-]+", zone) else "UTC")

    @property
    def kind(self) -> str:
        """What the column holds, for messages."""
        if not self.dates:
            return "durations or clock times"
        return f"dates {'with' if self.zone else 'without'} a time zone"

    def encode(self, column: pd.Series, what: str) -> Floats:
        """Seconds, NaN where missing. Plain numbers have no unit, so they are refused."""
        times = as_times(column, what)
        if column.isna().all():
            return np.full(len(column), np.nan)
        given = None if times is None else self.of(times)
        if times is None or given is None or given.kind != self.kind:
            present = column.dropna()
            example = "0:02:30" if not self.dates else "2024-03-02 14:30" + "Z" * bool(self.zone)
            raise DataError(
                f"Column {column.name!r} of {what} has {str(present.iloc[0])!r} in "
                f"{describe_rows(present.index[:1])}, but that input takes {self.kind}. "
                f"Write it like {example!r}."
            )
        if self.dates:
            times = times - pd.Timestamp("1970-01-01", tz=self.zone and "UTC").as_unit("s")
        # Whole seconds are kept apart, here and on the way back, or a microsecond is lost.
        spans, second = times.to_numpy(), np.timedelta64(1, "s")
        whole = np.where(np.abs(spans) < second, 0 * second, spans.astype("timedelta64[s]"))
        return np.asarray(whole / second + (spans - whole) / second, dtype=np.float64)

    def to_numpy(self, seconds: Floats) -> np.ndarray:
        """`datetime64` (in UTC, if there is a zone) or `timedelta64` values, in any shape."""
        if self.dates:
            rest, whole = np.modf(seconds)
            return whole.astype("datetime64[s]") + np.round(rest * 1e6).astype("timedelta64[us]")
        return np.round(seconds * 1e9).astype("timedelta64[ns]")

    def decode(self, seconds: Floats) -> pd.Index:
        """The times that a vector of seconds stands for."""
        times: Any = pd.Index(self.to_numpy(seconds))
        shown: pd.Index = times.tz_localize("UTC").tz_convert(self.zone) if self.zone else times
        return shown

    def show(self, seconds: float) -> str:
        """One value for a message or a label."""
        whole = self.dates or abs(seconds) >= 60
        text = str(self.decode(np.array([round(seconds) if whole else seconds], float))[0])
        return text.removesuffix(" 00:00:00") if self.dates else text.removeprefix("0 days ")


def is_time(cell: object) -> bool:
    """Whether a cell is text in the form of a date, a clock time or a duration."""
    return isinstance(cell, str) and bool(_DATE.fullmatch(cell) or _DURATION.fullmatch(cell))


def as_times(column: pd.Series, what: str) -> pd.Series | None:
    """The column with a datetime or timedelta type, or None if most cells are not times."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind in "Mm" and not isinstance(column.dtype, pd.ArrowDtype):
        return column
    if column.dtype.kind in "biufc" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    present = column.dropna()
    sample = [_as_text(cell) for cell in present.iloc[:: 1 + len(present) // _SAMPLE]]
    dates, durations = (
        sum(bool(form.fullmatch(text)) for text in sample) for form in (_DATE, _DURATION)
    )
    if not sample or 2 * (dates + durations) < len(sample):
        return None
    texts = pd.Series([_as_text(cell) for cell in present], present.index, object, column.name)
    times = _read_dates(texts, what) if dates >= durations else _read_durations(texts, what)
    positions = np.where(column.notna(), column.notna().cumsum() - 1, -1)
    return pd.Series(times.array.take(positions, allow_fill=True), column.index, name=column.name)


def _as_text(cell: object) -> str:
    if isinstance(cell, np.timedelta64 | datetime.timedelta):
        cell = pd.Timedelta(cell)
    return str(cell).strip()


def _refuse(texts: pd.Series, wrong: Any, what: str, reason: str) -> None:
    if np.any(wrong):
        first = int(np.argmax(wrong))
        raise DataError(
            f"Column {texts.name!r} of {what} has {texts.iloc[first]!r} in "
            f"{describe_rows([texts.index[first]])}, {reason}"
        )


def _matches(texts: pd.Series, form: re.Pattern[str], what: str, kind: str) -> list[Any]:
    matches = [form.fullmatch(text) for text in texts]
    reason = f"among {kind}. Correct it, or state the column's levels if these are labels."
    _refuse(texts, [match is None for match in matches], what, reason)
    return matches


def _read_durations(texts: pd.Series, what: str) -> pd.Series:
    matches = _matches(texts, _DURATION, what, "clock times or durations")
    unclear = [not parts["seconds"] and int(parts["hours"] or 0) > 24 for parts in matches]
    _refuse(texts, unclear, what, "which could be hours or minutes. Write it as h:mm:ss.")
    return pd.Series(TimeScale(False).to_numpy(np.array([_seconds(parts) for parts in matches])))


def _seconds(parts: re.Match[str]) -> float:
    hours = int(parts["hours"] or 0)
    if parts["half"]:
        hours = hours % 12 + 12 * (parts["half"].upper() == "PM")
    hours += 24 * int(parts["days"] or parts["whole_days"] or 0)
    seconds = float((parts["seconds"] or "0").replace(",", "."))
    return (3600 * hours + 60 * int(parts["minutes"] or 0) + seconds) * (
        -1 if parts["minus"] else 1
    )


def _read_dates(texts: pd.Series, what: str) -> pd.Series:
    """Dates in the one order of day, month and year that fits the whole column."""
    matches = _matches(texts, _DATE, what, "dates")
    zoned = np.array([bool(parts["zone"]) for parts in matches])
    _refuse(texts, zoned != zoned[0], what, "but only some have a time zone. Give all one.")
    spellings = {tuple(_year_first(parts, order) for parts in matches) for order in _ORDERS}
    readings = sorted(
        (
            pd.to_datetime(pd.Series(spelling), errors="coerce", format="mixed", utc=zoned[0])
            for spelling in sorted(spellings)
        ),
        key=pd.Series.count,
        reverse=True,
    )
    best = readings[0]
    _refuse(texts, best.isna(), what, "which is no date in the order of the others. Correct it.")
    for other in (other for other in readings[1:] if other.notna().all()):
        first = int(np.argmax(other != best))
        either = f"{best.iloc[first]:%d %B %Y} or {other.iloc[first]:%d %B %Y}"
        _refuse(texts, other != best, what, f"which could be {either}. Write it as year-month-day.")
    return best


_ORDERS = ("dmy", "mdy", "ymd")


def _year_first(parts: re.Match[str], order: str) -> str:
    """The date respelled as year-month-day, if it can be read in this order, else empty."""
    if not parts["numbers"]:
        return parts[0]
    numbers = re.split(r"[-/.]", parts["numbers"])
    if len(numbers[0]) == 4:
        order = "ymd"
    elif "." in parts["numbers"]:
        order = "dmy"  # No country writes the month first with points.
    year, month, day = (numbers[order.index(part)] for part in "ymd")
    if len(year) < max(2, *map(len, numbers)) or int(month) > 12:
        return ""
    century = "" if len(year) == 4 else "20" if int(year) < 69 else "19"  # as POSIX reads %y
    return f"{century}{year}-{month:0>2}-{day:0>2}{parts['time'] or ''}"
