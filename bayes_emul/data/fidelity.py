"""The runs of cheaper simulators, which share a table with those of the one that is wanted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints, read_only
from bayes_emul.data.checks import check_positive
from bayes_emul.data.columns import describe_rows, numbers, suggest
from bayes_emul.data.errors import DataError

_MOST_FIDELITIES = 6

TOP_LEVEL = read_only(np.ones(1))
"""The costs under which every run is of the top level."""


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

    @property
    def listed(self) -> str:
        """The `values`, for a message."""
        return ", ".join(f"{value:g}" for value in self.values)

    def with_levels(self, frame: pd.DataFrame, levels: Ints) -> pd.DataFrame:
        """A table with the column of its rows' `levels`. Whole numbers are written as such."""
        whole = all(value.is_integer() and abs(value) < 2**53 for value in self.values)
        return frame.assign(**{self.name: self.values.astype(np.int64 if whole else float)[levels]})

    def read_levels(self, column: pd.Series, what: str) -> Ints:
        """The position in `values` of each entry of a user's column."""
        given = numbers(column, what)
        if (unknown := ~np.isin(given, self.values)).any():
            rows = describe_rows(column.index[unknown])
            raise DataError(
                f"Column {self.name!r} is no fitted level in {rows} of {what}. Give one of "
                f"{self.listed}, or leave the column out for the top level."
            )
        return np.searchsorted(self.values, given)


def read_costs(costs: Any, cheaper: CheaperRuns | None) -> Floats:
    """The cost of a run at each level, the cheapest first; without `costs`, at the top alone."""
    if costs is None:
        return TOP_LEVEL
    if cheaper is None:
        raise DataError(
            "Costs are for an emulator of several fidelities, and this has one. Leave them out."
        )
    given: Any = dict(costs) if isinstance(costs, Mapping | pd.Series) else costs
    values = cheaper.values.tolist()
    if isinstance(given, list | tuple) or np.ndim(given) == 1:
        given = dict(zip(values, given, strict=True)) if len(given) == len(values) else None
    if not isinstance(given, dict) or set(given) != set(values):
        raise DataError(
            f"There must be one cost for each level of {cheaper.name!r}, and no other. "
            f"Give those of {cheaper.listed}."
        )
    for value in values:
        check_positive(f"The cost of level {value:g}", given[value])
    return np.array([given[value] for value in values], dtype=float)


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
