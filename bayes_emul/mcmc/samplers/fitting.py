"""Fits a proposal's components to weighted draws, starting from the components that it has.

Every estimate is shrunk towards the one before, by as much as its own noise calls for. So a mode
with few draws keeps its shape, and many dimensions do not need their square in draws.
"""

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.mcmc.samplers.proposal import Components, covariance_root, log_total

_ITERATIONS = 5
_NEGLIGIBLE_WEIGHT = 1e-5
_EVEN_SHARE = 0.1
"""This much of the weight is spread evenly, so that a mode which had bad luck can recover."""
_MOST_SPLIT = 24
"""Splitting stops at so many components, which then cost more than they gain. Modes have no cap."""
_DRAWS_PER_NUMBER = 5
"""Each half of a split needs so many draws for each number in its mean and covariance."""
_SPLIT = 0.6
"""How many sds from a component's centre its two halves start."""


def refit(
    start: Components,
    points: Floats,
    weights: Floats,
    blocks: tuple[Ints, ...],
    rng: np.random.Generator,
    worth: float = 1.0,
) -> Components:
    """By expectation-maximisation. Each point counts as `worth` independent draws at most."""
    masses = shared_masses(start, points, weights)
    kept = masses.sum(axis=1) > _NEGLIGIBLE_WEIGHT * weights.sum()
    start, size = Components(*(part[kept] for part in start)), points.shape[1]
    counts = worth * _effective(masses[kept])
    has_room = np.argsort(np.argsort(-counts)) < _MOST_SPLIT - len(counts)
    start = _split(start, has_room & (counts > _DRAWS_PER_NUMBER * size * (size + 6)), rng)
    inverse_roots, fitted = np.linalg.inv(start.roots), start
    for _ in range(_ITERATIONS if len(start.weights) > 1 else 1):
        masses = shared_masses(fitted, points, weights)
        counts, totals = worth * _effective(masses), masses.sum(axis=1)
        parts = [
            _shrunk(
                points - start.centres[k], masses[k], counts[k], start.roots[k], inverse, blocks
            )
            for k, inverse in enumerate(inverse_roots)
        ]
        shifts, roots = map(np.array, zip(*parts, strict=True))
        fitted = Components(totals / totals.sum(), start.centres + shifts, roots)
    return fitted._replace(weights=evened(fitted.weights))


def evened(weights: Floats) -> Floats:
    """Weights that sum to 1, of which none that matters at all is tiny."""
    shares = weights / weights.sum()
    even = np.minimum(shares, 0.01 / len(shares)) ** 0.5
    return (1 - _EVEN_SHARE) * shares + _EVEN_SHARE * even / even.sum()


def shared_masses(components: Components, points: Floats, weights: Floats) -> Floats:
    """Each point's weight, shared among the components (K, points)."""
    levels = np.log(components.weights) - components.log_volumes
    joint = np.empty((len(levels), len(points)))
    for k, inverse in enumerate(np.linalg.inv(components.roots)):
        whitened = (points - components.centres[k]) @ inverse.T
        joint[k] = levels[k] - 0.5 * np.einsum("pd,pd->p", whitened, whitened)
    return np.exp(np.maximum(joint - log_total(joint), -200.0)) * weights


def _effective(masses: Floats) -> Floats:
    return masses.sum(axis=1) ** 2 / (np.sum(masses**2, axis=1) + 1e-300)


def _split(components: Components, chosen: np.ndarray, rng: np.random.Generator) -> Components:
    """Each `chosen` one becomes two with the same moments, along a long direction."""
    weights, centres, roots = (part[chosen] for part in components)
    directions = roots.mT @ rng.standard_normal((*centres.shape, 1))
    steps = _SPLIT * roots @ (directions / np.linalg.norm(directions, axis=1, keepdims=True))
    halves = covariance_root(roots @ roots.mT - steps @ steps.mT)
    sides = [Components(weights / 2, centres + sign * steps[..., 0], halves) for sign in (-1, 1)]
    return Components.joined([Components(*(part[~chosen] for part in components)), *sides])


def _shrunk(
    apart: Floats,
    masses: Floats,
    count: float,
    root: Floats,
    inverse: Floats,
    blocks: tuple[Ints, ...],
) -> tuple[Floats, Floats]:
    """A component's shift and new root, from points' offsets `apart` from its old centre."""
    used = masses > 1e-6 * masses.max()
    whitened, shares = apart[used] @ inverse.T, masses[used] / masses[used].sum()
    size, mean = len(root), shares @ whitened
    mean *= _trust(mean, size / count, count / (count + 2))
    whitened -= mean
    covariance = (whitened.T * shares) @ whitened
    if blocks:
        tied = _tie_blocks(root @ covariance @ root.T, blocks)
        trust = count / (count + size - sum(map(len, blocks)) + 2)
        return root @ mean, covariance_root(trust * tied + (1 - trust) * root @ root.T)
    variances, most = covariance.diagonal() + 1e-300, count / (count + size + 2)
    correlation = covariance / np.sqrt(np.outer(variances, variances)) - np.eye(size)
    correlation *= _trust(correlation, size * (size - 1) / count, most)
    sds = np.sqrt(1 + (variances - 1) * _trust(variances - 1, 2 * size / count, most))
    return root @ mean, root @ (sds[:, None] * covariance_root(correlation + np.eye(size)))


def _trust(change: Floats, noise: float, most: float) -> float:
    """The share of a change that is signal (James and Stein), given its expected squared noise."""
    return float(np.clip(1 - noise / (np.sum(change**2) + 1e-300), 0.0, most))


def _tie_blocks(covariance: Floats, blocks: tuple[Ints, ...]) -> Floats:
    """Make blocks independent given the shared scores: far fewer draws can estimate that."""
    shared = len(covariance) - sum(map(len, blocks))
    loadings = np.linalg.solve(covariance_root(covariance[:shared, :shared]), covariance[:shared])
    tied = loadings.T @ loadings
    for block in blocks:
        tied[np.ix_(block, block)] = covariance[np.ix_(block, block)]
    return tied
