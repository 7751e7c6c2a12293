"""What a campaign knows after each wave of runs, and which runs it wants next."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.inference.refinement import is_reducible, refined
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values, count_of, joined, take
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.campaigns.choosing.batches import choose_batch
from bayes_emul.campaigns.choosing.for_posterior import (
    Stakes,
    choose_at_settings,
    measurement_variances,
    plausible_values,
)
from bayes_emul.campaigns.focus.calls import Calls
from bayes_emul.campaigns.focus.emulation import Fitter, across_settings, with_nuggets
from bayes_emul.campaigns.focus.particles import track_posterior
from bayes_emul.data.frozen import changed
from bayes_emul.data.outputs import divide
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running.execution import single_threaded_blas

# A run is near if its chi-square exceeds the best by less than this for each parameter.
_NEAR = 4.0
_TARGETS = 60
# Draws where the emulator's error exceeds the measurements' may hold this share of a variance.
_CHECKED_DRAWS, _DOUBTFUL_SHARE = 100, 0.05
# The share of the posterior that may be expected to lie where failed runs wrongly rule it out.
_WRONGLY_EXCLUDED = 0.02
_CURVATURE_POINTS, _CURVATURE_STEP = 16, 0.01
# Candidates reach a little beyond the posterior, as its edges are where the error is largest.
_REACH = 1.3
# A chi-square per value is poor beyond this, plus three of its sds: stated errors are often rough.
_FAIR_FIT = 1.5
# What an unsettled emulator's variance gains, in multiples of itself and of the misfit that no run
# has yet removed. In trials these took 90% intervals from covering about 0.6 to 0.85 or more.
_UNSEEN_VARIANCE, _UNSEEN_MISFIT = 4.0, 20.0


@dataclass(frozen=True, eq=False)
class Wave:
    """The posterior given the runs so far.

    Attributes:
        flat: The emulator of a call's whole result.
        model: The calibration, with the emulator over all the simulator's inputs in its place.
        points: A rough sample of its posterior, in random order.
        misfits: The chi-square of each of the emulator's runs.
    """

    calls: Calls
    flat: FittedEmulator
    model: Model
    points: Floats
    misfits: Floats

    @classmethod
    def after(
        cls,
        fitter: Fitter,
        x: Floats,
        y: Floats,
        earlier: Floats,
        rng: np.random.Generator,
    ) -> Wave:
        """From calls `x` with results `y`, and the `earlier` wave's points."""
        calls, exact, good = fitter.calls, fitter.calls.exact, np.isfinite(y).all(axis=1)
        variances = _leeway(calls.experiment, exact.values(earlier))
        misfits = np.sum(calls.residuals(x[good], y[good], variances) ** 2, axis=1)
        near = _NEAR * len(calls.experiment.experiment.parameters)
        flat = fitter.fit(x[good], y[good], 1 + (misfits - misfits.min()) / near, x[~good])
        model = _model_with(calls, flat, misfits, earlier)
        points = rng.permutation(track_posterior(model, earlier, rng))
        return cls(calls, flat, model, points, misfits)

    @cached_property
    def values(self) -> Values:
        """The unknowns at the points."""
        return self.model.values(self.points)

    @cached_property
    def stakes(self) -> Stakes:
        """At the points."""
        return Stakes.of(self._experiment, self.values)

    @property
    def error(self) -> float:
        """The emulator's squared error in sds of the measurements, summed over them.

        Whatever its correlation, it bounds the squared shift of the posterior, in its own sds.
        """
        return float(self.stakes.errors.sum(axis=1).mean())

    @property
    def excess_misfit(self) -> float:
        """By how much the best chi-square per value exceeds what the errors could explain."""
        if self._experiment.discrepancy or self._experiment.observations.dof:
            return 0.0
        count = self.stakes.residuals.shape[1]
        predicted = np.sum(self.stakes.residuals**2, axis=1).min()
        seen = (
            predicted if self.calls.chooses_settings or self.flat.stochastic else self.misfits.min()
        )
        return max(seen / count - _FAIR_FIT - 3 * np.sqrt(2 / count), 0.0)

    def surprises(self, x: Floats, y: Floats) -> Floats:
        """`error` as further runs show it, for each of those that gave a result."""
        good = np.isfinite(y).all(axis=1)
        if not good.any():
            return np.empty(0)
        x, y, outputs = x[good], y[good], self.flat.outputs
        z, surrogates = self.flat.inputs.standardise(x), self.flat.surrogates
        latents = np.reshape([each.mean(z) for each in surrogates], (-1, len(z))).T
        predicted = outputs.backward(outputs.centre + latents @ outputs.loadings)
        variances = _leeway(self._experiment, self.values, False)
        both = [self.calls.residuals(x, each, variances) for each in (y, predicted)]
        return np.sum((both[0] - both[1]) ** 2, axis=1)

    def share_beyond(self, draws: Values) -> float:
        """The largest share of the points that lies outside the `draws`' range in a parameter."""
        model = self._experiment
        pairs = (
            (model.parameter(self.values, name), model.parameter(draws, name))
            for name in model.experiment.parameters
        )
        return max(
            float(np.mean((own < drawn.min()) | (own > drawn.max()))) for own, drawn in pairs
        )

    def doubtful(self, draws: Values) -> Values | None:
        """The posterior's draws at which the emulator is unsure, if they are many or far out."""
        if self.flat.stochastic:
            return None
        model, count = self._experiment, count_of(draws)
        table = np.column_stack([model.parameter(draws, n) for n in model.experiment.parameters])
        squares = np.max(divide(table - table.mean(axis=0), table.std(axis=0)) ** 2, axis=1)
        order = np.argsort(-squares)
        spacing = max(count // _CHECKED_DRAWS, 1)
        rows = np.concatenate([order[:_CHECKED_DRAWS], order[_CHECKED_DRAWS::spacing]])
        shares = np.where(np.arange(len(rows)) < _CHECKED_DRAWS, 1, spacing) / count
        unsure = Stakes.of(model, take(draws, rows)).errors.sum(axis=1) > 1
        if (shares * (1 + squares[rows])) @ unsure <= _DOUBTFUL_SHARE:
            return None
        return take(draws, rows[unsure])

    def perhaps_possible(self, rng: np.random.Generator) -> Values | None:
        """Points that fit well, and that failed runs may have ruled out wrongly, if they are many.

        Each is kept with the chance that a run there succeeds.
        """
        failures = self.model.likelihood_of(self._experiment).failures
        if not failures:
            return None
        hopeful = replace(self.flat, failed=self.flat.failed[:0], failure_model=None)
        with single_threaded_blas():
            model = _model_with(self.calls, hopeful, self.misfits, self.points)
            values = model.values(track_posterior(model, self.points, rng))
        chances = failures[0].chance(values) * ~failures[0].possible(values)
        if chances.mean() <= _WRONGLY_EXCLUDED:
            return None
        return take(values, rng.random(len(chances)) < chances / chances.max())

    def next_calls(
        self, count: int, exploring: bool, rng: np.random.Generator, among: Values | None = None
    ) -> Floats:
        """The best calls for this posterior, or if `exploring` for plausible regions beyond it.

        Those are `among` some draws, if any are given.
        """
        if exploring:
            draws = candidates = among or plausible_values(self.model, count, rng)
        else:
            centre = self.points.mean(axis=0)
            wider = self.model.values(centre + _REACH * (self.points - centre))
            draws, candidates = self.values, take(wider, self.model.meets_constraints(wider))
            candidates = joined([candidates, take(draws, slice(_TARGETS))])
            if count > _TARGETS:
                candidates = joined([candidates, draws, plausible_values(self.model, count, rng)])
        if self.calls.chooses_settings:
            return choose_at_settings(self._experiment, draws, candidates, count, rng)[0]
        draws = take(draws, slice(_TARGETS + count))
        weights = self._per_latent(Stakes.of(self._experiment, draws).weights)
        targets, points = (self.calls.inputs(each, rng) for each in (draws, candidates))
        points = np.vstack([points, self.flat.x]) if self.flat.stochastic else points
        return points[choose_batch(self.flat, targets, weights.T, points, count)[0]]

    def final_statement(self, settled: bool) -> Statement:
        """Until it has settled, a fit for one region is surer than it has a right to be.

        The remedy is variance that is the same everywhere. A factor on its own variance would draw
        the posterior yet closer to the runs.
        """
        if settled or self.flat.stochastic or not self.flat.surrogates:
            return self.model.statement
        z = self.flat.inputs.standardise(self.calls.inputs(self.values, np.random.default_rng(0)))
        variances = np.array([s.variance(z).mean() + s.nugget for s in self.flat.surrogates])
        precisions = self._per_latent(self.stakes.precisions).mean(axis=0)
        values_each = len(self._experiment.field.y) / len(variances)
        misfit = _UNSEEN_MISFIT * self.excess_misfit * values_each / np.maximum(precisions, 1e-300)
        flat = with_nuggets(
            self.flat, _UNSEEN_VARIANCE * variances + np.minimum(misfit, _UNSEEN_MISFIT)
        )
        return _with_emulator(self.model.statement, self.calls, flat, self.misfits)

    def emulator_share(self, statement: Statement) -> float:
        """How much of a parameter's sd would go with the error of the `statement`'s emulator.

        It is the greatest over the parameters, from the posterior's curvature at a few points.
        """
        model, points = Model.of(statement), self.points[:_CURVATURE_POINTS]
        experiment = model.experiments[self.calls.experiment.number]
        places = [model.unknowns.places.get(name) for name in experiment.experiment.parameters]
        own = np.arange(model.size)[np.r_[(slice(0), *filter(None, places))]]
        steps = _CURVATURE_STEP * self.points.std(axis=0)[own, None] * np.eye(model.size)[own]
        here, *nudged = (Stakes.of(experiment, model.values(points + s)) for s in (0, *steps))
        slopes = np.stack([each.residuals - here.residuals for each in nudged], axis=1)
        slopes = np.nan_to_num(slopes) / np.maximum(steps.sum(axis=1), 1e-300)[:, None]
        leeway = _leeway(experiment, self.values) + 1e-300
        ratios = leeway / (_leeway(experiment, self.values, False) + 1e-300)
        variances = []
        for spread in (ratios, ratios + experiment.field.per_value(here.errors)):
            information = np.eye(len(own)) + slopes / spread[:, None, :] @ slopes.mT
            variances.append(np.einsum("bkk->bk", np.linalg.pinv(information)))
        return float(np.clip(1 - np.sqrt(variances[0] / variances[1]), 0, 1).mean(axis=0).max())

    def _per_latent(self, weights: Floats) -> Floats:
        """From weights (B, m) on the cells' variances to those (B, q) on the latent outputs'."""
        return weights @ self.flat.outputs.loadings[:, self.calls.columns].T ** 2

    @property
    def _experiment(self) -> ExperimentModel:
        return self.model.experiments[self.calls.experiment.number]


def _model_with(calls: Calls, flat: FittedEmulator, misfits: Floats, near: Floats) -> Model:
    """The calibration with this emulator, in a form that is quick `near` some points."""
    model = Model.of(_with_emulator(calls.exact.statement, calls, flat, misfits))
    if any(map(is_reducible, model.likelihoods)):
        return refined(model, model.values(near)).model
    return model


def _with_emulator(
    statement: Statement, calls: Calls, flat: FittedEmulator, misfits: Floats
) -> Statement:
    """Every default stays as it was resolved for the simulator itself."""
    emulator, own = across_settings(flat, calls, int(np.argmin(misfits))), calls.experiment
    experiment = changed(own.experiment, simulator=emulator, fixed={})
    return changed(statement, experiments=statement.experiments | {own.name: experiment})


def _leeway(experiment: ExperimentModel, values: Values, discrepancy: bool = True) -> Floats:
    """(1, N) the typical variance of each measured value about the simulator's."""
    variances = measurement_variances(experiment, values)
    if discrepancy and experiment.discrepancy_sd and experiment.is_gaussian:
        sds = values[experiment.discrepancy_sd.name].reshape(count_of(values), -1)
        groups = experiment.outputs.groups[experiment.field.columns]
        variances = variances + sds[:, groups % sds.shape[1]] ** 2
    return np.median(variances, axis=0, keepdims=True)
