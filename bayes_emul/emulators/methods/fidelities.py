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
    run_covariances,
)
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.protocol import Method, Runs
from bayes_emul.emulators.methods.stack.blending import choose_weights
from bayes_emul.emulators.methods.treatments.pilot import held_out, some_rows
from bayes_emul.kernels.kernel import Kernel
from bayes_emul.mcmc.running.execution import Execution

_FEWEST_TO_COMPARE = 8  # fewer dear runs cannot rank two emulators; the link can vanish by itself
_MOST_SAMPLED, _MOST_LINKED = 50, 500  # runs that choose the sizes, and that the link is given
_PARTICLES, _DRAWS = {True: 300, False: 40}, {True: 24, False: 8}  # by whether the runs are few
_POWERS = np.geomspace(0.003, 1.0, 25)  # of the likelihood, on the way from prior to posterior
_MOVES, _MOVED = 6, 3  # at each power, and the entries that a move changes
_ANCHORS = 200
_LEAST_WEIGHT = 1e-6  # the link stays in the mixture, since it holds the cheaper levels
_FAMILIES = ("squared_exponential", "matern52")

# A state's entries are standard normal a priori. In order, they set the sds of the powers' and the
# tilted powers' coefficients, the discrepancy's sd, the noise's, the family, and the lengths.
_DISCREPANCY, _NOISE, _FAMILY, _LENGTH = range(POWERS + TILTED_POWERS, POWERS + TILTED_POWERS + 4)
_LOG_SD_MEANS = np.array([0.5, 0.0, -5.0, -7.0, -8.0, -2.0, -4.5, -6.0, -2.0])
_LOG_SD_SPREADS = np.array([0.0, 0.7, 2.5, 2.5, 2.5, 2.0, 2.5, 2.5, 2.0])
_LARGEST_SD = 3.0
_LOG_NOISE = {False: (-9.0, 3.0), True: (-2.5, 1.5)}  # by whether the simulator is stochastic
_LENGTH_CENTRE, _OWN_LENGTH_SPREAD = 1.6, 0.8


@dataclass(frozen=True, eq=False)
class Levels:
    """`method`, for runs whose rows have the fidelities `levels`, from 0 for the cheapest."""

    method: Method
    levels: Ints

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """The top level's posterior. Its first member is `Linked` to the level below."""
        fit = self.method.fit(runs.subset(self.levels == 0), execution.child(0))
        for level in range(1, self.levels.max() + 1):
            fit = _fit_level(
                fit, runs.subset(self.levels == level), self.method, execution.child(level)
            )
        return fit


def level_below(surrogate: Surrogate) -> Surrogate:
    """The fit to the next cheaper level, from one that `Levels` made."""
    return cast(Surrogate, cast(Linked, surrogate.members[0]).cheap)


def _fit_level(cheap: Surrogate, runs: Runs, method: Method, execution: Execution) -> Surrogate:
    used = np.zeros(len(runs.y), dtype=bool)
    used[some_rows(len(used), _MOST_LINKED, execution)] = True
    linked = _link(cheap, runs.subset(used), execution.child(0))
    figures = np.empty((2, len(used)))
    figures[:, used] = linked.held_out()
    if not used.all():
        figures[:, ~used] = held_out(Surrogate((linked,), np.ones(1)), runs.subset(~used))
    fit, (errors, sds) = (
        Surrogate((linked,), np.ones(1), labels=("Linked",), notes=cheap.notes),
        figures,
    )
    if len(np.unique(runs.groups)) >= _FEWEST_TO_COMPARE:
        alone = method.fit(runs, execution.child(1))
        if alone.held_out_errors is not None:
            both, spreads = np.transpose([figures, held_out(alone, runs)], (1, 0, 2))
            weights = choose_weights(both, runs.groups, execution.rng())
            if weights[1] > 0:
                weights = np.maximum(weights, _LEAST_WEIGHT)
                weights /= weights.sum()
                errors = weights @ both
                sds = np.sqrt(weights @ (spreads**2 + (both - errors) ** 2))
                labels = ("Linked", "Without the cheaper runs")
                fit = replace(fit, members=(linked, alone), weights=weights, labels=labels)
    return replace(fit, details={"leave_one_out": errors, "leave_one_out_sd": sds})


def _link(cheap: Surrogate, runs: Runs, execution: Execution) -> Linked:
    rng, inputs = execution.rng(), runs.inputs
    some = runs.subset(some_rows(len(runs.y), _MOST_SAMPLED, execution))
    seen = cheap.at(some.z[None])
    centred = seen.mean[0] - seen.mean.mean()
    slope = float(centred @ some.y / (centred @ centred + 0.01))
    features, inherited = link_features(seen.mean, some.z[None]), slope**2 * seen.covariance()
    stationary = partial(Kernel.stationary, categorical=inputs.categorical, radial=True)
    z, families = some.z[None], [stationary(name, np.ones(inputs.size)) for name in _FAMILIES]

    def log_likelihood(states: Floats) -> Floats:
        sizes = _Sizes.of(states, runs.stochastic)
        shapes = np.empty((len(states), len(some.y), len(some.y)))
        for rough in np.unique(sizes.rough):
            own = sizes.rough == rough
            shapes[own] = families[int(rough)].matrices(z, z, lengths=sizes.lengths[own])
        smooth = sizes.variances[:, None, None] * shapes + inherited
        factors = np.linalg.cholesky(
            run_covariances(features * sizes.feature_sds[:, None], smooth, sizes.nuggets)
        )
        whitened = np.linalg.solve(factors, some.y[None, :, None])[..., 0]
        return -np.sum(whitened**2 / 2 + np.log(np.einsum("kii->ki", factors)), axis=1)

    # Few runs leave a wide posterior, which needs many draws, and make each of them cheap.
    few = len(some.y) <= _MOST_SAMPLED / 3
    states = rng.standard_normal((_PARTICLES[few], _LENGTH + 1 + inputs.size))
    sizes = _Sizes.of(_anneal(log_likelihood, states, rng)[: _DRAWS[few]], runs.stochastic)
    kernels = tuple(
        stationary(_FAMILIES[int(rough)], lengths)
        for rough, lengths in zip(sizes.rough, sizes.lengths, strict=True)
    )
    anchors = inputs.standardise(inputs.from_unit(rng.random((_ANCHORS, inputs.size))))
    parts = sizes.feature_sds, kernels, sizes.variances, sizes.nuggets
    return Linked(cheap, slope, *parts, runs.z, runs.y, anchors)


def _anneal(
    log_likelihood: Callable[[Floats], Floats], states: Floats, rng: np.random.Generator
) -> Floats:
    """Posterior draws in random order, by sequential Monte Carlo from standard normal `states`."""
    count, current, reached = len(states), log_likelihood(states), 0.0
    for power in _POWERS:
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

    feature_sds: Floats
    variances: Floats
    nuggets: Floats
    rough: Bools
    lengths: Floats

    @classmethod
    def of(cls, states: Floats, stochastic: bool) -> "_Sizes":
        own = np.exp(_OWN_LENGTH_SPREAD * states[:, _LENGTH + 1 :])
        size = own.shape[1]
        sds = np.exp(_LOG_SD_MEANS + _LOG_SD_SPREADS * states[:, :_NOISE]).clip(max=_LARGEST_SD)
        # An input with a long length also tilts the link little.
        tilts = sds[:, POWERS:_DISCREPANCY, None] / own[:, None] / np.sqrt(size)
        centre, spread = _LOG_NOISE[stochastic]
        return cls(
            np.hstack([sds[:, :POWERS], tilts.reshape(len(sds), -1)]),
            sds[:, _DISCREPANCY] ** 2,
            np.exp(2 * (centre + spread * states[:, _NOISE])),
            states[:, _FAMILY] > 0,
            _LENGTH_CENTRE * np.sqrt(size) * np.exp(states[:, _LENGTH, None]) * own,
        )
