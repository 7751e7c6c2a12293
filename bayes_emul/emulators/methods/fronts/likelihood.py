"""The posterior of the fronts and of the kernel's hyperparameters, with its curvature."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.compiling import compiled
from bayes_emul.emulators.members.fronts import side_slope, with_fronts
from bayes_emul.emulators.methods.gaussian_process.hyperparameters import Structure
from bayes_emul.emulators.methods.gaussian_process.likelihood import Data, Fit, condition
from bayes_emul.kernels.kernel import KernelArrays, fill_correlations

_LOG_SHARPNESS, _LOG_SHARPNESS_SD = 1.0, 2.5
"""The normal prior of the log sharpness. A front's width is its reciprocal, in sds of the level."""
_LOG_SHARPNESS_RANGE = (-2.0, 7.0)
_COEFFICIENT_STRIDE, _LOG_SHARPNESS_STRIDE = 0.15, 0.4
"""Long steps. A front that sharpens slowly has time to pass between the runs on its two sides."""
_SPARE_RUNS = 11


@dataclass(frozen=True, eq=False)
class Problem:
    """Some `rows` of the runs, and the values `columns` (K, n) at them of the fronts' terms.

    The constant comes first. Each coefficient has a Cauchy prior, whose scale is in `scales` (K,).
    """

    data: Data
    rows: Ints
    columns: Floats
    scales: Floats

    @property
    def least_gain(self) -> float:
        """A gain in log evidence that matters: it takes about a fifth off the error."""
        return 5.0 + 0.2 * len(self.rows)

    def subset(self, rows: Ints) -> Problem:
        """Return the same for some of the runs."""
        return Problem(self.data.subset(rows), self.rows[rows], self.columns[:, rows], self.scales)


@dataclass(frozen=True, eq=False)
class Placement:
    """F fronts, of whose `coefficients` (F, K) those that are not `free` (F, K) are zero.

    But for the constant, each row has length 1. As the terms are orthonormal, each front's
    polynomial then has variance 1.
    """

    coefficients: Floats
    log_sharpness: Floats
    free: Bools

    @classmethod
    def empty(cls, terms: int) -> Placement:
        """Return no front."""
        return cls(np.zeros((0, terms)), np.zeros(0), np.zeros((0, terms), dtype=bool))

    def __len__(self) -> int:
        return len(self.log_sharpness)

    def added(self, coefficients: Floats, free: Bools) -> Placement:
        """Return these fronts and one more, of the prior's typical sharpness."""
        return Placement(
            np.vstack([self.coefficients, coefficients]),
            np.append(self.log_sharpness, _LOG_SHARPNESS),
            np.vstack([self.free, free]),
        )

    def moved(self, step: Floats) -> Placement:
        """Add a `step` to the free coefficients and then to the log sharpness."""
        coefficients, count = self.coefficients.copy(), int(self.free.sum())
        coefficients[self.free] += step[:count]
        coefficients /= np.linalg.norm(coefficients[:, 1:], axis=1, keepdims=True)
        return Placement(coefficients, self.log_sharpness + step[count:], self.free)


@dataclass(eq=False)
class FrontFit:
    """The `process` on the inputs and the fronts' coordinates; `cost` is minus the log posterior.

    Its free hyperparameters are those of the process, then those of the `placement`.
    """

    problem: Problem
    placement: Placement
    process: Fit
    cost: float

    @classmethod
    def of(
        cls, problem: Problem, placement: Placement, structure: Structure, vector: Floats
    ) -> FrontFit | None:
        """Condition on the runs; None if rounding leaves their matrix without a factor."""
        levels = placement.coefficients @ problem.columns
        z = with_fronts(problem.data.z, levels, np.exp(placement.log_sharpness))
        process = condition(replace(problem.data, z=z), structure, vector)
        if process is None:
            return None
        penalty = np.log1p((placement.coefficients / problem.scales) ** 2).sum()
        penalty += (
            np.sum((placement.log_sharpness - _LOG_SHARPNESS) ** 2) / 2 / _LOG_SHARPNESS_SD**2
        )
        return cls(problem, placement, process, process.cost + float(penalty))

    @property
    def kernel_size(self) -> int:
        """The number of free hyperparameters that are the process's."""
        return len(self.process.structure.positions)

    @property
    def levels(self) -> Floats:
        """Each front's polynomial at each run, (F, n)."""
        return self.placement.coefficients @ self.problem.columns

    @property
    def within(self) -> Ints:
        """How many runs lie within each front's width, (F,)."""
        return np.sum(np.abs(self.levels) < np.exp(-self.placement.log_sharpness)[:, None], axis=1)

    @property
    def dividing(self) -> list[int]:
        """The fronts with runs on both sides. Any other only lends the process its polynomial."""
        return np.flatnonzero(np.ptp(np.sign(self.levels), axis=1) == 2).tolist()

    def nearest(self, front: int) -> Ints:
        """Return the positions of the runs that place a front: a few more than it has terms."""
        count = min(self.placement.free[front].sum() + _SPARE_RUNS, len(self.problem.rows) // 3)
        return np.argsort(np.abs(self.levels[front]), kind="stable")[:count]

    def level_coordinate(self, front: int) -> int:
        """Return which of the process's coordinates is a front's polynomial. Its side is next."""
        return self.problem.data.z.shape[1] + 2 * front

    def mean(self, coordinates: Floats) -> Floats:
        """Return the posterior mean (m,) at points that have the fronts' coordinates too."""
        process = self.process
        constant = np.linalg.solve(process.triangle, process.projection)
        return constant + process.kernel.matrix(coordinates, process.data.z) @ process.weights

    @property
    def room(self) -> Floats:
        """The farthest that each free hyperparameter may move down and up, and a long step."""
        placement = self.placement
        coefficients = np.outer(
            [-np.inf, np.inf, _COEFFICIENT_STRIDE], np.ones(placement.free.sum())
        )
        down, up = np.subtract.outer(_LOG_SHARPNESS_RANGE, placement.log_sharpness)
        sharpness = [down, up, np.full(len(up), _LOG_SHARPNESS_STRIDE)]
        return np.hstack([self.process.room, coefficients, sharpness])

    def moved(self, step: Floats) -> FrontFit | None:
        """Return the fit whose free hyperparameters are a `step` away."""
        structure, vector = self.process.structure, self.process.vector.copy()
        vector[structure.positions] += step[: self.kernel_size]
        placement = self.placement.moved(step[self.kernel_size :])
        return FrontFit.of(self.problem, placement, structure, vector)

    @cached_property
    def curvature(self) -> tuple[Floats, Floats]:
        """The cost's gradient, and a positive definite Hessian."""
        process, precision = self.process, self.process.precision()
        parts = zip(process.derivatives(precision), self._derivatives(precision), strict=True)
        gradient, information = process.information(*map(np.concatenate, parts))
        pull, stiffness = self._prior_curvature()
        gradient += np.concatenate([process.structure.penalty(process.vector)[1], pull])
        return gradient, information + block_diag(process.structure.prior_precision, stiffness)

    def evidence(self) -> float:
        """Return Laplace's approximation to the log marginal likelihood of these free terms."""
        scales = np.broadcast_to(self.problem.scales, self.placement.free.shape)
        prior = np.linalg.slogdet(self.process.structure.prior_precision)[1]
        prior += np.log(2 / np.pi / scales[self.placement.free] ** 2).sum()
        prior -= 2 * len(scales) * np.log(_LOG_SHARPNESS_SD)
        return float((prior - np.linalg.slogdet(self.curvature[1])[1]) / 2 - self.cost)

    def freedom(self) -> float:
        """Return how many hyperparameters the runs, rather than the prior, have settled."""
        prior = block_diag(self.process.structure.prior_precision, self._prior_curvature()[1])
        return float(len(prior) - np.trace(np.linalg.solve(self.curvature[1], prior)))

    def _prior_curvature(self) -> tuple[Floats, Floats]:
        """Return the placement's gradient, and the Hessian of a quadratic that bounds the cost."""
        placement, pulls, blocks = self.placement, [], []
        for row, free in zip(placement.coefficients, placement.free, strict=True):
            row, weights = row[free], 2 / (self.problem.scales**2 + row**2)[free]
            pulls.append(weights * row - np.append(0.0, row[1:]) * (weights @ row**2))
            blocks.append(np.diag(weights))
        pulls.append((placement.log_sharpness - _LOG_SHARPNESS) / _LOG_SHARPNESS_SD**2)
        blocks.append(np.eye(len(placement)) / _LOG_SHARPNESS_SD**2)
        return np.concatenate(pulls), block_diag(*blocks)

    def _derivatives(self, lower: Floats) -> tuple[Floats, Floats]:
        """Return `tr(P dK)` and `dK P y` for the placement, given the `lower` triangle of `P`.

        If coordinate `w` moves by `dw`, then `dK[i, m] = slopes[i, m] (dw[i] - dw[m])`.
        """
        kernel, z, weights = self.process.kernel, self.process.data.z, self.process.weights
        decays = np.empty(lower.shape)
        _fill_decays(kernel.arrays, kernel.active, kernel.place(z), decays)
        below = np.tril(lower, -1)
        precision, placement = below + below.T, self.placement

        def follow(coordinate: int, moves: Floats) -> Floats:
            scaled = z[:, coordinate] / kernel.lengths[coordinate] ** 2
            slopes = decays * (scaled - scaled[:, None])
            traces = 2 * moves @ np.einsum("im,im->i", precision, slopes)
            actions = moves * (slopes @ weights) + (moves * weights) @ slopes
            return np.column_stack([traces, actions])

        by_coefficient, by_sharpness = [], []
        for f, (row, free) in enumerate(zip(placement.coefficients, placement.free, strict=True)):
            at = self.level_coordinate(f)
            level, sharpness = z[:, at], np.exp(placement.log_sharpness[f])
            moves = self.problem.columns[free] - np.outer(np.append(0.0, row[free][1:]), level)
            steepness = sharpness * side_slope(sharpness * level)
            of_side = follow(at + 1, np.vstack([moves, level]) * steepness)
            by_coefficient.append(follow(at, moves) + of_side[:-1])
            by_sharpness.append(of_side[-1:])
        both = np.vstack([np.zeros((0, 1 + len(z))), *by_coefficient, *by_sharpness])
        return both[:, 0], both[:, 1:]


@compiled
def _fill_decays(kernel: KernelArrays, inputs: Ints, placed: Floats, out: Floats) -> None:
    """Write a radial kernel's `-rho'(r) / r` for every pair of the points (d, n)."""
    n = len(out)
    row, squares, values = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        fill_correlations(kernel, inputs, placed, i, placed, n, row, squares, values, out[i])
