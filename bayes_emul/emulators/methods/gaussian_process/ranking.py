"""How rival fits to the same runs are compared and weighted."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.emulators.methods.gaussian_process.likelihood import Fit


def optimism(fit: Fit) -> float:
    """About the factor by which fitting the hyperparameters flatters errors at the runs."""
    return 1 / max(1 - fit.freedom() / len(fit.data.y), 0.3)


def merit(fit: Fit) -> float:
    """Mostly the log evidence; in part the leave-one-out error, on the same scale.

    The evidence rewards relative precision, even where the function is flat and errors are tiny.
    """
    errors = fit.leave_one_out()[0] / np.sqrt(fit.data.relative_noise)
    error = np.mean(np.abs(errors)) * optimism(fit) ** 2
    return float(0.7 * fit.evidence() - 0.3 * len(fit.data.y) * np.log(error + 1e-12))


def ranked(fits: list[Fit]) -> list[Fit]:
    """Best first."""
    return sorted(fits, key=merit, reverse=True) if fits[1:] else fits


def contenders(fits: list[Fit]) -> tuple[list[Fit], Floats]:
    """The three best kinds of fit, with weights that are softened as none is the true model."""
    kinds: dict[str, Fit] = {}
    for fit in ranked(fits):
        kinds.setdefault(fit.structure.description, fit)
    best = list(kinds.values())[:3]
    merits = np.array([merit(fit) for fit in best]) if best[1:] else np.zeros(1)
    weights = np.exp((merits - merits[0]) / (2 + len(best[0].data.y) / 25))
    return best, weights / weights.sum()
