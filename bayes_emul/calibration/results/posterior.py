"""The result of a calibration, as plain values."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, read_only
from bayes_emul.calibration.inference.convergence import convergence
from bayes_emul.calibration.inference.joint import drawn_polynomials
from bayes_emul.calibration.inference.refinement import at_resolutions, refined
from bayes_emul.calibration.inference.sampling import Resume
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import MEMBER, Values
from bayes_emul.calibration.results.findings import Finding
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.running.execution import single_threaded_blas


@dataclass(frozen=True, eq=False, repr=False)
class SampledPosterior:
    """Draws from a calibration's posterior.

    Attributes:
        calibration: The problem, with every default resolved.
        sampled: (chain, draw, ...) every unknown that the user did not fix, in the user's units.
        statistics: (chain, draw) what the sampler recorded, for ArviZ.
        seed: Repeats the run.
        prior: Independent draws of each reported unknown from the prior.
        findings: What the result should be read with.
        polynomials: Under joint coupling, (chain, draw, ...) each draw's `sizes`, `terms`,
            `coefficients` and `noise_variance`.
        function_values: By experiment, a few of its function's values, by which it is known again.
        stored_replicates: `replicates` as a file holds them, if they need a function.
        resume: Lets the chains go on exactly. Without it, they warm up again.
        campaign: How the runs were chosen and made, if that was done under a budget.
    """

    calibration: Statement
    sampled: dict[str, Floats]
    statistics: dict[str, Floats]
    seed: int
    prior: dict[str, Floats]
    findings: tuple[Finding, ...] = ()
    polynomials: dict[str, np.ndarray] = field(default_factory=dict)
    function_values: dict[str, Floats] = field(default_factory=dict)
    stored_replicates: dict[str, np.ndarray] = field(default_factory=dict)
    resume: Resume | None = None
    campaign: Any = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains, and of draws in each."""
        chains, draws = next(iter(self.sampled.values())).shape[:2]
        return chains, draws

    @cached_property
    def exact_model(self) -> Model:
        """The problem's density. Its likelihoods may be too large to evaluate."""
        return Model.of(self.calibration)

    @cached_property
    def model(self) -> Model:
        """The same, with likelihoods in forms that are quick and good near these draws."""
        if self.polynomials:
            return self.exact_model
        with single_threaded_blas():
            if self.resume is None:
                return refined(self.exact_model, self.values, local=False).model
            return at_resolutions(self.exact_model, self.resume.resolutions).model

    @cached_property
    def values(self) -> Values:
        """Every unknown, hidden and fixed ones too, with the chains end to end."""
        flat = {name: own.reshape(-1, *own.shape[2:]) for name, own in self.sampled.items()}
        unknowns = self.exact_model.unknowns
        values = unknowns.completed(flat)
        values = {name: values[name] for name in unknowns.named}
        if self.polynomials:
            values[MEMBER] = drawn_polynomials(self.exact_model, self.polynomials)
        return values

    @cached_property
    def draws(self) -> dict[str, Floats]:
        """Each unknown as (chain, draw) or (chain, draw, element), in the user's units."""
        flat = {each.name: self.values[each.name] for each in self.exact_model.unknowns.reported}
        return {name: read_only(v.reshape(*self.shape, *v.shape[1:])) for name, v in flat.items()}

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """r_hat, ess_bulk and ess_tail, a row per element of each unknown."""
        return convergence(self.exact_model, self.values, self.shape[0])

    @property
    def warnings(self) -> tuple[str, ...]:
        """The findings' messages."""
        return tuple(finding.message for finding in self.findings)

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, and every effective sample size at least 400."""
        return all(finding.kind != "convergence" for finding in self.findings)

    def annotated(self, **notes: Any) -> Self:
        """A copy with other fields that leave the draws alone, so cached results are kept."""
        copy = replace(self, **notes)
        vars(copy).update(vars(self) | vars(copy))
        return copy

    def experiment(self, name: str | None = None) -> ExperimentModel:
        """An experiment's working form. It need not be named if it is the only one."""
        return experiment_named(self.exact_model, name)


def experiment_named(model: Model, name: str | None) -> ExperimentModel:
    """The experiment called `name`, which may be None if the model has only one."""
    known = {each.name: each for each in model.experiments}
    if name is None and len(known) == 1:
        return model.experiments[0]
    if name not in known:
        hint = suggest(str(name), known) if any(known) else "Leave it out."
        raise DataError(f"experiment is {name!r}, which is not one of this fit's. {hint}")
    return known[name]
