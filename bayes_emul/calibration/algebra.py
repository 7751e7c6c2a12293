"""Covariance matrices in batches: building them from products, and Gaussian densities."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtrs

from bayes_emul.arrays import Floats, Ints
from bayes_emul.calibration.field import LOG_TWO_PI, Points
from bayes_emul.compiling import in_place

_JITTER = 1e-12
"""Relative to each variance. It absorbs the rounding in an emulator's covariance."""


def add_product(
    out: Floats,
    between_settings: Floats,
    between_outputs: Floats | None,
    scales: Floats,
    rows: Points,
    columns: Points,
) -> None:
    """Add a covariance that factors over settings and outputs to `out` (B, m, m').

    The factors are (B or 1, S, S') and (B or 1, K, K), where None stands for ones, and each
    output is multiplied by its entry of `scales` (B or 1, K).
    """
    left, right = scales[:, rows.output], scales[:, columns.output]
    outputs = rows.output, columns.output
    if between_outputs is None:
        between_outputs, outputs = np.ones((1, 1, 1)), (0 * rows.output, 0 * columns.output)
    _add_product(
        out,
        np.ascontiguousarray(between_settings),
        np.ascontiguousarray(between_outputs),
        np.ascontiguousarray(left),
        np.ascontiguousarray(right),
        rows.setting,
        columns.setting,
        outputs[0],
        outputs[1],
    )


@in_place
def _add_product(
    out: Floats,
    settings: Floats,
    outputs: Floats,
    left: Floats,
    right: Floats,
    row_setting: Ints,
    column_setting: Ints,
    row_output: Ints,
    column_output: Ints,
) -> None:
    for b in range(len(out)):
        by_setting, by_output = settings[b % len(settings)], outputs[b % len(outputs)]
        row_scales, column_scales = left[b % len(left)], right[b % len(right)]
        for i in range(out.shape[1]):
            setting, output, scale = row_setting[i], row_output[i], row_scales[i]
            for j in range(out.shape[2]):
                product = by_setting[setting, np.uint64(column_setting[j])] * column_scales[j]
                out[b, i, j] += scale * product * by_output[output, np.uint64(column_output[j])]


def diagonal(matrices: Floats) -> Floats:
    """A writable view (B, m) of the diagonals of (B, m, m)."""
    return np.einsum("bii->bi", matrices)


def factorise(covariances: Floats) -> Floats:
    """Overwrite C-ordered (B, m, m) with their lower Cholesky factors, or NaN where there is none.

    What lies above the diagonal is left as it was.
    """
    diagonal(covariances)[:] *= 1 + _JITTER
    for matrix in covariances:
        if dpotrf(matrix.T, lower=0, clean=0, overwrite_a=1)[1]:
            matrix[:] = np.nan
    return covariances


def whiten(factors: Floats, sides: Floats) -> Floats:
    """Solve with `factorise`'s (B or 1, m, m), for (B, m) or (B, m, n) right-hand sides."""
    if len(factors) == 1 and sides.ndim == 2:
        return dtrtrs(factors[0].T, sides.T, lower=0, trans=1)[0].T
    solved = np.empty(sides.shape)
    for b, side in enumerate(sides):
        solved[b] = dtrtrs(factors[b % len(factors)].T, side, lower=0, trans=1)[0]
    return solved


def log_densities(residuals: Floats, covariances: Floats) -> Floats:
    """Centred Gaussian log densities (B,) of (B, m). The covariances are overwritten."""
    factors = factorise(covariances)
    whitened = whiten(factors, residuals)
    squares = np.einsum("bi,bi->b", whitened, whitened) + residuals.shape[1] * LOG_TWO_PI
    return -0.5 * squares - np.log(diagonal(factors)).sum(axis=1)


def invert(covariances: Floats) -> Floats:
    """The inverses of (B, m, m), which are overwritten."""
    for factor in factorise(covariances):
        dpotri(factor.T, lower=0, overwrite_c=1)
    return np.tril(covariances) + np.tril(covariances, -1).mT


def squared_gaps(a: Floats, b: Floats, categorical: np.ndarray) -> Floats:
    """(B, S, S', P) between (B, S, P) and (B, S', P). Any two levels of a category are 1 apart."""
    squares = (a[:, :, None, :] - b[:, None, :, :]) ** 2
    if categorical.any():
        squares[..., categorical] = squares[..., categorical] > 0
    return squares
