"""The pool V(r, s, t) of terms: sums over it and draws from it, without ever listing it.

A term is held sparsely, as one code `input * CODE_BASE + index` for each input that it
involves, followed by zeros. A term's weight is the product of `factors[input, index]`.
"""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul._numerics.compiling import in_place
from bayes_emul.basis.polynomials import Basis

CODE_BASE = 256


class Pool(NamedTuple):
    """Terms with indices up to `top` (r), at most `order` inputs (s) and total `degree` (t).

    `degrees[input, index]` is what one factor adds to the total degree.
    """

    top: Ints
    degrees: Ints
    order: int
    degree: int


def make_pool(basis: Basis, order: int, degree: int) -> Pool:
    """The pool of `basis` under the limits s = `order` and t = `degree`."""
    indices = np.arange(basis.shifts.shape[1] + 1)
    degrees = np.ascontiguousarray(basis.degrees(indices[:, None]).T)
    top = np.where(basis.categorical, basis.top, np.minimum(basis.top, degree))
    order = max(1, min(order, degree, int(np.count_nonzero(top))))
    reachable = np.sort(degrees[np.arange(len(top)), top])[-order:].sum()
    return Pool(top, degrees, order, min(degree, int(reachable)))


def empty_totals(pool: Pool) -> Floats:
    """The table that `fill_totals` writes."""
    return np.zeros((len(pool.top) + 1, pool.order + 1, pool.degree + 1))


def pool_size(pool: Pool) -> float:
    """The number of terms, the constant aside."""
    return fill_totals(pool, np.ones(pool.degrees.shape), empty_totals(pool))


def to_dense(codes: Ints, inputs: int) -> Terms:
    """Sparse terms (K, order) as (K, inputs) indices."""
    terms = np.zeros((len(codes), inputs), dtype=np.uint8)
    rows, slots = np.nonzero(codes)
    terms[rows, codes[rows, slots] // CODE_BASE] = codes[rows, slots] % CODE_BASE
    return terms


@in_place
def fill_totals(pool: Pool, factors: Floats, totals: Floats) -> float:
    """The pool's total weight, the constant aside.

    `totals[j, o, g]` becomes the weight of all non-constant terms in the inputs from `j` on
    that have at most `o` inputs and total degree at most `g`.
    """
    for j in range(len(pool.top) - 1, -1, -1):
        for order in range(1, pool.order + 1):
            row, without, fewer = totals[j, order], totals[j + 1, order], totals[j + 1, order - 1]
            for g in range(len(row)):
                row[g] = without[g]
            for p in range(1, pool.top[j] + 1):
                shifted, factor = row[pool.degrees[j, p] :], factors[j, p]
                for g in range(len(shifted)):
                    shifted[g] += factor * (1.0 + fewer[g])
    return float(totals[0, pool.order, pool.degree])


@in_place
def draw_term(
    pool: Pool, factors: Floats, totals: Floats, rng: np.random.Generator, term: Ints
) -> None:
    """Draw a non-constant term with probability in proportion to its weight."""
    for slot in range(len(term)):
        term[slot] = 0
    j, budget = 0, pool.degree
    for slot in range(pool.order):
        order = pool.order - slot
        # Ending the term here has weight 1, except that the constant is not in the pool.
        stop = 1.0 if slot else 0.0
        target = rng.random() * (totals[j, order, budget] + stop) - stop
        if target < 0.0:
            return
        while j + 1 < len(pool.top) and totals[j + 1, order, budget] > target:
            j += 1
        target -= totals[j + 1, order, budget]
        index = 1
        while index < pool.top[j] and pool.degrees[j, index + 1] <= budget:
            rest = totals[j + 1, order - 1, budget - pool.degrees[j, index]]
            target -= factors[j, index] * (1.0 + rest)
            if target < 0.0:
                break
            index += 1
        term[slot] = j * CODE_BASE + index
        budget -= pool.degrees[j, index]
        j += 1


@in_place
def term_weight(factors: Floats, term: Ints) -> float:
    """The product of a term's factors."""
    weight = 1.0
    for code in term:
        if code:
            weight *= factors[code // CODE_BASE, code % CODE_BASE]
    return weight


@in_place
def fill_partners(pool: Pool, before: Floats, totals: Floats, j: int, partners: Floats) -> None:
    """The derivative of the pool's total weight by each of input `j`'s factors.

    `before[o, g]` is the weight of the terms in earlier inputs with exactly `o` inputs and
    total degree `g`. Later inputs come from `totals`.
    """
    for p in range(1, pool.top[j] + 1):
        budget = pool.degree - pool.degrees[j, p]
        total = 0.0
        for order in range(pool.order):
            earlier, later = before[order], totals[j + 1, pool.order - 1 - order]
            for g in range(budget + 1):
                total += earlier[g] * (1.0 + later[np.uint64(budget - g)])
        partners[p] = total


@in_place
def absorb_input(pool: Pool, factors: Floats, j: int, before: Floats) -> None:
    """Extend the `before` table of `fill_partners` by input `j`."""
    for order in range(pool.order - 1, 0, -1):
        fewer = before[order - 1]
        for p in range(1, pool.top[j] + 1):
            shifted, factor = before[order, pool.degrees[j, p] :], factors[j, p]
            for g in range(len(shifted)):
                shifted[g] += factor * fewer[g]
