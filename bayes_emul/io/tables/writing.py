"""Write tables that spreadsheets open safely and `read_table` reads back."""

import datetime
import gzip
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import DataError
from bayes_emul.io.tables.cells import escaped

_NEEDS_QUOTES = re.compile(r'[",;\t\r\n ]')
_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".dat": "\t"}
_SHEET_ROWS = 1_048_576

_Writer = Callable[[pd.DataFrame, BinaryIO], None]


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, without the index, in the format that the extension names."""
    write = table_writer(path)
    with atomic_file(path) as file:
        write(frame, file)


def table_writer(path: Path) -> _Writer:
    """The writer for the file's extension. A name without one gets CSV."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".parquet"):
        return _write_workbook if suffix == ".xlsx" else _write_parquet
    inner = Path(path.stem).suffix.lower() if suffix == ".gz" else suffix
    if inner not in _SEPARATORS:
        raise DataError(
            f"A table cannot be written as {path.name}. End the name with .xlsx, .parquet or one "
            f"of {', '.join(filter(None, _SEPARATORS))}, which .gz may follow."
        )
    return partial(_write_text, separator=_SEPARATORS[inner], compress=suffix == ".gz")


def csv_text(frame: pd.DataFrame, separator: str = ",") -> str:
    """The columns as CSV, without the index. Numbers keep every digit; text stays text."""
    return "".join(separator.join(map(_field, row)) + "\n" for row in _rows(frame))


def _rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    yield tuple(map(str, frame.columns))
    yield from zip(*(column.tolist() for _, column in frame.items()), strict=True)


def _field(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0") if value == value else "NA"
    if isinstance(value, int):
        return str(value)
    text = "NA" if pd.isna(value) else escaped(str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_text(frame: pd.DataFrame, file: BinaryIO, separator: str, compress: bool) -> None:
    data = csv_text(frame, separator).encode()
    file.write(gzip.compress(data, mtime=0) if compress else data)


def _write_parquet(frame: pd.DataFrame, file: BinaryIO) -> None:
    # A Parquet column has one type, and levels may mix numbers with text.
    mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]).startswith("mixed")]
    frame.astype(dict.fromkeys(mixed, str)).to_parquet(file, index=False)


def _write_workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    from openpyxl import Workbook

    if len(frame) >= _SHEET_ROWS:
        raise DataError(f"A sheet cannot hold {len(frame):,} rows. Write .csv or .parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in _rows(frame):
        sheet.append([_cell(sheet, value) for value in row])
    book.save(file)


def _cell(sheet: Any, value: Any) -> Any:
    """A workbook has no infinity and no time zones, so those are written as text."""
    if pd.isna(value):
        return None
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    if is_time and getattr(value, "tzinfo", None) is None:
        return value
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    cell = WriteOnlyCell(sheet, text)
    # openpyxl would store "=A1" as a formula. The prefix keeps it text when it is edited, too.
    cell.data_type, cell.quotePrefix = "s", escaped(text) != text
    return cell
