"""A mixture of Student-t laws fitted to draws, from which the tempered sampler proposes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.mcmc.samplers.modes import separate_modes

_MOST_COMPONENTS = 16
_MOST_SCORES_FOR_A_MIXTURE = 40
_ITERATIONS = 10
_LEAST_MODE_SHARE = 0.05
_GUARDS = 3
_GUARD_WEIGHTS = (0.06, 0.03, 0.01)
"""The shares of a wide and a wider component over all the draws, and of one over the prior."""
_GUARD_DOF = 3.0


@dataclass(frozen=True, eq=False)
class Proposal:
    """Components with `weights` (K,), `centres` (K, D), lower `roots` (K, D, D) and `dof` (K,).

    The last three are guards, whose heavy tails keep the ratio of posterior to proposal bounded.
    """

    weights: Floats
    centres: Floats
    roots: Floats
    dof: Floats

    @cached_property
    def _inverse_roots(self) -> Floats:
        return np.asarray(np.linalg.inv(self.roots), dtype=float)

    @cached_property
    def _log_constants(self) -> Floats:
        size = self.centres.shape[1]
        gammas = gammaln((self.dof + size) / 2) - gammaln(self.dof / 2)
        volumes = _log_volumes(self.roots) + size / 2 * np.log(self.dof)
        return np.log(self.weights) + gammas - volumes

    @cached_property
    def local_root(self) -> Floats:
        """A root (D, D) of the covariance within a component, averaged over the fitted ones."""
        shares = self.weights[:-_GUARDS] / self.weights[:-_GUARDS].sum()
        roots = self.roots[:-_GUARDS]
        return _root(np.einsum("k,kij->ij", shares, roots @ roots.mT))

    @cached_property
    def local_precision(self) -> Floats:
        """The inverse (D, D) of that covariance."""
        inverse = np.linalg.inv(self.local_root)
        return inverse.T @ inverse

    def locate(self, u: Floats) -> tuple[Floats, Floats]:
        """Points whitened by each component (K, points, D), and their log joint densities."""
        whitened = (u - self.centres[:, None, :]) @ self._inverse_roots.mT
        squares = np.einsum("kpd,kpd->kp", whitened, whitened)
        dof = self.dof[:, None]
        falls = (dof + u.shape[1]) / 2 * np.log1p(squares / dof)
        return whitened, self._log_constants[:, None] - falls

    def log_density(self, u: Floats) -> Floats:
        """(points,), up to a constant."""
        return np.logaddexp.reduce(self.locate(u)[1], axis=0)

    def choose(self, count: int, rng: np.random.Generator) -> Ints:
        """Components, drawn by weight."""
        return np.searchsorted(np.cumsum(self.weights[:-1]), rng.random(count))

    def place(self, components: Ints, whitened: Floats) -> Floats:
        """The points (points, D) that have these whitened positions in these components."""
        u = self.centres[components]
        for k in set(components.tolist()):
            members = components == k
            u[members] += whitened[members] @ self.roots[k].T
        return u

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws (count, D)."""
        components = self.choose(count, rng)
        dof = self.dof[components]
        normal = rng.standard_normal((count, self.centres.shape[1]))
        return self.place(components, normal * np.sqrt(dof / rng.chisquare(dof))[:, None])


def fit_proposal(
    draws: Floats, blocks: tuple[Ints, ...], rng: np.random.Generator, most: int = _MOST_COMPONENTS
) -> Proposal:
    """Fit to `draws` (points, D), with as many components as they support, up to `most`.

    Spare components do a proposal little harm, while a missing one loses a mode or a bend.
    """
    points, counts = _distinct(draws)
    size = points.shape[1]
    _, centre, root = _fit_components(points, counts[None, :], blocks)
    weights, centres, roots = np.ones(1), centre, root
    if size <= _MOST_SCORES_FOR_A_MIXTURE:
        shared = size - sum(len(block) for block in blocks)
        modes = separate_modes(points[:, :shared]) if shared else [np.arange(len(points))]
        weights, centres, roots = _fit_modes(points, counts, modes, blocks, rng, most)
    return Proposal(
        np.concatenate([weights * (1 - sum(_GUARD_WEIGHTS)), _GUARD_WEIGHTS]),
        np.vstack([centres, centre, centre, np.zeros(size)]),
        np.concatenate([roots, 1.1 * root, 2.2 * root, np.eye(size)[None]]),
        np.concatenate([np.full(len(weights), 6.0 + size), _GUARD_DOF + np.array([0, 0, size])]),
    )


def _fit_modes(
    points: Floats,
    counts: Floats,
    modes: list[Ints],
    blocks: tuple[Ints, ...],
    rng: np.random.Generator,
    most: int,
) -> tuple[Floats, Floats, Floats]:
    """Every mode gets components of its own, and enough weight to win back walkers that it lost."""
    size, parts = points.shape[1], []
    for rows in modes:
        allowed = min(most, _MOST_COMPONENTS) * len(rows) // len(points)
        wanted = min(len(rows) // (8 * size + size**2 // 2 + 16), allowed)
        weights, centres, roots = _fit_mixture(points[rows], counts[rows], wanted, blocks, rng)
        if rows is not modes[0] and len(rows) < 2 * size + 4:
            # Too few points to show the mode's shape, so it borrows the largest mode's widths.
            roots = _root(roots @ roots.mT + np.diag(points[modes[0]].var(axis=0)))
        share = max(counts[rows].sum() / counts.sum(), _LEAST_MODE_SHARE)
        parts.append((share * weights, centres, roots))
    weights, centres, roots = map(np.concatenate, zip(*parts, strict=True))
    return weights / weights.sum(), centres, roots


def _fit_mixture(
    points: Floats, counts: Floats, wanted: int, blocks: tuple[Ints, ...], rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Up to `wanted` components, by expectation-maximisation."""
    weights, centres, roots = _fit_components(points, counts[None, :], blocks)
    if wanted > 1:
        shares = _seed_clusters(np.linalg.solve(roots[0], (points - centres).T).T, wanted, rng)
        least = 2 * points.shape[1] + 4
        for _ in range(_ITERATIONS):
            supported = shares.sum(axis=1) >= min(least, shares.sum(axis=1).max())
            weights, centres, roots = _fit_components(points, shares[supported] * counts, blocks)
            shares = _responsibilities(points, weights, centres, roots)
    return weights, centres, roots


def _distinct(draws: Floats) -> tuple[Floats, Floats]:
    """Rejections and resampling repeat points, which must not pass for a tight cluster."""
    _, first, counts = np.unique(draws.sum(axis=1), return_index=True, return_counts=True)
    return draws[first], counts.astype(float)


def _seed_clusters(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Memberships (count, points) of the nearest of some well-spread seeds (k-means++)."""
    distances = [np.sum((points - points[rng.integers(len(points))]) ** 2, axis=1)]
    for _ in range(count - 1):
        nearest = np.min(distances, axis=0) + 1e-300
        seed = points[rng.choice(len(points), p=nearest / nearest.sum())]
        distances.append(np.sum((points - seed) ** 2, axis=1))
    return (np.argmin(distances, axis=0) == np.arange(count)[:, None]).astype(float)


def _fit_components(
    points: Floats, masses: Floats, blocks: tuple[Ints, ...]
) -> tuple[Floats, Floats, Floats]:
    """Weights, centres and covariance roots, from each component's `masses` (K, points)."""
    totals = masses.sum(axis=1)
    shares = masses / totals[:, None]
    centres = shares @ points
    deviations = points - centres[:, None, :]
    covariances = (deviations * shares[:, :, None]).mT @ deviations
    if blocks:
        covariances = np.array([_tie_blocks(covariance, blocks) for covariance in covariances])
    return totals / totals.sum(), centres, _root(covariances)


def _tie_blocks(covariance: Floats, blocks: tuple[Ints, ...]) -> Floats:
    """Make blocks independent given the shared scores: far fewer draws can estimate that."""
    shared = len(covariance) - sum(len(block) for block in blocks)
    loadings = np.linalg.solve(_root(covariance[:shared, :shared]), covariance[:shared])
    tied = loadings.T @ loadings
    for block in blocks:
        tied[np.ix_(block, block)] = covariance[np.ix_(block, block)]
    return tied


def _responsibilities(points: Floats, weights: Floats, centres: Floats, roots: Floats) -> Floats:
    whitened = (points - centres[:, None, :]) @ np.linalg.inv(roots).mT
    levels = np.log(weights) - _log_volumes(roots)
    joint = levels[:, None] - 0.5 * np.einsum("kpd,kpd->kp", whitened, whitened)
    shares = np.exp(joint - joint.max(axis=0))
    return shares / shares.sum(axis=0)


def _root(covariance: Floats) -> Floats:
    identity = np.eye(covariance.shape[-1])
    definite = covariance * (1 + 1e-11 * identity) + 1e-28 * identity
    return np.asarray(np.linalg.cholesky(definite), dtype=float)


def _log_volumes(roots: Floats) -> Floats:
    return np.log(np.diagonal(roots, axis1=-2, axis2=-1)).sum(axis=-1)
