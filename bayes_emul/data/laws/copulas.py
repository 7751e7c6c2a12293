"""Joint laws with any margins, whose dependence is that of a Gaussian or a mixture of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import erfc, exp, inf, log, pi, sqrt
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import compiled, inner
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws.conversion import as_distribution
from bayes_emul.data.laws.joint import JointLaw, held_mask, shared_out
from bayes_emul.data.laws.kinds import Distribution

JITTER = 1e-12
"""Added to the latent variances, so that a correlation of exactly 1 can be factorised."""
_FARTHEST_SCORE = 8.0
_TABLE_SCORES = np.linspace(-7.0, 7.0, 2801)


@dataclass(frozen=True, eq=False)
class MixtureCopula(JointLaw):
    """Each value is its margin's quantile at the rank of one coordinate of a latent vector.

    That vector follows a mixture of Gaussians, with `weights` (K,), `means` (K, margins) and
    `covariances` (K, margins, margins). With a `total`, each row is then scaled to add up to it.
    """

    margins: tuple[Distribution, ...]
    weights: Floats
    means: Floats
    covariances: Floats
    total: float | None = None

    def from_normal(self, scores: Floats) -> Floats:
        flat = np.array(scores, dtype=float, order="C").reshape(-1, self.dimension)
        if len(self.weights) == 1:
            latent = self.means[0] + flat @ self._roots[0].T
        else:
            latent = _unfold(np.array(self.weights), np.array(self.means), self._roots, flat)
        values = np.column_stack([self._values(j, column) for j, column in enumerate(latent.T)])
        if self.total is not None:
            values = shared_out(values, np.zeros(values.shape, bool), self.total)
        return values.reshape(np.shape(scores))

    def redrawn(
        self, values: Floats, order: Ints, kept: Ints, scores: Floats, rng: np.random.Generator
    ) -> Floats:
        """A Cholesky factor in each row's order gives all of that row's conditional laws."""
        latent = np.column_stack([self._latent(j, v, rng) for j, v in enumerate(values.T)])
        latent, scores = (np.take_along_axis(each, order, axis=1) for each in (latent, scores))
        distinct = order[:1] if (order == order[0]).all() else order
        roots = np.linalg.cholesky(self._jittered[:, distinct[:, :, None], distinct[:, None]])
        roots = np.broadcast_to(roots, (len(roots), *order.shape, order.shape[1]))
        means, points = self.means[:, order], np.arange(len(order))
        shocks = latent - means
        for j in range(kept.max()):
            shocks[..., j] -= np.einsum("cni,cni->cn", roots[..., j, :j], shocks[..., :j])
            shocks[..., j] /= roots[..., j, j]
        costs = shocks**2 / 2 + np.log(np.diagonal(roots, axis1=2, axis2=3))
        quantiles, drawn = rng.random(len(order)), np.empty((len(kept), *order.shape))
        for row, count in zip(drawn, kept, strict=True):
            odds = np.log(self.weights)[:, None] - costs[..., :count].sum(axis=-1)
            own = np.sum(np.cumsum(softmax(odds, axis=0), axis=0)[:-1] < quantiles, axis=0), points
            mixed = np.hstack([shocks[own][:, :count], scores[:, count:]])
            np.put_along_axis(
                row, order, means[own] + np.einsum("nij,nj->ni", roots[own], mixed), 1
            )
        for j, margin in enumerate(self.margins):
            column = drawn[..., j]
            # A table is far quicker than most quantile functions, but would blur levels.
            exact = margin.discrete
            column[:] = self._values(j, column) if exact else np.interp(column, *self._tables[j])
        held = held_mask(order, kept)
        drawn = np.where(held, values, drawn)
        return drawn if self.total is None else shared_out(drawn, held, self.total)

    def describe(self) -> str:
        whole = "" if self.total is None else f", adding up to {self.total:g}"
        return f"their own margins and dependence{whole}"

    def log_density(self, scores: Floats) -> Floats:
        """The copula's log density at the margins' normal `scores` (points, margins)."""
        latent = np.column_stack([self._latent_at(j, each) for j, each in enumerate(scores.T)])
        sds = self._sds[:, None]
        alone = -0.5 * ((latent - self.means[:, None]) / sds) ** 2 - np.log(sds)
        together = component_log_densities(latent, self.means, self._jittered)
        odds, add = np.log(self.weights)[:, None], np.logaddexp.reduce
        return np.asarray(add(odds + together) - add(odds[..., None] + alone).sum(axis=1), float)

    @cached_property
    def _jittered(self) -> Floats:
        return self.covariances + JITTER * np.eye(self.means.shape[1])

    @cached_property
    def _roots(self) -> Floats:
        return np.linalg.cholesky(self._jittered).astype(float)

    @cached_property
    def _sds(self) -> Floats:
        return np.linalg.norm(self._roots, axis=2)

    @cached_property
    def _tables(self) -> list[tuple[Floats, Floats]]:
        """For each margin, rising latent values and the values that they stand for."""
        return [
            (self._latent_at(j, _TABLE_SCORES), margin.from_normal(_TABLE_SCORES))
            for j, margin in enumerate(self.margins)
        ]

    def _scores(self, j: int, latent: Floats) -> Floats:
        """The normal scores of one latent coordinate under its own law."""
        apart = (latent[..., None] - self.means[:, j]) / self._sds[:, j]
        if len(self.weights) == 1:
            return apart[..., 0]
        below, above = ndtr(apart) @ self.weights, ndtr(-apart) @ self.weights
        scores = np.sign(above - below) * ndtri(np.minimum(below, above))
        return np.clip(scores, -_FARTHEST_SCORE, _FARTHEST_SCORE)

    def _values(self, j: int, latent: Floats) -> Floats:
        return self.margins[j].from_normal(self._scores(j, latent))

    def _latent_at(self, j: int, scores: Floats) -> Floats:
        grid = np.sort(self.means[:, j] + self._sds[:, j] * _TABLE_SCORES[::10, None], axis=None)
        return np.interp(scores, self._scores(j, grid), grid)

    def _latent(self, j: int, values: Floats, rng: np.random.Generator) -> Floats:
        """A latent value for each of `values`. An atom stands for a whole range of them."""
        margin = self.margins[j]
        if not (margin.discrete or margin.mixed):
            return np.interp(values, *self._tables[j][::-1])
        just_under = values - 1e-9 * np.abs(values) - 1e-300
        below, upto = margin.cdf(just_under), margin.cdf(values)
        return self._latent_at(j, ndtri(below + rng.random(len(values)) * (upto - below)))


class Copula(MixtureCopula):
    """Inputs with any `margins`, tied by the `correlation` of their normal scores.

    `correlation` is a matrix, or one number for every pair.

    >>> inputs = {("load", "gap"): Copula([(3.8, 5.5), scipy.stats.lognorm(0.2)], 0.6)}
    """

    def __init__(self, margins: Sequence[Any], correlation: Any) -> None:
        if not isinstance(margins, list | tuple) or len(margins) < 2:
            raise DataError("A Copula takes a list of two or more laws, and their correlation.")
        laws = tuple(as_distribution(law, f"margin {j + 1}") for j, law in enumerate(margins))
        matrix = _checked_correlation(correlation, len(laws))
        super().__init__(laws, np.ones(1), np.zeros((1, len(laws))), matrix[None])

    @property
    def correlation(self) -> Floats:
        """The correlation matrix of the normal scores."""
        return self.covariances[0]

    def describe(self) -> str:
        pairs = self.correlation[np.triu_indices(self.dimension, 1)]
        low, high = f"{pairs.min():.3g}", f"{pairs.max():.3g}"
        tied = f"correlation {low}" if low == high else f"correlations from {low} to {high}"
        return f"{', '.join(margin.describe() for margin in self.margins)}, with {tied}"


def _checked_correlation(correlation: Any, size: int) -> Floats:
    remedy = f"Give a symmetric {size} by {size} matrix with ones on its diagonal, or one number."
    try:
        matrix = np.array(correlation, dtype=float)
    except TypeError, ValueError:
        raise DataError(f"The correlation is {correlation!r}. {remedy}") from None
    if matrix.ndim == 0:
        matrix = np.where(np.eye(size), 1.0, matrix)
    square = matrix.shape == (size, size)
    if not (square and np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
        raise DataError(f"The correlation is {matrix.tolist()}. {remedy}")
    variances, axes = np.linalg.eigh(matrix)
    if not variances[0] > -1e-8:
        raise DataError(
            f"No inputs can have the correlations {matrix.tolist()}: the matrix is not positive "
            "semi-definite. Keep each between -1 and 1, and consistent with the others."
        )
    return matrix if variances[0] > JITTER else (axes * np.maximum(variances, 0.0)) @ axes.T


def component_log_densities(points: Floats, means: Floats, covariances: Floats) -> Floats:
    """(K, points) Gaussian log densities, without their constant."""
    roots = np.linalg.cholesky(covariances)
    shocks = (points - means[:, None]) @ np.linalg.inv(roots).mT
    volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return -0.5 * np.einsum("cnj,cnj->cn", shocks, shocks) - volumes


@compiled
def _unfold(weights: Floats, means: Floats, roots: Floats, scores: Floats) -> Floats:
    """Rosenblatt's map: each latent coordinate is a quantile of its law given the earlier ones."""
    count, size = means.shape
    latent, shocks = np.empty(scores.shape), np.empty((count, size))
    odds, shares, centres, sds = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for i in range(len(scores)):
        for c in range(count):
            odds[c] = log(weights[c])
        for j in range(size):
            # An upper quantile is found as a lower one of the mirror image, where it is accurate.
            sign, best, total = -1.0 if scores[i, j] > 0 else 1.0, -inf, 0.0
            for c in range(count):
                best = max(best, odds[c])
            for c in range(count):
                centre = means[c, j]
                for k in range(j):
                    centre += roots[c, j, k] * shocks[c, k]
                shares[c], centres[c], sds[c] = exp(odds[c] - best), sign * centre, roots[c, j, j]
                total += shares[c]
            found = _lower_quantile(shares, total, centres, sds, sign * scores[i, j])
            latent[i, j] = sign * found
            for c in range(count):
                shocks[c, j] = sign * (found - centres[c]) / sds[c]
                odds[c] -= shocks[c, j] ** 2 / 2 + log(sds[c])
    return latent


@inner
def _lower_quantile(
    shares: Floats, total: float, centres: Floats, sds: Floats, score: float
) -> float:
    """Newton's method, kept between the components' own quantiles."""
    low, high, target = inf, -inf, total * erfc(-score / sqrt(2.0)) / 2
    for c in range(len(shares)):
        low, high = min(low, centres[c] + sds[c] * score), max(high, centres[c] + sds[c] * score)
    point = (low + high) / 2
    for _ in range(100):
        excess, density = -target, 1e-300
        for c in range(len(shares)):
            apart = (point - centres[c]) / sds[c]
            excess += shares[c] * erfc(-apart / sqrt(2.0)) / 2
            density += shares[c] * exp(-(apart**2) / 2) / (sqrt(2 * pi) * sds[c])
        if abs(excess) <= 1e-13 * target:
            break
        low, high = (low, point) if excess > 0 else (point, high)
        point -= excess / density
        if not low < point < high:
            point = (low + high) / 2
    return point
