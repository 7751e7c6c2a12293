"""Filling the gaps in curves, from each curve's other values and the shapes of the other curves."""

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.outputs import divide
from bayes_emul.data.reduction import MOST_BASIS_RUNS

_FOLDS = 10
_MOST_SHAPES = 40
_MOST_PASSES = 25
_SETTLED = 1e-5  # the largest change in a pass, in sds of an output
_NOISE_VARIANCES = np.logspace(-12, 0, 25)


def fill_gaps(values: Floats) -> Floats:
    """(runs, outputs) values with each NaN replaced by its mean given the run's other values.

    The curves are taken as Gaussian. A curve's own filling would confirm itself, so each is filled
    from the principal components of other folds, until the fillings settle.
    """
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    centre, sds = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    scales = np.hypot(sds, 0.1 * np.median(sds)) * (sds > 0)  # quiet points are mostly rounding
    filled = np.nan_to_num(divide(values - centre, scales))
    fold_of = np.arange(len(values)) % _FOLDS
    for _ in range(_MOST_PASSES if gaps.any(axis=1).sum() > 1 else 1):
        before = filled[gaps]
        for fold in np.unique(fold_of[gaps.any(axis=1)]):
            mean, shapes = _shapes(filled[fold_of != fold][:MOST_BASIS_RUNS])
            for row in np.flatnonzero((fold_of == fold) & gaps.any(axis=1)):
                own = gaps[row]
                filled[row, own] = (
                    mean[own] + _weights(shapes, filled[row] - mean, own) @ shapes[:, own]
                )
        if np.abs(filled[gaps] - before).max() < _SETTLED:
            break
    return np.where(gaps, centre + filled * scales, values)


def _shapes(curves: Floats) -> tuple[Floats, Floats]:
    """The mean curve, and the effects (k, outputs) of one sd of each leading component."""
    mean = curves.mean(axis=0)
    centred = (curves - mean) / np.sqrt(len(curves))
    if len(curves) < len(mean):
        return mean, np.linalg.eigh(centred @ centred.T)[1][:, -_MOST_SHAPES:].T @ centred
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return mean, (axes * np.sqrt(np.maximum(variances, 0.0)))[:, -_MOST_SHAPES:].T


def _weights(shapes: Floats, curve: Floats, gaps: Bools) -> Floats:
    """The posterior mean of a curve's components, under the likeliest variance of the rest."""
    known, seen = shapes[:, ~gaps], curve[~gaps]
    left, sizes, right = np.linalg.svd(known, full_matrices=False)
    along = right @ seen
    rest, spare = np.sum((seen - along @ right) ** 2), len(seen) - len(sizes)
    totals = sizes**2 + _NOISE_VARIANCES[:, None]
    costs = np.sum(np.log(totals) + along**2 / totals, axis=1)
    costs += spare * np.log(_NOISE_VARIANCES) + rest / _NOISE_VARIANCES
    return left @ (sizes * along / totals[costs.argmin()])
