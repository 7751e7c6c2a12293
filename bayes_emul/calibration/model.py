"""A whole calibration as a target for the tempered sampler."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.linking import Linked, link
from bayes_emul.calibration.pooling import Pooling
from bayes_emul.calibration.projection import can_project, project
from bayes_emul.calibration.slopes import local_changes
from bayes_emul.calibration.statement.constraints import Constraint
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.priors import Population, user_values
from bayes_emul.calibration.unknowns import (
    Layout,
    Unknown,
    Values,
    batch_size,
    count_of,
    qualified,
    take,
)
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Distribution, Named
from bayes_emul.data.limits import MAX_UNCERTAIN_VALUES, check_limit
from bayes_emul.mcmc.samplers.target import Target

_PRIOR_ROUNDS = 200


class Model(Target):
    """The posterior of matched `experiments`, in the scores of `layout`."""

    def __init__(
        self,
        experiments: Mapping[str, Experiment],
        priors: Mapping[str, Distribution | Population],
        constraints: tuple[Constraint, ...],
    ) -> None:
        self.priors, self.constraints = priors, constraints
        self.populations = {name: p for name, p in priors.items() if isinstance(p, Population)}
        self.poolings = [Pooling(name, each) for name, each in self.populations.items()]
        self.members = {
            name: [key for key, experiment in experiments.items() if name in experiment.parameters]
            for name in self.populations
        }
        self.laws = {name: typical_law(prior) for name, prior in priors.items()}
        self.likelihoods = [Likelihood(name, e, self.laws) for name, e in experiments.items()]
        own = [unknown for likelihood in self.likelihoods for unknown in likelihood.unknowns]
        self.layout = Layout.of([*self._parameter_unknowns(list(experiments)), *own])
        self.size = self.layout.size
        if self.size == 0:
            raise DataError("Every unknown is fixed at one value. Give a parameter a prior.")
        local = sum(unknown.size for unknown in own if unknown.owners is not None)
        remedy = "Treat the better known inputs as exact, or use Gaussian errors."
        check_limit(local, MAX_UNCERTAIN_VALUES, "uncertain inputs and Student-t errors", remedy)
        blocks = {each: self.layout.blocks(each.unknowns) for each in self.likelihoods}
        self.blocked = [each for each in self.likelihoods if blocks[each]]
        self.blocks = tuple(block for each in self.blocked for block in blocks[each])
        self.independent_blocks = all(each.independent for each in self.blocked)
        self.links = link(self.likelihoods, self._probes())
        linked = [each for group in self.links for each in group.members]
        self.alone = [each for each in self.likelihoods if each not in linked]
        self.projected = {each.name: project(each) for each in self.alone if can_project(each)}
        factors: list[Likelihood | Linked] = [*map(self.working, self.alone), *self.links]
        self.point_cost = sum(each.point_cost for each in factors) + self.size / 20
        self.call_cost = sum(each.call_cost for each in factors) + 6 * len(self.layout.unknowns)
        self.numbers = max(each.numbers for each in factors)
        self.batch = batch_size(self.numbers)

    def working(self, likelihood: Likelihood) -> Likelihood:
        """The cheapest form of an experiment's likelihood."""
        return self.projected.get(likelihood.name, likelihood)

    def pooled(self, summaries: Mapping[str, Floats]) -> "Model":
        """The model proper, given a pilot's summary for each population."""
        other = copy.copy(self)
        other.poolings = [replace(each, summary=summaries[each.name]) for each in self.poolings]
        return other

    def values(self, u: Floats) -> Values:
        """Every unknown's values, from scores (B, size)."""
        values = self.layout.values(u)
        return values | {pooling.name: pooling.place(values) for pooling in self.poolings}

    def own_values(self, likelihood: Likelihood, values: Values) -> Values:
        """The values as one experiment sees them: its own member of each population."""
        return values | {
            name: values[name][:, members.index(likelihood.name)]
            for name, members in self.members.items()
            if likelihood.name in members
        }

    def solved_with_others(
        self, likelihood: Likelihood, values: Values
    ) -> tuple[Floats, Floats] | None:
        """`Likelihood.solved` given the experiments that are linked to it, if there are any."""
        for group in self.links:
            if likelihood in group.members:
                return group.solved(
                    [self.own_values(each, values) for each in group.members], likelihood
                )
        return None

    def in_batches(self, function: Callable[[Values], Floats], u: Floats) -> Floats:
        """`function` of the values at the scores `u`, taken in batches that fit in the cache."""
        size = self.batch
        with np.errstate(all="ignore"):
            starts = range(0, len(u), size)
            return np.concatenate([function(self.values(u[s : s + size])) for s in starts])

    def log_likelihood(self, u: Floats) -> Floats:
        total = self.in_batches(self._log_likelihood, u)
        return np.where(np.isfinite(total), total, -np.inf)

    def block_log_likelihoods(self, u: Floats) -> Floats:
        def factors(values: Values) -> Floats:
            return np.hstack([each.by_unit(self.own_values(each, values)) for each in self.blocked])

        return self.in_batches(factors, u)

    @property
    def gradient_points(self) -> float:
        inputs = max((len(each.inputs) for each in self.blocked), default=0)
        local = 1 + inputs if self.independent_blocks else 2 + 3 * inputs
        return self.shared + 1 + (local if self.blocks else 0)

    def gradient(self, u: Floats, steps: Floats) -> tuple[Floats, Floats]:
        here, shared = self.differences(u, steps, self.shared)
        slopes = np.hstack([shared, np.zeros((len(u), self.size - self.shared))])
        possible, size = np.flatnonzero(np.isfinite(here)), max(1, self.batch // 4)
        for start in range(0, len(possible) if self.blocks else 0, size):
            rows = possible[start : start + size]
            with np.errstate(all="ignore"):
                values, nudged = self.values(u[rows]), self.values(u[rows] + steps)
                for each in self.blocked:
                    changes = local_changes(
                        self.working(each), self.own_values(each, values), nudged
                    )
                    for name, rise in changes.items():
                        place = self.layout.places[name]
                        slopes[rows, place] = rise / steps[place]
        return here, slopes

    def allowed(self, values: Values) -> Bools:
        """(B,) whether the parameters meet every constraint."""
        met = np.ones(count_of(values), dtype=bool)
        if self.constraints:
            given = {name: user_values(law, values[name]) for name, law in self.laws.items()}
            for constraint in self.constraints:
                met &= constraint.holds(given)
        return met

    def prior_values(self, count: int, rng: np.random.Generator) -> Values:
        """Up to `count` independent draws from the prior, constraints included."""
        kept: list[Values] = []
        found = 0
        while found < count and len(kept) < _PRIOR_ROUNDS:
            values = self.values(rng.standard_normal((count, self.size)))
            values |= {each.name: each.from_prior(values, rng) for each in self.poolings}
            allowed = self.allowed(values)
            kept.append(take(values, allowed))
            found += int(allowed.sum())
        return {name: np.concatenate([b[name] for b in kept])[:count] for name in kept[0]}

    def describe_failure(self) -> str:
        values = self.values(np.random.default_rng(0).standard_normal((1000, self.size)))
        if self.allowed(values).mean() < 0.01:
            return (
                "Almost no draw from the priors meets the constraints. Check that they can all "
                "hold at once, and narrow the priors to where they do."
            )
        reasons = [getattr(each.response, "last_failure", "") for each in self.likelihoods]
        reason = next(filter(None, reasons), "its values were not finite")
        return (
            f"The simulator failed at almost every draw from the priors ({reason}). It gets the "
            "design variables as arrays and the parameters as numbers. Mend it, or narrow the "
            "priors."
        )

    def _log_likelihood(self, values: Values) -> Floats:
        allowed = self.allowed(values)
        total = np.full(len(allowed), -np.inf)
        if not allowed.all():
            # The simulator may make no sense where a constraint fails, so it is not asked.
            values = take(values, allowed)
        if allowed.any():
            total[allowed] = sum(
                each(self.own_values(each, values)) for each in map(self.working, self.alone)
            )
            for group in self.links:
                total[allowed] += group([self.own_values(each, values) for each in group.members])
            total[allowed] += sum(each.log_ratio(values) for each in self.poolings)
        return total

    def _probes(self) -> list[Values]:
        """Each experiment's values at a few points of the prior, with a learned noise set low."""
        u = np.random.default_rng(0).standard_normal((8, self.size))
        for noise in (
            each.noise for each in self.likelihoods if each.noise and not each.noise.fixed
        ):
            u[:, self.layout.places[noise.name]] = -2.5
        return [self.own_values(each, self.values(u)) for each in self.likelihoods]

    def _parameter_unknowns(self, experiments: list[str]) -> list[Unknown]:
        unknowns = []
        for name, prior in self.priors.items():
            if not isinstance(prior, Population):
                unknowns.append(Unknown(name, "parameter", (prior,)))
                continue
            members = self.members[name]
            dim = qualified("" if members == experiments else name, "experiment")
            unknowns += [
                Unknown(name, "parameter", (Named("norm"),), dim, members),
                Unknown(f"{name}_mean", "population", (prior.mean,)),
                Unknown(f"{name}_sd", "population", (prior.sd,)),
            ]
        return unknowns


def typical_law(prior: Distribution | Population) -> Distribution:
    """Where a parameter mostly lies, which is all that a simulator needs to know of it."""
    if not isinstance(prior, Population):
        return prior
    centre, width = prior.extent
    if prior.log:
        return Named("lognorm", (width,), 0.0, float(np.exp(centre)))
    return Named("norm", (), centre, width)
