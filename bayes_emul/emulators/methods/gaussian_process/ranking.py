"""How rival fits to the same runs are compared and weighted."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.emulators.methods.gaussian_process.likelihood import Fit

_MOST_OPTIMISM = 1 / 0.3
_ERROR_SHARE = 0.3
"""The leave-one-out error's share of a fit's merit. The evidence has the rest."""
_CONTENDERS = 3
_SOFTENING, _SOFTENING_PER_RUN = 2.0, 0.04
"""Merits are divided by this before they give weights, as no kernel is the true one."""


def optimism(freedom: float, runs: int) -> float:
    """Return about the factor by which settling `freedom` hyperparameters flatters errors."""
    return 1 / max(1 - freedom / runs, 1 / _MOST_OPTIMISM)


def merit(fit: Fit) -> float:
    """Mostly the log evidence; in part the leave-one-out error, on the same scale.

    The evidence rewards relative precision, even where the function is flat and errors are tiny.
    """
    errors = fit.leave_one_out()[0] / np.sqrt(fit.data.relative_noise)
    error = np.mean(np.abs(errors)) * optimism(fit.freedom(), len(errors)) ** 2
    accuracy = -len(errors) * np.log(error + 1e-12)
    return float((1 - _ERROR_SHARE) * fit.evidence() + _ERROR_SHARE * accuracy)


def ranked(fits: list[Fit]) -> list[Fit]:
    """Best first."""
    return sorted(fits, key=merit, reverse=True) if fits[1:] else fits


def contenders(fits: list[Fit]) -> tuple[list[Fit], Floats]:
    """Return the best few fits of different kinds, and their weights."""
    kinds: dict[str, Fit] = {}
    for fit in ranked(fits):
        kinds.setdefault(fit.structure.description, fit)
    best = list(kinds.values())[:_CONTENDERS]
    merits = np.array([merit(fit) for fit in best]) if best[1:] else np.zeros(1)
    weights = np.exp((merits - merits[0]) / (_SOFTENING + _SOFTENING_PER_RUN * len(best[0].data.y)))
    return best, weights / weights.sum()
