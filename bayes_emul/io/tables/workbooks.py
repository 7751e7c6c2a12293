"""The rows of a workbook's sheet, with the reason why a cell that looks filled has no value."""

import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from bayes_emul.data.errors import DataError
from bayes_emul.io.tables.cells import Cell, Row, Unreadable, is_value, to_cell
from bayes_emul.io.tables.names import find_name
from bayes_emul.io.tables.sizes import check_bytes, check_shape

_UNSAVED = Unreadable(
    "holds a formula whose result was not saved. Open the workbook in a spreadsheet and save it."
)
_MERGED = Unreadable("is part of a merged cell. Unmerge it, and fill in each cell.")


def workbook_rows(path: Path, sheet: str | None) -> list[Row]:
    """The rows of the named sheet, or of the one visible sheet that holds numbers."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, not values
            title, grid = _chosen_sheet(path, sheet)
            if any(None in cells for cells in grid):
                _explain_gaps(path, title, grid)
    except zipfile.BadZipFile, KeyError, ParseError:
        raise DataError("this is not an .xlsx workbook, or it is empty or cut short.") from None
    return [
        Row(number, ["" if cell is None else cell for cell in cells])
        for number, cells in enumerate(grid, start=1)
        if any(cell not in (None, "") or cell is _UNSAVED for cell in cells)
    ]


def _chosen_sheet(path: Path, sheet: str | None) -> tuple[str, list[list[Cell | None]]]:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        if sheet is not None:
            title = find_name(sheet, [each.title for each in book.worksheets], "sheet")
            return title, _grid(book[title])
        visible = [each for each in book.worksheets if each.sheet_state == "visible"]
        grids = {each.title: _grid(each) for each in visible or book.worksheets}
    tables = [title for title, grid in grids.items() if _holds_numbers(grid)]
    if len(tables) > 1:
        raise DataError(
            f"the sheets {', '.join(map(repr, tables))} all hold numbers. "
            f"Name one, as in '{path.name}:{tables[0]}'."
        )
    title = (tables or list(grids))[0]
    return title, grids[title]


def _grid(sheet: Any) -> list[list[Cell | None]]:
    """The cells, with None where nothing is stored."""
    sheet.reset_dimensions()  # Some programs record the wrong size.
    grid: list[list[Cell | None]] = []
    width = height = 0
    for row in sheet.iter_rows():
        # The type "str" with no value is a formula whose saved result is empty text.
        cells = [
            None if cell.value is None and cell.data_type != "str" else to_cell(cell.value)
            for cell in row
        ]
        grid.append(cells)
        if cells:
            width, height = max(width, len(cells)), height + 1
            check_shape(height, height * width)
    return [cells + [None] * (width - len(cells)) if cells else [] for cells in grid]


def _holds_numbers(grid: list[list[Cell | None]]) -> bool:
    filled = [cells for cells in grid if any(cell is not None for cell in cells)]
    return len(filled) > 1 and any(c is not None and is_value(c) for cells in filled for c in cells)


def _explain_gaps(path: Path, title: str, grid: list[list[Cell | None]]) -> None:
    """Formulas and merged ranges show only in a second, slower reading."""
    import openpyxl
    from openpyxl.cell import MergedCell

    sheet = openpyxl.load_workbook(path)[title]
    for i, cells in enumerate(grid):
        for j in (j for j, cell in enumerate(cells) if cell is None):
            stored = sheet.cell(i + 1, j + 1)
            if isinstance(stored, MergedCell):
                cells[j] = _MERGED
            elif stored.data_type == "f":
                cells[j] = _UNSAVED
