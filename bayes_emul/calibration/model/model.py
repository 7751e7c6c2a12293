"""A whole calibration as a target for the sampler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.fits import IndependentFit
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.pooling import Pooling
from bayes_emul.calibration.model.slopes import local_rises
from bayes_emul.calibration.model.unknowns import (
    MEMBER,
    Unknown,
    Unknowns,
    Values,
    batch_size,
    batches,
    count_of,
    joined,
    qualified,
    take,
)
from bayes_emul.calibration.statement.priors import Population, typical_law, user_values
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Categorical, Distribution, Named
from bayes_emul.data.limits import MAX_UNCERTAIN_VALUES, check_limit
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.mcmc.samplers.target import Curvature, Target, finite

_PRIOR_ROUNDS = 200
_MOST_UNORDERED = 3
"""A discrete unknown with more values, unless they are labels, is climbed like any other."""


@dataclass(frozen=True, eq=False)
class Model(Target):
    """The posterior of a `statement`, in the scores of its `unknowns`.

    Attributes:
        laws: Where each parameter mostly lies.
        likelihoods: One for each function, and one for each emulator, in any of its forms.
        member: Under joint coupling, the emulator's posterior given its present terms.
    """

    statement: Statement
    laws: dict[str, Distribution]
    experiments: list[ExperimentModel]
    unknowns: Unknowns
    likelihoods: list[Likelihood]
    poolings: list[Pooling]
    member: Member | None = None

    @classmethod
    def of(cls, statement: Statement) -> Model:
        """With exact likelihoods, refusing whatever cannot be sampled."""
        priors, stated = statement.parameters, statement.experiments
        laws = {name: typical_law(prior) for name, prior in priors.items()}
        poolings = [Pooling(name, p) for name, p in priors.items() if isinstance(p, Population)]
        users = {
            p.name: [key for key in stated if p.name in stated[key].parameters] for p in poolings
        }
        experiments, sharing = [], dict[int, list[ExperimentModel]]()
        for number, (key, experiment) in enumerate(stated.items()):
            places = {name: own.index(key) for name, own in users.items() if key in own}
            experiments.append(ExperimentModel(key, number, experiment, laws, places))
            sharing.setdefault(id(experiment.emulator or experiments[-1]), []).append(
                experiments[-1]
            )
        own = [unknown for experiment in experiments for unknown in experiment.unknowns]
        unknowns = Unknowns.of([*_parameter_unknowns(priors, users, list(stated)), *own])
        if unknowns.size == 0:
            raise DataError("Every unknown is fixed at one value. Give a parameter a prior.")
        local = sum(unknown.size for unknown in own if unknown.owners is not None)
        remedy = "Treat the better known inputs as exact, or use Gaussian errors."
        check_limit(local, MAX_UNCERTAIN_VALUES, "uncertain inputs and Student-t errors", remedy)
        likelihoods = [Likelihood(group) for group in sharing.values()]
        return cls(statement, laws, experiments, unknowns, likelihoods, poolings)

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        """The number of scores."""
        return self.unknowns.size

    @cached_property
    def blocks(self) -> tuple[Ints, ...]:  # type: ignore[override]
        """The scores of each unit that has unknowns of its own."""
        own = (each for likelihood in self._blocked for each in likelihood.experiments)
        return tuple(block for each in own for block in self.unknowns.blocks(each.unknowns))

    @cached_property
    def independent_blocks(self) -> bool:  # type: ignore[override]
        """Whether the likelihood is a product over those units."""
        return all(likelihood.is_independent for likelihood in self._blocked)

    @cached_property
    def thresholds(self) -> dict[int, Floats]:
        return {j: cuts for j, (law, cuts) in self._discrete.items() if _is_unordered(law, cuts)}

    @cached_property
    def numbers(self) -> int:
        """About how many numbers each point of a batch holds at once."""
        return max(likelihood.numbers for likelihood in self.likelihoods)

    def pooled(self, summaries: Mapping[str, Floats]) -> Model:
        """The model proper, given a pilot's summary for each population."""
        return replace(
            self, poolings=[replace(p, summary=summaries[p.name]) for p in self.poolings]
        )

    def likelihood_of(self, experiment: ExperimentModel) -> Likelihood:
        """The one that holds it."""
        return next(each for each in self.likelihoods if experiment in each.experiments)

    def values(self, u: Floats) -> Values:
        """Every unknown's values, from scores (B, size)."""
        values = self.unknowns.values(u)
        for names, law in self.statement.joints.items():
            # Where the values are tied, the last of their scores are left idle.
            scores = [self.unknowns.places[n].start for n in names if n in self.unknowns.places]
            values |= zip(names, law.from_normal(u[:, scores[: law.dimension]]).T, strict=True)
        values |= {pooling.name: pooling.place(values) for pooling in self.poolings}
        return values if self.member is None else values | {MEMBER: np.full(len(u), self.member)}

    def log_likelihood(self, u: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = self.values(u)
            return self.log_likelihood_at(values) + self._pooling_terms(values)

    def log_likelihood_at(self, values: Values) -> Floats:
        """(B,) of the unknowns themselves, on the link's scale."""
        return self._evaluate(values, False)[0]

    def block_log_likelihoods(self, u: Floats) -> Floats:
        def by_unit(likelihood: Likelihood, values: Values) -> Floats:
            fit = likelihood.fit(values)
            assert isinstance(fit, IndependentFit)
            return fit.model.field.per_unit(fit.model.field.per_cell(fit.by_value))

        with np.errstate(all="ignore"):
            pieces = batches(self.values(u), self.numbers)
            return np.vstack(
                [np.hstack([by_unit(each, v) for each in self._blocked]) for v in pieces]
            )

    @property
    def gradient_points(self) -> int:
        inputs = max(len(each.inputs) for each in self.experiments)
        local = 1 + inputs if self.independent_blocks else 2 + 3 * inputs
        return self.shared + 1 + (local if self.blocks else 0)

    def gradient(self, u: Floats, steps: Floats) -> tuple[Floats, Floats]:
        here, shared = self.differences(u, steps, self.shared)
        slopes = np.hstack([shared, np.zeros((len(u), self.size - self.shared))])
        rows = np.flatnonzero(np.isfinite(here))
        if self.blocks and len(rows):
            for name, rise in self.local_rises(
                self.values(u[rows]), self.values(u[rows] + steps)
            ).items():
                place = self.unknowns.places[name]
                slopes[rows, place] = rise / steps[place]
        return here, slopes

    def local_rises(self, values: Values, nudged: Values) -> Values:
        """How the log likelihood rises when each element of a block alone is `nudged`."""
        parts, size = [], max(1, batch_size(self.numbers) // 4)
        with np.errstate(all="ignore"):
            for start in range(0, count_of(values), size):
                both = [take(each, slice(start, start + size)) for each in (values, nudged)]
                parts.append(
                    {k: v for each in self._blocked for k, v in local_rises(each, *both).items()}
                )
        return joined(parts)

    def curvature(self, u: Floats, steps: Floats) -> Curvature:
        """Gauss and Newton's, from the slopes of all the residuals, for k + 1 evaluations."""
        count, size = steps.shape
        steps, is_scale = steps.copy(), self._is_scale[:size]
        for j, (_, cuts) in self._discrete.items():
            if j < size and len(cuts) > 1:  # a step must reach the next value
                steps[:, j] = np.maximum(steps[:, j], np.interp(u[:, j], cuts, np.gradient(cuts)))
        steps *= np.where(u[:, :size] > 0, -1.0, 1.0)
        nudged = np.repeat(u[:, None], size + 1, axis=1)
        nudged[:, 1 + np.arange(size), np.arange(size)] += steps
        slopes, information = np.empty((count, size)), np.empty((count, size, size))
        values_each = sum(len(each.field.y) for each in self.experiments)
        for rows in np.array_split(
            np.arange(count), min(count, 1 + count // batch_size(size * values_each))
        ):
            with np.errstate(all="ignore"):
                values = self.values(nudged[rows].reshape(-1, self.size))
                logs, residuals = self._evaluate(values, True)
                logs = (logs + self._pooling_terms(values)).reshape(len(rows), -1)
                residuals = residuals.reshape(len(rows), size + 1, -1)
                jacobian = finite((residuals[:, 1:] - residuals[:, :1]) / steps[rows, :, None])
                # A scale moves the determinant too, which doubles and uncouples its information.
                alike = np.where(is_scale[:, None] == is_scale, 1.0 + is_scale, 0.0)
                information[rows] = jacobian @ jacobian.mT * alike
                bias = np.einsum("bkk->bk", information[rows]) * steps[rows] / 2
                slopes[rows] = finite((logs[:, 1:] - logs[:, :1]) / steps[rows] + bias)
        return Curvature(slopes, information)

    def variations(self, u: Floats) -> Floats:
        """With a discrepancy of fine detail, which few draws from the prior would lead to."""
        places, varied = self.unknowns.places, []
        for each in self.experiments:
            sd, length = each.discrepancy_sd, each.discrepancy_length
            for shorter, size in product((-1.5, -2.5, -3.2, -4.0), (-1.0, 0.0)):
                if sd and length and not length.fixed:
                    varied.append(u.copy())
                    varied[-1][places[length.name]] = shorter
                    varied[-1][places.get(sd.name, slice(0))] = size
        return np.reshape(varied, (-1, self.size))

    def meets_constraints(self, values: Values) -> Bools:
        """(B,) whether the parameters meet every constraint."""
        met = np.ones(count_of(values), dtype=bool)
        if self.statement.constraints:
            given = {name: user_values(law, values[name]) for name, law in self.laws.items()}
            for constraint in self.statement.constraints:
                met &= constraint.holds(given)
        return met

    def prior_values(self, count: int, rng: np.random.Generator) -> Values:
        """Up to `count` independent draws from the prior, constraints included."""
        kept: list[Values] = []
        while sum(map(count_of, kept)) < count and len(kept) < _PRIOR_ROUNDS:
            values = self.values(rng.standard_normal((count, self.size)))
            values |= {each.name: each.from_prior(values, rng) for each in self.poolings}
            kept.append(take(values, self.meets_constraints(values)))
        return take(joined(kept), slice(count))

    def describe_failure(self) -> str:
        values = self.values(np.random.default_rng(0).standard_normal((1000, self.size)))
        if self.meets_constraints(values).mean() < 0.01:
            return (
                "Almost no draw from the priors meets the constraints. Check that they can all "
                "hold at once, and narrow the priors to where they do."
            )
        if any(each.possible(values).mean() < 0.01 for each in self.likelihoods):
            return "The priors lie where the simulator's runs failed. Move them, or mend the runs."
        reasons = (each.last_failure for each in self.experiments)
        reason = next(
            filter(None, reasons), "its values were not finite, or not possible for this error"
        )
        batched = any(
            getattr(each.experiment.simulator, "vectorized", False) for each in self.experiments
        )
        return (
            f"The simulator failed at almost every draw from the priors ({reason}). It gets the "
            "design variables as arrays and the parameters as "
            f"{'columns' if batched else 'numbers'}. Mend it, or narrow the priors."
        )

    def _evaluate(self, values: Values, with_residuals: bool) -> tuple[Floats, Floats]:
        """The log likelihood (B,), and if they are wanted the residuals (B, any)."""
        allowed = self.meets_constraints(values)
        total, residuals = np.where(allowed, 0.0, -np.inf), [np.empty((len(allowed), 0))]
        for likelihood in self.likelihoods:
            # The simulator may make no sense where a constraint fails, so it is not asked.
            allowed &= likelihood.possible(values)
            fits = map(likelihood.fit, batches(take(values, allowed), likelihood.numbers))
            parts = [
                (fit.log_likelihood, fit.residuals if with_residuals else None) for fit in fits
            ]
            if parts:
                total[allowed] += np.concatenate([logs for logs, _ in parts])
            if parts and with_residuals:
                found = np.vstack([own for _, own in parts if own is not None])
                residuals.append(np.full((len(allowed), found.shape[1]), np.nan))
                residuals[-1][allowed] = found
        return np.where(allowed & np.isfinite(total), total, -np.inf), np.hstack(residuals)

    def _pooling_terms(self, values: Values) -> Floats | float:
        return np.nan_to_num(
            sum(each.log_ratio(values) for each in self.poolings),
            nan=-np.inf,
            posinf=-np.inf,
            neginf=-np.inf,
        )

    @cached_property
    def _blocked(self) -> list[Likelihood]:
        def has_blocks(likelihood: Likelihood) -> bool:
            return any(self.unknowns.blocks(each.unknowns) for each in likelihood.experiments)

        return list(filter(has_blocks, self.likelihoods))

    @cached_property
    def _is_scale(self) -> Bools:
        flags = np.zeros(self.size, dtype=bool)
        for name, place in self.unknowns.places.items():
            flags[place] = self.unknowns.named[name].role in ("scale", "weight")
        return flags

    @cached_property
    def _discrete(self) -> dict[int, tuple[Distribution, Floats]]:
        """For each score of a discrete unknown, its law and where its value changes."""
        found = {}
        for name, place in self.unknowns.places.items():
            unknown = self.unknowns.named[name]
            for k in range(unknown.size):
                law, table = (
                    unknown.laws[k % len(unknown.laws)],
                    unknown.maps[k % len(unknown.laws)],
                )
                if law.discrete and not any(name in names for names in self.statement.joints):
                    found[place.start + k] = law, table.scores[np.isfinite(table.scores)]
        return found


def _is_unordered(law: Distribution, cuts: Floats) -> bool:
    return isinstance(law, Categorical) or len(cuts) < _MOST_UNORDERED


def _parameter_unknowns(
    priors: Mapping[str, Distribution | Population],
    users: Mapping[str, list[str]],
    experiments: Sequence[str],
) -> list[Unknown]:
    unknowns = []
    for name, prior in priors.items():
        if not isinstance(prior, Population):
            unknowns.append(Unknown(name, "parameter", (prior,)))
            continue
        dim = qualified("" if users[name] == experiments else name, "experiment")
        unknowns += [
            Unknown(name, "parameter", (Named("norm"),), dim, users[name]),
            Unknown(f"{name}_mean", "population", (prior.mean,)),
            Unknown(f"{name}_sd", "population", (prior.sd,)),
        ]
    return unknowns
