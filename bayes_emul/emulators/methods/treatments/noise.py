"""Noise that varies with the inputs, and replicates collapsed to their means.

The log variance has an emulator of its own. It is fitted to the scatter among replicates, or where
those are few to the held-out errors too, by Fisher scoring as in a generalised linear model.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.folds import find_repeats
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.members.wrapped import NoiseLaw, Noisy
from bayes_emul.emulators.methods.protocol import Method, Runs
from bayes_emul.emulators.methods.treatments.pilot import (
    SCREENED_RUNS,
    Pilot,
    held_out,
    some_rows,
    with_held_out,
)
from bayes_emul.mcmc.running.execution import Execution

_MOST_SETTINGS = 1_000  # that the log variance is learned from; its cost is their cube
_KEPT_ROWS = 300  # replicates are pooled only down to this, as a method needs rows to see noise in
_FEWEST_SETTINGS = 5
_SCORING_STEPS = 3
_QUIETEST = 1e-6  # share of the average variance below which none is believed
_LONGEST_STEP = 8.0  # in log variance; a step from far below would overshoot exponentially
_BEYOND = 0.7  # how far the log variance may go beyond its range over the runs
_LEAST_GAIN = 3.0  # in the held-out log likelihood of all the runs


@dataclass(frozen=True, eq=False)
class _Pooled:
    """Rows pooled into `means`, each of `counts` rows whose deviations give `squares`."""

    means: Runs
    counts: Floats
    squares: Floats

    @classmethod
    def of(cls, runs: Runs, labels: Ints) -> _Pooled:
        counts = np.bincount(labels)
        y = np.bincount(labels, runs.y) / counts
        means = replace(runs.subset(np.unique(labels, return_index=True)[1]), y=y)
        return cls(
            means,
            counts.astype(float),
            np.bincount(labels, (runs.y - y[labels]) ** 2).astype(float),
        )

    def some(self, most: int, execution: Execution) -> _Pooled:
        rows = some_rows(len(self.counts), most, execution)
        return _Pooled(self.means.subset(rows), self.counts[rows], self.squares[rows])

    @property
    def replicated(self) -> bool:
        """Whether the replicates alone show the noise, so that misfit is not taken for it."""
        return bool(np.mean(self.counts > 1) >= 0.5)

    def weighted(self, variances: Floats) -> tuple[Runs, float]:
        """The means with noise in proportion to `variances`, and the one that counts as 1."""
        typical = float(np.exp(np.log(variances).mean()))
        return replace(self.means, relative_noise=variances / typical), typical


def choose_noise(runs: Runs, varying: bool, execution: Execution) -> NoiseLaw | None:
    """The law of the noise; None if it is constant and no replicates are worth pooling.

    With `varying`, a constant law is not considered.
    """
    settings = _Pooled.of(runs, find_repeats(runs.z))
    if len(settings.counts) >= _FEWEST_SETTINGS:
        law = _learn(settings.some(SCREENED_RUNS, execution), varying, execution)
        if law is not None and len(settings.counts) > SCREENED_RUNS:
            law = _learn(settings.some(_MOST_SETTINGS, execution), True, execution)
        if law is not None:
            return law
    if _batches(runs).max() + 1 == len(runs.y) or not settings.squares.any():
        return None
    return NoiseLaw(float(settings.squares.sum() / np.sum(settings.counts - 1)))


def fit_with_noise(runs: Runs, law: NoiseLaw, method: Method, execution: Execution) -> Surrogate:
    """Fit the means of replicates, each weighted by its noise, and give a new run that noise."""
    labels = _batches(runs)
    batches = _Pooled.of(runs, labels)
    z, size = batches.means.z, float(1 / np.mean(1 / batches.counts))
    variances, misfit = law(z) / batches.counts, 0.0
    if size > 1:
        # What the function cannot resolve does not average out, however quiet the runs are.
        weighted, typical = batches.weighted(variances)
        pilot = Pilot(_MOST_SETTINGS).fit(weighted, execution)
        misfit = max(pilot.nugget - typical, 0.0)
    weighted, typical = batches.weighted(variances + misfit)
    fit = method.fit(weighted, execution)
    excess = fit.nugget / typical
    law = replace(law.times(1 + (excess - 1) / size), floor=excess * misfit)
    noise = law(z)
    errors, sds = held_out(fit, weighted)
    latent = np.maximum(sds**2 - excess * (variances + misfit), 0.0)
    nugget, own = float(np.average(noise, weights=batches.counts)), fit.spread**-2
    shared = law.times(own)
    rescaled = {
        k: v * np.sqrt(nugget / fit.nugget) for k, v in fit.draws.items() if "noise_sd" in k
    }
    members = tuple(Noisy(member, shared, nugget * own) for member in fit.members)
    return with_held_out(
        replace(fit, members=members, draws=fit.draws | rescaled),
        runs.y - (weighted.y - errors)[labels],
        np.sqrt(latent + noise)[labels],
    )


def _batches(runs: Runs) -> Ints:
    """(rows,) labels shared by the replicates to pool. A batch lies within one group."""
    table = pd.DataFrame({"setting": find_repeats(runs.z), "group": runs.groups})
    alike = table.groupby(["setting", "group"], sort=False)
    each = -(-_KEPT_ROWS // alike.ngroups)
    return pd.factorize(alike.ngroup() * each + alike.cumcount() % each)[0]


def _learn(settings: _Pooled, forced: bool, execution: Execution) -> NoiseLaw | None:
    """A varying law; unless `forced`, only if it beats a constant on held-out scatter."""
    log_variances, ones = np.zeros(len(settings.counts)), np.ones(len(settings.counts))
    scatter = _Scatter.of(settings, ones, execution)
    constant = scatter.log_likelihood(scatter.level(ones))
    for step in range(1 + _SCORING_STEPS):
        working, information = scatter.step(log_variances) if step else scatter.first_guess()
        seen, least = information > 0, np.log(scatter.least)
        runs = replace(settings.means, y=working, stochastic=True).subset(seen)
        runs = replace(runs, relative_noise=information[seen].mean() / information[seen])
        fit = Pilot(_MOST_SETTINGS).fit(runs, execution)
        # Errors that scatter less than noise must are a pattern, which the runs alone have.
        if fit.nugget < (scatter_of_noise := 1 / float(information[seen].mean())):
            fit = Pilot(_MOST_SETTINGS, scatter_of_noise * runs.scale**2).fit(runs, execution)
        log_variances = np.maximum(fit.mean(settings.means.z), least)
        predicted = np.exp(log_variances)
        predicted[seen] = np.exp(np.maximum(runs.y - held_out(fit, runs)[0], least))
        # Held-out errors are judged before the mean adapts to this law, which would flatter it.
        if not forced and (step == _SCORING_STEPS if settings.replicated else step <= 1):
            gains = scatter.log_likelihood(scatter.level(predicted) * predicted) - constant
            gains = np.minimum(gains, _LEAST_GAIN)  # a few huge gains would swell their own error
            clear = max(_LEAST_GAIN, 2 * gains.std() * np.sqrt(len(gains)))
            if gains.sum() < (clear if step else 0.0):
                return None
        if step:
            scatter = _Scatter.of(settings, np.exp(log_variances), execution)
    span = log_variances.min() - _BEYOND, log_variances.max() + _BEYOND
    return NoiseLaw(scatter.level(predicted), 0.0, fit.members[0], *map(float, span))


@dataclass(frozen=True, eq=False)
class _Scatter:
    """What the settings show of their noise: squared deviations of replicates, and held-out errors.

    `latent` is the variance of each error apart from the noise; inf where the errors are not used.
    """

    settings: _Pooled
    errors: Floats
    latent: Floats

    @classmethod
    def of(cls, settings: _Pooled, variances: Floats, execution: Execution) -> _Scatter:
        if settings.replicated:
            return cls(settings, np.zeros(len(variances)), np.full(len(variances), np.inf))
        runs, typical = settings.weighted(variances / settings.counts)
        fit = Pilot(_MOST_SETTINGS).fit(replace(runs, stochastic=True), execution)
        errors, sds = held_out(fit, runs)
        noise = fit.nugget * variances / settings.counts / typical
        return cls(settings, errors, np.maximum(sds**2 - noise, 0.0))

    @property
    def least(self) -> float:
        squares, dof = self._sums
        return _QUIETEST * float(squares.sum() / dof.sum()) + 1e-30

    def first_guess(self) -> tuple[Floats, Floats]:
        """An unbiased estimate of each log variance, and its precision."""
        squares, dof = self._sums
        half = np.maximum(dof, 1) / 2
        # Replicates of a count can tie, which says only that they scatter less than any others.
        tied = max(squares[squares > 0].min() / 2 if squares.any() else 0.0, self.least)
        guess = np.log(np.maximum(squares, tied) / 2) - special.digamma(half)
        return guess, (dof > 0) / special.polygamma(1, half)

    def step(self, log_variances: Floats) -> tuple[Floats, Floats]:
        """The working response of a scoring step, and its precision."""
        slope, information = self._slope(np.exp(log_variances))
        step = np.minimum(slope / np.maximum(information, 1e-12), _LONGEST_STEP)
        return log_variances + step, information

    def level(self, shape: Floats) -> float:
        """The factor on the variances `shape` with the greatest likelihood."""
        squares, dof = self._sums
        level = max(float(np.sum(squares / shape) / dof.sum()), 1e-30)
        for _ in range(_SCORING_STEPS):
            slope, information = self._slope(level * shape)
            level *= float(np.exp(np.clip(slope.sum() / max(information.sum(), 1e-12), -1, 1)))
        return level

    def log_likelihood(self, variances: Floats | float) -> Floats:
        """Each setting's, up to a constant."""
        counts = self.settings.counts
        within = (counts - 1) * np.log(variances) + self.settings.squares / variances
        total = np.where(np.isinf(self.latent), 1.0, self.latent + variances / counts)
        return -(within + np.log(total) + self.errors**2 / total) / 2

    @property
    def _sums(self) -> tuple[Floats, Floats]:
        """Sums of squares and their degrees of freedom, as if the errors were noise alone."""
        counts = self.settings.counts
        return self.settings.squares + counts * self.errors**2, counts - np.isinf(self.latent)

    def _slope(self, variances: Floats) -> tuple[Floats, Floats]:
        """The log likelihood's derivative in each log variance, and its Fisher information."""
        counts = self.settings.counts
        total = self.latent + variances / counts
        share = variances / counts / total
        within = self.settings.squares / variances - (counts - 1)
        return (within + share * (self.errors**2 / total - 1)) / 2, (counts - 1 + share**2) / 2
