"""Counts and censored values as Gaussian pseudo-observations, by expectation propagation.

Each value's density is replaced by the Gaussian that gives its signal the same mean and variance,
given all the other values. These densities are log-concave, so a few parallel updates settle.
"""

from collections.abc import Callable

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.algebra import diagonal, factorise, roots, times, whiten
from bayes_emul.calibration.model.error_laws import Tilted
from bayes_emul.calibration.model.field import LOG_TWO_PI, Collapsed

_MOST_UPDATES = 25
_SETTLED = 0.02
"""In sds of a signal. The likelihood is stationary there, so its error goes as the square."""
_NEGLIGIBLE = 1e-9
_LEAST_SPREAD = 1e-6
"""Of a signal, in its value's variances. With less, rounding would hide what the value tells."""


def pseudo_observations(
    mean: Floats,
    covariance: Floats,
    white: Floats,
    level: Floats,
    precision: Floats,
    tilted: Callable[[Floats, Floats], Tilted],
) -> Collapsed:
    """For a signal of this law, (B, m) and (B, m, m), from a first guess at what each value tells.

    `white` (B, m) is the variance of a further term that is each value's own.
    The likelihood is the result's Gaussian density, times the exponential of its `scatter`.
    """
    root, own = roots(covariance, _NEGLIGIBLE), white + _LEAST_SPREAD / precision
    apart, precision = level - mean, precision + 0 * mean
    for update in range(_MOST_UPDATES):
        shared = precision / (1 + precision * own)
        centre, spread = _marginals(root, apart, shared)
        kept = np.maximum(1 - shared * spread, 1e-12)
        cavity, width = apart + (centre - apart) / kept, spread / kept + own
        logs, moved, left = tilted(mean + cavity, width)
        moved, shrink = moved - mean, 1 / (1 + precision * width)
        missed = moved - apart - shrink * (cavity - apart)
        change = np.maximum(np.abs(missed) / np.sqrt(left), np.abs(np.log(left / (shrink * width))))
        settled = np.count_nonzero(change > _SETTLED, axis=1) == 0
        if settled.all() or update == _MOST_UPDATES - 1:
            break
        gain = np.maximum(width / left - 1, 1e-8)
        # A point that has settled stays put, so that its result does not depend on its batch.
        step = ~settled[:, None] * (1.0 if update < 4 else 0.5)
        pull = (1 - step) * precision * apart + step * (gain * moved + moved - cavity) / width
        precision = (1 - step) * precision + step * gain / width
        apart = pull / precision
    total = width + 1 / precision
    scatter = logs + 0.5 * ((apart - cavity) ** 2 / total + np.log(total) + LOG_TWO_PI)
    return Collapsed(mean + apart, own + 1 / precision, scatter)


def _marginals(root: Floats, apart: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The signal's mean and variance (B, m), given values `apart` from its own mean."""
    inner = root.mT @ (precision[:, :, None] * root)
    diagonal(inner)[:] += 1.0
    whitened = whiten(factorise(inner), root.mT)
    centre = times(whitened.mT, times(whitened, precision * apart))
    return centre, np.einsum("brm,brm->bm", whitened, whitened)
