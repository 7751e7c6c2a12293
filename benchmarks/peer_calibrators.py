"""Other packages' calibrations of `workloads.field_problem`.

surmise and impala expect every design point at every parameter value, so each gets a small
adapter that lets its own emulator use scattered runs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats
from benchmarks.measuring import timed

NOISE_SD = 0.05
Data = dict[str, Floats]


@dataclass(frozen=True)
class PeerRun:
    """The parameter as (chain, draw), reality as (draws, test points), and the noise's sd."""

    parameter: Floats
    reality: Floats | None
    noise_sd: Any
    fit_seconds: float
    sampling_seconds: float


def _at(design: Floats, parameters: Floats) -> Floats:
    """Every design row at each parameter value in turn."""
    values = np.ravel(parameters)
    return np.column_stack([np.tile(design, (len(values), 1)), np.repeat(values, len(design))])


class _UniformPrior:
    @staticmethod
    def lpdf(theta: Floats) -> Floats:
        return np.where(np.abs(theta) < 1, 0.0, -np.inf)

    @staticmethod
    def rnd(count: int) -> Floats:
        return np.random.default_rng(count).uniform(-1, 1, (count, 1))


@dataclass(frozen=True)
class _SurmisePrediction:
    """(design rows, parameter values) moments, under the names that surmise asks for."""

    means: Floats
    variances: Floats

    def mean(self) -> Floats:
        return self.means

    __call__ = mean

    def var(self) -> Floats:
        return self.variances


@dataclass(frozen=True)
class _SurmiseEmulator:
    process: Any

    def predict(self, x: Floats, theta: Floats) -> _SurmisePrediction:
        found = self.process.predict(theta=_at(x, theta))
        return _SurmisePrediction(
            *(part[0].reshape(-1, len(x)).T for part in (found.mean(), found.var()))
        )


def surmise(data: Data, draws: int) -> PeerRun:
    """Its GP and its Metropolis sampler, told the noise and a good step. It has no discrepancy."""
    import surmise

    rng = np.random.default_rng(0)
    surmise.set_RNG(rng)
    process, fit_seconds = timed(
        surmise.emulator, np.zeros((1, 1)), data["x"], data["y"][None, :], method="indGP"
    )
    emulator, variances = _SurmiseEmulator(process), np.full(len(data["field_y"]), NOISE_SD**2)
    sampler = {
        "sampler": "metropolis_hastings",
        "nSamples": draws,
        "nBurnSamples": draws // 20,
        "theta0": np.array([[0.3]]),
        "stepType": "normal",
        "stepParam": np.array([0.05]),
        "verbose": False,
    }
    field = data["field_x"], data["field_y"], variances
    fit, seconds = timed(surmise.calibrator, *field, _UniformPrior, sampler, emulator)
    theta = fit.info["thetarnd"]
    found = emulator.predict(data["test_x"], theta[:: max(1, draws // 500)])
    reality = rng.normal(found.mean(), np.sqrt(found.var())).T
    return PeerRun(theta.T, reality, NOISE_SD, fit_seconds, seconds)


def impala(data: Data, draws: int, quick: bool) -> PeerRun:
    """A BASS emulator, of which each step takes one posterior draw, and no discrepancy."""
    from impala import superCal

    from benchmarks.peer_emulators import fit_bass

    bass, fit_seconds = timed(fit_bass, data["x"], data["y"], quick)
    rng, design = np.random.default_rng(0), data["field_x"]

    class ScatteredBass(superCal.AbstractModel):
        stochastic, s2, nd, constants, draw = True, "gibbs", 0, None, 0

        def step(self) -> None:
            self.draw = rng.integers(bass.nstore)

        def eval(self, parmat: Data, pool: bool = True, design: Floats = design) -> Floats:
            values = bass.predict(_at(design, parmat["x3"]), np.array([self.draw]))
            return values.reshape(-1, len(design))

    model, setup = ScatteredBass(), superCal.CalibSetup({"x3": np.array([-1.0, 1.0])})
    setup.addVecExperiments(data["field_y"], model, [NOISE_SD], [0], np.zeros(len(design), int))
    setup.setTemperatureLadder(np.ones(1))
    setup.setMCMC(draws + 500)
    fit, seconds = timed(superCal.calibPool, setup)
    theta, sd = 2 * fit.theta[500:, 0, 0] - 1, np.sqrt(fit.s2[0][500:, 0])
    thinned, reality = slice(None, None, max(1, draws // 500)), []
    for value in theta[thinned]:
        model.step()
        reality.append(model.eval({"x3": value}, design=data["test_x"])[0])
    return PeerRun(theta[None, :], np.array(reality), sd[thinned], fit_seconds, seconds)


def pymc(data: Data, draws: int, quick: bool) -> PeerRun:
    """The joint model in `models/`, under nutpie. Its compilation is left out of the time."""
    import nutpie

    from models.kennedy_ohagan import kennedy_ohagan_model

    x, field = data["x"], (data["field_x"], data["field_y"])
    model = nutpie.compile_pymc_model(
        kennedy_ohagan_model(x[:, :2], x[:, 2:], data["y"], *field, [(-1.0, 1.0)])
    )
    settings = {"chains": 2, "cores": 1, "seed": 1, "progress_bar": False}
    lengths = {"tune": 10, "maxdepth": 2} if quick else {"tune": 300}
    fit, seconds = timed(nutpie.sample, model, draws=draws, **lengths, **settings)
    # Tuning is paid once, however many draws follow, so it counts as the fit.
    tuning, kept = (int(fit[f"{part}sample_stats"]["n_steps"].sum()) for part in ("warmup_", ""))
    share = kept / (tuning + kept)
    theta = fit.posterior["theta"].to_numpy()[..., 0]
    return PeerRun(theta, None, None, (1 - share) * seconds, share * seconds)
