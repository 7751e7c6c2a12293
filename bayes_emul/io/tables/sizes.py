"""The sizes past which a file is refused before its cells are converted."""

from bayes_emul.data.limits import MAX_RUNS, check_limit

MAX_BYTES = 2_000_000_000
MAX_CELLS = 100_000_000
MAX_ROWS = MAX_RUNS + 1_000  # with room for a title and comments
_REMEDY = "Save only the rows and columns that are needed."


def check_bytes(count: int) -> None:
    """Refuse a file that takes too many bytes once it is unpacked."""
    check_limit(count, MAX_BYTES, "bytes or more", _REMEDY)


def check_shape(rows: int, cells: int) -> None:
    """Refuse too many rows or cells."""
    check_limit(rows, MAX_ROWS, "rows or more", _REMEDY)
    check_limit(cells, MAX_CELLS, "cells or more", _REMEDY)
