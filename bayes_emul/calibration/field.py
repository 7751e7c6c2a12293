"""Measurements as the likelihood sees them: sorted, with replicates collapsed.

A *setting* is a distinct row of design variables, and a *cell* is one output at one setting. A
*unit* is what is left out together in cross-validation: a setting, or all the settings that share
uncertain inputs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.data.columns import describe_rows
from bayes_emul.data.errors import DataError

LOG_TWO_PI = float(np.log(2 * np.pi))


class Points(NamedTuple):
    """Cells: a batch of designs (B or 1, S, P), and each cell's setting and output (m,)."""

    design: Floats
    setting: Ints
    output: Ints

    @classmethod
    def product(cls, design: Floats, outputs: Ints) -> "Points":
        """Each of `outputs` at each setting of `design` (S, P), row by row."""
        settings = np.repeat(np.arange(len(design)), len(outputs))
        return cls(design[None], settings, np.tile(outputs, len(design)))

    def joined(self, other: "Points") -> "Points":
        """These cells, then the other's."""
        count = max(len(self.design), len(other.design))
        designs = [np.broadcast_to(p.design, (count, *p.design.shape[1:])) for p in (self, other)]
        return Points(
            np.concatenate(designs, axis=1),
            np.concatenate([self.setting, other.setting + self.design.shape[1]]),
            np.concatenate([self.output, other.output]),
        )


class Collapsed(NamedTuple):
    """Each cell's weighted `mean`, its `variance`, and the log density of the scatter about it."""

    mean: Floats
    variance: Floats
    scatter: Floats


@dataclass(frozen=True, eq=False)
class Field:
    """N measured values, sorted by unit, setting and output.

    Attributes:
        y, known_variance: (N,) on the modelled (perhaps log) scale.
        covariance: (N, N) if the errors are correlated; each value is then a cell of its own.
        rows, columns: (N,) where each value stands in the user's table.
        cell: (N,) each value's cell; `starts` (m,) holds each cell's first value.
        points: The cells, with uncertain inputs at a typical value.
        unit: (S,) each setting's unit.
        setting_of_row: (rows,).
        log_jacobian: (N,) turns a log density on the modelled scale into one of the user's values.
    """

    y: Floats
    known_variance: Floats
    covariance: Floats | None
    rows: Ints
    columns: Ints
    cell: Ints
    starts: Ints
    points: Points
    unit: Ints
    setting_of_row: Ints
    log_jacobian: Floats

    @classmethod
    def of(cls, observations: Observations, design: Floats, log: bool) -> "Field":
        """From the observations and their coded `design` (rows, P)."""
        setting, unit = _find_settings(observations, design)
        rows, columns = np.nonzero(~np.isnan(observations.y))
        order = np.lexsort([columns, setting[rows], unit[rows]])
        rows, columns = rows[order], columns[order]
        y = observations.y[rows, columns]
        if log and (y <= 0).any():
            raise DataError(
                f"The measurement in {describe_rows(observations.rows[np.unique(rows[y <= 0])])} "
                "is not positive, but the emulator works on logarithms. Correct or remove it."
            )
        # On the log scale, a known error is relative to the measured value.
        slopes = 1 / y if log else np.ones(len(y))
        sd = 0 * y if observations.sd is None else observations.sd[rows, columns] * slopes
        covariance, flat = None, rows * observations.y.shape[1] + columns
        is_first = np.ones(len(y), dtype=bool)
        if observations.cov is None:
            is_first[1:] = (np.diff(setting[rows]) != 0) | (np.diff(columns) != 0)
        else:
            covariance = observations.cov[np.ix_(flat, flat)] * np.outer(slopes, slopes)
        starts, first_rows = np.flatnonzero(is_first), np.unique(setting, return_index=True)[1]
        return cls(
            y=np.log(y) if log else y,
            known_variance=sd**2,
            covariance=covariance,
            rows=rows,
            columns=columns,
            cell=np.cumsum(is_first) - 1,
            starts=starts,
            points=Points(design[first_rows][None], setting[rows[starts]], columns[starts]),
            unit=unit[first_rows],
            setting_of_row=setting,
            log_jacobian=np.log(slopes),
        )

    @property
    def cells(self) -> int:
        """m"""
        return len(self.starts)

    @property
    def cell_unit(self) -> Ints:
        """(m,) each cell's unit, in rising order."""
        return self.unit[self.points.setting]

    @property
    def unit_starts(self) -> Ints:
        """Each unit's first cell."""
        return np.flatnonzero(np.diff(self.cell_unit, prepend=-1))

    @property
    def unit_rows(self) -> Ints:
        """Each unit's first row in the user's table."""
        return np.unique(self.unit[self.setting_of_row], return_index=True)[1]

    def collapse(self, variance: Floats) -> Collapsed:
        """Replicates as their cells' sufficient statistics, given variances (B or 1, N)."""
        if self.cells == len(self.y):
            return Collapsed(self.y[None], variance, np.zeros((1, self.cells)))
        precision = 1 / variance
        total = self.per_cell(precision)
        mean = self.per_cell(precision * self.y) / total
        terms = precision * (self.y - mean[:, self.cell]) ** 2 + np.log(variance) + LOG_TWO_PI
        scatter = -0.5 * (self.per_cell(terms) + np.log(total) - LOG_TWO_PI)
        return Collapsed(mean, 1 / total, scatter)

    def expand(self, cells: Floats, variance: Floats, rng: np.random.Generator) -> Floats:
        """Values (B, N) that collapse to `cells` (B, m), with new errors' scatter about them."""
        if self.cells == len(self.y):
            return cells
        errors = np.sqrt(variance) * rng.standard_normal(variance.shape)
        means = self.per_cell(errors / variance) / self.per_cell(1 / variance)
        return errors + (cells - means)[:, self.cell]

    def per_cell(self, terms: Floats) -> Floats:
        """Sums (B, m) of terms (B, N)."""
        return np.add.reduceat(terms, self.starts, axis=-1)

    def per_unit(self, terms: Floats) -> Floats:
        """Sums (B, units) of terms (B, m)."""
        return np.add.reduceat(terms, self.unit_starts, axis=-1)

    def as_table(self, values: Floats, shape: tuple[int, ...]) -> Floats:
        """Values (..., N) in the user's layout (..., rows, outputs), with NaN in the gaps."""
        table = np.full((*values.shape[:-1], *shape), np.nan)
        table[..., self.rows, self.columns] = values
        return table


def _find_settings(observations: Observations, design: Floats) -> tuple[Ints, Ints]:
    """Each row's setting and unit, numbered as they first appear."""
    if not (observations.x_sd or observations.uncertain):
        setting = _number_rows(design)
        return setting, setting
    unit = np.arange(len(design)) if observations.groups is None else observations.groups
    return _number_rows(np.column_stack([unit, design])), unit


def _number_rows(table: Floats) -> Ints:
    if table.shape[1] == 0:
        return np.zeros(len(table), dtype=np.int64)
    return pd.factorize(np.unique(table, axis=0, return_inverse=True)[1].ravel())[0]
