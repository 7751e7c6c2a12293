"""The discrepancy's unknowns and its covariance, for a batch of their values.

The scaled and the orthogonal process are both the plain one, given that some weighted sums of it
at anchor points are zero: nearly so at the measured cells for the first, and exactly so against
the simulator's gradient for the second.
"""

from collections.abc import Callable

import numpy as np

from bayes_emul.arrays import Floats
from bayes_emul.calibration.algebra import add_product, diagonal, factorise, squared_gaps, whiten
from bayes_emul.calibration.discrepancy import GPDiscrepancy, ScaledGPDiscrepancy
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.grid import Grid
from bayes_emul.calibration.priors import SCALE_PRIOR
from bayes_emul.calibration.unknowns import Unknown, Values, qualified, scale_unknown
from bayes_emul.columns import suggest
from bayes_emul.distributions import Distribution, Named
from bayes_emul.emulators.profiles import profile
from bayes_emul.errors import DataError
from bayes_emul.inputs import InputSpace

_TYPICAL_LENGTH = 0.4
"""The default prior's median length, as a share of a variable's range."""
_LENGTH_SPREAD = 0.9
_FARTHEST = 200.0
"""A cap on squared distances, since correlations that underflow slow a factorisation down."""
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
        plain = self._kernel(values, grid, points, points)
        if isinstance(self.settings, ScaledGPDiscrepancy):
            same = points is measured
            across = plain if same else self._kernel(values, grid, measured, points)
            among = plain.copy() if same else self._kernel(values, grid, measured, measured)
            diagonal(among)[:] *= 1 + self.slack(len(measured.setting))
        elif self.directions is not None:
            anchors, weights = self.directions(values)
            across = weights.mT @ self._kernel(values, grid, anchors, points)
            among = weights.mT @ self._kernel(values, grid, anchors, anchors) @ weights
            diagonal(among)[:] += RIDGE * diagonal(among).sum(axis=1, keepdims=True) + 1e-300
        else:
            return plain
        explained = whiten(factorise(among), across)
        return plain - explained.mT @ explained

    def slack(self, cells: int) -> float:
        """The variance, relative to its own, with which a scaled process is seen to be zero."""
        shrinkage = getattr(self.settings, "shrinkage", None)
        return 2.0 if shrinkage is None else cells / shrinkage

    def _kernel(self, values: Values, grid: Grid, a: Points, b: Points) -> Floats:
        count, split = len(values[self.sd.name]), len(self.columns)
        lengths = np.ones((count, 0)) if self.length is None else values[self.length.name]
        rates = (lengths[:, None] if lengths.ndim == 1 else lengths) ** -2.0
        gaps = squared_gaps(
            a.design[..., self.columns], b.design[..., self.columns], self.categorical
        )
        between_outputs = None
        if grid.size > 1:
            positions = grid.positions[None]
            along = squared_gaps(positions, positions, np.zeros(len(grid.axes), dtype=bool))
            related = grid.groups[:, None] == grid.groups
            between_outputs = self._correlation(along, rates[:, split:]) * related
        out = np.zeros((count, len(a.setting), len(b.setting)))
        sd = values[self.sd.name].reshape(count, -1)[:, grid.groups]
        add_product(out, self._correlation(gaps, rates[:, :split]), between_outputs, sd, a, b)
        return out

    def _correlation(self, gaps: Floats, rates: Floats) -> Floats:
        """(B, S, S') from squared gaps (B or 1, S, S', P) and squared inverse lengths (B, P)."""
        flat = gaps.reshape(len(gaps), gaps.shape[1] * gaps.shape[2], gaps.shape[3])
        squares = rates @ flat[0].T if len(gaps) == 1 else flat @ rates[:, :, None]
        capped = np.minimum(squares, _FARTHEST, out=squares).reshape(len(rates), *gaps.shape[1:3])
        return profile(self.settings.kernel, 2.0, capped)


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
