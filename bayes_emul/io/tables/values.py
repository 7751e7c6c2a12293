"""Turn a column of cells into numbers, times or text, and never guess between them."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.times import as_times
from bayes_emul.io.tables.cells import (
    Cell,
    Unreadable,
    is_blank,
    is_missing,
    resembles_number,
    to_number,
    to_text,
)
from bayes_emul.io.tables.names import folded

VOTING_CELLS = 200
_MARK_NAMES = {".": "point", ",": "comma"}


def decimal_mark(cells: Iterable[Cell]) -> str | None:
    """The mark that most cells need in order to be numbers; None if none needs either."""
    written = (cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    votes: Counter[str] = Counter()
    for cell in itertools.islice(written, VOTING_CELLS):
        marks = [mark for mark in ".," if to_number(cell, mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
    return max(".,", key=votes.__getitem__) if votes else None


def holds_numbers(cells: Sequence[Cell]) -> bool:
    """Whether at least half of the values are meant as numbers."""
    values = [cell for cell in cells[:: 1 + len(cells) // VOTING_CELLS] if not is_missing(cell)]
    return 2 * sum(map(resembles_number, values)) >= len(values)


def number_column(
    name: str, cells: Sequence[Cell], rows: Sequence[int], mark: str, *, certain: bool
) -> Floats:
    """The numbers, NaN where missing. Unless `mark` is `certain`, a lone `1,234` is refused."""
    values = [to_number(cell, mark) for cell in cells]
    if None in values:
        wrong = values.index(None)
        others = values.count(None) - 1
        raise DataError(
            f"row {rows[wrong]}, column {name!r}: {cells[wrong]!r} is not a number with a decimal "
            f"{_MARK_NAMES[mark]}" + (f" (nor are {others} more)" if others else "") + ". Correct "
            "it, empty the cell of a failed run, or delete a row of units."
        )
    if not certain:
        _refuse_ambiguous_thousands(name, cells, rows, mark)
    return np.array(values, dtype=float)


def plain_numbers(cells: Sequence[Cell]) -> Floats | None:
    """The fast path, if every cell is a number to Python, which would even read the label `1_2`."""
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        return None
    return None if "_" in "".join(map(str, cells)) else values


def loose_numbers(cells: Sequence[Cell]) -> Floats:
    """The cells' values for a search for footers, with NaN for whatever is no number."""
    if (plain := plain_numbers(cells)) is not None:
        return plain
    mark = decimal_mark(cells) or "."
    return np.array([to_number(cell, mark) for cell in cells], dtype=float)


def time_column(name: str, cells: Sequence[Cell], rows: Sequence[int]) -> Any:
    """The dates or durations, NaT where missing; None if the column holds something else."""
    texts = [None if is_missing(cell) else to_text(cell) for cell in cells]
    times = as_times(pd.Series(texts, list(rows), object, name), "the table")
    return None if times is None else times.array


def refuse_unreadable(name: str, cells: Sequence[Cell], rows: Sequence[int]) -> None:
    """A gap with a known cause is no failed run."""
    for row, cell in zip(rows, cells, strict=True):
        if isinstance(cell, Unreadable):
            raise DataError(f"row {row}, column {name!r} {cell.reason}")


def _refuse_ambiguous_thousands(
    name: str, cells: Sequence[Cell], rows: Sequence[int], mark: str
) -> None:
    """`1,234` is a thousand only beside a cell such as `2,345.6`, which can be nothing else."""
    other = "," if mark == "." else "."
    grouped = [i for i, cell in enumerate(cells) if isinstance(cell, str) and other in cell]
    if grouped and all(to_number(cells[i], other) is not None for i in grouped):
        cell = cells[grouped[0]]
        raise DataError(
            f"row {rows[grouped[0]]}, column {name!r}: {cell!r} could be {to_number(cell, other):g}"
            f" or {to_number(cell, mark):g}. Save the table with one decimal mark and no thousands "
            "separators, or set `decimal`."
        )


def text_column(cells: Sequence[Cell]) -> list[str | None]:
    """The text, None where missing."""
    return [None if is_blank(cell) else to_text(cell) for cell in cells]


def refuse_respelled_levels(name: str, texts: Sequence[str | None], rows: Sequence[int]) -> None:
    """`Mild` beside `mild` would silently become a level of its own."""
    spellings: dict[str, str] = {}
    for text, _ in Counter(text for text in texts if text).most_common():
        usual = spellings.setdefault(folded(text).rstrip("."), text)
        if usual != text:
            raise DataError(
                f"row {rows[texts.index(text)]}, column {name!r}: {text!r} looks like another "
                f"spelling of {usual!r}. Use one spelling, or list both as the column's levels."
            )
