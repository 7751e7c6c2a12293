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
_MARGIN = 0.25  # of the range of the cheap output at the dear runs
_BLOCK_POINTS = 1_000
_ROUNDING = 1e-12


def link_features(cheap: Floats, z: Floats, seen: Floats) -> Floats:
    """(..., features) the powers of `cheap` (...), then the first few times each of `z`.

    Powers above the first stop growing a little beyond `seen`, the values at the dear runs.
    """
    return _features(_powers(cheap, seen)[0], z)


def _powers(cheap: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """(..., POWERS), and their derivatives."""
    margin, powers, cheap = _MARGIN * np.ptp(seen), np.arange(POWERS), cheap[..., None]
    held = np.where(powers > 1, cheap.clip(seen.min() - margin, seen.max() + margin), cheap)
    return held**powers, (held == cheap) * powers * held ** np.maximum(powers - 1, 0)


def _features(powers: Floats, z: Floats) -> Floats:
    tilted = powers[..., :TILTED_POWERS, None] * z[..., None, :]
    return np.concatenate([powers, tilted.reshape(*z.shape[:-1], -1)], axis=-1)


def quadratic_covariances(curvatures: Floats, a: Floats, b: Floats) -> Floats:
    """(B, m, n) of a random quadratic form, for `curvatures` (B or 1, inputs) and two batches."""
    return ((a * curvatures[:, None]) @ b.mT) ** 2


@dataclass(frozen=True, eq=False)
class _Discrepancy:
    """The covariance of a stationary process plus a quadratic form."""

    kernel: Kernel
    variance: float
    curvatures: Floats

    def matrices(self, a: Floats, b: Floats) -> Floats:
        quadratic = quadratic_covariances(self.curvatures[None], a, b)
        return self.variance * self.kernel.matrices(a, b) + quadratic

    def diagonal(self, z: Floats) -> Floats:
        return self.variance + (z**2 @ self.curvatures) ** 2

    def slope(self, a: Floats, b: Floats, j: int) -> Floats:
        quadratic = 2 * ((a * self.curvatures) @ b.T) * self.curvatures[j] * b[:, j]
        return self.variance * self.kernel.slope(a, b, j) + quadratic


@dataclass(frozen=True, eq=False)
class Linked(Member):
    """An equal mixture of K Gaussian processes, each given the dear runs `y` (n,) at `points`.

    Before those runs, each is the sum of four independent parts: one of the `factors` (K,), which
    is Kennedy and O'Hagan's rho, times `cheap`; `link_features` of that emulator's mean, whose
    coefficients have the sds `feature_sds` (K, features); a quadratic form with the `curvatures`
    (K, inputs); and a process with one of the `kernels` and `variances` (K,). The runs' errors
    have the variances `nuggets` (K,). Paths are drawn exactly at the `anchors`.
    """

    cheap: Member
    factors: Floats
    feature_sds: Floats
    curvatures: Floats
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
        return self._mixed(*self._processes_at(z))

    def slopes(self, z: Floats, j: int) -> Moments:
        cheap = self.cheap.slopes(z, j)
        powers, rises = _powers(self.cheap.at(z).mean, self._seen.mean)
        features = _features(rises * cheap.mean[..., None], z)
        features[..., POWERS + j :: z.shape[-1]] += powers[..., :TILTED_POWERS]
        crosses = [each.slope(flat(z), self.points, j) for each in self._discrepancies]
        return self._mixed(cheap, self._processes(cheap, features, crosses))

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

    def run_weights(self, z: Floats) -> Floats:
        """(B, S, n) each dear run's weight in the mean at a batch, times the factor."""
        _, parts = self._processes_at(z)
        pairs = zip(parts, self.factors[:, None, None] * self._whitenings, strict=True)
        total = sum(part.roots[1][1] @ whitening for part, whitening in pairs)
        return np.divide(total, len(parts))

    @cached_property
    def cheap_precision(self) -> Floats:
        """(n, n) the precision with which the dear runs measure the level below at `points`."""
        scaled = flat(self.factors[:, None, None] * self._whitenings)
        return scaled.T @ scaled / len(self.factors)

    def held_out(self) -> tuple[Floats, Floats]:
        """Each dear run's error (n,) when predicted from the others, and that error's sd.

        A run has helped to choose the K processes, so each is weighted against it.
        """
        precisions = np.sum(self._whitenings**2, axis=1)
        errors = np.einsum("kmn,km->kn", self._whitenings, self._whitened) / precisions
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
        seen = self._seen.mean
        return link_features(seen, self.points[None], seen) * self.feature_sds[:, None]

    @cached_property
    def _discrepancies(self) -> list[_Discrepancy]:
        return list(map(_Discrepancy, self.kernels, self.variances, self.curvatures, strict=True))

    @cached_property
    def _whitenings(self) -> Floats:
        """(K, n, n) inverses of the Cholesky factors of the runs' covariances."""
        z = self.points[None]
        smooth = np.concatenate([each.matrices(z, z) for each in self._discrepancies])
        smooth += self.factors[:, None, None] ** 2 * self._seen.covariance()
        covariances = run_covariances(self._seen_features, smooth, self.nuggets)
        return np.linalg.inv(np.linalg.cholesky(covariances))

    @cached_property
    def _whitened(self) -> Floats:
        """(K, n) the runs less their prior means, whitened."""
        residuals = self.y - self.factors[:, None] * self._seen.mean
        return np.einsum("kmn,kn->km", self._whitenings, residuals)

    def _processes_at(self, z: Floats) -> tuple[Moments, list[Moments]]:
        cheap = self.cheap.at(z)
        crosses = [each.matrices(flat(z)[None], self.points[None]) for each in self._discrepancies]
        return cheap, self._processes(cheap, link_features(cheap.mean, z, self._seen.mean), crosses)

    def _processes(self, cheap: Moments, features: Floats, crosses: list[Floats]) -> list[Moments]:
        """Each process's moments, without the covariance that it inherits a priori.

        They are linear in the arguments, whose derivatives therefore give their own.
        """
        inherited, parts = cheap.covariance(self._seen), []
        for k, (factor, cross) in enumerate(zip(self.factors, crosses, strict=True)):
            scaled = features * self.feature_sds[k]
            covariance = scaled @ self._seen_features[k].T + factor**2 * inherited
            explained = (covariance + cross.reshape(covariance.shape)) @ self._whitenings[k].T
            mean = factor * cheap.mean + explained @ self._whitened[k]
            roots, kernels = ((1.0, scaled), (-1.0, explained)), ((1.0, self._discrepancies[k]),)
            parts.append(Moments(cheap.z, mean, roots, kernels, along=cheap.along))
        return parts

    def _mixed(self, cheap: Moments, parts: list[Moments]) -> Moments:
        share = float(np.mean(self.factors**2))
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
