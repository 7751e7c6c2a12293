"""Probabilistic polynomial chaos: a Gaussian process's posterior over the chaos coefficients."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.basis.polynomials import Basis, evaluate_points
from bayes_emul.basis.quadrature import fine_rule
from bayes_emul.basis.truncation import TRUNCATIONS, list_terms
from bayes_emul.data.checks import check_choice, check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.limits import MAX_DEGREE, check_limit
from bayes_emul.emulators.members.process import Local, Process
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.classical import distinct_runs
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.gaussian_process.method import MAX_GP_RUNS
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.kernels.kernel import Kernel
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

MAX_PROBABILISTIC_TERMS = 3_000
_HIGHEST_AUTOMATIC, _MOST_AUTOMATIC_TERMS = 30, 1_001
_TRUNCATION_POINTS = 2_000
_MOST_KINKS = 300


@dataclass(frozen=True)
class ProbabilisticChaos:
    """A chaos expansion whose coefficients are integrals, found by Bayesian quadrature.

    The coefficients have a joint Student-t posterior, which carries over to predictions, moments
    and Sobol indices. What the truncation leaves out of the process goes into the nugget.

    Attributes:
        degree: The truncation's order; by default the highest with about 1,000 terms, up to 30.
        truncation: "total" or "tensor".
        process: The Gaussian process that is placed on the simulator. Its kernel must be a
            product over the inputs.
    """

    degree: int | None = None
    truncation: str = "total"
    process: GaussianProcess = field(default_factory=GaussianProcess)

    def __post_init__(self) -> None:
        if self.degree is not None:
            check_whole("degree", self.degree, 0, MAX_DEGREE)
        check_choice("truncation", self.truncation, TRUNCATIONS)
        if not isinstance(self.process, GaussianProcess):
            raise DataError(f"process is {self.process!r}. Give settings: GaussianProcess(...).")
        if self.process.radial:
            raise DataError("A radial kernel cannot be integrated input by input. Drop radial=.")

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """The posterior given `runs`."""
        count = len(distinct_runs(runs)[0])
        check_limit(count, MAX_GP_RUNS, "runs for probabilistic chaos", "Use AdaptiveChaos.")
        basis, terms = self._expansion(runs.inputs)
        fitted = replace(self.process, radial=False, exact_runs=MAX_GP_RUNS).fit(
            runs, execution.child(0)
        )
        unit = execution.child(1).rng().random((_TRUNCATION_POINTS, runs.inputs.size))
        z = runs.inputs.standardise(runs.inputs.from_unit(unit))
        members, own_weights = [], []
        with single_threaded_blas():
            for process in cast(tuple[Process, ...], fitted.members):
                execution.check_stop()
                expansion, own = expand(process, runs.inputs, basis, terms)
                nugget = process.nugget + _left_out(process, expansion, z)
                members.append(replace(expansion, nugget=nugget))
                own_weights.append(own)
            expanded = replace(fitted, members=tuple(members))
            if fitted.needs_test_runs:
                return expanded
            # Leaving a run out is the same as moving it to the process's prediction from the rest.
            own = (fitted.weights @ own_weights)[distinct_runs(runs)[1]]
            errors = runs.y - expanded.mean(runs.z) + own * fitted.details["leave_one_out"]
        sd = np.sqrt(fitted.details["leave_one_out_sd"] ** 2 + expanded.nugget - fitted.nugget)
        details = fitted.details | {"leave_one_out": errors, "leave_one_out_sd": sd}
        return replace(expanded, details=details)

    def _expansion(self, inputs: InputSpace) -> tuple[Basis, Terms]:
        lowest = 1 if self.degree is None else self.degree
        basis = Basis.from_laws(inputs.laws, lowest)
        terms = list_terms(basis, lowest, self.truncation, MAX_PROBABILISTIC_TERMS)
        for degree in range(2, _HIGHEST_AUTOMATIC + 1) if self.degree is None else ():
            larger = Basis.from_laws(inputs.laws, degree)
            try:
                terms = list_terms(larger, degree, self.truncation, _MOST_AUTOMATIC_TERMS)
            except DataError:
                break
            basis = larger
        return basis, terms


def expand(
    process: Process, inputs: InputSpace, basis: Basis, terms: Terms
) -> tuple[Process, Floats]:
    """The posterior of the process's coefficients on `terms` (thesis 5.38 to 5.44).

    Also each run's weight (n,) in the expansion's value at that run.
    """
    # The trend's terms come from the same orthonormal families, so R only picks out equal terms.
    places = {term.tobytes(): k for k, term in enumerate(terms)}
    picks = np.zeros((len(terms), len(process.terms)))
    for column, term in enumerate(process.terms):
        if term.tobytes() in places:
            picks[places[term.tobytes()], column] = 1.0
    mean, local = picks @ process.coefficients, process.local
    expansion = replace(process, basis=basis, terms=terms, local=None)
    if local is None:
        return replace(expansion, coefficients=mean, factor=picks @ process.factor), np.empty(0)

    single, double = kernel_integrals(local, inputs, basis, terms)
    whitened = solve_triangular(local.cholesky, single.T, lower=True)
    trend = (picks - whitened.T @ local.whitened_trend) @ process.factor
    # Rounding can leave this difference slightly indefinite, which no variance may show.
    variances, axes = np.linalg.eigh(double - whitened.T @ whitened + trend @ trend.T)
    factor = axes * np.sqrt(np.maximum(variances, 0.0) + local.jitter * double.diagonal().max())
    whitened += local.whitened_trend @ process.factor @ trend.T
    rule = solve_triangular(local.cholesky, whitened, lower=True, trans="T")
    own = np.einsum("nk,kn->n", rule, basis.columns(local.points, terms))
    return replace(expansion, coefficients=mean + single @ local.weights, factor=factor), own


def kernel_integrals(
    local: Local, inputs: InputSpace, basis: Basis, terms: Terms
) -> tuple[Floats, Floats]:
    """`T = E[psi(z) k(z, runs)]` (K, n) and `U = E[psi(z) k(z, z') psi(z')]` (K, K).

    Both are products over the inputs of one-dimensional integrals.
    """
    kernel, points = cast(Kernel, local.kernel), local.points
    inert = np.ones(inputs.size, dtype=bool)
    inert[kernel.active] = False
    alive = 1.0 * ~terms[:, inert].any(axis=1)
    single, double = np.outer(alive, np.ones(len(points))), np.outer(alive, alive)
    stride = -(-len(points) * len(kernel.active) // _MOST_KINKS) or 1
    kinks = np.sort(inputs.unstandardise(points), axis=0)[::stride]
    for j in kernel.active:
        indices = terms[:, j]
        values, weights = fine_rule(inputs.laws[j], int(indices.max()), kinks[:, j])
        column = inputs.standardise_column(j, values)
        weights = weights[np.isfinite(column)]
        nodes = np.zeros((len(weights), inputs.size))
        nodes[:, j] = column[np.isfinite(column)]
        functions = np.zeros((int(indices.max()) + 1, len(weights)))
        evaluate_points(basis.arrays, j, nodes[:, j].copy(), functions)
        functions *= weights
        only = np.array([j])
        single *= (functions @ kernel.matrix(nodes, points, only))[indices]
        pairs = functions @ kernel.matrix(nodes, nodes, only) @ functions.T
        double *= pairs[np.ix_(indices, indices)]
    return single, double


def _left_out(process: Process, expansion: Process, z: Floats) -> float:
    """The posterior mean of the squared truncation error, averaged over the points `z`."""
    unsure = np.mean(process.variance(z)) - expansion.scale_variance * np.sum(expansion.factor**2)
    return float(np.mean((process.mean(z) - expansion.mean(z)) ** 2) + max(unsure, 0.0))
