"""Joint coupling: an adaptive chaos emulator whose jumps see the field data too.

A sweep is a partially collapsed Gibbs step, in three parts.

1. The calibration's scores move, given the basis set and its variances. The coefficients are
   integrated out under their law given the runs, which makes this the ordinary likelihood.
2. The basis set jumps, with the field cells as further rows whose errors have been whitened.
   Coefficients are then drawn, and their priors updated.
3. The residual variance moves by Metropolis steps, as it also sets the nugget in the field.
"""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.basis.pool import to_dense
from bayes_emul.calibration.algebra import factorise, whiten
from bayes_emul.calibration.emulator_response import EmulatorResponse
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.model import Model
from bayes_emul.calibration.unknowns import Values
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.members.ensemble import Ensemble
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.adaptive.results import to_ensemble
from bayes_emul.emulators.methods.adaptive.sampler import JumpSampler, make_rows
from bayes_emul.emulators.methods.adaptive.state import Rows
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.mcmc.running.chain import Record, State
from bayes_emul.mcmc.running.driver import Chains, run_chains
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers.annealing import Tuning
from bayes_emul.mcmc.samplers.moves import accepts
from bayes_emul.mcmc.samplers.tempered import TemperedSampler

_JOINT_WARMUP = 100
_NOISE_STEPS = 2
_LEAST_JUMPS = 6


def check_joint(model: Model) -> None:
    """Refuse a problem that the joint sampler does not cover, with the reason."""
    emulator = model.likelihoods[0].emulator
    if len(model.likelihoods) > 1:
        reason = "there are several experiments"
    elif emulator is None:
        reason = "the simulator is a function, which has no terms to choose"
    elif not isinstance(emulator.method, AdaptiveChaos):
        reason = f"the emulator's method is {type(emulator.method).__name__}"
    elif emulator.outputs.size > 1 or not emulator.surrogates:
        reason = "the emulator does not have exactly one varying output"
    else:
        return
    raise DataError(
        "coupling='joint' needs one experiment whose emulator has one output and was fitted with "
        f"method=AdaptiveChaos(), but {reason}. Use the default coupling."
    )


def run_joint(
    model: Model,
    tuning: Tuning,
    execution: Execution,
    chains: int,
    draws: int,
    resume: Chains | None = None,
) -> Chains:
    """Run the joint sampler, whose moves on the scores are tuned on the modular posterior."""
    jumps, alone = jump_sampler(model)
    repeats = {"jump": max(tuning.repeats["jump"], _LEAST_JUMPS), "shift": float(model.shared > 0)}
    sampler = JointSampler(model, replace(tuning, repeats=tuning.repeats | repeats), jumps, alone)
    warmup = alone + _JOINT_WARMUP
    return run_chains(
        sampler, execution.child(1), chains=chains, warmup=warmup, draws=draws, resume=resume
    )


def jump_sampler(model: Model) -> tuple[JumpSampler, int]:
    """The emulator's own sampler, and its number of warm-up sweeps."""
    emulator = model.likelihoods[0].emulator
    assert emulator is not None and isinstance(emulator.method, AdaptiveChaos)
    outputs, scale = emulator.outputs, float(emulator.outputs.loadings[0, 0])
    y = (outputs.forward(emulator.y[:, 0]) - outputs.centre[0]) / scale
    z = emulator.inputs.standardise(emulator.x)
    runs = Runs(emulator.inputs, z, y, scale, emulator.groups, emulator.stochastic)
    return emulator.method.sampler(runs), emulator.method.warmup


def drawn_emulator(model: Model, chains: Chains) -> Ensemble:
    """The polynomial that goes with each posterior draw."""
    record = {name.removeprefix("emulator/"): draws for name, draws in chains.draws.items()}
    record["terms"] = record["terms"].astype(np.int64)
    return to_ensemble(jump_sampler(model)[0], record | {"means": record["coefficients"]})


@dataclass(frozen=True, eq=False, kw_only=True)
class _FieldJumps(JumpSampler):
    """The emulator's sampler, whose last rows are the field's and are multiplied by `whitener`."""

    whitener: Floats

    @cached_property
    def rows(self) -> Rows:
        return make_rows(self.basis, self.z, self.y, self.whitener)


@dataclass(frozen=True, eq=False)
class JointSampler:
    """The first `alone` sweeps fit the runs alone, and adapt the jumps' proposals."""

    model: Model
    tuning: Tuning
    jumps: JumpSampler
    alone: int

    def start(self, rng: np.random.Generator) -> State:
        """The constant polynomial, and one of the modular posterior's draws."""
        starts = self.tuning.starts
        return self.jumps.start(rng) | {"u": starts[rng.integers(len(starts), size=1)]}

    def advance(
        self, state: State, rng: np.random.Generator, first: int, count: int, warmup: int
    ) -> Record:
        """Give `count` sweeps: the scores, and under "emulator/" the polynomial."""
        solitary = int(np.clip(self.alone - first, 0, count))
        if solitary:
            self.jumps.advance(state, rng, first, solitary, self.alone)
        with np.errstate(all="ignore"):
            sweeps = [self._sweep(state, rng) for _ in range(count - solitary)]
        names = sweeps[0] if sweeps else ()
        return {name: np.concatenate([sweep[name] for sweep in sweeps]) for name in names}

    def _sweep(self, state: State, rng: np.random.Generator) -> Record:
        scores = TemperedSampler(self._model_given(self._given_runs(state)), self.tuning)
        record = scores.sweeps(scores.moves.evaluate(state["u"]), 1, rng)
        state["u"] = record["u"]
        values = self.model.own_values(self._likelihood, self.model.values(state["u"]))
        drawn = self._jump(state, values, rng)
        self._update_noise(state, values, drawn["coefficients"][0, : state["size"][0]], rng)
        return record | {
            "n_terms": drawn["sizes"] - 1,
            "emulator/sizes": drawn["sizes"],
            "emulator/terms": drawn["terms"].astype(np.int32),
            "emulator/coefficients": drawn["coefficients"],
            "emulator/noise_variance": state["noise_variance"].copy(),
        }

    def _given_runs(self, state: State) -> Process:
        """The law of the polynomial given its terms, their variances and the runs."""
        terms, weights, variance = (
            self._terms(state),
            state["root_weights"],
            state["noise_variance"][0],
        )
        ridge = np.diag(np.sqrt(variance / state["variances"][: len(terms)]))
        data = np.vstack([self.jumps.basis.columns(self.jumps.z, terms), self.jumps.y]) * weights
        upper: Any = np.linalg.qr(
            np.vstack([data.T, np.column_stack([ridge, np.zeros(len(terms))])]), "r"
        )
        root = solve_triangular(upper[:-1, :-1], np.eye(len(terms)), check_finite=False)
        return self._polynomial(terms, root @ upper[:-1, -1], root, variance)

    def _jump(self, state: State, values: Values, rng: np.random.Generator) -> Record:
        """One round of the emulator's sampler on the runs and the field, at a fixed noise."""
        terms, variance = self._terms(state)[:1], state["noise_variance"][0]
        likelihood = self._likelihood_given(self._polynomial(terms, np.zeros(1), None, variance))
        signal, collapsed = likelihood.signal(values), likelihood.collapse(values)
        factors = factorise(likelihood.with_noise(signal.total(), collapsed))
        response, points = self._response, likelihood.points(values)
        scale, cells = response.loadings[0, 0], likelihood.field.cells
        alone = self.jumps
        jumps = _FieldJumps(
            alone.model._replace(noise_fixed=True, noise_dof=np.inf),
            alone.basis,
            np.vstack([alone.z, response.standardise(values, points)[0, points.setting]]),
            np.concatenate([alone.y, (collapsed.mean[0] - response.centre[0]) / scale]),
            alone.max_terms,
            variance,
            whitener=np.sqrt(variance) * scale * whiten(factors, np.eye(cells)[None])[0],
        )
        # The arrays are shared with `state`, except those whose length is the number of rows.
        both = {name: array for name, array in state.items() if not name.startswith("_")}
        both["root_weights"] = np.concatenate([state["root_weights"], np.ones(cells)])
        both["residuals"] = np.zeros(len(jumps.y))
        return jumps.advance(both, rng, 0, 1, 0)

    def _update_noise(
        self, state: State, values: Values, coefficients: Floats, rng: np.random.Generator
    ) -> None:
        model, terms = self.jumps.model, self._terms(state)
        residuals = self.jumps.y - coefficients @ self.jumps.basis.columns(self.jumps.z, terms)
        shape = model.noise_shape + len(residuals) / 2
        rate = model.noise_rate + np.sum((residuals * state["root_weights"]) ** 2) / 2

        def log_density(variance: float) -> Floats:
            """Of the variance's logarithm."""
            field = self._likelihood_given(self._polynomial(terms, coefficients, None, variance))
            return field(values) - shape * np.log(variance) - rate / variance

        variance = state["noise_variance"]
        if not model.noise_fixed:
            here = log_density(variance[0])
            for step in rng.normal(0.0, 2.0 / np.sqrt(shape), _NOISE_STEPS):
                proposed = variance[0] * np.exp(step)
                there = log_density(proposed)
                if proposed < model.noise_top and accepts(there - here, rng)[0]:
                    variance[0], here = proposed, there
        if np.isfinite(model.noise_dof):
            precisions = rng.chisquare(model.noise_dof + 1, len(residuals))
            state["root_weights"][:] = np.sqrt(
                precisions / (model.noise_dof + residuals**2 / variance)
            )

    def _terms(self, state: State) -> Terms:
        return to_dense(state["terms"][: state["size"][0]], len(self.jumps.basis.top))

    def _polynomial(
        self, terms: Terms, coefficients: Floats, root: Floats | None, variance: float
    ) -> Process:
        """With covariance `variance * root root'`, or none, and that noise's nugget."""
        factor = np.zeros((len(terms), 0)) if root is None else root
        nugget = variance / (1 - 2 / self.jumps.model.noise_dof)
        return Process(self.jumps.basis, terms, coefficients, factor, variance, nugget, np.inf)

    def _likelihood_given(self, polynomial: Process) -> Likelihood:
        likelihood = copy.copy(self._likelihood)
        likelihood.response = self._response.given(polynomial)
        return likelihood

    def _model_given(self, polynomial: Process) -> Model:
        model = copy.copy(self.model)
        model.likelihoods = model.alone = [self._likelihood_given(polynomial)]
        model.blocked = model.likelihoods if model.blocked else []
        return model

    @property
    def _likelihood(self) -> Likelihood:
        return self.model.likelihoods[0]

    @cached_property
    def _response(self) -> EmulatorResponse:
        response = self._likelihood.response
        assert isinstance(response, EmulatorResponse)
        return response
