"""The runs of cheaper simulators, which share a table with those of the one that is wanted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.columns import describe_rows, numbers, shortened, suggest
from bayes_emul.data.errors import DataError

_MOST_FIDELITIES = 6


@dataclass(frozen=True, eq=False)
class CheaperRuns:
    """Runs below the top level of the column `name`, which takes the rising `values`.

    `x`, `y` and `groups` are like the top level's, and `levels` (runs,) are positions in `values`.
    """

    name: str
    values: Floats
    x: Floats
    y: Floats
    groups: Ints
    levels: Ints

    def read_levels(self, column: pd.Series, what: str) -> Ints:
        """The position in `values` of each entry of a user's column."""
        given = numbers(column, what)
        if (unknown := ~np.isin(given, self.values)).any():
            rows = describe_rows(column.index[unknown])
            known = shortened([f"{value:g}" for value in self.values], _MOST_FIDELITIES)
            raise DataError(
                f"Column {self.name!r} is no fitted level in {rows} of {what}. Give one of "
                f"{known}, or leave the column out for the top level."
            )
        return np.searchsorted(self.values, given)


def take_fidelity(frame: pd.DataFrame, name: Any) -> tuple[pd.DataFrame, Floats | None]:
    """The table without the column that `fidelity=` names, and that column's numbers."""
    if name is None:
        return frame, None
    if not isinstance(name, str) or name not in frame.columns:
        raise DataError(
            f"fidelity= names {name!r}, which is no column of the inputs. "
            + suggest(str(name), frame.columns)
        )
    values = numbers(frame[name], "the runs")
    if (missing := ~np.isfinite(values)).any():
        raise DataError(
            f"Column {name!r} is empty in {describe_rows(frame.index[missing])}. Fill it in."
        )
    return frame.drop(columns=name), values


def check_levels(name: str, values: Floats, counts: Ints, fewest: int) -> None:
    """Refuse a column whose distinct `values`, with their `counts` of runs, cannot be levels."""
    if not 2 <= len(values) <= _MOST_FIDELITIES:
        raise DataError(
            f"Column {name!r} takes {len(values):,} values, and fidelity= needs 2 to "
            f"{_MOST_FIDELITIES} levels. Name another column, or leave fidelity= out."
        )
    if counts.min() < fewest:
        raise DataError(
            f"There are {counts.min()} runs with {name!r} at {values[counts.argmin()]:g}, and each "
            f"level needs {fewest}. Add runs there."
        )
