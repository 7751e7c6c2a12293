"""The settings of a Gaussian process emulator, and its fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.truncation import TRUNCATIONS
from bayes_emul.data.checks import check_choice, check_positive, check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws.recurrences import standardisation
from bayes_emul.data.limits import MAX_DEGREE, check_limit
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.classical import check_resolved, distinct_runs
from bayes_emul.emulators.methods.gaussian_process.bayesian import sample_posterior
from bayes_emul.emulators.methods.gaussian_process.hyperparameters import (
    KINDS,
    LENGTH,
    Structure,
    find_leanings,
)
from bayes_emul.emulators.methods.gaussian_process.likelihood import (
    Data,
    Fit,
    blended_leave_one_out,
)
from bayes_emul.emulators.methods.gaussian_process.ranking import contenders, optimism
from bayes_emul.emulators.methods.gaussian_process.search import (
    POLISH_RUNS,
    Search,
    Shape,
    shuffled,
)
from bayes_emul.emulators.methods.gaussian_process.trend import MEANS, choose_trend
from bayes_emul.emulators.methods.gaussian_process.vecchia import fit_vecchia
from bayes_emul.emulators.methods.polynomial_chaos import PolynomialChaos
from bayes_emul.emulators.methods.protocol import Runs, StackSettings
from bayes_emul.kernels.profiles import FAMILIES
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

MAX_GP_RUNS = 5_000
MAX_BAYESIAN_RUNS = 500
_FEWEST_EXACT_RUNS = 50

_AUTOMATIC = (
    ("squared_exponential", False),
    ("cauchy", False),
    ("matern52", False),
    ("matern32", True),
)
_POWERS = (1.9, 1.0, 1.5, 1.75, 1.99, 2.0)
# The mean and sd of the log of the nugget's ratio to the variance, and of the log variance.
DETERMINISTIC_PRIOR, STOCHASTIC_PRIOR, VARIANCE_PRIOR = (-18.0, 7.0), (-5.0, 3.5), (1.0, 5.0)
# A generous first nugget smooths poor modes away.
_FIRST_LOG_RATIO = -7.0
_LEAST_WEIGHT = 0.15
# On a grid, a warp can suit each of an input's few values and do anything between them. So it needs
# a third as many distinct values as runs, within these bounds.
_VALUES_TO_WARP = (10, 12)
# Fitting shrinks the variance seen at the runs, and swells it elsewhere, each by optimism squared.
WIDENING_POWER = 4


@dataclass(frozen=True, kw_only=True)
class GaussianProcess:
    """A Gaussian process whose trend and variance are integrated out, to a Student-t process.

    With no arguments it chooses its own kernel. Naming one gives the textbook emulator.

    Attributes:
        kernel: "auto", "squared_exponential", "cauchy", "matern52", "matern32", "exponential"
            or "power_exponential".
        radial: False for a product of one factor per input; True for one function of the
            distance, still with a length per input. By default "auto" tries both, and a named
            kernel is a product.
        power: The power-exponential kernel's power, in (0, 2]; by default the best of several.
        flexible: Whether to try input warps, additive structure and a varying amplitude. By
            default, only for an optimised "auto" kernel.
        mean: "constant", "linear", "quadratic" (terms chosen stepwise by AIC), "chaos" (all
            terms of `degree` and `truncation`) or "none" (the runs' average, taken as known).
        nugget: A fixed variance, in the output's units squared. By default it is learned.
        variance: A fixed variance of the process, in the same units. It needs a positive `nugget`.
        lengths: Fixed correlation lengths by input name, in the inputs' units.
        starts: How many starting points the optimiser follows to the end.
        prior: False maximises the marginal likelihood alone, for a named, inflexible kernel.
        widen: Whether intervals allow for the hyperparameters having been fitted to the runs.
        bayesian: Sample the hyperparameters instead of optimising them, with `chains` chains of
            `draws` draws, of which `members` evenly spaced ones make the predictions.
        exact_runs: With more runs than this, an exact process on as many gives the trend, and the
            nearest runs correct it. Under a fixed `nugget` the process is always exact.
    """

    kernel: str = "auto"
    radial: bool | None = None
    power: float | None = None
    flexible: bool | None = None
    mean: str = "constant"
    degree: int = 2
    truncation: str = "total"
    nugget: float | None = None
    variance: float | None = None
    lengths: dict[str, float] | None = None
    starts: int = 2
    prior: bool = True
    widen: bool = True
    bayesian: bool = False
    chains: int = 4
    draws: int = 500
    members: int = 32
    exact_runs: int = 3_000

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, ("auto", *FAMILIES))
        check_choice("mean", self.mean, MEANS)
        check_choice("truncation", self.truncation, TRUNCATIONS)
        check_whole("degree", self.degree, 0, MAX_DEGREE)
        for name in ("starts", "chains", "members"):
            check_whole(name, getattr(self, name), 1, 1000)
        check_whole("exact_runs", self.exact_runs, _FEWEST_EXACT_RUNS, MAX_GP_RUNS)
        check_whole("draws", self.draws, 10, 1_000_000)
        if self.nugget is not None:
            check_positive("nugget", self.nugget, or_zero=True)
        if self.variance is not None:
            check_positive("variance", self.variance)
            if not self.nugget:
                raise DataError("A fixed variance needs a fixed nugget. Give a small nugget= too.")
        if self.power is not None:
            check_positive("power", self.power)
            if self.power > 2 or self.kernel != "power_exponential":
                raise DataError('Give a power of at most 2, with kernel="power_exponential".')
        if not self.prior and (self.kernel == "auto" or self.flexible or self.bayesian):
            raise DataError("prior=False needs a named kernel, without flexible= or bayesian=.")
        if self.lengths is not None and not isinstance(self.lengths, Mapping):
            raise DataError("lengths= takes a dict from input names to lengths: {'a': 0.2}.")
        for name, length in (self.lengths or {}).items():
            check_positive(f"The length of {name!r}", length)

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """The posterior given `runs`."""
        kept, positions = distinct_runs(runs)
        self._check_size(len(kept))
        every_run, runs = runs, runs.subset(kept)
        with single_threaded_blas():
            basis, terms = choose_trend(runs, self.mean, self.degree, self.truncation)
            if self.mean == "chaos" and len(terms) == len(kept):
                # The mean alone passes through every run, which leaves the kernel nothing to do.
                return PolynomialChaos(self.degree, self.truncation).fit(every_run, execution)
            if len(kept) > self.exact_runs and not self._always_exact:
                return self._approximate(runs, basis, terms, execution)
            fits = self.optimise(runs, basis.columns(runs.z, terms).T, execution)
            units = input_units(runs.inputs)
            if self.bayesian:
                sizes, structure = (self.chains, self.draws, self.members), self._structure(runs)
                fitted = sample_posterior(fits[0], structure, basis, terms, units, sizes, execution)
            else:
                fitted = self._blend(fits, basis, terms)
        details: dict[str, Any] = {key: values[positions] for key, values in fitted.details.items()}
        details |= {
            "kernel": fits[0].structure.description,
            "lengths": fits[0].kernel.lengths * units,
        }
        return replace(fitted, details=details)

    def stack_settings(self) -> StackSettings:
        """In a stack's folds, the hyperparameters are optimised even if they are later sampled."""
        most_runs = self.exact_runs if self._always_exact else np.inf
        return StackSettings(replace(self, bayesian=False), self, most_runs=most_runs)

    @property
    def _always_exact(self) -> bool:
        return self.bayesian or self.nugget is not None

    def _approximate(
        self, runs: Runs, basis: Basis, terms: Terms, execution: Execution
    ) -> Surrogate:
        """Find the kernel on some of the runs, and use all of them through their neighbours."""
        data = self.data(runs, basis.columns(runs.z, terms).T)
        order = shuffled(data.trend, execution.child(0).rng())
        part = np.sort(order[: max(min(POLISH_RUNS, self.exact_runs), 2 * len(terms))])
        search, structure = self._search(runs, execution.child(1)), self._structure(runs)
        pilot = search.run(data.subset(part), structure, self._first_vector(runs))[0]
        member = fit_vecchia(
            data, order, pilot, (basis, terms), self.exact_runs, execution.check_stop
        )
        description, lengths = pilot.structure.description, pilot.kernel.lengths
        details = {"kernel": description, "lengths": lengths * input_units(runs.inputs)}
        return Surrogate((member,), np.ones(1), labels=(description,), details=details)

    def optimise(self, runs: Runs, trend: Floats, execution: Execution) -> list[Fit]:
        """Return the best few fits to distinct `runs` around the columns `trend`, best first."""
        search, data = self._search(runs, execution), self.data(runs, trend)
        return search.run(data, self._structure(runs), self._first_vector(runs))

    def data(self, runs: Runs, trend: Floats) -> Data:
        """Return `runs` in the form that the likelihood takes."""
        check_resolved(trend, 1, f"The {self.mean} mean", "Add runs, or use a simpler mean.")
        nugget = None if self.nugget is None else self.nugget / runs.scale**2
        z, y = np.array(runs.z, dtype=float), np.array(runs.y, dtype=float)
        # With no prior, a smooth function's optimum is a matrix that is all but singular.
        margin = 1.0 if self.prior else 0.25
        return Data(z, y, trend, nugget, margin, runs.root_precisions**-2)

    def _search(self, runs: Runs, execution: Execution) -> Search:
        fewest = np.clip(len(runs.y) / 3, *_VALUES_TO_WARP)
        curved = ~runs.inputs.categorical & (_distinct_values(runs.z) >= fewest)
        curved &= ~runs.inputs.periodic
        by_default = self.kernel == "auto" and not self.bayesian
        flexible = by_default if self.flexible is None else self.flexible
        rng = execution.rng()
        return Search(self._shapes(), flexible, curved, self.starts, rng, execution.check_stop)

    def _check_size(self, count: int) -> None:
        if self.nugget is not None:
            what = "runs for a Gaussian process with a fixed nugget"
            check_limit(count, MAX_GP_RUNS, what, "Leave nugget= out, or use AdaptiveChaos.")
        if self.bayesian:
            what = "runs for a fully Bayesian Gaussian process"
            check_limit(
                count, MAX_BAYESIAN_RUNS, what, "Leave bayesian= out, or use AdaptiveChaos."
            )

    def _shapes(self) -> list[Shape]:
        if self.kernel != "auto":
            free_power = self.kernel == "power_exponential" and self.power is None
            powers = _POWERS if free_power else (self.power or 2.0,)
            return [(self.kernel, bool(self.radial), power) for power in powers]
        forms = [
            (name, radial if self.radial is None else self.radial) for name, radial in _AUTOMATIC
        ]
        return [(name, radial, 2.0) for name, radial in dict.fromkeys(forms)]

    def _structure(self, runs: Runs) -> Structure:
        inputs = runs.inputs
        lengths = np.full(inputs.size, np.inf)
        for name, length in (self.lengths or {}).items():
            check_choice("A name in lengths", name, inputs.names)
            lengths[inputs.names.index(name)] = length
        free = np.zeros((KINDS, inputs.size), dtype=bool)
        free[LENGTH] = np.isinf(lengths) & (_distinct_values(runs.z) > 1)
        prior: tuple[float, float] | None = None
        if self.nugget is None:
            prior = STOCHASTIC_PRIOR if runs.stochastic else DETERMINISTIC_PRIOR
        elif self.nugget > 0 and self.variance is None:
            prior = VARIANCE_PRIOR
        lows, highs = _covered_range(runs)
        fixed = lengths / input_units(inputs)
        return Structure(
            *self._shapes()[0],
            inputs.categorical,
            runs.z,
            lows,
            highs,
            free,
            fixed,
            prior,
            find_leanings(runs.z, lows, highs),
            not self.prior,
            periodic=inputs.periodic,
        )

    def _first_vector(self, runs: Runs) -> Floats:
        vector = np.zeros(KINDS * runs.inputs.size + 1)
        if self.nugget is None:
            vector[-1] = _FIRST_LOG_RATIO
        elif self.variance is not None:
            vector[-1] = np.log(self.variance / runs.scale**2)
        return vector

    def _blend(self, fits: list[Fit], basis: Basis, terms: Terms) -> Surrogate:
        """The surrogate made of the fits that earn a weight."""
        fits, weights = contenders(fits)
        weights = weights[weights >= _LEAST_WEIGHT] / weights[weights >= _LEAST_WEIGHT].sum()
        fits = fits[: len(weights)]
        power = WIDENING_POWER if self.widen and self.variance is None else 0
        widenings = [optimism(fit.freedom(), len(fit.data.y)) ** power for fit in fits]
        members = tuple(f.process(basis, terms, by) for f, by in zip(fits, widenings, strict=True))
        details = blended_leave_one_out([fit.leave_one_out() for fit in fits], weights)
        labels = tuple(fit.structure.description for fit in fits)
        return Surrogate(members, weights, labels=labels, details=details)


def input_units(inputs: InputSpace) -> Floats:
    """The user's units (d,) per standardised unit; 1 for categories and for normal scores."""
    return np.array([standardisation(law).width for law in inputs.laws])


def _covered_range(runs: Runs) -> tuple[Floats, Floats]:
    """Return the range (d,) at whose ends a warp may act as a logarithm.

    It is the stated range, unless that lies ten times as far beyond the outermost run as the
    fourth run lies within. Runs that crowd towards an end, as on a logarithmic scale, mark it.
    """
    inputs = runs.inputs
    lows, highs = inputs.standardise(np.array([inputs.lows, inputs.highs]))
    for j, column in enumerate(runs.z.T):
        values = np.unique(column)
        step = min(3, len(values) - 1)
        lows[j] = np.fmax(lows[j], values[0] - 10 * (values[step] - values[0]))
        highs[j] = np.fmin(highs[j], values[-1] + 10 * (values[-1] - values[-1 - step]))
    return lows, highs


def _distinct_values(z: Floats) -> Ints:
    return 1 + np.sum(np.diff(np.sort(z, axis=0), axis=0) > 1e-9, axis=0)
