"""The discrepancy's covariance, for a batch of its unknowns.

The scaled and the orthogonal process are both the plain one, given that some weighted sums of it
at anchor cells are zero: nearly so at the measured cells for the first, and exactly so against
the simulator's gradient for the second.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.algebra import add_product, diagonal, factorise, whiten
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.field import Cells
from bayes_emul.calibration.model.orthogonal import GradientDirections
from bayes_emul.calibration.model.unknowns import Values, count_of
from bayes_emul.calibration.statement.discrepancy import (
    OrthogonalGPDiscrepancy,
    ScaledGPDiscrepancy,
)
from bayes_emul.kernels.kernel import Kernel

_RIDGE = 1e-10


class Anchors(NamedTuple):
    """The `cells` at which a scaled process is seen to be zero, and those errors' `covariance`.

    That is in units of the error at one measured cell, and None stands for the identity.
    """

    cells: Cells
    covariance: Floats | None


class DiscrepancyProcess:
    """One experiment's discrepancy. A `plain` one is never scaled or orthogonal."""

    def __init__(
        self, model: ExperimentModel, anchors: Anchors | None = None, plain: bool = False
    ) -> None:
        settings, space = model.discrepancy, model.space
        assert settings is not None and isinstance(settings.length, dict)
        self.model, axes = model, len(model.outputs.axes)
        self.columns = [space.names.index(name) for name in list(settings.length)[: -axes or None]]
        self.kernels = [
            Kernel.stationary(settings.kernel, np.ones(len(flags)), flags, radial=True)
            for flags in (space.categorical[self.columns], np.zeros(axes, dtype=bool))
        ]
        self.directions = self.anchors = None
        if isinstance(settings, OrthogonalGPDiscrepancy) and not plain:
            self.directions = GradientDirections(model)
        if isinstance(settings, ScaledGPDiscrepancy) and not plain:
            distinct = np.sort(np.unique(model.cells.place, return_index=True)[1])
            self.anchors = anchors or Anchors(model.cells.take(distinct), None)
            self.slack = 2.0 if settings.shrinkage is None else len(distinct) / settings.shrinkage

    def plain(self, values: Values, cells: Cells) -> DiscrepancyLaw:
        """The law at `cells`, before anything is seen to be zero."""
        model, count = self.model, count_of(values)
        assert model.discrepancy_sd is not None
        length = model.discrepancy_length
        lengths = values[length.name].reshape(count, -1) if length else np.ones((count, 0))
        sd = values[model.discrepancy_sd.name].reshape(count, -1)[:, cells.group]
        design = model.design_at(values, cells)[:, :, self.columns]
        return DiscrepancyLaw(self, cells, design, lengths, sd)

    def condition(self, values: Values) -> Condition | None:
        """What is seen to be zero."""
        if self.directions is not None:
            law, weights = self.plain(values, self.directions.anchors), self.directions(values)
            among = weights.mT @ law.applied(law, weights)
            diagonal(among)[:] += _RIDGE * diagonal(among).sum(axis=1, keepdims=True) + 1e-300
            return Condition(law, weights, factorise(among))
        if self.anchors is None:
            return None
        law, errors = self.plain(values, self.anchors.cells), self.anchors.covariance
        errors = np.eye(len(law.cells)) if errors is None else errors
        among = np.multiply(self.slack * errors * law.sd[:, :, None], law.sd[:, None], order="C")
        law.add_covariance(among, law)
        return Condition(law, None, factorise(among))


class Condition(NamedTuple):
    """Sums of the process at `anchors`, by `weights` or each alone, and their Cholesky factor."""

    anchors: DiscrepancyLaw
    weights: Floats | None
    factor: Floats


@dataclass(frozen=True, eq=False)
class DiscrepancyLaw:
    """At m `cells`: a correlation of settings, times one of outputs, times each cell's `sd`."""

    process: DiscrepancyProcess
    cells: Cells
    design: Floats
    lengths: Floats
    sd: Floats
    condition: Condition | None = None

    @property
    def variance(self) -> Floats:
        """(B, m)"""
        return self.sd**2 - (np.sum(self._explained**2, axis=1) if self.condition else 0.0)

    def add_covariance(self, out: Floats, other: DiscrepancyLaw) -> None:
        """Add that with the `other` cells to (B, m, m')."""
        sides = ((law.sd, law.cells.setting, law.cells.output) for law in (self, other))
        add_product(out, *self._correlations(other), *sides)
        if self.condition:
            out -= self._explained.mT @ other._explained

    def applied(self, anchors: DiscrepancyLaw, weights: Floats) -> Floats:
        """The plain covariance with a full product of anchors, times `weights`."""
        settings, outputs = self._correlations(anchors)
        count, _, sums = weights.shape
        mixed = settings @ (weights * anchors.sd[:, :, None]).reshape(count, settings.shape[2], -1)
        mixed = outputs[:, None] @ mixed.reshape(count, settings.shape[1], -1, sums)
        return self.sd[:, :, None] * mixed[:, self.cells.setting, self.cells.output]

    @cached_property
    def _explained(self) -> Floats:
        assert self.condition is not None
        anchors, weights, factor = self.condition
        if weights is not None:
            return whiten(factor, self.applied(anchors, weights).mT)
        across = np.zeros((len(self.sd), len(anchors.cells), len(self.cells)))
        anchors.add_covariance(across, self)
        return whiten(factor, across)

    def _correlations(self, other: DiscrepancyLaw) -> tuple[Floats, Floats]:
        (across, along), split = self.process.kernels, len(self.process.columns)
        here, there = self.cells.outputs, other.cells.outputs
        outputs = 1.0 * (here.groups[:, None] == there.groups)[None]
        if here.axes:
            positions = here.positions[None], there.positions[None]
            outputs = outputs * along.matrices(*positions, lengths=self.lengths[:, split:])
        return across.matrices(self.design, other.design, lengths=self.lengths[:, :split]), outputs
