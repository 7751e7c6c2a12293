"""Principal components of many outputs, and the error of cutting them short."""

from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.outputs import column_centres, divide, varying_columns

MOST_BASIS_RUNS = 1_500
"""The components are found from this many runs at most, which bounds the cost."""

MOST_SEPARATE_OUTPUTS = 12
"""More outputs than this are emulated through their principal components."""

_NEGLIGIBLE = 1e-13  # share of the total variance


@dataclass(frozen=True, eq=False)
class Reduction:
    """The principal components of (n, p) values, in order of the variance that they explain.

    Attributes:
        centre: (p,).
        scales: (p,) what each output was divided by; 0 for a constant one.
        axes: (m, p) orthonormal rows, which span the scaled runs.
        scores: (runs, m) the runs that the axes came from, along those axes.
        folds: (runs,) their cross-validation folds.
    """

    centre: Floats
    scales: Floats
    axes: Floats
    scores: Floats
    folds: Ints

    @classmethod
    def of(cls, values: Floats, rows: Ints, folds: Ints, is_curve: bool) -> Reduction:
        """The components of `values[rows]`, whose folds are `folds`."""
        centre = column_centres(values)
        scales = output_scales(values, is_curve)
        scaled = divide(values[rows] - centre, scales)
        _, singular, axes = np.linalg.svd(scaled, full_matrices=False)
        axes = axes[singular**2 > _NEGLIGIBLE * np.sum(singular**2)] * (scales > 0)
        # The sign of a singular vector is arbitrary; fixing it makes fits repeat across machines.
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
        return cls(centre, scales, axes, scaled @ axes.T, folds)

    @property
    def variances(self) -> Floats:
        """(m,) the variance along each axis."""
        return np.mean(self.scores**2, axis=0)

    def loadings(self, count: int) -> Floats:
        """(count, p) the effect on the outputs of one standard deviation of each component."""
        return np.sqrt(self.variances[:count, None]) * self.axes[:count] * self.scales

    def truncation(self, count: int) -> Floats:
        """(r, p) factor of the covariance of what `count` components miss in a new run.

        The runs that chose the components fit them better than a new run will, so the error is
        measured on each fold against components that were found without it.
        """
        missed = np.zeros_like(self.scores)
        for fold in np.unique(self.folds):
            held = self.folds == fold
            kept = _leading_axes(self.scores[~held], count)
            missed[held] = self.scores[held] - self.scores[held] @ kept @ kept.T
        variances, directions = np.linalg.eigh(missed.T @ missed / len(missed))
        used = variances > max(1e-8 * variances.sum(), _NEGLIGIBLE * self.variances.sum())
        return (directions[:, used] * np.sqrt(variances[used])).T @ self.axes * self.scales


def _leading_axes(scores: Floats, count: int) -> Floats:
    """(m, at most count) leading principal directions."""
    from scipy.linalg import eigh

    size = scores.shape[1]
    leading = [size - min(count, size), size - 1]
    variances, directions = eigh(scores.T @ scores, subset_by_index=leading)
    return directions[:, variances > 0.01 * _NEGLIGIBLE * variances.sum()]


def output_scales(values: Floats, is_curve: bool) -> Floats:
    """Each output's own sd, as units may differ; but one scale along each stretch of a curve.

    Scaling a curve's points apart would blow its quiet parts up to the size of its main feature.
    """
    varying = varying_columns(values)
    sd = values.std(axis=0)[varying]
    stretch = np.zeros(len(sd), int) if is_curve else _stretches(values[:500, varying], sd)
    scales = np.zeros(values.shape[1])
    scales[varying] = np.sqrt(np.bincount(stretch, sd**2) / np.bincount(stretch))[stretch]
    return scales


def looks_like_curves(values: Floats) -> bool:
    """Whether neighbouring columns of (n, p) values rise and fall together. NaN is a gap."""
    if values.shape[1] < 4:
        return False
    centred = values - np.nanmean(values, axis=0)
    products = centred[:, 1:] * centred[:, :-1]
    left, right = (
        np.nansum(side**2 + 0 * products, axis=0) for side in (centred[:, 1:], centred[:, :-1])
    )
    sizes = np.sqrt(left * right)
    likeness = np.abs(np.nansum(products, axis=0))[sizes > 0] / sizes[sizes > 0]
    return len(likeness) > 0 and bool(np.median(likeness) >= 0.9)


def _stretches(values: Floats, sd: Floats) -> Ints:
    """(p,) labels shared by neighbouring columns that behave as points of one curve."""
    if not looks_like_curves(values):
        return np.arange(len(sd))
    jump = np.abs(np.diff(np.log(sd)))
    beside = np.minimum(np.append(jump[1:], 0.0), np.append(0.0, jump[:-1]))
    trend = np.diff(np.log(sd))
    turns = np.append(trend[1:] * trend[:-1] < 0, False)
    change_of_unit = (jump > np.log(5)) & ((jump > 3 * beside) | turns)
    return np.append(0, np.cumsum(change_of_unit))
