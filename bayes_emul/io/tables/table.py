"""A table in a file, whose columns are converted only when they are asked for."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_emul.data.errors import DataError
from bayes_emul.io.tables import values
from bayes_emul.io.tables.binary import BINARY_SUFFIXES, read_binary
from bayes_emul.io.tables.layout import Layout, find_layout
from bayes_emul.io.tables.names import find_name
from bayes_emul.io.tables.rows import read_rows

_WITH_SHEET = re.compile(r"(?P<path>.*\.xls[xm]):(?P<sheet>[^/\\]+)", re.IGNORECASE)


@contextmanager
def errors_from(source: object) -> Iterator[None]:
    """Start the message of any `DataError` with where it comes from."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{source}: {error}") from None


@dataclass(frozen=True)
class Table:
    """The cells of a file. A column that nobody selects, such as notes, can hold anything."""

    source: str
    layout: Layout
    decimal: str | None = None

    @property
    def names(self) -> list[str]:
        return list(self.layout.columns)

    def find(self, name: str) -> str:
        """The column's name as the file spells it."""
        if name in self.layout.columns:
            return name
        with errors_from(self.source):
            return find_name(name, self.names, "column")

    def select(self, names: Sequence[str], text: Collection[str] = ()) -> pd.DataFrame:
        """These columns, spelled as in `names`, indexed by row number. `text` ones stay text."""
        found = {name: self.find(name) for name in names}
        with errors_from(self.source):
            for name, own in found.items():
                if own != name and own in found:
                    raise DataError(f"there is a column {own!r}, but none named {name!r}. Add it.")
            columns = {name: self._column(own, name in text) for name, own in found.items()}
        return pd.DataFrame(columns, index=pd.Index(self.layout.rows, name="row"))

    @cached_property
    def _usual_mark(self) -> str:
        rows = zip(*self.layout.columns.values(), strict=True)
        return values.decimal_mark(cell for row in rows for cell in row) or "."

    def _column(self, name: str, as_text: bool) -> Any:
        cells, rows = self.layout.columns[name], self.layout.rows
        points = (self.decimal or self._usual_mark) == "."
        if points and not as_text and (plain := values.plain_numbers(cells)) is not None:
            return plain
        values.refuse_unreadable(name, cells, rows)
        if not as_text and (times := values.time_column(name, cells, rows)) is not None:
            return times
        if not as_text and values.holds_numbers(cells):
            mark = self.decimal or values.decimal_mark(cells) or self._usual_mark
            return values.number_column(name, cells, rows, mark, certain=bool(self.decimal))
        texts = values.text_column(cells)
        if not as_text:
            values.refuse_respelled_levels(name, texts, rows)
        return texts


def split_sheet(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The workbook and the sheet in `book.xlsx:Sheet`. Any other path is a file, with no sheet."""
    parts = _WITH_SHEET.fullmatch(os.fspath(path))
    return (Path(parts["path"]), parts["sheet"]) if parts else (Path(path), None)


def _checked_header(header: Any) -> int | list[str] | None:
    """Refuse what pandas takes and means otherwise, such as 0 or "infer"."""
    if header is None:
        return None
    if isinstance(header, Integral) and int(header) >= 1:
        return int(header)
    if isinstance(header, Iterable) and not isinstance(header, str):
        return list(map(str, header))
    raise DataError(
        f"header is {header!r}. Give the number of the row of names, counting from 1, or a list of "
        "names for a table that has none."
    )


def open_table(
    path: str | os.PathLike[str],
    *,
    header: int | Sequence[str] | None = None,
    decimal: str | None = None,
) -> Table:
    """Split a file into named columns of cells. The arguments are those of `read_table`."""
    source = os.fspath(path)
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
    file, sheet = split_sheet(source)
    with errors_from(source):
        stated = _checked_header(header)
        if file.suffix.lower() in BINARY_SUFFIXES:
            layout = read_binary(file, stated)
        else:
            layout = find_layout(read_rows(file, sheet), stated)
    return Table(source, layout, decimal)


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    text: Collection[str] = (),
    header: int | Sequence[str] | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, space-separated, xlsx, Parquet, npy or npz file.

    The separator, the decimal mark, a title, units, a footer and R's row names are recognised.
    Whatever is ambiguous or mistyped raises `DataError` with its row and column.

    Parameters
    ----------
    path
        The file. Text may be compressed as `.gz`. `"book.xlsx:Runs"` picks a sheet.
    columns
        The columns to read, in any letter case. By default, all.
    text
        Columns to keep as text even if they hold numbers.
    header
        The number of the row of column names, from 1, or the names for a table that has none.
    decimal
        `"."` or `","`, for a table in which `1,234` is ambiguous.

    Returns
    -------
    A column of floats, times or text for each name, NaN where missing. The index is the row's
    number in the file, so that later errors point to the right place.
    """
    table = open_table(path, header=header, decimal=decimal)
    names = table.names if columns is None else [columns] if isinstance(columns, str) else columns
    kept = {table.find(name) for name in ([text] if isinstance(text, str) else text)}
    return table.select(names, [name for name in names if table.find(name) in kept])
