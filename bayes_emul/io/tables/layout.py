"""Find the table among a file's rows: its header, below any title, and its columns."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from bayes_emul.data.errors import DataError
from bayes_emul.data.footers import count_data_rows, summary_words
from bayes_emul.data.times import is_time
from bayes_emul.io.tables.cells import (
    Cell,
    Row,
    Unreadable,
    is_missing,
    is_value,
    resembles_number,
    to_text,
)
from bayes_emul.io.tables.rows import SAMPLE_ROWS
from bayes_emul.io.tables.units import are_units
from bayes_emul.io.tables.values import loose_numbers

Column = tuple[Cell, ...]


class Layout(NamedTuple):
    """Each named column's cells, and the row number of each cell."""

    columns: dict[str, Column]
    rows: list[int]


def find_layout(rows: list[Row], header: int | list[str] | None) -> Layout:
    """`header` is the number of the row of names, or the names of a table that has none."""
    if isinstance(header, list):
        names, body, top = header, rows, 0
    else:
        rows = _split_comments(rows)
        position = _find_header(rows) if header is None else _position_of(header, rows)
        names, body = _names(rows[position]), rows[position + 1 :]
        while body and _decorates_names(body[0]):
            body = body[1:]
        _refuse_unreadable_names(rows[position])
        top = rows[-len(body) - 1].number
    if len(names) == 1:
        body = _with_empty_cells(body, top)
    body = [row for row in body if not _is_comment(row)]
    if not body:
        raise DataError("there are no rows below the column names.")
    columns = _columns(body, len(names))
    while names and not names[-1] and len(names) > len(columns):
        names = names[:-1]
    while len(columns) > len(names) and _is_empty(columns[-1]):
        columns = columns[:-1]
    short = len(columns) == len(names) + 1 and names[-1]
    if short and _can_only_be_row_names(columns[0], all(row.labelled for row in body)):
        names = ["", *names]
    return checked_layout(names, columns, [row.number for row in body])


def checked_layout(names: list[str], columns: list[Column], rows: list[int]) -> Layout:
    """The named columns, without any footer."""
    if len(columns) != len(names):
        raise DataError(
            f"there are {len(names)} column names for {len(columns)} columns of values, so "
            f"column {min(len(names), len(columns)) + 1} or an earlier one lacks its name or its "
            "values. Name every column, even one of row names, and quote any name or number that "
            "holds the separator."
        )
    count = _count_data_rows(columns, rows)
    return Layout(_name_columns(names, [column[:count] for column in columns]), rows[:count])


def _with_empty_cells(body: list[Row], top: int) -> list[Row]:
    """In a table of one column below row `top`, an empty row is a missing value."""
    last = max((row.number for row in body if not _is_comment(row)), default=top)
    present = {row.number: row for row in body}
    spaced_out = len(body) > 2 and all(number + 1 not in present for number in (top, *present))
    if spaced_out or any(len(row.cells) > 1 for row in body if not _is_comment(row)):
        return body
    return [present.get(number, Row(number, [""])) for number in range(top + 1, last + 1)]


def _count_data_rows(columns: list[Column], rows: list[int]) -> int:
    values = np.column_stack([loose_numbers(column) for column in columns])
    return count_data_rows(summary_words(columns), values, rows)


def _is_comment(row: Row) -> bool:
    first = str(row.cells[0])
    # A lone "#" before numbers is a row that was commented out of a space-separated table.
    return first.startswith("# ") or (first == "#" and len(row.cells) > 1)


def _split_comments(rows: list[Row]) -> list[Row]:
    """Numpy writes its header as it is given, so perhaps with another separator than the data."""
    top = next((i for i, row in enumerate(rows) if not _is_comment(row)), 0)
    width, split = len(rows[top].cells), list(rows)
    for i, row in enumerate(rows[:top]):
        text = " ".join(_names(row))
        for words in (re.split(r"\s*[,;]\s*", text), text.split()):
            spaced = len(_names(row)) == 1 or "," in text or ";" in text
            if spaced and len(words) == width > 1:
                split[i] = Row(row.number, ["#", *words])
                break
    return split


def _decorates_names(row: Row) -> bool:
    """Whether the row underlines the names, or gives their units."""
    if not any(str(cell).strip("-=") for cell in row.cells):
        return any(row.cells)
    # Beside a failed run's gaps, a level such as "mm" is data.
    return are_units(_names(row)) and "1" not in _names(row)[:1] and "NA" not in _names(row)


def _refuse_unreadable_names(row: Row) -> None:
    for position, cell in enumerate(row.cells):
        if isinstance(cell, Unreadable):
            raise DataError(f"row {row.number}, column {position + 1} {cell.reason}")


def _position_of(number: int, rows: list[Row]) -> int:
    for position, row in enumerate(rows):
        if row.number == number:
            return position
    raise DataError(f"row {number}, given as the header, is empty.")


def _names(row: Row) -> list[str]:
    cells = row.cells
    if cells[0] == "#" and len(cells) > 1:  # numpy writes its header as a comment
        cells = cells[1:]
    elif isinstance(cells[0], str):
        cells = [cells[0].removeprefix("# "), *cells[1:]]
    return [" ".join(to_text(cell).split()) for cell in cells]


def _filled_count(row: Row) -> int:
    return sum(map(bool, _names(row)))


def _find_header(rows: list[Row]) -> int:
    """The header's position: the last row of words, as wide as the data, above the data."""
    sample = rows[: max(12, min(SAMPLE_ROWS, 20_000 // len(rows[-1].cells)))]
    sample = sample[: max(i for i, row in enumerate(sample) if i == 0 or not _is_comment(row)) + 1]
    later = sample[-max(1, len(sample) // 2) :]
    numeric = _numeric_positions(later)
    width = Counter(map(_filled_count, later)).most_common(1)[0][0]
    longest = max(len(row.cells) for row in later)
    start = next((i for i, row in enumerate(sample) if _is_data(row, numeric)), 1)
    # R leaves the column of row names without a name, hence the one fewer.
    wide = [i for i in range(start) if _filled_count(rows[i]) >= width - 1]
    fitting = [i for i in wide if _filled_count(rows[i]) <= longest] or wide
    wordy = [i for i in fitting if _is_words(rows[i], numeric)]
    if not fitting:
        raise DataError(
            f"no row of column names stands above the numbers in row {rows[start].number}. "
            "Add one, with names that are not all numbers, or set `header`."
        )
    if not wordy:
        return fitting[0]
    position = wordy[-1]
    if position - 1 in wordy:
        if are_units(_names(rows[position])) and _filled_count(rows[position - 1]) >= width:
            return position - 1
        _refuse_two_headers(rows[position - 1], rows[position])
    return position


def _numeric_positions(rows: list[Row]) -> list[int]:
    counts = Counter(j for row in rows for j, cell in enumerate(row.cells) if is_value(cell))
    return [j for j, count in counts.items() if 2 * count >= len(rows)]


def _present(row: Row, positions: list[int]) -> list[Cell]:
    cells = (row.cells[j] for j in positions if j < len(row.cells))
    return [cell for cell in cells if not is_missing(cell)]


def _is_data(row: Row, numeric: list[int]) -> bool:
    cells = _present(row, numeric)
    return 2 * len(cells) > len(numeric) and all(map(is_value, cells))


def _is_words(row: Row, numeric: list[int]) -> bool:
    """A failed run has no numbers either, but it has no words where the numbers go."""
    return bool(_present(row, numeric)) and not any(map(is_value, row.cells))


def _refuse_two_headers(upper: Row, lower: Row) -> None:
    """A narrower row, a row set apart or a comment above plain names is a title."""
    is_title = str(upper.cells[0]).startswith("#") and not _is_comment(lower)
    as_wide = _filled_count(upper) == _filled_count(lower) or (
        _filled_count(upper) > _filled_count(lower) and not _is_comment(upper)
    )
    if lower.number == upper.number + 1 and as_wide and not is_title:
        raise DataError(
            f"rows {upper.number} and {lower.number} could both be the column names (row "
            f"{lower.number} has {_names(lower)[-1]!r}). Correct a mistyped number, delete a row "
            "of units or group names, or put an empty row below a title."
        )


def _columns(body: list[Row], names: int) -> list[Column]:
    """The cells by column. A row of another length may have shifted, so it is refused."""
    lengths = Counter(len(row.cells) for row in body)
    length = names if names in lengths else lengths.most_common(1)[0][0]
    for row in body:
        if len(row.cells) < length or any(row.cells[length:]):
            raise DataError(
                f"row {row.number} has {len(row.cells)} values where {length} are expected. Look "
                "for a stray separator or quotation mark, and write NA for a missing value."
            )
    return list(zip(*(row.cells for row in body), strict=False))


def _name_columns(names: list[str], columns: list[Column]) -> dict[str, Column]:
    named: dict[str, Column] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name in named:
            raise DataError(f"two columns are named {name!r}. Rename one.")
        if name:
            named[name] = column
        elif not _is_empty(column) and not (position == 0 and _are_row_names(column)):
            raise DataError(f"column {position + 1} has values but no name. Name it.")
    return named


def _is_empty(column: Column) -> bool:
    return column.count("") == len(column)


def _can_only_be_row_names(column: Column, quoted: bool) -> bool:
    """Whether a header that is one name short lacks the first name, as R's does, not the last.

    R quotes row names unless told not to. Unquoted, 1, 2, 3 could as well be days, but stretches
    of consecutive numbers in no order are the rows of a frame that was sorted.
    """
    if quoted or not _are_row_names(column):
        return quoted and _are_row_names(column)
    steps = np.diff(loose_numbers(column))
    return len(steps) >= 10 and bool((steps < 0).any() and np.mean(steps == 1) > 0.5)


def _are_row_names(column: Column) -> bool:
    """Whether these are distinct words or whole numbers, as R and pandas label rows."""
    labels = [to_text(cell) for cell in column]
    if len(set(labels)) < len(labels) or any(map(is_time, labels)):
        return False
    return all(label.isdigit() or not resembles_number(label) for label in labels)
