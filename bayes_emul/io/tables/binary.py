"""Parquet and numpy files, whose columns need no search for a layout."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.data.errors import DataError
from bayes_emul.io.tables.cells import to_cell
from bayes_emul.io.tables.layout import Column, Layout, checked_layout
from bayes_emul.io.tables.sizes import check_bytes, check_shape

BINARY_SUFFIXES = (".parquet", ".pq", ".npy", ".npz")
_Columns = list[tuple[str, Any]]


def read_binary(path: Path, header: int | list[str] | None) -> Layout:
    """The file's columns, with rows numbered from 1. `header` may give them other names."""
    if isinstance(header, int):
        raise DataError("this file has no row of names. Give `header` a list of names, or omit it.")
    check_bytes(path.stat().st_size)
    named = _numpy_columns(path) if path.suffix.lower()[1] == "n" else _parquet_columns(path)
    lengths = {len(values): name for name, values in named}
    if len(lengths) > 1:
        listed = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise DataError(f"the arrays differ in length: {listed}. Save one value for each row.")
    if not (count := max(lengths, default=0)):
        raise DataError("the file is empty.")
    check_shape(count, count * len(named))
    names = header or [name for name, _ in named]
    return checked_layout(names, [_cells(values) for _, values in named], list(range(1, count + 1)))


def _cells(values: Any) -> Column:
    column = pd.Series(values)
    if column.dtype.kind in "iuf":
        return tuple(column.to_numpy(dtype=float, na_value=np.nan).tolist())
    pairs = zip(column, column.isna(), strict=True)
    return tuple("" if missing else to_cell(value) for value, missing in pairs)


def _parquet_columns(path: Path) -> _Columns:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_shape(file.metadata.num_rows, file.metadata.num_rows * file.metadata.num_columns)
            frame = file.read().to_pandas()
    except pyarrow.ArrowException:
        raise DataError("this is not a Parquet file, or it is cut short.") from None
    index = [(name, frame.index.get_level_values(name)) for name in frame.index.names if name]
    return [(str(name), values) for name, values in (*index, *frame.items())]


def _numpy_columns(path: Path) -> _Columns:
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return _array_columns(path.stem, stored)
        with stored:
            check_bytes(sum(member.file_size for member in stored.zip.infolist()))
            return [column for name in stored for column in _array_columns(name, stored[name])]
    except DataError:
        raise
    except ValueError, EOFError, zipfile.BadZipFile:
        raise DataError(
            "this is not a whole numpy file of numbers, text or times. Arrays of Python objects "
            "are never read, as they can run code: save those with astype(float) or astype(str)."
        ) from None


def _array_columns(name: str, array: np.ndarray) -> _Columns:
    """A record array's fields, a vector under its own name, or a matrix as name1, name2, ..."""
    if array.ndim not in (1, 2):
        raise DataError(f"{name!r} has shape {array.shape}. Save only rows and columns.")
    check_shape(len(array), array.size)
    if fields := array.dtype.names:
        return [column for field in fields for column in _array_columns(field, array[field])]
    array = np.array(array, str if array.dtype.kind == "S" else array.dtype.newbyteorder("="))
    if array.ndim == 1:
        return [(name, array)]
    return [(f"{name}{j + 1}", column) for j, column in enumerate(array.T)]
