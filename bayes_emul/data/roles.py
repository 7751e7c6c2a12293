"""The roles that columns play, read alike for simulator runs and for field data."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.columns import as_frame, describe_rows, has_names, numbers, suggest
from bayes_emul.data.errors import DataError


def is_names(y: Any) -> bool:
    """Whether `y` names columns, rather than holds values."""
    listed = isinstance(y, list | tuple) and len(y) > 0 and all(isinstance(v, str) for v in y)
    return listed or isinstance(y, str)


def take_columns(
    frame: pd.DataFrame, names: Any, argument: str, what: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The other columns of the table `what`, and the one or more that `argument` names."""
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in frame.columns:
            raise DataError(
                f"{argument} names {name!r}, which is not a column of {what}. "
                + suggest(name, frame.columns)
            )
    return frame.drop(columns=names), frame[names]


def take_groups(frame: pd.DataFrame, groups: Any, what: str) -> tuple[pd.DataFrame, Ints | None]:
    """The table without any column that holds the groups, and the groups as whole numbers."""
    if groups is None:
        return frame, None
    if isinstance(groups, str):
        frame, groups = take_columns(frame, groups, "groups", what)
    labels = pd.factorize(np.ravel(groups))[0].astype(np.int64)
    if (labels < 0).any():
        rows = frame.index if len(frame) == len(labels) else pd.RangeIndex(len(labels))
        raise DataError(f"groups is empty in {describe_rows(rows[labels < 0])}. Fill it in.")
    return frame, labels


def check_same_rows(x: Any, y: Any, frame: pd.DataFrame, outputs: pd.DataFrame) -> None:
    """Rows are paired by position, so refuse tables whose lengths or labels say otherwise."""
    if len(frame) != len(outputs):
        raise DataError(
            f"The inputs have {len(frame):,} rows and the outputs {len(outputs):,}. "
            "Give one row of outputs for each run."
        )
    if isinstance(x, pd.DataFrame | pd.Series) and isinstance(y, pd.DataFrame | pd.Series):
        shuffled = not x.index.equals(y.index) and x.index.is_unique and y.index.is_unique
        if shuffled and x.index.isin(y.index).all():
            raise DataError(
                "The inputs and outputs have the same row labels in different orders. Pass "
                "y.loc[x.index] to pair them by label, or y.to_numpy() to pair them by position."
            )


def read_coordinate(coordinate: Any) -> dict[str, Floats]:
    """Each axis's positions. Axes with no name get "0", "1", ..., and are matched in order."""
    if coordinate is None:
        return {}
    frame = as_frame(coordinate, "the coordinate")
    names = frame.columns if has_names(coordinate) else map(str, range(frame.shape[1]))
    axes = [numbers(column, "the coordinate") for _, column in frame.items()]
    if (wrong := ~np.isfinite(axes).all(axis=0)).any():
        raise DataError(f"The coordinate is missing at position {wrong.argmax()}. Fill it in.")
    return dict(zip(names, axes, strict=True))
