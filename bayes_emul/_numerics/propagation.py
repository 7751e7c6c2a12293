"""A Gaussian vector of which only some signs are known, by expectation propagation.

Each sign is replaced by the Gaussian pseudo-observation that has the same effect on its own
element's mean and variance (Rasmussen and Williams 2006, section 3.6).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import cholesky, solve_triangular

from bayes_emul._numerics.arrays import Floats

_MOST_SWEEPS = 60
_DAMPING = 0.5  # all the sites move at once, and undamped they overshoot together
_SETTLED = 0.01  # in posterior sds
_IDLE = 1e-12  # the least precision of a site, as a share of the prior's
_LEAST_SHRINKAGE = 1e-4  # a sign far in a tail pins its element; this keeps the digits


@dataclass(frozen=True, eq=False)
class SignPosterior:
    """The approximate posterior of m elements.

    Attributes:
        values: (m,) the pseudo-observations.
        variances: (m,) their errors' variances.
        held_out_mean: (m,) each element's mean given the other signs alone.
        held_out_variance: (m,) and its variance, with the noise.
    """

    values: Floats
    variances: Floats
    held_out_mean: Floats
    held_out_variance: Floats


def given_signs(mean: Floats, covariance: Floats, noise: Floats, signs: Floats) -> SignPosterior:
    """Condition f ~ N(mean, covariance) on the `signs` of f plus errors of variance `noise`."""
    precisions, shifts, before = np.zeros(len(mean)), np.zeros(len(mean)), np.inf
    for _ in range(_MOST_SWEEPS):
        roots = np.sqrt(precisions)
        factor = cholesky(np.eye(len(mean)) + roots[:, None] * covariance * roots, lower=True)
        root = solve_triangular(factor, np.diag(roots), lower=True)
        explained = root @ covariance
        weights = shifts - root.T @ (explained @ shifts)
        moved, prior = covariance @ weights, covariance.diagonal()
        variance = np.maximum(prior - np.sum(explained**2, axis=0), 1e-12 * prior + 1e-200)
        cavity = variance / np.maximum(1 - variance * precisions, _LEAST_SHRINKAGE**2)
        centre, total = moved - cavity * weights, cavity + noise
        if np.all(np.abs(moved - before) <= _SETTLED * np.sqrt(variance + noise)):
            break
        scores = signs * (mean + centre) / np.sqrt(total)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-scores / np.sqrt(2))
        fall = np.clip(hazard * (hazard + scores), 0.0, 1 - _LEAST_SHRINKAGE) / total
        precision = fall / (1 - fall * cavity)
        shift = precision * centre + signs * hazard / np.sqrt(total) * (1 + precision * cavity)
        precisions += _DAMPING * (precision - precisions)
        shifts += _DAMPING * (shift - shifts)
        before = moved
    variances = 1 / np.maximum(precisions, _IDLE / (prior + noise))
    return SignPosterior(mean + shifts * variances, variances, mean + centre, total)
