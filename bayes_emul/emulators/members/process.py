"""A fitted Student-t process: a polynomial trend, and optionally a kernel part around it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul._numerics.mixture import Mixture
from bayes_emul._numerics.triangular import pivoted_root, whiten_rows
from bayes_emul.basis.polynomials import Basis
from bayes_emul.emulators.members.fronts import FrontKernel
from bayes_emul.emulators.members.moments import Moments, flat, squares
from bayes_emul.emulators.members.protocol import Member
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
    kernel's diagonal, is the rounding error below which no variance is claimed. ``diagonal``
    (n,) is that of ``A``, from which a saved fit finds the factor again.
    """

    kernel: Kernel | FrontKernel
    points: Floats
    weights: Floats
    cholesky: Floats
    whitened_trend: Floats
    jitter: float
    diagonal: Floats


@dataclass(frozen=True, eq=False)
class Process(Member):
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

    def at(self, z: Floats) -> Moments:
        points, local = flat(z), self.local
        cross = None if local is None else local.kernel.matrix(points, local.points)
        moments = self._moments(z, self._columns(points), cross)
        if local is None:
            return moments
        prior = local.kernel.diagonal(points).reshape(z.shape[:2])
        overdrawn = np.maximum(squares(moments.roots[1][1]) - prior, 0.0)
        return replace(moments, rounding=self.scale_variance * (overdrawn + local.jitter * prior))

    def slopes(self, z: Floats, j: int) -> Moments:
        points, local = flat(z), self.local
        cross = None if local is None else local.kernel.slope(points, local.points, j)
        return replace(self._moments(z, self.basis.slopes(points, self.terms, j), cross), along=j)

    @property
    def joint_dof(self) -> float:
        return self.dof

    def mixture(self, z: Floats, noise: bool) -> Mixture:
        """The marginal law at each point, of a new run if ``noise`` and else of the function."""
        variance = self.variance(z) + (self.nugget if noise else 0.0)
        scale = np.sqrt(variance * (1 - 2 / self.dof))
        return Mixture(np.ones(1), self.mean(z)[None], scale[None], np.array([float(self.dof)]))

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        """Joint draws (count, m)."""
        if self.local is None:
            root = np.sqrt(self.scale_variance) * self._columns(z).T @ self.factor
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
        if len(kept) == 0:  # only rounding is unknown, so every path is the mean
            on_runs, trend = (
                np.tile(own, (count, 1)) for own in (local.weights, self.coefficients)
            )
            return local.points, on_runs, trend
        anchors = anchors[kept]
        draws = rng.standard_normal((len(kept), count)) * self._stretches(count, rng).T
        # A path is mean(z) + covariance(z, anchors) @ pulls, written out term by term.
        pulls = self.scale_variance * solve_triangular(root[kept], draws, lower=True, trans="T")
        trend, whitened = (root[0].T for _, root in self.at(anchors[None]).roots)
        shifts = self.factor @ (trend @ pulls)
        pushes = whitened @ pulls + local.whitened_trend @ shifts
        on_runs = local.weights - solve_triangular(local.cholesky, pushes, lower=True, trans="T").T
        centres = np.vstack([local.points, anchors])
        return centres, np.hstack([on_runs, pulls.T]), self.coefficients + shifts.T

    def _columns(self, z: Floats) -> Floats:
        return self.basis.columns(z, self.terms)

    def _moments(self, z: Floats, columns: Floats, cross: Floats | None) -> Moments:
        """From the trend's `columns` (K, points) and the kernel with the runs (points, n).

        The result is linear in both, so their derivatives give its own. `cross` is overwritten.
        """
        shape, variance, local = z.shape[:2], self.scale_variance, self.local
        mean, trend = self.coefficients @ columns, columns.T
        if local is None or cross is None:
            root = (trend @ self.factor).reshape(*shape, -1)
            return Moments(z, mean.reshape(shape), ((variance, root),))
        mean += cross @ local.weights
        whitened = whiten_rows(local.cholesky, cross)
        root = ((trend - whitened @ local.whitened_trend) @ self.factor).reshape(*shape, -1)
        roots = (variance, root), (-variance, whitened.reshape(*shape, -1))
        return Moments(z, mean.reshape(shape), roots, ((variance, local.kernel),))

    def _stretches(self, count: int, rng: np.random.Generator) -> Floats:
        """Factors (count, 1) of mean square 1 that turn Gaussian draws into Student-t ones."""
        if np.isinf(self.dof):
            return np.ones((count, 1))
        return np.sqrt((self.dof - 2) / rng.chisquare(self.dof, (count, 1)))

    def _blocks(self, count: int, width: int = 0) -> Iterator[slice]:
        width += len(self.terms) + (0 if self.local is None else len(self.local.points))
        step = max(_BLOCK_NUMBERS // max(width, 1), 1)
        return (slice(start, start + step) for start in range(0, count, step))


def _spread_like(points: Floats, kernel: Kernel | FrontKernel, rng: np.random.Generator) -> Floats:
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
