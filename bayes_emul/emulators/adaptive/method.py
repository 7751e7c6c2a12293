"""The settings of the adaptive chaos emulator, and its fit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayes_emul.basis.pool import make_pool, pool_size
from bayes_emul.emulators.adaptive.model import STUDENT_DOF, make_model
from bayes_emul.emulators.adaptive.results import summarise
from bayes_emul.emulators.adaptive.sampler import JumpSampler
from bayes_emul.emulators.protocol import Runs
from bayes_emul.emulators.surrogate import Surrogate
from bayes_emul.errors import DataError
from bayes_emul.limits import MAX_DEGREE, check_limit
from bayes_emul.mcmc.driver import check_lengths, run_chains
from bayes_emul.mcmc.execution import Execution

MAX_TERMS = 2000
_DEFAULT_DEGREE = 40
TUNE = dict(k0=200, rounds=2)


@dataclass(frozen=True, kw_only=True)
class AdaptiveChaos:
    """Polynomial chaos that averages over basis sets, sampled by reversible jump.

    Attributes:
        max_degree: The highest degree in one input (r). By default 40, or `max_total_degree`.
        max_interaction: The most inputs in one term (s).
        max_total_degree: The highest total degree of a term (t). By default 40 or `max_degree`,
            whichever is larger.
        max_terms: The most terms in a basis set, the constant aside (k0). By default 200.
        prior: "learned" finds which inputs and degrees matter. "flat" is that of Chakraborty
            and others (2017): a Poisson number of terms, and all sets of one size alike.
        mean_terms: The Poisson mean of the flat prior.
        noise: "gaussian", or "student" for runs with outliers.
        nugget: Fixes the residual variance, in the output's units squared.
        chains, draws, warmup: The number of chains, and each one's kept and discarded sweeps.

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
        for name, choices in (("prior", ("learned", "flat")), ("noise", ("gaussian", "student"))):
            if getattr(self, name) not in choices:
                raise DataError(f"{name} is {getattr(self, name)!r}. Use one of {choices}.")
        if not 0 < self.mean_terms < np.inf:
            raise DataError(f"mean_terms is {self.mean_terms!r}. Give a positive number.")
        if self.nugget is not None and not 0 <= self.nugget < np.inf:
            raise DataError(f"nugget is {self.nugget!r}. Give a variance, or None to learn it.")

    def sampler(self, runs: Runs) -> JumpSampler:
        """The Markov kernel for these settings and `runs`."""
        degree = self.max_degree or min(self.max_total_degree or _DEFAULT_DEGREE, MAX_DEGREE)
        basis = runs.inputs.basis(degree)
        total_degree = self.max_total_degree or max(degree, _DEFAULT_DEGREE)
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
        max_terms = int(min(self.max_terms or TUNE["k0"], pool_size(pool)))
        return JumpSampler(model, basis, runs.z, runs.y, max_terms, noise_variance, TUNE["rounds"])

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """Sample the posterior given `runs`."""
        sampler = self.sampler(runs)
        chains = run_chains(
            sampler,
            execution.child(0),
            chains=self.chains,
            warmup=self.warmup,
            draws=self.draws,
            label="Adaptive chaos",
        )
        return summarise(sampler, chains.draws, execution.child(1).rng())
