"""What one cell means: a number in any usual spelling, a missing value, or text."""

import re
import unicodedata
from typing import NamedTuple, Self

from bayes_emul.data.times import is_time

# Text, or a number that a workbook stored as one.
Cell = str | float

_BLANK = re.compile(r"|NA|NaN|NaT|#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!)")
# Among numbers these also stand for a failed run; asterisks are Fortran's overflow.
_MISSING = re.compile(
    _BLANK.pattern + r"|n/a|[-+]?nan(\(ind\))?|null|none|missing|failed|-+|\*+", re.IGNORECASE
)
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
# Fortran writes D or Q for E, and leaves the letter out of a three-digit exponent.
_EXPONENT = r"(?:[eEdDqQ](?P<exponent>[-+]?\d+)|(?<=[.,\d]{5})(?P<bare>[-+][123]\d\d))?"
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-+]?)(?=[{mark}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{other} '])\d{{3}}(?:(?P=group)\d{{3}})*)"
        rf"(?:[{mark}](?P<fraction>\d*))?{_EXPONENT}",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
# Meant as a number, though not one: "5 %", "3 kN", "4.2mm", "<0.1", "(4.36)", "4.36-".
_NEAR_NUMBER = re.compile(r"[<>~($€£]?\s*[-+]?(\d*[.,]\d+.*|\d+(\s+\S+|[%),-])?)")
_ESCAPED = re.compile(r"'(?='*\s*[=+\-@#])")


class Row(NamedTuple):
    """The cells of one row, and its number as an editor or a spreadsheet shows it.

    `labelled` says that the first cell is quoted while others are not, as R writes a row's name.
    """

    number: int
    cells: list[Cell]
    labelled: bool = False


class Unreadable(str):
    """A cell that is empty for a `reason`, which is an error only if its column is used."""

    reason: str

    def __new__(cls, reason: str) -> Self:
        cell = super().__new__(cls, "")
        cell.reason = reason
        return cell


def to_cell(value: object) -> Cell:
    """A value from a workbook or a binary file. Times become the text that a CSV file has."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


def is_blank(cell: Cell) -> bool:
    """Whether the cell is missing even in a column of text."""
    return cell != cell or (isinstance(cell, str) and bool(_BLANK.fullmatch(cell)))


def is_missing(cell: Cell) -> bool:
    """Whether the cell is missing in a column of numbers."""
    return cell != cell or (isinstance(cell, str) and bool(_MISSING.fullmatch(cell)))


def to_number(cell: Cell, mark: str) -> float | None:
    """The cell's value when `mark` is the decimal mark: NaN if missing, None if not a number."""
    if isinstance(cell, float):
        return cell
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell.replace("\N{MINUS SIGN}", "-"))
    if parts := _NUMBERS[mark].fullmatch(cell):
        whole = parts["whole"].replace(parts["group"] or " ", "")
        if parts["bare"] and parts["fraction"] is None:
            return None
        exponent = parts["exponent"] or parts["bare"] or 0
        return float(f"{parts['sign']}0{whole}.{parts['fraction'] or 0}e{exponent}")
    if _INFINITE.fullmatch(cell):
        return float(cell)
    return float("nan") if is_missing(cell) else None


def is_number(cell: Cell) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return not is_missing(cell) and any(to_number(cell, mark) is not None for mark in ".,")


def is_value(cell: Cell) -> bool:
    """Whether the cell is a number or a time."""
    return is_number(cell) or is_time(cell)


def resembles_number(cell: Cell) -> bool:
    """Whether whoever typed the cell meant a number."""
    return is_number(cell) or bool(_NEAR_NUMBER.fullmatch(str(cell)))


def to_text(cell: Cell) -> str:
    """The cell as text, without the apostrophe that `escaped` adds."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell[1:] if _ESCAPED.match(cell) else cell


def escaped(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, nor our reader take for a comment."""
    return "'" + text if _ESCAPED.match("'" + text) else text
