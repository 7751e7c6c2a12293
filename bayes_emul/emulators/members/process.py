"""A fitted Student-t process: a polynomial trend, and optionally a kernel part around it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul._numerics.mixture import Mixture
from bayes_emul._numerics.triangular import whiten_rows
from bayes_emul.basis.polynomials import Basis
from bayes_emul.kernels.kernel import Kernel

# Points are taken in blocks whose matrices hold about this many numbers.
_BLOCK_NUMBERS = 2_000_000
_ANCHORS = 800


@dataclass(frozen=True, eq=False)
class Local:
    """The kernel part of a process, conditioned on n runs.

    With ``A`` the kernel matrix of ``points`` (n, d) plus the nugget, ``cholesky`` is its lower
    factor ``L``, ``weights`` (n,) is ``A^-1`` times the runs' residuals from the trend, and
    ``whitened_trend`` (n, K) is ``L^-1`` times the trend's columns. ``jitter``, relative to the
    kernel's diagonal, is the rounding error below which no variance is claimed.
    """

    kernel: Kernel
    points: Floats
    weights: Floats
    cholesky: Floats
    whitened_trend: Floats
    jitter: float

    def whiten(self, z: Floats) -> Floats:
        """``L^-1 k(points, z)``, (n, m)."""
        return whiten_rows(self.cholesky, self.kernel.matrix(z, self.points)).T


@dataclass(frozen=True, eq=False)
class Process:
    """A Student-t process with ``dof`` degrees of freedom (inf: Gaussian).

    The trend has ``terms`` (K, d), whose coefficients have mean ``coefficients`` (K,) and
    covariance ``scale_variance * factor @ factor.T``. ``scale_variance`` and ``nugget`` are true
    variances, not the squares of Student-t scales. A nugget of NaN means that the method has no
    estimate of its own error. Points ``z`` are (m, d) and standardised.
    """

    basis: Basis
    terms: Terms
    coefficients: Floats
    factor: Floats
    scale_variance: float
    nugget: float
    dof: float
    local: Local | None = None

    def mean(self, z: Floats) -> Floats:
        """The posterior mean (m,)."""
        out = np.empty(len(z))
        for rows in self._blocks(len(z)):
            out[rows] = self.coefficients @ self._columns(z[rows])
            if self.local is not None:
                out[rows] += (
                    self.local.kernel.matrix(z[rows], self.local.points) @ self.local.weights
                )
        return out

    def variance(self, z: Floats) -> Floats:
        """The latent function's posterior variance (m,), never negative."""
        out = np.empty(len(z))
        for rows in self._blocks(len(z)):
            whitened, trend = self._parts(z[rows])
            out[rows] = np.einsum("km,km->m", trend, trend) + self._unexplained(z[rows], whitened)
        return self.scale_variance * out

    def covariance(self, z: Floats) -> Floats:
        """The latent function's posterior covariance (m, m)."""
        whitened, trend = self._parts(z)
        out = trend.T @ trend
        if self.local is not None:
            unexplained = self.local.kernel.matrix(z, z) - whitened.T @ whitened
            np.fill_diagonal(unexplained, self._unexplained(z, whitened))
            out += unexplained
        return self.scale_variance * out

    def mixture(self, z: Floats, noise: bool) -> Mixture:
        """The marginal law at each point, of a new run if ``noise`` and else of the function."""
        variance = self.variance(z) + (self.nugget if noise else 0.0)
        scale = np.sqrt(variance * (1 - 2 / self.dof))
        return Mixture(np.ones(1), self.mean(z)[None], scale[None], np.array([float(self.dof)]))

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        """Joint draws (count, m)."""
        if self.local is None:
            root = np.sqrt(self.scale_variance) * self._parts(z)[1].T
        else:
            root, _ = pivoted_root(self.covariance(z), 0.0)
        deviations = rng.standard_normal((count, root.shape[1])) @ root.T
        if noise:
            deviations += np.sqrt(self.nugget) * rng.standard_normal((count, len(z)))
        return self.mean(z) + self._stretches(count, rng) * deviations

    def coefficient_draws(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Terms, Floats] | None:
        """The terms and draws (count, K) of their coefficients; None if there is a kernel part."""
        if self.local is not None:
            return None
        deviations = rng.standard_normal((count, self.factor.shape[1])) @ self.factor.T
        stretches = np.sqrt(self.scale_variance) * self._stretches(count, rng)
        return self.terms, self.coefficients + stretches * deviations

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """``count`` posterior functions, as one map from points to values (count, m).

        With a kernel part they are drawn exactly at anchor points spread over the runs' region
        and interpolated between those (Oakley and O'Hagan's method).
        """
        if self.local is None:
            _, coefficients = self.coefficient_draws(count, rng) or (None, np.empty(0))
            return lambda z: coefficients @ self._columns(z)
        kernel = self.local.kernel
        centres, weights, coefficients = self._anchored_draws(self.local, count, rng)

        def evaluate(z: Floats) -> Floats:
            out = np.empty((count, len(z)))
            for rows in self._blocks(len(z), len(centres)):
                out[:, rows] = coefficients @ self._columns(z[rows])
                out[:, rows] += weights @ kernel.matrix(z[rows], centres).T
            return out

        return evaluate

    def _anchored_draws(
        self, local: Local, count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Kernel centres, and each path's weights on them and trend coefficients."""
        anchors = _spread_like(local.points, local.kernel, rng)
        rounding = 4 * local.jitter * local.kernel.diagonal(anchors).max()
        root, kept = pivoted_root(self.covariance(anchors), rounding * self.scale_variance)
        anchors = anchors[kept]
        draws = rng.standard_normal((len(kept), count)) * self._stretches(count, rng).T
        # A path is mean(z) + covariance(z, anchors) @ pulls, written out term by term.
        pulls = self.scale_variance * solve_triangular(root[kept], draws, lower=True, trans="T")
        whitened, trend = self._parts(anchors)
        shifts = self.factor @ (trend @ pulls)
        pushes = whitened @ pulls + local.whitened_trend @ shifts
        on_runs = local.weights - solve_triangular(local.cholesky, pushes, lower=True, trans="T").T
        centres = np.vstack([local.points, anchors])
        return centres, np.hstack([on_runs, pulls.T]), self.coefficients + shifts.T

    def _columns(self, z: Floats) -> Floats:
        return self.basis.columns(z, self.terms)

    def _parts(self, z: Floats) -> tuple[Floats, Floats]:
        """The whitened kernel columns (n, m), and a root (F, m) of the trend's covariance."""
        if self.local is None:
            return np.empty((0, len(z))), self.factor.T @ self._columns(z)
        whitened = self.local.whiten(z)
        return whitened, self.factor.T @ (self._columns(z) - self.local.whitened_trend.T @ whitened)

    def _unexplained(self, z: Floats, whitened: Floats) -> Floats:
        """The part (m,) of the kernel's diagonal that the runs leave."""
        if self.local is None:
            return np.zeros(len(z))
        prior = self.local.kernel.diagonal(z)
        left = prior - np.einsum("nm,nm->m", whitened, whitened)
        return np.maximum(left, 0.0) + self.local.jitter * prior

    def _stretches(self, count: int, rng: np.random.Generator) -> Floats:
        """Factors (count, 1) of mean square 1 that turn Gaussian draws into Student-t ones."""
        if np.isinf(self.dof):
            return np.ones((count, 1))
        return np.sqrt((self.dof - 2) / rng.chisquare(self.dof, (count, 1)))

    def _blocks(self, count: int, width: int = 0) -> Iterator[slice]:
        width += len(self.terms) + (0 if self.local is None else len(self.local.points))
        step = max(_BLOCK_NUMBERS // max(width, 1), 1)
        return (slice(start, start + step) for start in range(0, count, step))


def pivoted_root(covariance: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """A root (m, rank) of a covariance that may be singular, and its pivots (rank,).

    ``root[pivots]`` is lower triangular. Variance below ``tolerance`` is left out.
    """
    if len(covariance) == 0 or covariance.diagonal().max() <= tolerance:
        return np.empty((len(covariance), 0)), np.empty(0, dtype=np.int64)
    floor = 1e-14 * covariance.diagonal().max()
    packed, order, rank, _ = dpstrf(covariance, tol=max(tolerance, floor), lower=True)
    root = np.empty((len(covariance), rank))
    root[order - 1] = np.tril(packed)[:, :rank]
    return root, order[:rank].astype(np.int64) - 1


def _spread_like(points: Floats, kernel: Kernel, rng: np.random.Generator) -> Floats:
    """A Latin hypercube whose margins follow the runs', and reach one gap beyond them."""
    count, size = points.shape
    anchors = np.empty((_ANCHORS, size))
    for j, column in enumerate(np.sort(points, axis=0).T):
        ranks = (rng.permutation(_ANCHORS) + rng.random(_ANCHORS)) / _ANCHORS
        if kernel.categorical[j]:
            anchors[:, j] = column[(ranks * count).astype(int)]
        else:
            gap = 2 * np.ptp(column) / count
            knots = np.concatenate([[column[0] - gap], column, [column[-1] + gap]])
            anchors[:, j] = np.interp(ranks, np.linspace(0, 1, count + 2), knots)
    return anchors
