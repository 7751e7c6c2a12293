"""Finds the terms that, among many inputs, steps and prior draws are slow to hit."""

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.basis.pool import CODE_BASE, Pool
from bayes_emul.emulators.methods.adaptive.state import Rows

_MAIN_EFFECTS, _PAIRS = 6, 10
HINTS = _MAIN_EFFECTS + _PAIRS
_MOST_ROWS = 2000


def find_hints(pool: Pool, rows: Rows, residuals: Floats) -> Ints:
    """The low-degree main effects and pairs that best match `residuals`, zero-padded."""
    hints = np.zeros((HINTS, pool.order), dtype=np.int64)
    depth = min(2, max(pool.degree // 2, 1), rows.values.shape[1] - 1)
    inputs, indices = np.nonzero(np.arange(1, depth + 1) <= pool.top[:, None])
    codes = inputs * CODE_BASE + indices + 1
    spaced = slice(None, None, 1 + len(residuals) // _MOST_ROWS)
    factors = rows.values[inputs, indices + 1, spaced] * rows.root_precisions[spaced]
    errors = residuals[spaced]

    best = _strongest(factors @ errors, np.sum(factors**2, axis=1), _MAIN_EFFECTS)
    hints[: len(best), 0] = codes[best]
    if pool.order > 1:
        first, second = np.nonzero(inputs[:, None] < inputs)
        scores, squares = (factors * errors) @ factors.T, factors**2 @ factors.T**2
        best = _strongest(scores[first, second], squares[first, second], _PAIRS)
        pairs = hints[_MAIN_EFFECTS : _MAIN_EFFECTS + len(best)]
        pairs[:, 0], pairs[:, 1] = codes[first[best]], codes[second[best]]
    return hints


def _strongest(scores: Floats, squares: Floats, count: int) -> Ints:
    """The columns that would take most from the residual sum of squares."""
    return np.argsort(-(scores**2) / np.maximum(squares, 1e-300), kind="stable")[:count]
