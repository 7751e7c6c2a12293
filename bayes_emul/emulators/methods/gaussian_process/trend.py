"""The polynomial terms of a Gaussian process's mean."""

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.truncation import list_terms
from bayes_emul.emulators.methods.classical import NOISE_FLOOR
from bayes_emul.emulators.methods.protocol import Runs

MEANS = ("constant", "linear", "quadratic", "chaos", "none")
_MOST_NUMBERS = 20_000_000
_AIC_PENALTY = 2.0


def choose_trend(runs: Runs, mean: str, degree: int, truncation: str) -> tuple[Basis, Terms]:
    """The basis and terms of one of `MEANS`; `degree` and `truncation` are for "chaos"."""
    if mean != "chaos":
        degree, truncation = {"linear": 1, "quadratic": 2}.get(mean, 0), "total"
    basis = Basis.of_inputs(runs.inputs, degree)
    terms = list_terms(basis, degree, truncation, _MOST_NUMBERS // max(runs.z.shape))
    if mean == "quadratic":
        terms = terms[stepwise(basis.columns(runs.z, terms).T, runs.y)]
    return basis, terms[:0] if mean == "none" else terms


def stepwise(columns: Floats, y: Floats) -> Ints:
    """The columns (n, K) that a stepwise search by AIC keeps, the first always among them.

    It starts from all of them if the runs allow, else from the first. At least half of the runs
    are left for the kernel.
    """
    count, size = columns.shape
    most = max(count // 2, 1)
    whole = size <= most and np.linalg.matrix_rank(columns) == size
    chosen = np.full(size, whole)
    chosen[0] = True
    while True:
        squares, changed = _squares_after_a_change(columns, y, chosen)
        scores = count * np.log(changed / squares) + np.where(chosen, -_AIC_PENALTY, _AIC_PENALTY)
        scores[0] = np.inf
        if chosen.sum() >= most:
            scores[~chosen] = np.inf
        best = int(np.argmin(scores))
        if scores[best] > -1e-6:
            return np.flatnonzero(chosen)
        chosen[best] = not chosen[best]


def _squares_after_a_change(columns: Floats, y: Floats, chosen: np.ndarray) -> tuple[float, Floats]:
    """The residual sum of squares now, and after each column is dropped or added."""
    directions, triangle = np.linalg.qr(columns[:, chosen])
    inverse = np.linalg.inv(triangle)
    residuals = y - directions @ (directions.T @ y)
    squares, floor = float(residuals @ residuals), 1e6 * NOISE_FLOOR * len(y)
    fresh = columns - directions @ (directions.T @ columns)
    norms = np.einsum("nk,nk->k", fresh, fresh)
    changed = squares - (residuals @ fresh) ** 2 / np.where(norms > 1e-10, norms, np.inf)
    changed[chosen] = squares + (inverse @ (directions.T @ y)) ** 2 / np.sum(inverse**2, axis=1)
    return max(squares, floor), np.maximum(changed, floor)
