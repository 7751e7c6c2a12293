"""The classical truncations of a polynomial chaos expansion, listed in full."""

import numpy as np

from bayes_emul._numerics.arrays import Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.errors import DataError

TRUNCATIONS = ("total", "tensor")


def list_terms(basis: Basis, degree: int, truncation: str, limit: int) -> Terms:
    """Terms (K, inputs) by rising total degree, so that the constant comes first.

    "total" bounds the sum of a term's degrees by `degree`, and "tensor" bounds each one. More
    than `limit` terms are refused before they are listed.
    """
    size = len(basis.top)
    terms, totals = np.zeros((1, size), dtype=np.uint8), np.zeros(1, dtype=np.int64)
    for j in range(size):
        blocks, sums, count = [terms], [totals], len(terms)
        for index in range(1, basis.top[j] + 1):
            added = 1 if basis.categorical[j] else index
            room = (totals if truncation == "total" else 0 * totals) + added <= degree
            count += int(room.sum())
            if count > limit:
                raise DataError(
                    f"The {truncation} truncation of degree {degree} in {size} inputs has more "
                    f"than {limit:,} terms. Lower the degree, or use AdaptiveChaos, which "
                    "chooses its terms."
                )
            blocks.append(terms[room])
            blocks[-1][:, j] = index
            sums.append(totals[room] + added)
        terms, totals = np.concatenate(blocks), np.concatenate(sums)
    return terms[np.argsort(totals, kind="stable")]
