"""Covariance matrices in batches: building them from products, and Gaussian densities."""

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.compiling import compiled, in_place
from bayes_emul._numerics.triangular import (
    factorise_in_place,
    invert_in_place,
    whiten_columns,
    whiten_rows,
)
from bayes_emul.calibration.field import LOG_TWO_PI, Points
from bayes_emul.kernels.kernel import square_cap
from bayes_emul.kernels.profiles import EXPONENTIAL, FAMILIES, fill_profile

_JITTER = 1e-12
"""Relative to each variance. It absorbs the rounding in an emulator's covariance."""
_FARTHEST = 200.0
"""A cap on squared distances, since correlations that underflow slow a factorisation down."""
_FARTHEST_EXPONENTIAL = 1e4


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
    return factorise_in_place(covariances)


def whiten(factors: Floats, sides: Floats) -> Floats:
    """Solve with `factorise`'s (B or 1, m, m), for (B, m) or (B, m, n) right-hand sides."""
    solved = np.array(sides, dtype=float, order="C")
    if sides.ndim == 3:
        return whiten_columns(factors, solved)
    whiten_rows(factors, solved if len(factors) == 1 else solved[:, None])
    return solved


def log_densities(residuals: Floats, covariances: Floats) -> Floats:
    """Centred Gaussian log densities (B,) of (B, m). The covariances are overwritten."""
    factors = factorise(covariances)
    whitened = whiten(factors, residuals)
    squares = np.einsum("bi,bi->b", whitened, whitened) + residuals.shape[1] * LOG_TWO_PI
    return -0.5 * squares - np.log(diagonal(factors)).sum(axis=1)


def invert(covariances: Floats) -> Floats:
    """The inverses of (B, m, m), which are overwritten."""
    invert_in_place(factorise(covariances))
    return np.tril(covariances) + np.tril(covariances, -1).mT


def correlations(family: str, a: Floats, b: Floats, rates: Floats, categorical: Bools) -> Floats:
    """(B, S, S') between points (B or 1, S, P) and (B or 1, S', P).

    `rates` (B or 1, P) are squared inverse lengths. Any two levels of a category are 1 apart.
    """
    out = np.empty((max(len(a), len(b), len(rates)), a.shape[1], b.shape[1]))
    a, b, rates = (np.array(each, dtype=float, order="C") for each in (a, b.mT, rates))
    _fill_correlations(FAMILIES.index(family), a, b, rates, np.array(categorical), out)
    return out


@compiled
def _fill_correlations(
    family: int, a: Floats, b: Floats, rates: Floats, categorical: Bools, out: Floats
) -> None:
    count, farthest = out.shape[2], _FARTHEST_EXPONENTIAL if family == EXPONENTIAL else _FARTHEST
    squares, decays = np.empty(count), np.empty(count)
    for k in range(len(out)):
        rows, columns, weights = a[k % len(a)], b[k % len(b)], rates[k % len(rates)]
        for i in range(len(rows)):
            for m in range(count):
                squares[m] = 0.0
            for j in range(len(weights)):
                here, weight, cap = rows[i, j], weights[j], square_cap(categorical[j])
                for m in range(count):
                    square = weight * min((here - columns[j, m]) ** 2, cap)
                    squares[m] = min(squares[m] + square, farthest)
            fill_profile(family, 2.0, squares, count, out[k, i], decays)
