"""Split a text file or a workbook into rows of cells."""

import csv
import re
import unicodedata
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bayes_emul.data.errors import DataError
from bayes_emul.io.tables.cells import Cell, is_number
from bayes_emul.io.tables.names import find_name

# Tried in this order, because names and decimal numbers hold the later ones more often.
SEPARATORS = ("\t", ";", ",", " ")
SAMPLE_ROWS = 200
# Excel's hint at the separator, and the fence around a table copied from Markdown.
_NOT_DATA = re.compile(r"\Asep=.$|^```\w*$", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')


class Row(NamedTuple):
    """The cells of one row, and its number as an editor or a spreadsheet shows it."""

    number: int
    cells: list[Cell]


def read_rows(path: Path, sheet: str | None) -> list[Row]:
    """The rows that are not empty."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise DataError(f"{suffix} files are not read. Save it as .xlsx or CSV.")
    rows = _workbook_rows(path, sheet) if suffix in (".xlsx", ".xlsm") else _text_rows(path)
    if not rows:
        raise DataError("the file is empty.")
    return rows


def _filled(cells: list[Cell]) -> bool:
    return cells.count("") < len(cells)


def _text_rows(path: Path) -> list[Row]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError('this is not UTF-8 text. Save it as "CSV UTF-8" or .xlsx.') from None
    text = unicodedata.normalize("NFC", text).replace("\0", "")
    lines = _NOT_DATA.sub("", text).split("\n")
    separator = _find_separator(lines)
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, number = [], 1
    try:
        for fields in reader:
            cells: list[Cell] = list(map(str.strip, fields))
            if _filled(cells):
                rows.append(Row(number, cells))
            number = reader.line_num + 1
    except csv.Error:
        raise DataError(f"row {number} opens a quotation mark that is never closed.") from None
    return rows


def _find_separator(lines: list[str]) -> str:
    """The first separator that splits most of the later sampled lines, below any title."""
    sample = _QUOTED.sub("text", "\n".join(lines[:SAMPLE_ROWS])).split("\n")
    sample = [line.strip(" ") for line in sample if line.strip()]
    later = sample[-max(2, len(sample) // 2) :]
    for separator in SEPARATORS:
        if 2 * sum(separator in line for line in later) > len(later):
            return separator
    return "\t"  # a single column


def _workbook_rows(path: Path, sheet: str | None) -> list[Row]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, not values
            frames = pd.read_excel(
                path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
    except (zipfile.BadZipFile, KeyError):
        raise DataError("this is not an .xlsx workbook, or it is empty or cut short.") from None
    sheets = {str(name): _sheet_rows(frame) for name, frame in frames.items()}
    if sheet is not None:
        return sheets[find_name(sheet, list(sheets), "sheet")]
    tables = [name for name, rows in sheets.items() if _holds_numbers(rows)]
    if len(tables) > 1:
        raise DataError(
            f"the sheets {', '.join(map(repr, tables))} all hold numbers. "
            f"Name one, as in '{path.name}:{tables[0]}'."
        )
    return sheets[tables[0]] if tables else next(iter(sheets.values()))


def _holds_numbers(rows: list[Row]) -> bool:
    return len(rows) > 1 and any(is_number(cell) for row in rows for cell in row.cells)


def _sheet_rows(frame: pd.DataFrame) -> list[Row]:
    rows = (
        Row(number, [_workbook_cell(value) for value in values])
        for number, values in enumerate(frame.to_numpy().tolist(), start=1)
    )
    return [row for row in rows if _filled(row.cells)]


def _workbook_cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return unicodedata.normalize("NFC", str(value)).strip()
