"""Joint coupling: an adaptive chaos emulator whose jumps see the field data too.

A sweep is a partially collapsed Gibbs step, in three parts.

1. The calibration's scores move, given the basis set and its variances. The coefficients are
   integrated out under their law given the runs, which makes this the ordinary likelihood.
2. The basis set jumps, with the field cells as further rows whose errors have been whitened.
   Coefficients are then drawn, and their priors updated.
3. The residual variance moves by Metropolis steps, as it also sets the nugget in the field.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.basis.pool import to_dense
from bayes_emul.calibration.model.algebra import whiten
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.fits import SignalFit
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import MEMBER, Values
from bayes_emul.calibration.statement.error_model import LINKS
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.adaptive.sampler import JumpSampler, make_rows
from bayes_emul.emulators.methods.adaptive.state import Rows
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.mcmc.running.chain import Record, State
from bayes_emul.mcmc.samplers.moves import Walkers, accepts
from bayes_emul.mcmc.samplers.sampler import ScoreSampler
from bayes_emul.mcmc.samplers.warm_up import Tuning

POLYNOMIAL = "emulator/"
"""Starts the keys of the record that describe each draw's polynomial."""
_JOINT_WARMUP = 100
_NOISE_STEPS = 2
_LEAST_REPEATS = {"jump": 6, "drift": 3}
"""Given the terms, the posterior is narrower than the modular one on which the moves were tuned."""


def check_joint(model: Model) -> None:
    """Refuse a problem that the joint sampler does not cover, with the reason."""
    emulator = model.experiments[0].emulator
    if len(model.experiments) > 1:
        reason = "there are several experiments"
    elif emulator is None:
        reason = "the simulator is a function, which has no terms to choose"
    elif not isinstance(emulator.method, AdaptiveChaos):
        reason = f"the emulator's method is {type(emulator.method).__name__}"
    elif emulator.cheaper is not None:
        reason = "the emulator has several fidelities"
    elif emulator.outputs.size > 1 or not emulator.surrogates:
        reason = "the emulator does not have exactly one varying output"
    elif not _is_linear(model.experiments[0]):
        raise DataError(
            "coupling='joint' needs errors that are Gaussian on the emulator's own scale: normal "
            "ones with transform=None, or error='lognormal' with transform='log', and no floors, "
            "limits or noise that varies. Fit the emulator so, or use the default coupling."
        )
    else:
        remedy = "Use the default coupling."
        return check_limit(model.likelihoods[0].size, MAX_CORRELATED_VALUES, "values", remedy)
    raise DataError(
        "coupling='joint' needs one experiment whose emulator has one output and was fitted with "
        f"method=AdaptiveChaos(), but {reason}. Use the default coupling."
    )


def _is_linear(experiment: ExperimentModel) -> bool:
    emulator, observations = experiment.emulator, experiment.observations
    assert emulator is not None
    transform, z = emulator.outputs.mapping, emulator.inputs.standardise(emulator.x)
    same = transform.kinds == (LINKS[observations.error],) and not transform.origins.any()
    even = np.ptp(emulator.surrogates[0].noise(z)) == 0
    return bool(same and even and observations.is_gaussian and not transform.limited.any())


def joint_sampler(model: Model, tunings: tuple[Tuning, ...]) -> JointSampler:
    """With moves on the scores that were tuned on the modular posterior."""
    least = _LEAST_REPEATS.items()
    busier = [
        replace(e, repeats=e.repeats | {k: max(n, e.repeats.get(k, 0)) for k, n in least})
        for e in tunings
    ]
    return JointSampler(model, busier, *jump_sampler(model))


def jump_sampler(model: Model) -> tuple[JumpSampler, int]:
    """The emulator's own sampler, and its number of warm-up sweeps."""
    emulator = model.experiments[0].emulator
    assert emulator is not None and isinstance(emulator.method, AdaptiveChaos)
    outputs, scale = emulator.outputs, float(emulator.outputs.loadings[0, 0])
    kept = ~emulator.set_aside[:, 0]
    y = (outputs.forward(emulator.y[kept])[:, 0] - outputs.centre[0]) / scale
    z = emulator.inputs.standardise(emulator.x[kept])
    runs = Runs(emulator.inputs, z, y, scale, emulator.groups[kept], emulator.stochastic)
    return emulator.method.sampler(runs), emulator.method.warmup


def drawn_polynomials(model: Model, record: Record) -> np.ndarray:
    """The polynomial that goes with each posterior draw, as members, with the chains end to end."""
    jumps, names = jump_sampler(model)[0], ("sizes", "terms", "coefficients", "noise_variance")
    flat = (record[name].reshape(-1, *record[name].shape[2:]) for name in names)
    inputs = len(jumps.basis.top)
    return np.array(
        [
            polynomial(
                jumps, to_dense(terms[:size].astype(np.int64), inputs), values[:size], variance
            )
            for size, terms, values, variance in zip(*flat, strict=True)
        ]
    )


def polynomial(
    jumps: JumpSampler,
    terms: Terms,
    coefficients: Floats,
    variance: float,
    root: Floats | None = None,
) -> Process:
    """With covariance `variance * root root'`, or none, and that noise's nugget."""
    factor = np.zeros((len(terms), 0)) if root is None else root
    nugget = variance / (1 - 2 / jumps.model.noise_dof)
    return Process(jumps.basis, terms, coefficients, factor, variance, nugget, np.inf)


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
    tunings: list[Tuning]
    jumps: JumpSampler
    alone: int

    @property
    def warmup(self) -> int:
        """The number of sweeps that are not kept."""
        return self.alone + _JOINT_WARMUP

    def start(self, rng: np.random.Generator, chain: int = 0) -> State:
        """The constant polynomial, and one of the modular posterior's draws."""
        scores = ScoreSampler(self.model, self.tunings).start(rng, chain)
        return self.jumps.start(rng) | {name: scores[name] for name in ("u", "tuning")}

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
        model = replace(self.model, member=self._given_runs(state))
        walker = Walkers.at(model, state["u"])
        record = ScoreSampler(model, self.tunings).sweeps(walker, int(state["tuning"]), 1, rng)
        state["u"] = record["u"]
        values = self.model.values(state["u"])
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
        return polynomial(self.jumps, terms, root @ upper[:-1, -1], variance, root)

    def _jump(self, state: State, values: Values, rng: np.random.Generator) -> Record:
        """One round of the emulator's sampler on the runs and the field, at a fixed noise."""
        alone, variance = self.jumps, state["noise_variance"][0]
        fit = self._fit(values, polynomial(alone, self._terms(state)[:1], np.zeros(1), variance))
        law, cells = fit.law.emulator, fit.mean.shape[1]
        assert law is not None
        scale = law.slope[0, 0] * law.response.loadings[0, 0]
        jumps = _FieldJumps(
            alone.model._replace(noise_fixed=True, noise_dof=np.inf),
            alone.basis,
            np.vstack([alone.z, law.z[0, law.response.setting]]),
            np.concatenate([alone.y, fit.errors[0] / scale]),
            alone.max_terms,
            variance,
            whitener=np.sqrt(variance) * scale * whiten(fit.factor, np.eye(cells)[None])[0],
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
            field = self._fit(values, polynomial(self.jumps, terms, coefficients, variance))
            return field.log_likelihood - shape * np.log(variance) - rate / variance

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

    def _fit(self, values: Values, member: Process) -> SignalFit:
        fit = self.model.likelihoods[0].fit(values | {MEMBER: np.array([member])})
        assert isinstance(fit, SignalFit)
        return fit
