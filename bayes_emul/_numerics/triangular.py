"""Cholesky factors of batches of matrices, by LAPACK calls that release the GIL.

SciPy's own wrappers hold it, so chains and folds on threads would take turns. All arrays are
C-ordered, and only lower triangles are used; to Fortran those are the upper ones.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import get_cython_function_address
from scipy.linalg.lapack import dpstrf

from bayes_emul._numerics.arrays import Floats, Ints, read_only
from bayes_emul._numerics.compiling import compiled
from bayes_emul._numerics.numba_internals import ExternalFunction, add_symbol

_UPPER, _LEFT, _RIGHT, _TRANSPOSED, _PLAIN = b"ULRTN"


def _routine(library: str, name: str, arguments: int) -> Any:
    """By a symbol's name, as compiled code that holds an address cannot be cached."""
    symbol = f"bayes_emul_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return ExternalFunction(symbol, types.void(*[types.voidptr] * arguments))


_potrf, _potri = _routine("lapack", "dpotrf", 5), _routine("lapack", "dpotri", 5)
_trsm = _routine("blas", "dtrsm", 11)


def factorise_in_place(matrices: Floats) -> Floats:
    """Overwrite (..., m, m) with their lower factors L, or with NaN where there is none."""
    _factorise(_batch(matrices), False)
    return matrices


def invert_in_place(factors: Floats) -> Floats:
    """Overwrite factors (..., m, m) with the lower triangles of the inverses of L L'."""
    _factorise(_batch(factors), True)
    return factors


def whiten_rows(factors: Floats, rows: Floats) -> Floats:
    """Overwrite each row of (..., n, m) with L^-1 times it. One factor may serve a batch."""
    _solve(read_only(_batch(np.ascontiguousarray(factors))), _batch(rows), True)
    return rows


def whiten_columns(factors: Floats, columns: Floats) -> Floats:
    """The same for each column of (..., m, n)."""
    _solve(read_only(_batch(np.ascontiguousarray(factors))), _batch(columns), False)
    return columns


def pivoted_root(covariance: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """A root (m, rank) of a covariance that may be singular, and its pivots (rank,).

    ``root[pivots]`` is lower triangular. Variance below ``tolerance`` is left out.
    """
    if len(covariance) == 0 or covariance.diagonal().max() <= tolerance:
        return np.empty((len(covariance), 0)), np.empty(0, dtype=np.int64)
    floor = 1e-14 * covariance.diagonal().max()
    packed, order, rank, _ = dpstrf(covariance, tol=max(tolerance, floor), lower=True)
    root = np.empty((len(covariance), rank))
    root[order - 1] = np.tril(packed)[:, :rank]
    return root, order[:rank].astype(np.int64) - 1


def _batch(array: Floats) -> Floats:
    assert array.flags.c_contiguous and array.dtype == float
    return array[None] if array.ndim == 2 else array


@compiled
def _factorise(matrices: Floats, invert: bool) -> None:
    upper, size = np.full(1, _UPPER, np.uint8), np.full(1, matrices.shape[1], np.int32)
    failed = np.zeros(1, np.int32)
    for b in range(len(matrices) if matrices.size else 0):
        if invert:
            _potri(upper.ctypes, size.ctypes, matrices[b].ctypes, size.ctypes, failed.ctypes)
        else:
            _potrf(upper.ctypes, size.ctypes, matrices[b].ctypes, size.ctypes, failed.ctypes)
        if failed[0]:
            matrices[b].fill(np.nan)


@compiled
def _solve(factors: Floats, sides: Floats, by_row: bool) -> None:
    assert factors.shape[1] == sides.shape[2 if by_row else 1]
    flags, sizes, one = np.empty(4, np.uint8), np.empty(3, np.int32), np.ones(1)
    flags[0], flags[2] = (_LEFT, _TRANSPOSED) if by_row else (_RIGHT, _PLAIN)
    flags[1], flags[3] = _UPPER, _PLAIN
    sizes[0], sizes[1], sizes[2] = sides.shape[2], sides.shape[1], factors.shape[1]
    for b in range(len(sides) if sides.size else 0):
        _trsm(
            flags.ctypes, flags[1:].ctypes, flags[2:].ctypes, flags[3:].ctypes,
            sizes.ctypes, sizes[1:].ctypes, one.ctypes,
            factors[b % len(factors)].ctypes, sizes[2:].ctypes, sides[b].ctypes, sizes.ctypes,
        )  # fmt: skip
