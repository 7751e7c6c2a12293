"""The marginal likelihood of a kernel, with the trend and the variance integrated out.

The runs have covariance ``variance * A``, where ``A = K + ratio * R`` and the diagonal ``R`` holds
their relative noise, around a trend ``H`` whose q coefficients have a flat prior. With
``P = A^-1 - A^-1 H (H' A^-1 H)^-1 H' A^-1``, minus twice the log likelihood is
``log|A| + log|H' A^-1 H| + (n - q) log(y' P y)``, up to a constant.

The last hyperparameter is the log of ``ratio``. When the nugget's own variance is fixed, the
variance cannot be integrated out, and the last hyperparameter is its logarithm instead.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul._numerics.triangular import factorise_in_place, invert_in_place, whiten_rows
from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.members.process import Local, Process
from bayes_emul.emulators.members.surrogate import LEAST_NUGGET
from bayes_emul.emulators.methods.classical import FEWEST_DOF, NOISE_FLOOR
from bayes_emul.emulators.methods.gaussian_process.derivatives import differentiate, fill_triangle
from bayes_emul.emulators.methods.gaussian_process.hyperparameters import Structure
from bayes_emul.kernels.kernel import Kernel

_CANCELLING = 1e8


@dataclass(frozen=True, eq=False)
class Data:
    """Runs ``z`` (n, d) and ``y`` (n,), the trend's columns (n, q), and a fixed nugget or None."""

    z: Floats
    y: Floats
    trend: Floats
    nugget: float | None
    margin: float = 1.0
    relative_noise: Floats | float = 1.0

    def subset(self, rows: Ints) -> Data:
        noise = np.broadcast_to(self.relative_noise, self.y.shape)[rows]
        z, y, trend = self.z[rows], self.y[rows], self.trend[rows]
        return replace(self, z=z, y=y, trend=trend, relative_noise=noise)

    @property
    def spare(self) -> int:
        """The runs that are left once the trend is fitted, n - q."""
        return len(self.y) - self.trend.shape[1]

    @property
    def jitter(self) -> float:
        """The least share of the diagonal that outweighs the rounding error in ``K``."""
        return self.margin * 1e-14 * max(1.0, len(self.y) / 250)


@dataclass(eq=False)
class Fit:
    """The runs conditioned on one hyperparameter vector; ``cost`` is minus its log posterior.

    ``matrix`` holds the lower triangle of ``K`` with its jitter, and ``upper`` the factor
    ``L'`` of ``A``. ``L^-1 H = directions @ triangle``, and ``residuals`` is ``L' P y``.
    """

    data: Data
    structure: Structure
    vector: Floats
    kernel: Kernel
    matrix: Floats
    upper: Floats
    directions: Floats
    triangle: Floats
    projection: Floats
    residuals: Floats
    ratio: float
    variance: float
    misfit: float
    cost: float
    _precision_diagonal: Floats | None = None

    @property
    def weights(self) -> Floats:
        """``P y``, (n,)."""
        return blas.dtrsv(self.upper, self.residuals)

    def precision(self) -> Floats:
        """The lower triangle of ``P``, (n, n)."""
        inverse = invert_in_place(self.upper.T.copy()).T
        if self.directions.size:
            spread = blas.dtrsm(1.0, self.upper, self.directions)
            inverse = blas.dsyrk(-1.0, spread, beta=1.0, c=inverse, overwrite_c=True)
        return inverse.T

    @cached_property
    def curvature(self) -> tuple[Floats, Floats]:
        """The cost's gradient in the free hyperparameters, and a positive definite Hessian."""
        gradient, information = self.information(*self.derivatives(self.precision()))
        gradient += self.structure.penalty(self.vector)[1]
        return gradient, information + self.structure.prior_precision

    def information(self, traces: Floats, actions: Floats) -> tuple[Floats, Floats]:
        """Return the misfit's gradient and Hessian, from what `derivatives` gives.

        The Hessian is the average information (Gilmour, Thompson and Cullis),
        ``(dA_a P y)' P (dA_b P y) / 2 variance``, which costs little beyond the gradient.
        """
        whitened = whiten_rows(self.upper.T, actions).T
        whitened -= self.directions @ (self.directions.T @ whitened)
        gains = self.residuals @ whitened / self.variance
        information = whitened.T @ whitened / self.variance
        if not self.data.nugget:
            information -= np.outer(gains, gains) / self.data.spare
        return (traces - gains) / 2, information / 2

    @property
    def room(self) -> Floats:
        """The farthest that each free hyperparameter may move down and up, and a long step."""
        lowest, highest, strides = self.structure.limits
        here = self.vector[self.structure.positions]
        return np.array([lowest - here, highest - here, strides])

    def moved(self, step: Floats) -> Fit | None:
        """Return the fit whose free hyperparameters are a `step` away."""
        vector = self.vector.copy()
        vector[self.structure.positions] += step
        return condition(self.data, self.structure, vector)

    def evidence(self) -> float:
        """Laplace's approximation to the log marginal likelihood of the structure."""
        _, posterior = np.linalg.slogdet(self.curvature[1])
        _, prior = np.linalg.slogdet(self.structure.prior_precision)
        return float((prior - posterior) / 2 - self.cost)

    def freedom(self) -> float:
        """How many hyperparameters the runs, rather than the prior, have settled."""
        hessian = self.curvature[1]
        return float(
            len(hessian) - np.trace(np.linalg.solve(hessian, self.structure.prior_precision))
        )

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Each run's error (n,) when predicted from the others, and that error's sd."""
        if self._precision_diagonal is None:
            self._precision_diagonal = self.precision().diagonal().copy()
        diagonal = np.maximum(self._precision_diagonal, np.finfo(float).tiny)
        return self.weights / diagonal, np.sqrt(self.variance / diagonal)

    def process(self, basis: Basis, terms: Terms, widening: float = 1.0) -> Process:
        """The posterior process, given the ``terms`` of the trend's columns.

        ``widening`` multiplies the function's variance, and its root a learned nugget.
        """
        dof = np.inf if self.data.nugget else max(float(self.data.spare), FEWEST_DOF)
        variance = self.variance / (1 - 2 / dof)
        nugget = self.data.nugget
        if nugget is None:
            nugget = max(variance * self.ratio * np.sqrt(widening), LEAST_NUGGET)
        factor = np.linalg.inv(self.triangle).astype(float)
        trend = whiten_rows(self.upper.T, self.data.trend.T.copy()).T
        # The allowance for extrapolation is in the output's sds, whatever the kernel's variance.
        kernel = replace(self.kernel, extrapolation_sd=float((variance * widening) ** -0.5))
        data, diagonal = self.data, self.matrix.diagonal() + self.ratio * self.data.relative_noise
        local = Local(kernel, data.z, self.weights, self.upper.T, trend, data.jitter, diagonal)
        coefficients = factor @ self.projection
        return Process(basis, terms, coefficients, factor, variance * widening, nugget, dof, local)

    def derivatives(self, precision: Floats) -> tuple[Floats, Floats]:
        """``tr(P dA)`` (p,) and ``dA P y`` (p, n), for the p free hyperparameters."""
        structure, kernel, weights = self.structure, self.kernel, self.weights
        self._precision_diagonal = precision.diagonal().copy()
        traces, actions = np.zeros(len(self.vector)), np.zeros((len(self.vector), len(weights)))
        differentiate(
            kernel.arrays,
            kernel.active,
            kernel.place(self.data.z),
            structure.warp_slopes(self.vector),
            structure.free,
            self.matrix,
            precision,
            weights,
            traces[:-1].reshape(structure.free.shape),
            actions[:-1].reshape(*structure.free.shape, -1),
        )
        noise = self.ratio * self.data.relative_noise
        traces[-1], actions[-1] = np.sum(noise * precision.diagonal()), noise * weights
        if self.data.nugget:  # The variance scales K = A - ratio * R.
            traces[-1] = self.data.spare - traces[-1]
            actions[-1] = self.upper.T @ self.residuals - actions[-1]
        return traces[structure.positions], actions[structure.positions]


def blended_leave_one_out(parts: list[tuple[Floats, Floats]], weights: Floats) -> dict[str, Floats]:
    """The leave-one-out errors of a weighted mixture of fits, and their sd."""
    errors, sds = np.array(parts).transpose(1, 0, 2)
    error = weights @ errors
    sd = np.sqrt(weights @ (sds**2 + (errors - error) ** 2))
    return {"leave_one_out": error, "leave_one_out_sd": sd}


def condition(data: Data, structure: Structure, vector: Floats) -> Fit | None:
    """Condition on the runs; None if rounding leaves their matrix not positive definite."""
    count, kernel = len(data.y), structure.kernel(vector)
    if data.nugget is None:
        ratio = float(np.exp(vector[-1]))
    else:
        ratio = data.nugget / float(np.exp(vector[-1]))
    matrix = np.zeros((count, count))
    fill_triangle(kernel.arrays, kernel.active, kernel.place(data.z), matrix)
    matrix.ravel()[:: count + 1] *= 1 + data.jitter
    noisy = matrix.copy()
    noisy.ravel()[:: count + 1] += ratio * data.relative_noise
    upper = factorise_in_place(noisy).T
    if np.isnan(upper[0, 0]):
        return None

    whitened = whiten_rows(upper.T, np.column_stack([data.trend, data.y]).T.copy()).T
    directions, triangle = np.linalg.qr(whitened[:, :-1])
    projection = directions.T @ whitened[:, -1]
    residuals = whitened[:, -1] - directions @ projection
    if projection @ projection > _CANCELLING * (residuals @ residuals):
        # That difference lost its digits, so take the trend off before whitening.
        detrended = data.y - data.trend @ np.linalg.solve(triangle, projection)
        residuals = whiten_rows(upper.T, detrended[None])[0]
        residuals -= directions @ (directions.T @ residuals)
    squares = float(residuals @ residuals)
    variance = data.nugget / ratio if data.nugget else squares / data.spare + NOISE_FLOOR
    determinants = np.log(upper.diagonal()).sum() + np.log(np.abs(triangle.diagonal())).sum()
    misfit = float(determinants + data.spare * np.log(variance) / 2)
    if data.nugget:
        misfit += squares / variance / 2
    cost = misfit + structure.penalty(vector)[0]
    if not np.isfinite(cost):
        return None
    parts = (matrix, upper, directions, triangle, projection, residuals)
    return Fit(data, structure, vector, kernel, *parts, ratio, variance, misfit, cost)


def condition_surely(data: Data, structure: Structure, vector: Floats) -> Fit:
    """Condition on the runs, with more jitter in the rare case that rounding defeats the usual."""
    for margin in (1.0, 1e1, 1e2, 1e4, 1e6):
        fit = condition(replace(data, margin=margin * data.margin), structure, vector)
        if fit is not None:
            return fit
    raise DataError("The runs' correlation matrix cannot be factorised. Give a larger nugget.")
