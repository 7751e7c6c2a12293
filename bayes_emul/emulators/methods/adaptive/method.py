"""The settings of the adaptive chaos emulator, and its fit."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.pool import make_pool, pool_size
from bayes_emul.data.checks import check_choice, check_positive
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_DEGREE, check_limit
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.adaptive.model import STUDENT_DOF, make_model
from bayes_emul.emulators.methods.adaptive.results import summarise
from bayes_emul.emulators.methods.adaptive.retries import retry_until_agreed
from bayes_emul.emulators.methods.adaptive.sampler import JumpSampler
from bayes_emul.emulators.methods.protocol import Runs, StackSettings
from bayes_emul.mcmc.running.driver import Chains, check_lengths, run_chains
from bayes_emul.mcmc.running.execution import Execution

MAX_TERMS = 2000
_DEFAULT_TERMS = 200
_FLAT_DEGREE = 10
_POOL_SUM_COST = 1.2e5
"""Bounds inputs * s * r * t, which is what a sum over the pool costs in every round."""
_RETRY_RUNS = 5000
_BRIEF_CHAINS, _BRIEF_WARMUP, _BRIEF_DRAWS = 3, 70, 40


@dataclass(frozen=True, kw_only=True)
class AdaptiveChaos:
    """Polynomial chaos that averages over basis sets, sampled by reversible jump.

    Attributes:
        max_degree: The highest degree in one input (r). By default `max_total_degree` if given.
            Otherwise it grows with the runs, from 10 to 100; under the flat prior it is 10.
        max_interaction: The most inputs in one term (s).
        max_total_degree: The highest total degree of a term (t). By default the larger of
            `max_degree` and its default.
        max_terms: The most terms in a basis set, the constant aside (k0). By default 200.
        prior: "learned" finds which inputs and degrees matter. "flat" is that of Chakraborty
            and others (2017): a Poisson number of terms, and all sets of one size alike.
        mean_terms: The Poisson mean of the flat prior.
        noise: "gaussian", or "student" for runs with outliers.
        nugget: Fixes the residual variance, in the output's units squared.
        chains, draws, warmup: The number of chains, and each one's kept and discarded sweeps.
        retry: If the chains disagree, go on, up to three times, with longer sweeps and with a
            floor under the noise that is a share of their disagreement.

    >>> emulator = be.emulate(x, y, method=be.AdaptiveChaos(max_degree=4, prior="flat"))
    """

    max_degree: int | None = None
    max_interaction: int = 5
    max_total_degree: int | None = None
    max_terms: int | None = None
    prior: Literal["learned", "flat"] = "learned"
    mean_terms: float = 10.0
    noise: Literal["gaussian", "student"] = "gaussian"
    nugget: float | None = None
    chains: int = 4
    draws: int = 250
    warmup: int = 150
    retry: bool = True

    def __post_init__(self) -> None:
        check_lengths(
            max_degree=self.max_degree,
            max_interaction=self.max_interaction,
            max_total_degree=self.max_total_degree,
            max_terms=self.max_terms,
            chains=self.chains,
            draws=self.draws,
            warmup=self.warmup,
        )
        check_limit(self.max_degree or 0, MAX_DEGREE, "degrees", "Lower max_degree.")
        check_limit(self.max_terms or 0, MAX_TERMS, "terms", "Lower max_terms.")
        check_choice("prior", self.prior, ("learned", "flat"))
        check_choice("noise", self.noise, ("gaussian", "student"))
        check_positive("mean_terms", self.mean_terms)
        if self.nugget is not None and not 0 <= self.nugget < np.inf:
            raise DataError(f"nugget is {self.nugget!r}. Give a variance, or None to learn it.")

    def sampler(self, runs: Runs) -> JumpSampler:
        """The Markov kernel for these settings and `runs`."""
        usual = self._usual_degree(runs)
        degree = self.max_degree or min(self.max_total_degree or usual, MAX_DEGREE)
        # On a few repeated levels, higher degrees would only duplicate the lower ones.
        distinct = runs.inputs.distinct
        levelled = distinct <= len(runs.y) // 2
        degrees = np.where(levelled, np.minimum(degree, distinct - 1), degree)
        basis = Basis.from_laws(runs.inputs.laws, degrees)
        total_degree = self.max_total_degree or max(degree, usual)
        pool = make_pool(basis, self.max_interaction, total_degree)
        if not pool.top.any():
            raise DataError("No input varies between the runs. Give runs at different inputs.")
        student = self.noise == "student"
        model = make_model(
            pool,
            len(runs.y),
            self.prior == "learned",
            self.mean_terms,
            student,
            self.nugget is not None,
        )
        noise_variance = 0.1
        if self.nugget is not None:
            squared_scale = self.nugget / runs.scale**2 * (1 - 2 / STUDENT_DOF if student else 1)
            noise_variance = max(squared_scale, 2 * model.noise_rate / len(runs.y))
        max_terms = int(min(self.max_terms or _DEFAULT_TERMS, pool_size(pool)))
        weights = 1.0 if runs.relative_noise is None else runs.root_precisions
        # Where rows are means of many runs, one run's noise can far exceed the rows' variance.
        model = model._replace(noise_top=model.noise_top * float(np.max(weights, initial=1.0)) ** 2)
        return JumpSampler(model, basis, runs.z, runs.y, max_terms, noise_variance, 1, weights)

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """Sample the posterior given `runs`."""
        sampler = self.sampler(runs)
        chains = _run(self, sampler, execution)
        record = chains.draws
        if self.retry and len(runs.y) <= _RETRY_RUNS:
            sampler, record = retry_until_agreed(sampler, chains, execution.child(2))
        return summarise(sampler, runs.inputs, record, execution.child(1).rng())

    def stack_settings(self) -> StackSettings:
        """A stack's folds get short chains, as does the count of terms of an unweighted member."""
        minor = replace(self, retry=False)
        brief = replace(
            minor, warmup=min(self.warmup, _BRIEF_WARMUP), draws=min(self.draws, _BRIEF_DRAWS)
        )
        fold = replace(brief, chains=min(self.chains, _BRIEF_CHAINS))
        return StackSettings(fold, minor, unweighted=_Repeated(brief, self.draws))

    def _usual_degree(self, runs: Runs) -> int:
        """High degrees resolve a singularity near an edge, where there are runs to pin them."""
        if self.prior == "flat":
            return _FLAT_DEGREE
        inputs = runs.inputs.size
        affordable = max(20, np.sqrt(_POOL_SUM_COST / (inputs * min(inputs, self.max_interaction))))
        return int(np.clip(len(runs.y) // 3, 10, min(affordable, MAX_DEGREE)))


@dataclass(frozen=True)
class _Repeated:
    """A brief run whose draws are each repeated, to give a chain the length `draws`.

    The outputs of one emulator share `idata`'s axes, whether or not each was fitted in full.
    """

    brief: AdaptiveChaos
    draws: int

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """Sample briefly from the posterior given `runs`."""
        sampler = self.brief.sampler(runs)
        chains = _run(self.brief, sampler, execution)
        positions = np.arange(self.draws) * self.brief.draws // self.draws
        record = {name: values[:, positions] for name, values in chains.draws.items()}
        return summarise(sampler, runs.inputs, record, execution.child(1).rng())


def _run(method: AdaptiveChaos, sampler: JumpSampler, execution: Execution) -> Chains:
    return run_chains(
        sampler,
        execution.child(0),
        chains=method.chains,
        warmup=method.warmup,
        draws=method.draws,
        label="Adaptive chaos",
    )
