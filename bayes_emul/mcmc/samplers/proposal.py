"""The mixture of Student-t laws from which the sampler proposes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from bayes_emul._numerics.arrays import Floats, Ints

# These keep the ratio of posterior to proposal bounded, so that a chain cannot stick for long.
_HEAVY_SHARE, _HEAVY_DOF, _HEAVY_WIDTH = 0.2, 3.0, 1.4
"""Each component has a heavy-tailed, wider twin."""
_LEAST_DOF = 3.0
"""A component's degrees of freedom rise from here with the dimension, to keep its radius."""
_GUARD_WEIGHTS, _GUARD_WIDTH = (0.03, 0.01), 1.6
"""One further component spans all the others, and one the prior."""
_CHUNK_NUMBERS = 300_000


class Components(NamedTuple):
    """Gaussians with `weights` (K,), `centres` (K, D) and lower covariance `roots` (K, D, D)."""

    weights: Floats
    centres: Floats
    roots: Floats

    @classmethod
    def joined(cls, parts: list[Components]) -> Components:
        """Several mixtures as one, in which each has the same weight."""
        weights, centres, roots = map(np.concatenate, zip(*parts, strict=True))
        return cls(weights / weights.sum(), centres, roots)

    @property
    def within(self) -> Floats:
        """The covariance (D, D) within a component, averaged over them."""
        return np.tensordot(self.weights, self.roots @ self.roots.mT, 1)

    @property
    def moments(self) -> tuple[Floats, Floats]:
        """The mixture's mean and covariance."""
        centre = self.weights @ self.centres
        apart = self.centres - centre
        return centre, self.within + (apart.T * self.weights) @ apart

    @property
    def log_volumes(self) -> Floats:
        """The log determinant of each root."""
        return np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Proposal:
    """The `fitted` components with Student-t tails, and guards against what they miss.

    A draw's label is its component's number, plus the number of components if it is the twin's.
    """

    fitted: Components

    @cached_property
    def local_root(self) -> Floats:
        """A root (D, D) of the covariance within a component."""
        return covariance_root(self.fitted.within)

    @cached_property
    def conditional_sds(self) -> Floats:
        """Each score's sd (D,) within a component, given the other scores."""
        return 1 / np.linalg.norm(np.linalg.inv(self.local_root), axis=0)

    @cached_property
    def dof(self) -> Floats:
        """The degrees of freedom of each label."""
        count, size = self._guarded.centres.shape
        return np.repeat([_LEAST_DOF + size / 2, _HEAVY_DOF], count)

    def log_joint(self, u: Floats) -> Floats:
        """The log density (labels, points) of each label and point, up to a constant."""
        centres, dof = self._guarded.centres, self.dof[:, None]
        pieces = np.array_split(u, 1 + u.size * len(centres) // _CHUNK_NUMBERS)
        whitened = ((piece - centres[:, None]) @ self._inverse_roots.mT for piece in pieces)
        squares = np.hstack([np.einsum("kpd,kpd->kp", each, each) for each in whitened])
        squares = np.vstack([squares, squares / _HEAVY_WIDTH**2])
        return self._log_constants[:, None] - (dof + u.shape[1]) / 2 * np.log1p(squares / dof)

    def log_density(self, u: Floats) -> Floats:
        """(points,), up to a constant."""
        return log_total(self.log_joint(u))

    def choose(self, count: int, rng: np.random.Generator) -> Ints:
        """Labels, drawn by weight."""
        return np.searchsorted(np.cumsum(self._label_weights[:-1]), rng.random(count))

    def place(self, labels: Ints, whitened: Floats) -> Floats:
        """The points (points, D) that have these whitened positions under these labels."""
        heavy, components = np.divmod(labels, len(self._guarded.weights))
        moved = _each_times(self._guarded.roots, components, whitened)
        return self._guarded.centres[components] + moved * _HEAVY_WIDTH ** heavy[:, None]

    def whiten(self, labels: Ints, u: Floats) -> Floats:
        """The inverse of `place`."""
        heavy, components = np.divmod(labels, len(self._guarded.weights))
        apart = (u - self._guarded.centres[components]) / _HEAVY_WIDTH ** heavy[:, None]
        return _each_times(self._inverse_roots, components, apart)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws (count, D)."""
        labels = self.choose(count, rng)
        dof, normal = self.dof[labels], rng.standard_normal((count, len(self.local_root)))
        return self.place(labels, normal * np.sqrt(dof / rng.chisquare(dof))[:, None])

    @cached_property
    def _guarded(self) -> Components:
        weights, centres, roots = self.fitted
        centre, covariance = self.fitted.moments
        whole = _GUARD_WIDTH * covariance_root(covariance)
        return Components(
            np.concatenate([weights * (1 - sum(_GUARD_WEIGHTS)), _GUARD_WEIGHTS]),
            np.vstack([centres, centre, 0 * centre]),
            np.concatenate([roots, [whole, np.eye(len(centre))]]),
        )

    @cached_property
    def _label_weights(self) -> Floats:
        return np.outer([1 - _HEAVY_SHARE, _HEAVY_SHARE], self._guarded.weights).ravel()

    @cached_property
    def _inverse_roots(self) -> Floats:
        return np.asarray(np.linalg.inv(self._guarded.roots), dtype=float)

    @cached_property
    def _log_constants(self) -> Floats:
        size, volumes = len(self.local_root), self._guarded.log_volumes
        volumes = np.concatenate([volumes, volumes + size * np.log(_HEAVY_WIDTH)])
        gammas = gammaln((self.dof + size) / 2) - gammaln(self.dof / 2)
        return np.log(self._label_weights) + gammas - volumes - size / 2 * np.log(self.dof)


def _each_times(matrices: Floats, chosen: Ints, vectors: Floats) -> Floats:
    out = np.empty(vectors.shape)
    for k in set(chosen.tolist()):
        out[chosen == k] = vectors[chosen == k] @ matrices[k].T
    return out


def log_total(logs: Floats) -> Floats:
    """The logarithm of the sum over the first axis, from finite logarithms."""
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))


def covariance_root(covariance: Floats) -> Floats:
    """Lower roots of covariances (..., D, D) that rounding may have left singular."""
    identity = np.eye(covariance.shape[-1])
    definite = covariance * (1 + 1e-11 * identity) + 1e-28 * identity
    return np.asarray(np.linalg.cholesky(definite), dtype=float)
