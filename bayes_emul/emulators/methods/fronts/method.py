"""The settings of the emulator with fronts, and its fit."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.truncation import list_terms
from bayes_emul.data.checks import check_whole
from bayes_emul.emulators.members.fronts import FrontKernel
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.classical import distinct_runs
from bayes_emul.emulators.methods.fronts.bands import bands
from bayes_emul.emulators.methods.fronts.likelihood import FrontFit, Placement, Problem
from bayes_emul.emulators.methods.fronts.search import FrontSearch
from bayes_emul.emulators.methods.fronts.steps import hardened, placements
from bayes_emul.emulators.methods.gaussian_process.method import WIDENING_POWER, GaussianProcess
from bayes_emul.emulators.methods.gaussian_process.ranking import optimism
from bayes_emul.emulators.methods.protocol import Runs, StackSettings
from bayes_emul.kernels.kernel import Kernel
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

_SEARCH_RUNS, _MOST_RUNS = 250, 600
"""Each of some 200 steps costs the cube of the runs, so the search sees fewer than the last fit."""
_MOST_INPUTS, _DEGREE = 10, 5
_LINEAR_SCALE, _CURVED_SCALE = 0.3, 0.03
"""The prior scales of a front's coefficients: it is flat unless the runs show otherwise."""
_FEWEST_LEVELS = 8
"""On a grid that is coarser in two inputs, a front can pass through every run and be wrong."""
_PLAIN = GaussianProcess(kernel="matern52", radial=True, starts=1)


@dataclass(frozen=True, kw_only=True)
class Fronts:
    """A Gaussian process for outputs with steps, kinks or ridges that need not follow the axes.

    It learns each as the zero of a polynomial, and measures distances across it.

    Attributes:
        max_fronts: The most fronts. It keeps those that the runs support, which may be none.

    >>> emulator = be.emulate(x, y, method=be.Fronts())
    """

    max_fronts: int = 3

    def __post_init__(self) -> None:
        check_whole("max_fronts", self.max_fronts, 1, 10)

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """Return the posterior given `runs`."""
        runs = runs.subset(distinct_runs(runs)[0])
        with single_threaded_blas():
            search, problem, fit = self._find(runs, execution)
            fit = _finished(search, problem, fit)
            fits = placements(fit, execution.child(2).rng())
            widening = optimism(fit.freedom(), len(fit.problem.rows)) ** WIDENING_POWER
            first, *others = fits
            # One placement carries the bands of all, so that they are a rare and large error.
            members = (
                _process(first, search, widening, len(fits)),
                *(_process(each, search, widening) for each in others),
            )
        weights, labels = np.full(len(members), 1 / len(members)), ("Fronts",) * len(members)
        return Surrogate(members, weights, labels=labels, details={"fronts": len(fit.placement)})

    def stack_settings(self) -> StackSettings:
        """Most outputs have no front, so a stack spends its folds only if a first fit is good."""
        return StackSettings(self, self, screen=self._screen)

    def _screen(self, runs: Runs, execution: Execution) -> Floats | None:
        """Return each run's error when it is left out, or None if there is no front to be seen."""
        kept, positions = distinct_runs(runs)
        coarse = runs.inputs.gridded(len(runs.y)) & (runs.inputs.distinct < _FEWEST_LEVELS)
        if coarse.sum() > 1 or len(kept) < 2:
            return None
        runs = runs.subset(kept)
        with single_threaded_blas():
            search, problem, fit = self._find(runs, execution)
            if not fit.placement:
                return None
            fit = _finished(search, problem, fit)
            errors = runs.y - _process(fit, search, 1.0).mean(runs.z)
            errors[fit.problem.rows] = fit.process.leave_one_out()[0]
        return errors[positions]

    def _find(self, runs: Runs, execution: Execution) -> tuple[FrontSearch, Problem, FrontFit]:
        """Return the search, all the runs in its form, and the fronts that some of them show."""
        count = len(runs.y)
        first = np.sort(execution.child(0).rng().permutation(count)[:_SEARCH_RUNS])
        constant = np.ones((count, 1))
        plain = _PLAIN.optimise(runs.subset(first), constant[first], execution.child(1))[0]
        basis, terms = _front_terms(runs, plain.kernel.lengths)
        degrees = basis.degrees(terms).sum(axis=1)
        scales = np.select([degrees == 0, degrees == 1], [1.0, _LINEAR_SCALE], _CURVED_SCALE)
        columns = basis.columns(runs.z, terms)
        problem = Problem(_PLAIN.data(runs, constant), np.arange(count), columns, scales)
        start = FrontFit(problem.subset(first), Placement.empty(len(terms)), plain, plain.cost)
        search = FrontSearch(basis, terms, execution.check_stop)
        return search, problem, search.run(start, self.max_fronts)


def _front_terms(runs: Runs, lengths: Floats) -> tuple[Basis, Terms]:
    """Return a quadratic in the inputs with the shortest `lengths`, and higher powers of each."""
    degrees, leading = np.zeros(len(lengths), dtype=np.int64), np.argsort(lengths)[:_MOST_INPUTS]
    degrees[leading] = np.clip(runs.inputs.distinct[leading] - 1, 0, _DEGREE)
    basis = Basis.from_laws(runs.inputs.laws, degrees)
    terms = list_terms(basis, 2, "total", 10**6)
    powers = [
        degree * np.eye(len(lengths), dtype=np.uint8)[j]
        for j in np.flatnonzero(~basis.categorical)
        for degree in range(3, int(basis.top[j]) + 1)
    ]
    return basis, np.vstack([terms, *powers])


def _finished(search: FrontSearch, problem: Problem, fit: FrontFit) -> FrontFit:
    return hardened(search.smoothed(_polished(search, problem, fit)), search.check_stop)


def _polished(search: FrontSearch, problem: Problem, fit: FrontFit) -> FrontFit:
    """Fit again with further runs: those nearest to a front, which say most about it."""
    others = np.setdiff1d(problem.rows, fit.problem.rows)
    if not len(others):
        return fit
    levels = np.abs(fit.placement.coefficients @ problem.columns[:, others])
    nearest = others[np.argsort(levels.min(axis=0, initial=np.inf), kind="stable")]
    rows = np.append(fit.problem.rows, nearest)[:_MOST_RUNS]
    return search.polished(fit, problem.subset(np.sort(rows)))


def _process(fit: FrontFit, search: FrontSearch, widening: float, banded: int = 0) -> Process:
    """Return the posterior process of the inputs alone, with the fronts inside its kernel.

    It has the bands of `banded` placements.
    """
    basis, terms, placement = search.basis, search.terms, fit.placement
    process = fit.process.process(basis, terms[:1], widening)
    assert process.local is not None and isinstance(process.local.kernel, Kernel)
    fronts = placement.coefficients, np.exp(placement.log_sharpness)
    errors = bands(fit, process.scale_variance / banded) if banded else ()
    kernel = FrontKernel(process.local.kernel, basis, terms, *fronts, errors)
    return replace(process, local=replace(process.local, kernel=kernel, points=fit.problem.data.z))
