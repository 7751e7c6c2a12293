"""Several fidelities: each level is linked to the emulator of the one below, or ignores it.

A handful of dear runs cannot say whether the link is straight, bent or tilted, nor how large the
discrepancy is. So the size of each part is sampled from its posterior, not estimated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.emulators.members.linked import (
    POWERS,
    TILTED_POWERS,
    Linked,
    link_features,
    quadratic_covariances,
    run_covariances,
)
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.protocol import Method, Runs
from bayes_emul.emulators.methods.treatments.pilot import held_out, some_rows
from bayes_emul.kernels.kernel import Kernel
from bayes_emul.mcmc.running.execution import Execution

_FEWEST_TO_COMPARE = 8  # fewer dear runs cannot rank two emulators; the link can vanish by itself
_MOST_SAMPLED, _MOST_LINKED = 50, 500  # runs that choose the sizes, and that the link is given
_PARTICLES, _DRAWS = {True: 300, False: 40}, {True: 32, False: 8}  # by whether the runs are few
_TEMPERING = np.geomspace(0.003, 1.0, 25)  # the likelihood's powers, from prior to posterior
_MOVES, _MOVED = 6, 4  # at each power, and the entries that a move changes
_ANCHORS = 200
_LEAST_WEIGHT = 1e-6  # the link stays in the mixture, since it holds the cheaper levels
_NEGLIGIBLE_WEIGHT = 0.01  # of the emulator that ignores them
_FLATTERY = 1.5  # of the link's held-out errors: its sizes were sampled with all the runs
_RUNS_PER_POWER = 4
_FAMILIES = ("squared_exponential", "matern52")

UNLIKE = 5.0
"""Levels whose sds differ by more than this factor are taken to be in different units."""

# A state's entries are standard normal a priori. The first few set the log sds of the parts, in
# units of a common scale. The rows of `_LOG_SDS` are their medians and spreads.
_BENDS, _TILTS = slice(POWERS - 2), slice(POWERS - 2, POWERS - 2 + TILTED_POWERS)
_CURVATURE, _PROCESS, _SCALE, _FACTOR, _RELATED, _NOISE, _FAMILY, _LENGTH = range(
    _TILTS.stop, _TILTS.stop + 8
)
_LOG_SDS = np.array(
    [
        *[(-5.5, 3.0), (-7.0, 2.5), (-8.0, 2.5)],  # the square, the cube and the fourth power
        *[(-1.25, 1.75), (-5.5, 2.5), (-7.0, 2.5)],  # the inputs, times the powers from 0
        *[(-3.0, 2.5), (-2.25, 2.25)],  # the quadratic form, and the process
    ]
).T
# Below its median a log sd spreads further by this, since a part is often absent altogether.
_VANISHING = 2.5
_LARGEST_SD, _OFFSET_SD, _SCALE_SPREAD = 10.0, 2.0, 0.6
# The factor is 1 + 0.3 sinh(1.5 u): between 0.4 and 1.6 two times in three, and otherwise of any
# size or sign. One time in six it is 0. The runs adjust it by about `_FACTOR_SLACK` of itself.
_FACTOR_SPREAD, _FACTOR_TAILS, _UNRELATED_BELOW, _FACTOR_SLACK = 0.3, 1.5, -1.0, 0.15
_LOG_NOISE = {False: (-11.0, 3.5), True: (-2.5, 1.5)}  # by whether the simulator is stochastic
_LENGTH_CENTRE, _OWN_LENGTH_SPREAD = 1.6, 0.7
_LEAST_SD = 1e-3  # of the dear runs, which may all agree


@dataclass(frozen=True, eq=False)
class Levels:
    """`method`, for runs whose rows have the fidelities `levels`, from 0 for the cheapest."""

    method: Method
    levels: Ints

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """The top level's posterior. Its first member is `Linked` to the level below."""
        fit = self.method.fit(runs.subset(self.levels == 0), execution.child(0))
        for level in range(1, self.levels.max() + 1):
            own, cheap_sd = (
                runs.subset(self.levels == level),
                runs.y[self.levels == level - 1].std(),
            )
            fit = _fit_level(fit, cheap_sd, own, self.method, execution.child(level))
        return fit


def level_below(surrogate: Surrogate) -> Surrogate:
    """The fit to the next cheaper level, from one that `Levels` made."""
    return cast(Surrogate, cast(Linked, surrogate.members[0]).cheap)


def _fit_level(
    cheap: Surrogate, cheap_sd: float, runs: Runs, method: Method, execution: Execution
) -> Surrogate:
    used = np.zeros(len(runs.y), dtype=bool)
    used[some_rows(len(used), _MOST_LINKED, execution)] = True
    linked = _link(cheap, cheap_sd, runs.subset(used), execution.child(0))
    figures = np.empty((2, len(used)))
    figures[:, used] = linked.held_out()
    if not used.all():
        figures[:, ~used] = held_out(Surrogate((linked,), np.ones(1)), runs.subset(~used))
    fit, (errors, sds) = (
        Surrogate((linked,), np.ones(1), labels=("Linked",), notes=cheap.notes),
        figures,
    )
    if (count := len(np.unique(runs.groups))) >= _FEWEST_TO_COMPARE:
        alone = method.fit(runs, execution.child(1))
        if alone.held_out_errors is not None:
            both, spreads = np.transpose([figures, held_out(alone, runs)], (1, 0, 2))
            weights = _weigh(both, count)
            if weights[1] > _NEGLIGIBLE_WEIGHT:
                errors = weights @ both
                sds = np.sqrt(weights @ (spreads**2 + (both - errors) ** 2))
                labels = ("Linked", "Without the cheaper runs")
                fit = replace(fit, members=(linked, alone), weights=weights, labels=labels)
    return replace(fit, details={"leave_one_out": errors, "leave_one_out_sd": sds})


def _weigh(errors: Floats, runs: int) -> Floats:
    """The weights of the link and of its rival, from their held-out `errors` (2, rows).

    They go as a power of the mean absolute errors that grows with the runs. The best blend of so
    few errors is mostly chance, and often leaves out one of two that are equally good.
    """
    sizes = np.abs(errors).mean(axis=1) * [_FLATTERY, 1.0] + np.finfo(float).tiny
    weight = max(special.softmax(-runs / _RUNS_PER_POWER * np.log(sizes))[0], _LEAST_WEIGHT)
    return np.array([weight, 1 - weight])


def _link(cheap: Surrogate, cheap_sd: float, runs: Runs, execution: Execution) -> Linked:
    rng, inputs, sd = execution.rng(), runs.inputs, max(runs.y.std(), _LEAST_SD)
    cheap_sd = np.clip(cheap_sd, sd / UNLIKE, sd * UNLIKE)
    sizes_of = partial(_Sizes.of, sd=sd, cheap_sd=cheap_sd, stochastic=runs.stochastic)
    some = runs.subset(some_rows(len(runs.y), _MOST_SAMPLED, execution))
    z, seen = some.z[None], cheap.at(some.z[None])
    features, inherited = link_features(seen.mean, z, cheap.mean(runs.z)), seen.covariance()
    stationary = partial(Kernel.stationary, categorical=inputs.categorical, radial=True)
    families = [stationary(name, np.ones(inputs.size)) for name in _FAMILIES]

    def log_likelihood(states: Floats) -> Floats:
        sizes = sizes_of(states)
        smooth = quadratic_covariances(sizes.curvatures, z, z)
        smooth += sizes.factors[:, None, None] ** 2 * inherited
        for rough in np.unique(sizes.rough):
            own = sizes.rough == rough
            shapes = families[int(rough)].matrices(z, z, lengths=sizes.lengths[own])
            smooth[own] += sizes.variances[own, None, None] * shapes
        roots = np.linalg.cholesky(
            run_covariances(features * sizes.feature_sds[:, None], smooth, sizes.nuggets)
        )
        residuals = some.y - sizes.factors[:, None] * seen.mean
        whitened = np.linalg.solve(roots, residuals[..., None])[..., 0]
        return -np.sum(whitened**2 / 2 + np.log(np.einsum("kii->ki", roots)), axis=1)

    # Few runs leave a wide posterior, which needs many draws, and make each of them cheap.
    few = len(some.y) <= _MOST_SAMPLED / 3
    states = rng.standard_normal((_PARTICLES[few], _LENGTH + 1 + inputs.size))
    sizes = sizes_of(_anneal(log_likelihood, states, rng)[: _DRAWS[few]])
    kernels = tuple(
        stationary(_FAMILIES[int(rough)], lengths)
        for rough, lengths in zip(sizes.rough, sizes.lengths, strict=True)
    )
    anchors = inputs.standardise(inputs.from_unit(rng.random((_ANCHORS, inputs.size))))
    parts = sizes.factors, sizes.feature_sds, sizes.curvatures, kernels, sizes.variances
    return Linked(cheap, *parts, sizes.nuggets, runs.z, runs.y, anchors)


def _anneal(
    log_likelihood: Callable[[Floats], Floats], states: Floats, rng: np.random.Generator
) -> Floats:
    """Posterior draws in random order, by sequential Monte Carlo from standard normal `states`."""
    count, current, reached = len(states), log_likelihood(states), 0.0
    for power in _TEMPERING:
        weights = special.softmax((power - reached) * current)
        chosen = np.searchsorted(np.cumsum(weights)[:-1], (np.arange(count) + rng.random()) / count)
        states, current, reached = states[chosen], current[chosen], power
        for _ in range(_MOVES):
            # Crank-Nicolson steps in a few entries leave the prior as it is.
            step = rng.choice([0.15, 0.5, 1.0], (count, 1))
            step = step * (rng.random(states.shape) < _MOVED / states.shape[1])
            proposed = np.sqrt(1 - step**2) * states + step * rng.standard_normal(states.shape)
            offered = log_likelihood(proposed)
            taken = np.log(rng.random(count)) < power * (offered - current)
            states[taken], current[taken] = proposed[taken], offered[taken]
    return rng.permutation(states)


@dataclass(frozen=True, eq=False)
class _Sizes:
    """The hyperparameters that K states stand for, each with K as its first axis."""

    factors: Floats
    feature_sds: Floats
    curvatures: Floats
    variances: Floats
    nuggets: Floats
    rough: Bools
    lengths: Floats

    @classmethod
    def of(cls, states: Floats, sd: float, cheap_sd: float, stochastic: bool) -> _Sizes:
        """Map standard normal `states` (K, entries) to the hyperparameters.

        The sd of a few dear runs is a poor guide to the scale, so `cheap_sd` counts too.
        """
        own = np.exp(_OWN_LENGTH_SPREAD * states[:, _LENGTH + 1 :])
        size, parts = own.shape[1], states[:, :_SCALE]
        scale = np.sqrt(sd * cheap_sd) * np.exp(_SCALE_SPREAD * states[:, _SCALE, None])
        log_sds = _LOG_SDS[0] + _LOG_SDS[1] * parts + _VANISHING * np.minimum(parts, 0)
        sds = scale * np.exp(log_sds).clip(max=_LARGEST_SD)
        factors = 1 + _FACTOR_SPREAD * np.sinh(_FACTOR_TAILS * states[:, _FACTOR])
        factors *= states[:, _RELATED] > _UNRELATED_BELOW
        units = cheap_sd ** np.arange(POWERS)
        powers = [_OFFSET_SD * scale, _FACTOR_SLACK * np.abs(factors), sds[:, _BENDS] / units[2:]]
        # An input with a long length also tilts and curves the link little.
        tilts = (sds[:, _TILTS] / units[:TILTED_POWERS])[..., None] / own[:, None] / np.sqrt(size)
        centre, spread = _LOG_NOISE[stochastic]
        return cls(
            factors,
            np.column_stack([*powers, tilts.reshape(len(sds), -1)]),
            sds[:, _CURVATURE, None] / own**2 / size,
            sds[:, _PROCESS] ** 2,
            (sd * np.exp(centre + spread * states[:, _NOISE])) ** 2,
            states[:, _FAMILY] > 0,
            _LENGTH_CENTRE * np.sqrt(size) * np.exp(states[:, _LENGTH, None]) * own,
        )
