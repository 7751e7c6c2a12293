"""Rows of totals, means and the like below a table, which are no data."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError

_MOST_FOOTER_ROWS = 12
_SUMMARY = re.compile(
    r"((grand|column|overall) )?(totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|count"
    r"|s\.?d|st(andard|d)?\.? ?(dev(iation)?|err(or)?)|std|sem|var(iance)?"
    r"|summe|gesamt|mittelwert|moyenne|somme|promedio|suma)[.:]?",
    re.IGNORECASE,
)
_FEWEST_ROWS = 4  # above an unlabelled row; with fewer, 1, 2, 3 would end in a total


def summary_words(columns: Iterable[Sequence[Any]]) -> list[str]:
    """The statistic, such as `Mean`, that each of the last rows names; "" if it names none."""
    words = [""] * _MOST_FOOTER_ROWS
    for column in columns:
        for back in range(1, min(len(column), _MOST_FOOTER_ROWS) + 1):
            cell = column[-back]
            # A word that recurs is a level of a categorical input.
            if isinstance(cell, str) and _SUMMARY.fullmatch(cell) and column.count(cell) == 1:
                words[-back] = cell
    return words


def count_data_rows(words: Sequence[str], values: Floats, rows: Sequence[Any]) -> int:
    """How many rows stand above the footer. A row that may or may not be one is an error.

    `words` comes from `summary_words`. `values` is (rows, columns), NaN for what is no number.
    """
    count = len(values)
    for word in reversed(words):
        if not word:
            break
        count -= 1
    if count < 2:
        return len(values)
    values = values[:, np.isfinite(values[:count]).any(axis=0)]
    for i in range(count, len(values)):
        if not _matching(values[i], _statistics(values[:count])).any(axis=0).all():
            raise DataError(
                f"row {rows[i]} is labelled {words[i - len(values)]!r}, but its numbers do not "
                "summarise the rows above. Delete it, or label it otherwise if it is data."
            )
    if count == len(values) > _FEWEST_ROWS:
        _refuse_unlabelled(values, rows[-1])
    return count


def _statistics(values: Floats) -> Floats:
    """(statistics, columns), with the sum and the mean first."""
    known = np.ma.masked_invalid(values)
    count, sd, plain_sd = known.count(axis=0), known.std(axis=0, ddof=1), known.std(axis=0)
    centres = known.sum(axis=0), known.mean(axis=0), np.ma.median(known, axis=0)
    spreads = sd, plain_sd, sd**2, plain_sd**2, sd / np.sqrt(np.maximum(count, 1))
    parts = *centres, *spreads, known.min(axis=0), known.max(axis=0), count
    return np.array([np.ma.filled(np.ma.array(part, dtype=float), np.nan) for part in parts])


def _matching(row: Floats, statistics: Floats) -> np.ndarray:
    """Which statistics the row's cells equal, to the digits that it shows. Gaps equal any."""
    digits = [np.format_float_positional(value).partition(".")[2] for value in row]
    rounding = np.array([0.51 * 10.0 ** -len(shown) for shown in digits])
    close = np.abs(statistics - row) <= np.maximum(rounding, 1e-5 * np.abs(row))
    return np.asarray(close | ~np.isfinite(row))


def _refuse_unlabelled(values: Floats, label: Any) -> None:
    above, last = values[:-1], values[-1]
    shown = np.isfinite(last) & np.isfinite(above).all(axis=0)
    above, last = above[:, shown], last[shown]
    varying = np.ptp(above, axis=0) > 0
    if varying.sum() < 2:
        return
    total, mean = above.sum(axis=0), above.mean(axis=0)
    tolerance = 1e-3 * above.std(axis=0) + 1e-9 * np.abs(mean)
    # A symmetric design's centre point is also its mean, and may well come last.
    centre = (above.min(axis=0) + above.max(axis=0)) / 2
    for name, statistic in (("sum", total), ("mean", mean)):
        off_centre = (np.abs(statistic - centre) > tolerance) & (np.abs(statistic) > tolerance)
        if (np.abs(last - statistic) <= tolerance).all() and off_centre.sum() >= 2:
            raise DataError(
                f"row {label} holds the {name} of the rows above it. Delete it, or move it up if "
                "it is data."
            )
