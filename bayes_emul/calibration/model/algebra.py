"""Covariance matrices in batches: building them from products, and factorising them."""

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place
from bayes_emul._numerics.triangular import (
    factorise_in_place,
    invert_in_place,
    pivoted_root,
    whiten_columns,
    whiten_rows,
)

_JITTER = 1e-12
"""Relative to each variance. It absorbs the rounding in an emulator's covariance."""
_ONE = np.ones((1, 1, 1))

Side = tuple[Floats, Ints, Ints]
"""Of the rows or columns of a product: each cell's scale (B or 1, m), setting and output (m,)."""


def add_product(
    out: Floats, between_settings: Floats, between_outputs: Floats | None, rows: Side, columns: Side
) -> None:
    """Add a covariance that factors over settings and outputs to `out` (B, m, m').

    The factors are (B or 1, S, S') and (B or 1, K, K'), where None stands for ones.
    """
    outputs = (
        (rows[2], columns[2]) if between_outputs is not None else (0 * rows[2], 0 * columns[2])
    )
    factors = between_settings, _ONE if between_outputs is None else between_outputs
    settings, between, left, right = (
        np.require(each, float, ["C", "W"]) for each in (*factors, rows[0], columns[0])
    )
    _add_product(out, settings, between, left, right, rows[1], columns[1], *outputs)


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


def log_volumes(factors: Floats) -> Floats:
    """(B,) half the log determinants of the matrices that have these factors."""
    return np.log(diagonal(factors)).sum(axis=1)


def invert(factors: Floats) -> Floats:
    """The inverses (B, m, m) of the matrices that have these factors."""
    lower = np.tril(invert_in_place(factors.copy()))
    return lower + np.tril(lower, -1).mT


def roots(covariances: Floats, negligible: float = 0.0) -> Floats:
    """(B, m, rank) for any covariances, less a `negligible` share of each variance."""
    sds = np.sqrt(np.maximum(diagonal(covariances), 1e-300))
    correlations = np.nan_to_num(
        covariances / (sds[:, :, None] * sds[:, None, :]), posinf=0, neginf=0
    )
    own = [pivoted_root(each, negligible)[0] for each in correlations]
    out = np.zeros((*sds.shape, max(root.shape[1] for root in own)))
    for b, root in enumerate(own):
        out[b, :, : root.shape[1]] = sds[b, :, None] * root
    return out


def times(matrices: Floats, vectors: Floats) -> Floats:
    """(B, m) from (B or 1, m, n) and (B or 1, n)."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


def side_by_side(parts: list[Floats]) -> Floats:
    """Arrays (B or 1, any) as one."""
    count = max(len(part) for part in parts)
    if len(parts) == 1:
        return parts[0]
    return np.hstack([np.broadcast_to(part, (count, part.shape[1])) for part in parts])
