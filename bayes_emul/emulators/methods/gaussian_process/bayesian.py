"""The fully Bayesian Gaussian process: its hyperparameters are sampled, not optimised."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.gaussian_process.hyperparameters import LENGTH, Structure
from bayes_emul.emulators.methods.gaussian_process.likelihood import (
    Data,
    Fit,
    blended_leave_one_out,
    condition,
)
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas
from bayes_emul.mcmc.samplers.sampler import sample_target
from bayes_emul.mcmc.samplers.target import Curvature, Target


@dataclass(eq=False)
class HyperparameterTarget(Target):
    """The marginal likelihood, as a function of standard normal scores for the prior.

    `fixed` is a whole hyperparameter vector, whose free entries are overwritten.
    """

    data: Data
    structure: Structure
    fixed: Floats

    def __post_init__(self) -> None:
        self.size = len(self.structure.positions)

    @cached_property
    def root(self) -> Floats:
        """The lower Cholesky factor of the prior's covariance."""
        return np.linalg.cholesky(np.linalg.inv(self.structure.prior_precision))

    def fit_at(self, u: Floats) -> Fit | None:
        """The runs conditioned on the hyperparameters whose scores are `u` (size,)."""
        vector, positions = self.fixed.copy(), self.structure.positions
        vector[positions] = self.structure.prior_mean[positions] + self.root @ u
        return condition(self.data, self.structure, vector)

    def log_likelihood(self, u: Floats) -> Floats:
        return np.array([-fit.misfit if fit else -np.inf for fit in map(self.fit_at, u)])

    @property
    def gradient_points(self) -> int:
        return 3

    def gradient(self, u: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The log likelihood and its exact slopes."""
        values, slopes = np.full(len(u), -np.inf), np.zeros(u.shape)
        for i, fit in enumerate(map(self.fit_at, u)):
            if fit is not None:
                values[i], slopes[i] = -fit.misfit, u[i] - fit.curvature[0] @ self.root
        return values, slopes

    def curvature(self, u: Floats, steps: Floats) -> Curvature:
        """The exact slopes, and the fit's own stand-in for the Hessian, less the prior's part."""
        slopes, information = np.zeros(u.shape), np.zeros((*u.shape, self.size))
        for i, fit in enumerate(map(self.fit_at, u)):
            if fit is not None:
                gradient, hessian = fit.curvature
                slopes[i] = u[i] - gradient @ self.root
                information[i] = self.root.T @ hessian @ self.root - np.eye(self.size)
        return Curvature(slopes, information)


def sample_posterior(
    best: Fit,
    whole: Structure,
    basis: Basis,
    terms: Terms,
    units: Floats,
    sizes: tuple[int, int, int],
    execution: Execution,
) -> Surrogate:
    """Sample under the kernel of `best`, with every input of `whole` in play.

    `sizes` counts the chains, their draws, and the draws that become members.
    """
    chains, draws, members = sizes
    structure = best.structure.with_free((LENGTH,), whole.free[LENGTH])
    if not len(structure.positions):
        raise DataError("Every hyperparameter is fixed, so none can be sampled. Drop bayesian=.")
    target = HyperparameterTarget(best.data, structure, best.vector)
    scores = sample_target(target, execution.child(0), chains=chains, draws=draws).draws["u"]

    rng, total = execution.child(1).rng(), chains * draws
    chosen = set(((np.arange(members) + 0.5) * total / members).astype(int))
    processes, held_out, lengths, variances, ratios = [], [], [], [], []
    with single_threaded_blas():
        for i, fit in enumerate(map(target.fit_at, scores.reshape(total, -1))):
            assert fit is not None, "a chain never visits an impossible point"
            lengths.append(fit.kernel.lengths * units)
            variances.append(fit.variance)
            ratios.append(fit.ratio)
            if i in chosen:
                processes.append(fit.process(basis, terms))
                held_out.append(fit.leave_one_out())
    variance = np.reshape(variances, (chains, draws))
    if not best.data.nugget:  # The variance was integrated out; draw it given the rest.
        variance *= best.data.spare / rng.chisquare(best.data.spare, variance.shape)
    recorded = {
        "noise_sd": np.sqrt(variance * np.reshape(ratios, variance.shape)),
        "length": np.reshape(lengths, (chains, draws, -1)),
    }
    weights = np.full(len(processes), 1 / len(processes))
    probes, details = {"hyperparameters": scores}, blended_leave_one_out(held_out, weights)
    return Surrogate(tuple(processes), weights, draws=recorded, probes=probes, details=details)
