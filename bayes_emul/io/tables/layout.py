"""Find the table among a file's rows: its header, below any title, and its columns."""

from collections import Counter
from typing import NamedTuple

from bayes_emul.data.errors import DataError
from bayes_emul.io.tables.cells import Cell, is_missing, is_number, resembles_number, to_text
from bayes_emul.io.tables.rows import SAMPLE_ROWS, Row

Column = tuple[Cell, ...]


class Layout(NamedTuple):
    """Each named column's cells, and the row number of each cell."""

    columns: dict[str, Column]
    rows: list[int]


def find_layout(rows: list[Row], header: int | list[str] | None) -> Layout:
    """`header` is the number of the row of names, or the names of a table that has none."""
    if isinstance(header, list):
        names, body = header, rows
    else:
        position = _find_header(rows) if header is None else _position_of(header, rows)
        names, body = _names(rows[position]), rows[position + 1 :]
        if body and not any(str(cell).strip("-=") for cell in body[0].cells):
            body = body[1:]  # the names are underlined
    body = [row for row in body if not str(row.cells[0]).startswith("# ")]
    if not body:
        raise DataError("there are no rows below the column names.")
    columns = _columns(body, len(names))
    return Layout(_name_columns(names, columns), [row.number for row in body])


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


def _filled(row: Row) -> int:
    return sum(map(bool, _names(row)))


def _find_header(rows: list[Row]) -> int:
    """The header's position: the last row of words, as wide as the data, above the data."""
    sample = rows[: max(12, min(SAMPLE_ROWS, 20_000 // len(rows[-1].cells)))]
    later = sample[-max(1, len(sample) // 2) :]
    numeric = _numeric_positions(later)
    width = Counter(map(_filled, later)).most_common(1)[0][0]
    longest = max(len(row.cells) for row in later)
    start = next((i for i, row in enumerate(sample) if _is_data(row, numeric)), 1)
    # R leaves the column of row names without a name, hence the one fewer.
    wide = [i for i in range(start) if _filled(rows[i]) >= width - 1]
    fitting = [i for i in wide if _filled(rows[i]) <= longest] or wide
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
        _refuse_two_headers(rows[position - 1], rows[position])
    return position


def _numeric_positions(rows: list[Row]) -> list[int]:
    counts = Counter(j for row in rows for j, cell in enumerate(row.cells) if is_number(cell))
    return [j for j, count in counts.items() if 2 * count >= len(rows)]


def _present(row: Row, positions: list[int]) -> list[Cell]:
    cells = (row.cells[j] for j in positions if j < len(row.cells))
    return [cell for cell in cells if not is_missing(cell)]


def _is_data(row: Row, numeric: list[int]) -> bool:
    cells = _present(row, numeric)
    return 2 * len(cells) > len(numeric) and all(map(is_number, cells))


def _is_words(row: Row, numeric: list[int]) -> bool:
    """A failed run has no numbers either, but it has no words where the numbers go."""
    return bool(_present(row, numeric)) and not any(map(is_number, row.cells))


def _refuse_two_headers(upper: Row, lower: Row) -> None:
    """A narrower row, a comment, or a row set apart is a title; anything else is ambiguous."""
    is_comment = str(upper.cells[0]).startswith("#")
    if lower.number == upper.number + 1 and _filled(upper) >= _filled(lower) and not is_comment:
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
    while names and not names[-1]:
        names = names[:-1]
    while len(columns) > len(names) and _is_empty(columns[-1]):
        columns = columns[:-1]
    if len(columns) == len(names) + 1 and _are_row_names(columns[0], len(names)):
        columns = columns[1:]
    if len(columns) != len(names):
        raise DataError(
            f"there are {len(names)} column names for {len(columns)} columns of values. Name "
            "every column, and quote any name or number that holds the separator."
        )
    named: dict[str, Column] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name in named:
            raise DataError(f"two columns are named {name!r}. Rename one.")
        if name:
            named[name] = column
        elif not _is_empty(column) and not (position == 0 and _are_row_names(column, 2)):
            raise DataError(f"column {position + 1} has values but no name. Name it.")
    return named


def _is_empty(column: Column) -> bool:
    return column.count("") == len(column)


def _are_row_names(column: Column, others: int) -> bool:
    """Whether these are distinct words or whole numbers, as R and pandas label rows."""
    labels = [to_text(cell) for cell in column]
    if len(set(labels)) < len(labels):
        return False
    if others == 1 and labels != [str(i + 1) for i in range(len(labels))]:
        return not any(map(is_number, labels))  # else one column with decimal commas
    return all(label.isdigit() or not resembles_number(label) for label in labels)
