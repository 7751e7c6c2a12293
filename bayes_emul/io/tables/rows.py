"""Split a text file or a workbook into rows of cells."""

import csv
import gzip
import re
import unicodedata
import zlib
from pathlib import Path

from bayes_emul.data.errors import DataError
from bayes_emul.io.tables import sizes
from bayes_emul.io.tables.cells import Cell, Row
from bayes_emul.io.tables.workbooks import workbook_rows

# Tried in this order, because names and decimal numbers hold the later ones more often.
SEPARATORS = ("\t", ";", ",", " ")
SAMPLE_ROWS = 200
# Excel's hint at the separator, PowerShell's type line, and a Markdown fence.
_NOT_DATA = re.compile(r"\A(sep=.|#TYPE .*)$|^```\w*$", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')


def read_rows(path: Path, sheet: str | None) -> list[Row]:
    """The rows that are not empty."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".mat", ".pkl"):
        raise DataError(f"{suffix} files are not read. Save it as .xlsx or CSV.")
    rows = workbook_rows(path, sheet) if suffix in (".xlsx", ".xlsm") else _text_rows(path)
    if not rows:
        raise DataError("the file is empty.")
    return rows


def _has_content(cells: list[Cell]) -> bool:
    return cells.count("") < len(cells)


def _read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    sizes.check_bytes(path.stat().st_size)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = bytearray()
            while block := file.read(1 << 24):
                content += block
                sizes.check_bytes(len(content))
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise DataError("this is not a gzip file, or it is cut short.") from None
    if not content:
        raise DataError("the file is empty.")
    decoded = UnicodeDammit(bytes(content), user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or ""


def _text_rows(path: Path) -> list[Row]:
    text = _read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    sizes.check_shape(text.count("\n"), 0)
    text = unicodedata.normalize("NFC", text).replace("\0", "")
    lines = _NOT_DATA.sub("", text).split("\n")
    separator = _find_separator(lines)
    counts = (len(line.split(separator.strip(" ") or None)) for line in lines)
    sizes.check_shape(0, sum(counts))
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    number = 1
    try:
        for fields in reader:
            cells: list[Cell] = list(map(str.strip, fields))
            line = lines[number - 1]
            # pandas writes a lone missing value as "".
            if _has_content(cells) or (line == '""' and separator == "\t" and len(rows) > 0):
                labelled = line.startswith('"') and line.count('"') < 2 * len(cells)
                rows.append(Row(number, cells, labelled))
            number = reader.line_num + 1
    except csv.Error:
        raise DataError(f"row {number} opens a quotation mark that is never closed.") from None
    return rows


def _find_separator(lines: list[str]) -> str:
    """The first separator that splits most of the later sampled lines, below any title."""
    sample = _QUOTED.sub("text", "\n".join(lines[:SAMPLE_ROWS])).split("\n")
    sample = [line.strip(" ") for line in sample if line.strip()]
    sample = [line for line in sample if not line.startswith("# ")] or sample
    later = sample[-max(2, len(sample) // 2) :]
    for separator in SEPARATORS:
        if 2 * sum(separator in line for line in later) > len(later):
            return separator
    return "\t"  # a single column
