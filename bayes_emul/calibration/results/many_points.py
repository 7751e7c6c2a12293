"""Predictions at very many points, interpolated from some of them where a check allows."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import RBFInterpolator

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.interpolation import farthest_first

_ANCHORS, _CHECKS = (250, 500, 1000, 2000), 200
_SAVING = 6
"""Interpolation is tried only where the points outnumber its anchors by this much."""
_TOLERANCE = 0.03
"""The largest error allowed at any checked point, in its predictive sd."""
_MOST_DIMENSIONS, _NEGLIGIBLE = 4, 1e-5

Marginals = Callable[[Ints], tuple[Floats, Floats]]
"""The means and variances (draws, points, outputs) at some of the points."""


def interpolated(exact: Marginals, design: Floats, is_smooth: bool) -> tuple[Floats, Floats]:
    """`exact` at every row of `design`, or if it `is_smooth` there, within the tolerance of it."""
    spans, everything = np.ptp(design, axis=0), np.arange(len(design))
    points = design[:, spans > 0] / spans[spans > 0]
    counts = [count for count in _ANCHORS if _SAVING * count <= len(design)]
    if not (is_smooth and counts and 0 < points.shape[1] <= _MOST_DIMENSIONS):
        return exact(everything)
    order = farthest_first(points, counts[-1])
    checks = np.random.default_rng(0).choice(
        np.setdiff1d(everything, order), _CHECKS, replace=False
    )
    wanted = _stacked(*exact(checks))
    sds = np.sqrt(np.mean(wanted[:, 1] ** 2, axis=1) + wanted[:, 0].var(axis=1))
    known = wanted[:0]
    for count in (count for count in counts if count <= len(order)):
        known = np.concatenate([known, _stacked(*exact(order[len(known) : count]))])
        try:
            spline = _spline(points[order[:count]], known, sds.min())
        except np.linalg.LinAlgError:  # the points lie on a line or a curve
            break
        if np.all(
            np.sqrt(np.mean((spline(points[checks]) - wanted) ** 2, axis=2))
            <= _TOLERANCE * sds[:, None]
        ):
            means, spreads = np.moveaxis(spline(points), 0, 2)
            return np.ascontiguousarray(means), np.square(spreads, order="C")
    return exact(everything)


def _stacked(means: Floats, variances: Floats) -> Floats:
    """(points, 2, draws, outputs) the means and sds."""
    return np.moveaxis(np.stack([means, np.sqrt(variances)]), 2, 0)


def _spline(anchors: Floats, values: Floats, scale: float) -> Callable[[Floats], Floats]:
    """A polyharmonic spline through the few patterns in which the draws differ."""
    patterns, sizes, mixing = np.linalg.svd(values.reshape(len(values), -1), full_matrices=False)
    kept = sizes >= min(_NEGLIGIBLE * scale * np.sqrt(values.size), sizes[0])
    spline = RBFInterpolator(anchors, patterns[:, kept] * sizes[kept], kernel="quintic")
    return lambda points: (spline(points) @ mixing[kept]).reshape(-1, *values.shape[1:])
