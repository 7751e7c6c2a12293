"""Finds interactions that have no main effects, which steps and prior draws are slow to hit."""

import numpy as np

from bayes_emul.arrays import Floats, Ints
from bayes_emul.basis.pool import CODE_BASE, Pool
from bayes_emul.emulators.adaptive.state import Rows

HINTS = 16
_MOST_ROWS = 2000


def find_hints(pool: Pool, rows: Rows, residuals: Floats) -> Ints:
    """The products of two low-degree factors that best match `residuals`, zero-padded."""
    hints = np.zeros((HINTS, pool.order), dtype=np.int64)
    depth = min(2, pool.degree // 2, rows.values.shape[1] - 1)
    inputs, indices = np.nonzero(np.arange(1, depth + 1) <= pool.top[:, None])
    if pool.order < 2 or not len(inputs):
        return hints
    spaced = slice(None, None, 1 + len(residuals) // _MOST_ROWS)
    factors = rows.values[inputs, indices + 1, spaced]
    scores = (factors * residuals[spaced]) @ factors.T
    strength = scores**2 / np.maximum(factors**2 @ factors.T**2, 1e-300)
    first, second = np.nonzero(inputs[:, None] < inputs)
    best = np.argsort(-strength[first, second], kind="stable")[:HINTS]
    codes = inputs * CODE_BASE + indices + 1
    hints[: len(best), 0], hints[: len(best), 1] = codes[first[best]], codes[second[best]]
    return hints
