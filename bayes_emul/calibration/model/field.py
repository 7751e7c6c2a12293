"""Measurements as the likelihood sees them: sorted, with replicates collapsed.

A *setting* is a distinct row of design variables, and a *cell* is one output at one setting. A
*unit* is a setting, or all the settings that share uncertain inputs.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.design import number_rows
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.outputs import MeasuredOutputs

LOG_TWO_PI = float(np.log(2 * np.pi))
_LARGEST_FOLD = 500
"""A longer curve, left out whole, would take the cube of its length to score."""


@dataclass(frozen=True, eq=False)
class Cells:
    """m cells, measured or new.

    Attributes:
        design: (S, P) the coded settings, with uncertain inputs at a typical value.
        setting, output: (m,) where each cell is, in `design` and among `outputs`.
        row: (m,) the cells of one row are one realisation of a noisy simulator.
        sampled: The design variables that are instead unknowns, with a value for each unit.
        unit: (S,) each setting's unit.
        given: (S,) values for fixed inputs or parameters, in place of their own.
    """

    design: Floats
    outputs: MeasuredOutputs
    setting: Ints
    output: Ints
    row: Ints
    unit: Ints
    sampled: tuple[str, ...] = ()
    given: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def product(cls, design: Floats, outputs: MeasuredOutputs) -> Cells:
        """Every output at every setting, row by row."""
        setting, output = np.divmod(np.arange(len(design) * outputs.size), outputs.size)
        return cls(design, outputs, setting, output, setting, np.arange(len(design)))

    def __len__(self) -> int:
        return len(self.setting)

    def take(self, cells: Ints | slice) -> Cells:
        """Some of the cells, with only the settings and outputs that those use."""
        settings, setting = np.unique(self.setting[cells], return_inverse=True)
        outputs, output = np.unique(self.output[cells], return_inverse=True)
        return replace(
            self,
            design=self.design[settings],
            outputs=self.outputs.take(outputs),
            setting=setting,
            output=output,
            row=self.row[cells],
            unit=self.unit[settings],
            given={name: column[settings] for name, column in self.given.items()},
        )

    @cached_property
    def group(self) -> Ints:
        """(m,) each cell's group of outputs."""
        return self.outputs.groups[self.output]

    @cached_property
    def place(self) -> Ints:
        """(m,) a number that is shared by the cells of one setting and output."""
        return self.setting * self.outputs.size + self.output


class Collapsed(NamedTuple):
    """Each cell's weighted `mean`, its `variance`, and the log density of the scatter about it."""

    mean: Floats
    variance: Floats
    scatter: Floats


@dataclass(frozen=True, eq=False)
class Field:
    """N measured values, sorted by unit, setting and output.

    Attributes:
        y, known_variance: (N,) on the link's scale. A value beyond a limit is put at it.
        covariance: (N, N) if the user gave one.
        rows, columns: (N,) where each value stands in the user's table.
        cell: (N,) each value's cell; `starts` (m,) holds each cell's first value.
        setting_of_row: (rows,).
        log_jacobian: (N,) turns a log density on the link's scale into one of the user's values.
    """

    y: Floats
    known_variance: Floats
    covariance: Floats | None
    rows: Ints
    columns: Ints
    cell: Ints
    starts: Ints
    cells: Cells
    setting_of_row: Ints
    log_jacobian: Floats

    @classmethod
    def of(
        cls, observations: Observations, outputs: MeasuredOutputs, design: Floats, collapse: bool
    ) -> Field:
        """From the coded `design` (rows, P). Unless replicates `collapse`, each value is a cell."""
        setting, unit = _find_settings(observations, design)
        rows, columns = np.nonzero(~np.isnan(observations.y))
        order = np.lexsort([columns, setting[rows], unit[rows]])
        rows, columns = rows[order], columns[order]
        levels = observations.levels[rows, columns]
        slopes = 1 / levels if observations.absolute_sd else np.ones(len(levels))
        sd = 0 * levels if observations.sd is None else observations.sd[rows, columns] * slopes
        covariance, flat = None, rows * outputs.size + columns
        if observations.cov is not None:
            covariance = observations.cov[np.ix_(flat, flat)] * np.outer(slopes, slopes)
        is_first = np.ones(len(levels), dtype=bool)
        if collapse:
            is_first[1:] = (np.diff(setting[rows]) != 0) | (np.diff(columns) != 0)
        starts, first_rows = np.flatnonzero(is_first), np.unique(setting, return_index=True)[1]
        places = setting[rows[starts]], columns[starts], rows[starts], unit[first_rows]
        y = observations.link.forward(levels[:, None])[:, 0]
        return cls(
            y=y,
            known_variance=sd**2,
            covariance=covariance,
            rows=rows,
            columns=columns,
            cell=np.cumsum(is_first) - 1,
            starts=starts,
            cells=Cells(
                design[first_rows], outputs, *places, (*observations.x_sd, *observations.uncertain)
            ),
            setting_of_row=setting,
            log_jacobian=-y
            * (observations.sides[rows, columns] == 0)
            * (observations.error == "lognormal"),
        )

    @cached_property
    def cell_unit(self) -> Ints:
        """(m,) each cell's unit, in rising order."""
        return self.cells.unit[self.cells.setting]

    @cached_property
    def unit_starts(self) -> Ints:
        """Each unit's first cell."""
        return np.flatnonzero(np.diff(self.cell_unit, prepend=-1))

    @property
    def unit_rows(self) -> Ints:
        """Each unit's first row in the user's table."""
        return np.unique(self.cells.unit[self.setting_of_row], return_index=True)[1]

    @cached_property
    def fold_starts(self) -> Ints:
        """The first cell of each set that cross-validation leaves out: a unit, or else a cell."""
        sizes = np.diff(self.unit_starts, append=len(self.cells))
        whole = len(sizes) > 1 and sizes.max() <= _LARGEST_FOLD
        return self.unit_starts if whole else np.arange(len(self.cells))

    def collapse(self, variance: Floats) -> Collapsed:
        """Replicates as their cells' sufficient statistics, given variances (B or 1, N)."""
        if len(self.cells) == len(self.y):
            return Collapsed(self.y[None], variance, np.zeros((1, len(self.y))))
        precision = 1 / variance
        total = self.per_cell(precision)
        mean = self.per_cell(precision * self.y) / total
        terms = precision * (self.y - mean[:, self.cell]) ** 2 + np.log(variance) + LOG_TWO_PI
        scatter = -0.5 * (self.per_cell(terms) + np.log(total) - LOG_TWO_PI)
        return Collapsed(mean, 1 / total, scatter)

    def per_value(self, terms: Floats) -> Floats:
        """Each value's entry (B, N) of its cell's (B, m)."""
        return terms if len(self.cells) == len(self.y) else terms[:, self.cell]

    def per_cell(self, terms: Floats) -> Floats:
        """Sums (B, m) of terms (B, N)."""
        return np.add.reduceat(terms, self.starts, axis=-1)

    def per_unit(self, terms: Floats) -> Floats:
        """Sums (B, units) of terms (B, m)."""
        return np.add.reduceat(terms, self.unit_starts, axis=-1)

    def as_table(self, values: Floats) -> Floats:
        """Values (..., N) in the user's layout (..., rows, outputs), with NaN in the gaps."""
        shape = (*values.shape[:-1], len(self.setting_of_row), self.cells.outputs.size)
        table = np.full(shape, np.nan)
        table[..., self.rows, self.columns] = values
        return table


def _find_settings(observations: Observations, design: Floats) -> tuple[Ints, Ints]:
    """Each row's setting and unit, numbered as they first appear."""
    if not (observations.x_sd or observations.uncertain):
        setting = number_rows(design)
        return setting, setting
    unit = np.arange(len(design)) if observations.groups is None else observations.groups
    return number_rows(np.column_stack([unit, design])), unit
