"""Looks for the parts of a posterior that a proposal never reaches, such as the ends of a ridge.

Importance sampling learns only where it has drawn. So scouts start from a wide cloud, slide onto
the posterior by Newton steps, and each propose with the curvature that they find there.
"""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.samplers.proposal import Components, covariance_root
from bayes_emul.mcmc.samplers.target import Target, finite

SCOUTS, STEPS = 12, 3
_WIDTH, _HOLD = 1.6, 3.0
"""Scouts start so many sds out, and are held there by so many times the posterior's precision.
So they move only across a ridge, where the precision is far higher."""
_LONGEST_STEP = 1.0
_SHORTEN = 0.5
"""So much of the posterior's precision is added to a scout's, as a ridge may bend."""


def outskirts(fitted: Components, rng: np.random.Generator) -> Floats:
    """Where scouts start."""
    centre, covariance = fitted.moments
    return (
        centre + _WIDTH * rng.standard_normal((SCOUTS, len(centre))) @ covariance_root(covariance).T
    )


def scout(target: Target, fitted: Components, starts: Floats) -> Components:
    """Gaussians of equal weight, about the points of the posterior that are nearest to `starts`."""
    centre, covariance = fitted.moments
    root, identity = covariance_root(covariance), np.eye(len(centre))
    whole = np.linalg.inv(root).T @ np.linalg.inv(root)
    u, steps = (
        starts.copy(),
        np.tile(0.02 / np.sqrt(np.diag(np.linalg.inv(fitted.within))), (len(starts), 1)),
    )
    smooth = ~np.isin(np.arange(len(centre)), list(target.thresholds))
    for _ in range(STEPS):
        slopes, information = target.curvature(u, finite(steps) + 1e-12)
        information = finite(information) * np.outer(smooth, smooth)
        precision = information + identity * (1 + 1e-12 * information)
        pull = slopes * smooth - u - _HOLD * (u - starts) @ whole
        moves = np.linalg.solve(precision + _HOLD * whole, pull[..., None])[..., 0]
        u += finite(
            moves / np.maximum(np.abs(moves).max(axis=1, keepdims=True) / _LONGEST_STEP, 1.0)
        )
    sizes, axes = np.linalg.eigh(root.T @ precision @ root)
    shaped = root @ axes
    covariances = shaped / (np.maximum(sizes, 0.0) + _SHORTEN)[:, None] @ shaped.mT
    return Components(np.full(len(u), 1 / len(u)), u, covariance_root(covariances))
