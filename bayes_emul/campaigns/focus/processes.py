"""A Gaussian process for each output, all fitted together, and trusting near runs most.

Few runs cannot settle a kernel for one output, but they can for twenty that are alike: each
output's log lengths are shared ones plus a small departure. A run whose outputs are far from the
data need only be followed roughly, which keeps wild regions from shortening the lengths. So run i
has the nugget `constant + growing * remoteness[i] ** power`, relative to the process's variance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import blas

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.triangular import factorise_in_place, invert_in_place, whiten_rows
from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.members.process import Local, Process
from bayes_emul.emulators.members.surrogate import LEAST_NUGGET, Surrogate
from bayes_emul.kernels.kernel import Kernel

# The columns of the table of hyperparameters, after a log rate (1 / length) for each input.
_STRETCH, _CONSTANT, _GROWING, _POWER = range(-4, 0)
# Their Gaussian prior: the mean, the sd of the shared part, and the sd of an output's own part.
_RATE_PRIOR = (-0.5, 1.0, 0.3)
_PRIORS = ((0.0, 0.0, 0.8), (-20.0, 6.0, 1.0), (-12.0, 5.0, 2.0), (2.0, 0.3, 0.0))
_NOISY_PRIORS = ((0.0, 0.0, 0.8), (-5.0, 3.0, 1.0), (-12.0, 5.0, 2.0), (2.0, 0.3, 0.0))
_JITTER = 1e-12
_MOST_LOG_NUGGET = 10.0
_FEWEST_DOF = 4.0


def first_scores(outputs: int, inputs: int) -> Floats:
    """Hyperparameters at the centre of their prior."""
    return np.zeros((1 + outputs, inputs + len(_PRIORS)))


class _Solution(NamedTuple):
    """For q outputs and n runs. `precisions` have the constant trend integrated out."""

    rates: Floats
    correlations: Floats
    constant: Floats
    growing: Floats
    factors: Floats
    precisions: Floats
    totals: Floats
    levels: Floats
    weights: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class JointProcesses:
    """Standardised runs `z` (n, d) and `values` (q, n), with each run's `remoteness`, from 1 up.

    Hyperparameters are a (1 + q, d + 4) table of prior normal scores: the shared row, then each
    output's own.
    """

    inputs: InputSpace
    z: Floats
    values: Floats
    remoteness: Floats
    stochastic: bool

    def optimised(self, start: Floats, steps: int) -> tuple[Floats, float]:
        """Better hyperparameters, and minus their log posterior."""
        options = {"maxiter": steps, "maxfun": 2 * steps}
        if not np.isfinite(self.cost(start.ravel())[0]):
            start = np.zeros_like(start)
        found = optimize.minimize(
            self.cost, start.ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return found.x.reshape(start.shape), float(found.fun)

    def cost(self, vector: Floats) -> tuple[float, Floats]:
        """Minus the log posterior, with each level and variance integrated out; its gradient."""
        scores, count = vector.reshape(1 + len(self.values), -1), len(self.z)
        fit = self._solve(scores)
        determinants = (
            np.log(np.einsum("qii->qi", fit.factors)).sum() + np.log(fit.totals).sum() / 2
        )
        cost = determinants + (count - 1) / 2 * np.log(fit.variances).sum() + vector @ vector / 2
        if not np.isfinite(cost):
            return np.inf, np.zeros_like(vector)
        scaled = fit.weights / np.sqrt(fit.variances)[:, None]
        pulls = (fit.precisions - scaled[:, :, None] * scaled[:, None, :]) / 2
        on_nuggets = np.einsum("qii->qi", pulls)
        on_squares = (pulls * fit.correlations**2).reshape(len(pulls), -1)
        on_rates = -(fit.rates**2) * (on_squares @ self._gaps.T)
        on_growing = on_nuggets * fit.growing
        others = [
            on_rates.sum(axis=1),
            on_nuggets.sum(axis=1) * fit.constant,
            on_growing.sum(axis=1),
        ]
        slopes = np.column_stack([on_rates, *others, on_growing @ np.log(self.remoteness)])
        _, shared, own = self._prior
        return float(cost), np.vstack([shared * slopes.sum(axis=0), own * slopes]).ravel() + vector

    def surrogates(self, scores: Floats) -> list[Surrogate]:
        """Each output's posterior. Its nugget is that of a run that meets the data."""
        fit, count = self._solve(scores), len(self.z)
        basis = Basis.of_inputs(self.inputs, 0)
        terms = np.zeros((1, self.inputs.size), dtype=np.uint8)
        dof = max(count - 1.0, _FEWEST_DOF)
        found = []
        for k, rates in enumerate(fit.rates):
            lengths = np.where(self._gaps.any(axis=1), 1 / rates, np.inf)
            factor, nuggets = np.tril(fit.factors[k]), fit.constant[k] + fit.growing[k]
            trend = whiten_rows(factor, np.ones((1, count))).T
            kernel, diagonal = self._kernel(lengths), 1 + _JITTER + nuggets
            local = Local(kernel, self.z, fit.weights[k], factor, trend, _JITTER, diagonal)
            variance = fit.variances[k] / (1 - 2 / dof)
            nugget = max(variance * nuggets.min(), LEAST_NUGGET)
            level = fit.levels[k : k + 1], np.full((1, 1), fit.totals[k] ** -0.5)
            process = Process(basis, terms, *level, variance, nugget, dof, local)
            precisions = np.maximum(fit.precisions[k].diagonal(), np.finfo(float).tiny)
            details = {
                "leave_one_out": fit.weights[k] / precisions,
                "leave_one_out_sd": np.sqrt(variance / precisions),
            }
            found.append(Surrogate((process,), np.ones(1), labels=("focused",), details=details))
        return found

    def _solve(self, scores: Floats) -> _Solution:
        mean, shared, own = self._prior
        table, count = mean + shared * scores[0] + own * scores[1:], len(self.z)
        # Distances grow as the root of the number of inputs, and so should the lengths.
        varying = max(int(self._gaps.any(axis=1).sum()), 1)
        rates = np.exp(table[:, :_STRETCH] + table[:, [_STRETCH]]) / np.sqrt(varying)
        correlations = 1 / (1 + (rates**2 / 2 @ self._gaps).reshape(-1, count, count))
        constant = np.exp(np.minimum(table[:, _CONSTANT], _MOST_LOG_NUGGET))
        logarithms = table[:, [_GROWING]] + table[:, [_POWER]] * np.log(self.remoteness)
        growing = np.exp(np.minimum(logarithms, _MOST_LOG_NUGGET))
        factors = correlations.copy()
        np.einsum("qii->qi", factors)[:] += _JITTER + constant[:, None] + growing
        lower = np.tril(invert_in_place(factorise_in_place(factors).copy()))
        precisions = lower + np.tril(lower, -1).mT
        sums = precisions.sum(axis=2)
        totals = sums.sum(axis=1)
        levels = np.sum(sums * self.values, axis=1) / totals
        # A solve by the factor keeps digits that a product with the inverse would lose.
        residuals = whiten_rows(factors, (self.values - levels[:, None])[:, None].copy())[:, 0]
        pairs = zip(factors, residuals, strict=True)
        weights = np.array([blas.dtrsv(factor.T, each) for factor, each in pairs])
        precisions -= sums[:, :, None] * (sums / totals[:, None])[:, None, :]
        variances = np.sum(residuals**2, axis=1) / max(count - 1, 1) + LEAST_NUGGET
        parts = factors, precisions, totals, levels, weights, variances
        return _Solution(rates, correlations, constant, growing, *parts)

    @cached_property
    def _prior(self) -> Floats:
        others = _NOISY_PRIORS if self.stochastic else _PRIORS
        return np.array([*[_RATE_PRIOR] * self.inputs.size, *others]).T

    @cached_property
    def _gaps(self) -> Floats:
        """(d, n * n) squared gaps, as the kernel measures them in each kind of input."""
        kernel = self._kernel(np.ones(self.inputs.size))
        alone = [kernel.matrix(self.z, self.z, np.array([j])) for j in range(self.inputs.size)]
        return 2 * (1 / np.reshape(alone, (len(alone), -1)) - 1)

    def _kernel(self, lengths: Floats) -> Kernel:
        kernel = Kernel.stationary("cauchy", lengths, self.inputs.categorical, radial=True)
        return replace(kernel, periodic=self.inputs.periodic)
