"""The discrepancy's unknowns and its covariance, for a batch of their values.

The scaled and the orthogonal process are both the plain one, given that some weighted sums of it
at anchor points are zero: nearly so at the measured cells for the first, and exactly so against
the simulator's gradient for the second.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.algebra import add_product, correlations, diagonal, factorise, whiten
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.grid import Grid
from bayes_emul.calibration.statement.discrepancy import GPDiscrepancy, ScaledGPDiscrepancy
from bayes_emul.calibration.statement.priors import SCALE_PRIOR
from bayes_emul.calibration.unknowns import Unknown, Values, count_of, qualified, scale_unknown
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Distribution, Named

_TYPICAL_LENGTH = 0.4
"""The default prior's median length, as a share of a variable's range."""
_LENGTH_SPREAD = 0.9
RIDGE = 1e-10

Directions = Callable[[Values], tuple[Points, Floats]]
"""Gives anchors, and weights (B, anchors, sums) for the sums that must be zero."""


class Bias:
    """The discrepancy of one experiment.

    Attributes:
        columns: The design variables along which it varies; its lengths are theirs, then those
            of the outputs' coordinate.
        sd, length: Its unknowns. There is no length when there is nothing to vary along.
    """

    def __init__(
        self,
        settings: GPDiscrepancy,
        prefix: str,
        space: InputSpace,
        ranges: Floats,
        grid: Grid,
        output_scales: Floats,
        directions: Directions | None,
    ) -> None:
        self.settings, self.directions = settings, directions
        stated = settings.length if isinstance(settings.length, dict) else {}
        if isinstance(settings.length, Distribution) and not grid.axes and space.size == 1:
            stated = {space.names[0]: settings.length}
        self.columns = np.flatnonzero((ranges > 0) | np.isin(space.names, list(stated)))
        self.categorical = space.categorical[self.columns]
        axes = [*(space.names[j] for j in self.columns), *grid.axes]
        spans = np.concatenate([ranges[self.columns], np.ptp(grid.positions, axis=0)])
        self.sd = _sd_unknown(settings, prefix, grid, output_scales)
        self.length = _length_unknown(settings, prefix, axes, spans) if axes else None

    @property
    def unknowns(self) -> list[Unknown]:
        """Those that it adds to the posterior."""
        return [self.sd] if self.length is None else [self.sd, self.length]

    def covariance(self, values: Values, grid: Grid, points: Points, measured: Points) -> Floats:
        """(B, m, m) at `points`. The `measured` cells anchor a scaled process."""
        kernel = self._kernel(values, grid)
        plain = kernel.between(points, points)
        if isinstance(self.settings, ScaledGPDiscrepancy):
            same = points is measured
            across = plain if same else kernel.between(measured, points)
            among = plain.copy() if same else kernel.between(measured, measured)
            diagonal(among)[:] *= 1 + self.slack(len(measured.setting))
        elif self.directions is not None:
            anchors, weights = self.directions(values)
            across = kernel.applied(points, anchors, weights).mT
            among = weights.mT @ kernel.applied(anchors, anchors, weights)
            diagonal(among)[:] += RIDGE * diagonal(among).sum(axis=1, keepdims=True) + 1e-300
        else:
            return plain
        explained = whiten(factorise(among), across)
        return plain - explained.mT @ explained

    def slack(self, cells: int) -> float:
        """The variance, relative to its own, with which a scaled process is seen to be zero."""
        shrinkage = getattr(self.settings, "shrinkage", None)
        return 2.0 if shrinkage is None else cells / shrinkage

    def _kernel(self, values: Values, grid: Grid) -> "_Kernel":
        count, split = count_of(values), len(self.columns)
        rates = np.ones((count, 0))
        if self.length is not None:
            rates = values[self.length.name].reshape(count, -1) ** -2.0
        between_outputs = None
        if grid.size > 1:
            along, numeric = grid.positions[None], np.zeros(len(grid.axes), dtype=bool)
            between_outputs = correlations(
                self.settings.kernel, along, along, rates[:, split:], numeric
            )
            between_outputs *= grid.groups[:, None] == grid.groups
        sd = values[self.sd.name].reshape(count, -1)[:, grid.groups]
        return _Kernel(self, rates[:, :split], between_outputs, sd)


class _Kernel(NamedTuple):
    """The plain process for a batch: a correlation of settings, times one of outputs, times sds."""

    bias: Bias
    rates: Floats
    between_outputs: Floats | None
    sd: Floats

    def between(self, a: Points, b: Points) -> Floats:
        """(B, m, m')"""
        out = np.zeros((len(self.sd), len(a.setting), len(b.setting)))
        add_product(out, self._between_settings(a, b), self.between_outputs, self.sd, a, b)
        return out

    def applied(self, points: Points, anchors: Points, weights: Floats) -> Floats:
        """`between(points, anchors) @ weights`, if every anchor setting has the same outputs."""
        count, settings = len(weights), anchors.design.shape[1]
        outputs = anchors.output[: len(anchors.output) // settings]
        mixed = self._between_settings(points, anchors) @ weights.reshape(count, settings, -1)
        mixed = mixed.reshape(count, -1, len(outputs), weights.shape[2])[:, points.setting]
        links = self.sd[:, points.output, None] * self.sd[:, None, outputs]
        if self.between_outputs is not None:
            links *= self.between_outputs[:, points.output[:, None], outputs]
        return np.einsum("bmk,bmkp->bmp", links, mixed)

    def _between_settings(self, a: Points, b: Points) -> Floats:
        bias = self.bias
        left, right = a.design[..., bias.columns], b.design[..., bias.columns]
        return correlations(bias.settings.kernel, left, right, self.rates, bias.categorical)


def _sd_unknown(settings: GPDiscrepancy, prefix: str, grid: Grid, scales: Floats) -> Unknown:
    names, variance = grid.group_names, settings.variance
    if variance is None:
        return scale_unknown(prefix, "discrepancy_sd", names, (SCALE_PRIOR,), scales)
    laws = (
        (variance,)
        if isinstance(variance, Distribution)
        else _in_order(variance, names, "variance")
    )
    return scale_unknown(prefix, "discrepancy_sd", names, laws, 1.0, transform="sqrt")


def _length_unknown(
    settings: GPDiscrepancy, prefix: str, axes: list[str], spans: Floats
) -> Unknown:
    typical = _TYPICAL_LENGTH * np.where(spans > 0, spans, 1.0)
    laws: dict[str, Distribution] = {
        axis: Named("lognorm", (_LENGTH_SPREAD,), 0.0, float(median))
        for axis, median in zip(axes, typical, strict=True)
    }
    if isinstance(settings.length, Distribution):
        if len(axes) > 1:
            raise DataError(
                f"The discrepancy varies along {', '.join(axes)}, each in its own unit. "
                f"Give length as a dict, as in {{{axes[0]!r}: ...}}."
            )
        laws[axes[0]] = settings.length
    elif settings.length is not None:
        laws |= settings.length
    name, dim = qualified(prefix, "discrepancy_length"), qualified(prefix, "discrepancy_axis")
    return Unknown(
        name, "scale", _in_order(laws, axes, "length"), dim if len(axes) > 1 else None, axes
    )


def _in_order(
    laws: dict[str, Distribution], names: list[str], what: str
) -> tuple[Distribution, ...]:
    for name in (name for name in laws if name not in names):
        raise DataError(f"The discrepancy's {what} names {name!r}. {suggest(name, names)}")
    for name in (name for name in names if name not in laws):
        raise DataError(f"The discrepancy's {what} has no entry for {name!r}. Add one.")
    return tuple(laws[name] for name in names)
