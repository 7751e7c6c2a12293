"""A process for any number of runs, which predicts each point from the runs nearest to it.

An exact process on some of the runs gives the trend. What it leaves is predicted by the scaled
Vecchia approximation: kriging from the nearest runs, in coordinates divided by their lengths.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.laws.recurrences import RADIANS
from bayes_emul.emulators.members.moments import Moments, flat
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.kernels.kernel import Kernel
from bayes_emul.kernels.profiles import FAMILIES, fill_profile

_BLOCK_POINTS = 64
_FOURIER_FEATURES = 512
_DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Trend:
    """The mean of an exact process: a polynomial, plus `weights` on its kernel at `centres`."""

    basis: Basis
    terms: Terms
    coefficients: Floats
    kernel: Kernel
    centres: Floats
    weights: Floats

    def __call__(self, z: Floats) -> Floats:
        sums = [self.kernel.matrix(z[rows], self.centres) @ self.weights for rows in blocks(len(z))]
        return self.coefficients @ self.basis.columns(z, self.terms) + np.concatenate(sums)

    def slope(self, z: Floats, j: int) -> Floats:
        """Return the derivative (points,) with respect to input `j`."""
        polynomial = self.coefficients @ self.basis.slopes(z, self.terms, j)
        return polynomial + self.kernel.slope(z, self.centres, j) @ self.weights

    def coordinates(self, z: Floats) -> Floats:
        """Return points (n, D) whose Euclidean distances are the kernel's scaled distances."""
        kernel, placed, columns = self.kernel, self.kernel.place(z), [np.zeros((len(z), 0))]
        for j in kernel.active:
            own = placed[j, :, None]
            if kernel.categorical[j]:
                own = (own == np.arange(self.basis.contrasts.shape[2])) / np.sqrt(2)
            elif kernel.arrays.periodic[j]:
                own = np.hstack([np.cos(RADIANS * own), np.sin(RADIANS * own)]) / RADIANS
            columns.append(own / kernel.lengths[j])
        return np.hstack(columns)


class Kriging(NamedTuple):
    """B points' predictions from m runs each, under a process of variance 1.

    With `A` the runs' covariance and `r` their values, `weights` (B, m) give the `mean`, `solved`
    is `A^-1 r`, and `energy` is `r' A^-1 r / m`, the local estimate of the process's variance.
    `decays` (B, m + 1, m + 1) are the kernel's `-rho'(r) / r`, with the point first.
    """

    mean: Floats
    variance: Floats
    energy: Floats
    weights: Floats
    solved: Floats
    decays: Floats


def krige(family: str, offsets: Floats, values: Floats, noise: Floats) -> Kriging:
    """Predict from runs at `offsets` (B, m, D) from each point, with `values` and `noise`."""
    count = offsets.shape[1]
    points = np.pad(offsets, ((0, 0), (1, 0), (0, 0)))
    norms = np.einsum("bmd,bmd->bm", points, points)
    squares = np.maximum(norms[:, :, None] + norms[:, None] - 2 * points @ points.mT, 0.0)
    matrix, decays = np.empty((2, *squares.shape))
    flattened = squares.ravel(), squares.size, matrix.ravel(), decays.ravel()
    fill_profile(FAMILIES.index(family), 2.0, *flattened)
    covariance, cross = matrix[:, 1:, 1:], matrix[:, 0, 1:]
    np.einsum("bii->bi", covariance)[:] = 1.0 + noise
    solutions = np.linalg.solve(covariance, np.stack([cross, values], axis=-1))
    weights, solved = solutions[..., 0], solutions[..., 1]
    variance = np.maximum(1.0 - np.vecdot(weights, cross), 0.0)
    energy = np.vecdot(solved, values) / count
    return Kriging(np.vecdot(weights, values), variance, energy, weights, solved, decays)


@dataclass(frozen=True, eq=False)
class Vecchia(Member):
    """`trend`, plus the kriging of its `residuals` at the `neighbours` nearest of the `points`.

    Distances are between the trend's coordinates times `rates` (D,). `ratios` (n,) are the runs'
    noise over the process's variance. That variance is `gain * (energy + floor)`, which follows
    the size of the residuals nearby. Two points' errors have a squared-exponential correlation,
    of length `error_length`.
    """

    trend: Trend
    family: str
    rates: Floats
    points: Floats
    residuals: Floats
    ratios: Floats
    neighbours: int
    gain: float
    floor: float
    error_length: float
    nugget: float

    def mean(self, z: Floats) -> Floats:
        """Return the posterior mean, (points,)."""
        return self.trend(z) + self.correction(z)[0]

    def at(self, z: Floats) -> Moments:
        shift, sd = self.correction(flat(z))
        mean = (self.trend(flat(z)) + shift).reshape(z.shape[:2])
        return Moments(z, mean, kernels=((1.0, _Errors(self, flat(z), sd)),))

    def slopes(self, z: Floats, j: int) -> Moments:
        points = flat(z)
        slope = self.trend.slope(points, j) + self.difference(self.correction, points, j)[0]
        return replace(self.at(z), mean=slope.reshape(z.shape[:2]), along=j)

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """Return `count` posterior functions, whose errors are random Fourier series."""
        frequencies = rng.standard_normal((_FOURIER_FEATURES, len(self.rates))) / self.error_length
        amounts = rng.standard_normal((2, count, _FOURIER_FEATURES)) / np.sqrt(_FOURIER_FEATURES)

        def evaluate(z: Floats) -> Floats:
            (shift, sd), out = self.correction(z), np.empty((count, len(z)))
            for rows in blocks(len(z)):
                phases = frequencies @ self.scaled(z[rows]).T
                out[:, rows] = amounts[0] @ np.cos(phases) + amounts[1] @ np.sin(phases)
            return self.trend(z) + shift + sd * out

        return evaluate

    def scaled(self, z: Floats) -> Floats:
        """Return the coordinates (points, D) in which every length is 1."""
        return self.trend.coordinates(z) * self.rates

    def correction(self, z: Floats, nearest: Ints | None = None) -> Floats:
        """Return the mean and the sd (2, points) of the trend's residual, from `nearest` runs."""
        scaled, out = self.scaled(z), np.empty((2, len(z)))
        nearest = self._nearest(z) if nearest is None else nearest
        for rows in blocks(len(z)):
            near = nearest[rows]
            offsets = self._tree.data[near] - scaled[rows, None]
            local = krige(self.family, offsets, self.residuals[near], self.ratios[near])
            variance = self.gain * (local.energy + self.floor) * local.variance
            out[:, rows] = local.mean, np.sqrt(variance)
        return out

    def difference(self, function: Callable[[Floats, Ints], Floats], z: Floats, j: int) -> Floats:
        """Differentiate a function of points and their nearest runs, holding those runs fixed."""
        step = _DIFFERENCE_STEP * np.eye(z.shape[1])[j] * ~self.trend.kernel.categorical
        nearest = self._nearest(z)
        return (function(z + step, nearest) - function(z - step, nearest)) / (2 * _DIFFERENCE_STEP)

    def _nearest(self, z: Floats) -> Ints:
        return self._tree.query(self.scaled(z), range(1, self.neighbours + 1))[1]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.scaled(self.points))


@dataclass(frozen=True, eq=False)
class _Errors:
    """The covariance of a `Vecchia`'s errors. It remembers the `sd` at some `points`."""

    member: Vecchia
    points: Floats
    sd: Floats

    def diagonal(self, z: Floats) -> Floats:
        return self._sd(z) ** 2

    def matrices(self, a: Floats, b: Floats) -> Floats:
        left, right = (self._sd(flat(z)).reshape(z.shape[:2]) for z in (a, b))
        return left[:, :, None] * self._correlations(a, b) * right[:, None]

    def slope(self, a: Floats, b: Floats, j: int) -> Floats:
        def scaled_correlation(z: Floats, nearest: Ints) -> Floats:
            sd = self.member.correction(z, nearest)[1]
            return sd[:, None] * self._correlations(z[None], b[None])[0]

        return self.member.difference(scaled_correlation, a, j) * self._sd(b)

    def _sd(self, z: Floats) -> Floats:
        return self.sd if np.array_equal(z, self.points) else self.member.correction(z)[1]

    def _correlations(self, a: Floats, b: Floats) -> Floats:
        member, size = self.member, len(self.member.rates)
        kernel = Kernel.stationary("squared_exponential", np.full(size, member.error_length))
        return kernel.matrices(
            *(member.scaled(flat(z)).reshape(*z.shape[:2], size) for z in (a, b))
        )


def blocks(count: int) -> list[slice]:
    """Split `count` points into blocks whose matrices stay in the cache."""
    return [slice(start, start + _BLOCK_POINTS) for start in range(0, max(count, 1), _BLOCK_POINTS)]
