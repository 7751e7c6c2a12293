"""Users' tables as DataFrames, and their columns as numbers."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError

_LISTED_ROWS = 20


def as_frame(table: Any, what: str, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A DataFrame with text column names, from a frame, series, dict of columns or array.

    Unnamed columns take `names`, or x1, x2, ... A 1-D array is one column, unless `names`
    has several, when it is one row. `what` names the table in errors.
    """
    if isinstance(table, pd.Series):
        is_row = names is not None and bool(set(names) & set(map(str, table.index)))
        if is_row:
            table = table.to_dict()
        else:
            table = table.to_numpy() if table.name is None else table.to_frame()
    if isinstance(table, Mapping):
        frame = _from_columns(table, what)
    elif isinstance(table, pd.DataFrame) and not isinstance(table.columns, pd.RangeIndex):
        frame = table
    elif hasattr(table, "to_pandas"):
        return as_frame(table.to_pandas(), what, names)
    else:
        frame = _from_array(table, what, names)
    frame = frame.rename(columns=str)
    repeated = frame.columns[frame.columns.duplicated()]
    if len(repeated):
        raise DataError(f"Column {repeated[0]!r} appears twice in {what}. Rename or drop one.")
    return frame


def _from_columns(table: Mapping[Any, Any], what: str) -> pd.DataFrame:
    columns = {}
    for name, column in table.items():
        values = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
        if values.ndim > 2 or (values.ndim == 2 and values.shape[1] != 1):
            raise DataError(
                f"Column {name!r} of {what} has shape {values.shape}. Give one value per row."
            )
        # item() would turn a time in nanoseconds into a plain integer.
        if values.ndim:
            columns[name] = values.reshape(-1)
        else:
            columns[name] = values[()] if values.dtype.kind in "Mm" else values.item()

    lengths = {name: len(v) for name, v in columns.items() if isinstance(v, np.ndarray)}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise DataError(f"The columns of {what} differ in length: {listed}. Make them equal.")
    rows = range(max(lengths.values(), default=1))
    return pd.DataFrame(columns, index=rows).infer_objects()


def _from_array(table: Any, what: str, names: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        frame = table
    else:
        values = np.atleast_1d(table if isinstance(table, np.ndarray) else np.array(table, object))
        if values.dtype.names:
            return pd.DataFrame(values)
        if values.ndim > 2:
            raise DataError(f"The shape of {what} is {values.shape}. Give rows and columns only.")
        if values.ndim == 1:
            values = values[None, :] if names is not None and len(names) > 1 else values[:, None]
        frame = pd.DataFrame(values).infer_objects()
    width = frame.shape[1]
    if names is not None and width != len(names):
        raise DataError(
            f"There are {width} columns in {what}, but {len(names)} are needed: "
            f"{', '.join(names)}. Give those, in that order or by name."
        )
    return frame.set_axis(list(names or (f"x{j + 1}" for j in range(width))), axis="columns")


def has_names(table: Any) -> bool:
    """Whether the user's table names its columns."""
    if isinstance(table, pd.DataFrame):
        return not isinstance(table.columns, pd.RangeIndex)
    if isinstance(table, pd.Series):
        return table.name is not None
    if isinstance(table, np.ndarray):
        return table.dtype.names is not None
    return isinstance(table, Mapping) or hasattr(table, "to_pandas")


def is_text(column: pd.Series) -> bool:
    """Whether a column holds labels. Numbers with some mistyped cells are not labels."""
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(column):
        return True
    if pd.api.types.is_numeric_dtype(column) or column.dtype.kind in "Mm":
        return False
    present = column.dropna()
    readable = pd.to_numeric(present, errors="coerce").notna()
    return bool(len(present) and readable.mean() < 0.5)


def numbers(column: pd.Series, what: str) -> Floats:
    """The column as floats. Empty cells become NaN; any other non-number is an error."""
    if column.dtype.kind in "Mmc":
        raise DataError(
            f"Column {column.name!r} of {what} holds {column.dtype} values. "
            "Convert it to real numbers, in a unit of your choice."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    converted = pd.to_numeric(column, errors="coerce")
    unreadable = (converted.isna() & column.notna()).to_numpy()
    if unreadable.any():
        raise DataError(
            f"Column {column.name!r} of {what} has {column[unreadable].iloc[0]!r} in "
            f"{describe_rows(column.index[unreadable])}, where a number is needed. Correct it."
        )
    return converted.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def describe_rows(labels: Iterable[Any]) -> str:
    """'row 3', or 'rows 3, 8, 9', cut short when there are many."""
    rows = list(labels)
    return f"row{'s' if len(rows) > 1 else ''} {shortened(rows, _LISTED_ROWS)}"


def shortened(items: Sequence[Any], most: int) -> str:
    """The first `most` items for a message, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them."""
    names = list(known)
    by_lowercase = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    if nearest:
        return f"Did you mean {by_lowercase[nearest[0]]!r}?"
    return f"There are: {shortened(names, 20)}."
