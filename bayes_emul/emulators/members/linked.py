"""A dear simulator as a function of a cheaper one's emulator, plus a discrepancy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.triangular import pivoted_root
from bayes_emul.emulators.members.moments import Moments, flat
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.kernels.kernel import Kernel

POWERS = 5
"""The link has the powers of the cheap output below this."""
TILTED_POWERS = 3
"""Those below this are also multiplied by each input."""
_BLOCK_POINTS = 1_000
_ROUNDING = 1e-12


def link_features(cheap: Floats, z: Floats) -> Floats:
    """(..., features) the powers of `cheap` (...), then the first few times each of `z`."""
    return _features(cheap[..., None] ** np.arange(POWERS), z)


def _features(powers: Floats, z: Floats) -> Floats:
    tilted = powers[..., :TILTED_POWERS, None] * z[..., None, :]
    return np.concatenate([powers, tilted.reshape(*z.shape[:-1], -1)], axis=-1)


@dataclass(frozen=True, eq=False)
class Linked(Member):
    """An equal mixture of K Gaussian processes, each given the dear runs `y` (n,) at `points`.

    Before those runs, each is the sum of three independent parts: `link_features` of the mean of
    `cheap`, whose coefficients have the sds `feature_sds` (K, features); `slope` times that
    emulator's own error; and a process with one of the `kernels` and `variances` (K,). The runs'
    errors have the variances `nuggets` (K,). Paths are drawn exactly at the `anchors`.
    """

    cheap: Member
    slope: float
    feature_sds: Floats
    kernels: tuple[Kernel, ...]
    variances: Floats
    nuggets: Floats
    points: Floats
    y: Floats
    anchors: Floats

    @property
    def nugget(self) -> float:  # type: ignore[override]
        """The variance of a new run about the latent function."""
        return float(self.nuggets.mean())

    def at(self, z: Floats) -> Moments:
        cheap = self.cheap.at(z)
        crosses = [kernel.matrix(flat(z), self.points) for kernel in self.kernels]
        return self._posterior(cheap, link_features(cheap.mean, z), crosses)

    def slopes(self, z: Floats, j: int) -> Moments:
        cheap, mean = self.cheap.slopes(z, j), self.cheap.at(z).mean[..., None]
        powers = np.arange(POWERS)
        rises = powers * mean ** np.maximum(powers - 1, 0) * cheap.mean[..., None]
        features = _features(rises, z)
        features[..., POWERS + j :: z.shape[-1]] += mean ** powers[:TILTED_POWERS]
        crosses = [kernel.slope(flat(z), self.points, j) for kernel in self.kernels]
        return self._posterior(cheap, features, crosses)

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        covariance = self.covariance(self.anchors)
        root, kept = pivoted_root(covariance, 1e-6 * covariance.diagonal().max() + _ROUNDING)
        draws = rng.standard_normal((len(kept), count))
        pulls = solve_triangular(root[kept], draws, lower=True, trans="T")
        anchors = self.at(self.anchors[None, kept])

        def evaluate(z: Floats) -> Floats:
            blocks = (
                self.at(some[None]) for some in np.array_split(z, 1 + len(z) // _BLOCK_POINTS)
            )
            return np.hstack([at.mean + (at.covariance(anchors)[0] @ pulls).T for at in blocks])

        return evaluate

    def held_out(self) -> tuple[Floats, Floats]:
        """Each dear run's error (n,) when predicted from the others, and that error's sd.

        A run has helped to choose the K processes, so each is weighted against it.
        """
        precisions = np.sum(self._whitenings**2, axis=1)
        errors = np.einsum("kmn,km->kn", self._whitenings, self._whitenings @ self.y) / precisions
        surprises = (errors**2 * precisions - np.log(precisions)) / 2
        weights = np.exp(surprises - surprises.max(axis=0))
        error = np.average(errors, axis=0, weights=weights)
        return error, np.sqrt(np.average(1 / precisions + (errors - error) ** 2, 0, weights))

    @cached_property
    def _seen(self) -> Moments:
        return self.cheap.at(self.points[None])

    @cached_property
    def _seen_features(self) -> Floats:
        """(K, n, features), each times its coefficient's sd."""
        return link_features(self._seen.mean, self.points[None]) * self.feature_sds[:, None]

    @cached_property
    def _whitenings(self) -> Floats:
        """(K, n, n) inverses of the Cholesky factors of the runs' covariances."""
        kernels = np.array([kernel.matrix(self.points, self.points) for kernel in self.kernels])
        smooth = self.variances[:, None, None] * kernels + self.slope**2 * self._seen.covariance()
        covariances = run_covariances(self._seen_features, smooth, self.nuggets)
        return np.linalg.inv(np.linalg.cholesky(covariances))

    def _posterior(self, cheap: Moments, features: Floats, crosses: list[Floats]) -> Moments:
        """Linear in its arguments, so that their derivatives give its own."""
        share, parts = self.slope**2, []
        inherited = share * cheap.covariance(self._seen)
        for k, cross in enumerate(crosses):
            scaled = features * self.feature_sds[k]
            covariance = scaled @ self._seen_features[k].T + inherited
            covariance += self.variances[k] * cross.reshape(covariance.shape)
            explained = covariance @ self._whitenings[k].T
            roots, kernels = (
                ((1.0, scaled), (-1.0, explained)),
                ((self.variances[k], self.kernels[k]),),
            )
            mean = explained @ (self._whitenings[k] @ self.y)
            parts.append(Moments(cheap.z, mean, roots, kernels, along=cheap.along))
        mixed = Moments.mixed(parts, np.full(len(parts), 1 / len(parts)), 1.0)
        return replace(
            mixed,
            roots=(*mixed.roots, *((share * weight, root) for weight, root in cheap.roots)),
            kernels=(*mixed.kernels, *((share * weight, each) for weight, each in cheap.kernels)),
            rounding=share * cheap.rounding + _ROUNDING,
        )


def run_covariances(features: Floats, smooth: Floats, nuggets: Floats) -> Floats:
    """(K, n, n) from the scaled features (K, n, F), the other smooth parts, and nuggets (K,)."""
    total = features @ features.mT + smooth
    diagonals = np.einsum("kii->ki", total)
    diagonals += nuggets[:, None] + _ROUNDING * diagonals.max(axis=1, keepdims=True)
    return total
