"""The arrays that the compiled sampler works on.

Active terms are held by position, in the Cholesky factor's order, with the constant first.
"""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.basis.polynomials import BasisArrays


class Rows(NamedTuple):
    """The data that the jumps see.

    `values` (inputs, indices, rows) holds the low-degree polynomials at `z` (inputs, rows);
    higher ones are computed when asked for. The last `len(whitener)` rows have correlated
    errors, and are multiplied by `whitener` so that theirs match the others'. Each row's
    noise sd is the common one over its entry of `root_precisions`.
    """

    basis: BasisArrays
    z: Floats
    values: Floats
    y: Floats
    whitener: Floats
    root_precisions: Floats


class Active(NamedTuple):
    """The basis set: `size[0]` terms, their hashes, and their coefficients' prior variances."""

    size: Ints
    terms: Ints
    hashes: Ints
    variances: Floats
    noise_variance: Floats


class Linear(NamedTuple):
    """The regression on the active terms.

    A term keeps one place, which is its row of `columns` and `gram`, for as long as it is
    active. `places` lists them by position, the free ones last. `arrivals` dates the term in each
    place by `clock[0]`. The last two columns of `gram` hold c'y and c'c.
    """

    root_weights: Floats
    target: Floats
    places: Ints
    arrivals: Ints
    clock: Ints
    columns: Floats
    gram: Floats
    upper: Floats
    projection: Floats
    polynomials: Floats


class Cache(NamedTuple):
    """Rows of the Gram matrix for terms that were proposed, with their hashes and dates."""

    hashes: Ints
    dates: Ints
    gram: Floats


def empty_linear(rows: Rows, capacity: int, root_weights: Floats) -> Linear:
    """Room for `capacity` terms. One spare place holds the candidate's column."""
    count = len(rows.y)
    return Linear(
        root_weights=root_weights,
        target=np.zeros(count),
        places=np.arange(capacity + 1),
        arrivals=np.zeros(capacity + 1, dtype=np.int64),
        clock=np.zeros(1, dtype=np.int64),
        columns=np.zeros((capacity + 1, count)),
        gram=np.zeros((capacity + 1, capacity + 3)),
        upper=np.zeros((capacity, capacity)),
        projection=np.zeros(capacity),
        polynomials=np.zeros((rows.basis.shifts.shape[1] + 1, count)),
    )


def empty_cache(capacity: int, slots: int) -> Cache:
    """A cache of `slots` terms, which must be a power of two."""
    return Cache(
        np.zeros(slots, np.int64), np.zeros(slots, np.int64), np.zeros((slots, capacity + 3))
    )
