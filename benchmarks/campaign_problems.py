"""Calibration problems for judging how few runs are enough. They need only numpy and scipy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from scipy.integrate import odeint

from case_studies.data import SOURCES, Source, data_file
from case_studies.lynx_hare.__main__ import PRIORS, read

_SBIBM = "sbi-benchmark/sbibm/f0bc44039e6b7e095c18d4e9e64819d75be76587/sbibm/tasks"
_TRIALS = 1000


@dataclass(frozen=True)
class Problem:
    """One observation `y` of all that `simulate` gives for a vector of parameters.

    `sd` is None where each half of the outputs has its own, learned under `NOISE_PRIOR`.
    `reference` has published draws of the logarithms of the parameters, if there are any.
    """

    priors: dict[str, Any]
    simulate: Callable[[np.ndarray], np.ndarray]
    error: str
    sd: float | None
    y: np.ndarray | None = None
    reference: np.ndarray | None = None

    def observed(self, truth: np.ndarray, rng: np.random.Generator) -> Problem:
        """With measurements made at `truth`."""
        mean = self.simulate(truth)
        if self.error == "binomial":
            return replace(self, y=rng.binomial(_TRIALS, np.clip(mean, 0, 1)))
        errors = rng.normal(0, self.sd or 0.25, len(mean))
        return replace(self, y=mean + errors if self.error == "normal" else mean * np.exp(errors))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Parameters from the prior, at which the simulator works."""
        while True:
            truth = np.array([law.rvs(random_state=rng) for law in self.priors.values()])
            if np.isfinite(self.simulate(truth)).all():
                return truth

    def log_likelihood(self, parameters: np.ndarray) -> float:
        """For the peers. Any learned sds follow the simulator's parameters."""
        mean, sds = self.simulate(parameters[: len(self.priors)]), parameters[len(self.priors) :]
        if self.error == "binomial":
            return float(stats.binom.logpmf(self.y, _TRIALS, np.clip(mean, 1e-30, 1)).sum())
        errors = self.y - mean if self.error == "normal" else np.log(self.y / mean)
        return float(stats.norm.logpdf(errors, 0, self.sd or np.repeat(sds, len(mean) // 2)).sum())


NOISE_PRIOR = stats.lognorm(1, scale=np.exp(-1))


def gskl(draws: np.ndarray, reference: np.ndarray) -> float:
    """The mean of the two Kullback-Leibler divergences between Gaussians fitted to the draws."""
    one, other, gap = np.cov(draws.T), np.cov(reference.T), draws.mean(0) - reference.mean(0)
    terms = (np.linalg.solve(a, b + np.outer(gap, gap)) for a, b in ((one, other), (other, one)))
    return float(sum(map(np.trace, terms)) / 4 - len(gap) / 2)


def _predators(rates: np.ndarray, start: Any, times: np.ndarray) -> np.ndarray:
    a, b, c, d = rates

    def slopes(logs: np.ndarray, _: float) -> list[float]:
        return [a - b * np.exp(logs[1]), d * np.exp(logs[0]) - c]

    logs = odeint(slopes, np.log(start), times, rtol=1e-8, atol=1e-8, mxstep=5000)
    return np.exp(logs.T.ravel())


def _epidemic(rates: np.ndarray) -> np.ndarray:
    def slopes(logs: np.ndarray, _: float) -> list[float]:
        return [-rates[0] * np.exp(logs[1]), rates[0] * np.exp(logs[0]) - rates[1]]

    start = np.log([1 - 1e-6, 1e-6])
    return np.exp(odeint(slopes, start, 17.0 * np.arange(10), rtol=1e-8, atol=1e-8)[:, 1])


def _lognormal(median: float, sd: float) -> Any:
    return stats.lognorm(sd, scale=median)


LOTKA_VOLTERRA = Problem(
    {n: _lognormal(np.exp(m), 0.5) for n, m in zip("abcd", (-0.125, -3, -0.125, -3), strict=True)},
    lambda p: np.clip(_predators(p, (30, 1), 2.1 * np.arange(10)), 1e-10, 1e4),
    "lognormal",
    0.1,
)
SIR = Problem(
    {"beta": _lognormal(0.4, 0.5), "gamma": _lognormal(0.125, 0.2)}, _epidemic, "binomial", None
)


def sbibm(task: str, number: int) -> Problem:
    """One of the ten observations of "lotka_volterra" or "sir", with its reference draws."""
    lines = Path(__file__).with_name("sbibm.sha256").read_text().splitlines()
    own = {
        Path(p).name: sha for sha, p in map(str.split, lines) if p.startswith(f"{task}/{number}/")
    }
    data_set = f"sbibm/{task}/{number}"
    SOURCES[data_set] = Source(f"{_SBIBM}/{task}/files/num_observation_{number}", own)
    y, draws = (np.loadtxt(data_file(data_set, name), delimiter=",", skiprows=1) for name in own)
    return replace(SIR if task == "sir" else LOTKA_VOLTERRA, y=y, reference=np.log(draws))


def lynx_and_hare() -> Problem:
    """Hudson's Bay pelts: four rates, two starting values and two learned sds."""
    data, chains = read("hudson_lynx_hare"), read("hudson_lynx_hare-lotka_volterra")
    return Problem(
        PRIORS,
        lambda p: _predators(p[:4], p[4:], np.arange(21.0)),
        "lognormal",
        None,
        np.vstack([data["y_init"], data["y"]]).T.ravel(),
        np.log(np.vstack([np.column_stack(list(chain.values())) for chain in chains])),
    )


def _normal(size: int) -> dict[str, Any]:
    return {f"p{j + 1}": stats.norm() for j in range(size)}


def _oscillator(p: np.ndarray) -> np.ndarray:
    t = np.linspace(0, 1, 30)
    wave = np.exp(-np.exp(0.4 * p[1]) * t) * np.cos((6 + p[2]) * t + 0.3 * p[3])
    return (1.5 + 0.25 * p[0]) * wave + 0.15 * p[4] * t


def _kinetics(p: np.ndarray) -> np.ndarray:
    """An intermediate's concentration. The solver gives up where the first step is too fast."""
    first, second, t = np.exp(p[0]), 0.3 * np.exp(0.5 * p[1]), np.geomspace(0.2, 8, 8)
    values = (
        np.exp(0.3 * p[2]) * first * (np.exp(-second * t) - np.exp(-first * t)) / (first - second)
    )
    return values if p[0] + 0.5 * p[2] < 0.7 else np.full(len(t), np.nan)


_MIXING = np.random.default_rng(0).normal(size=(2, 24, 10)) / 3
MADE_UP = {
    "curved ridge": Problem(
        _normal(2), lambda p: np.array([np.exp(0.5 * p[1]) - 0.5 * p[0] ** 2]), "normal", 0.1
    ),
    "two modes": Problem(
        _normal(3),
        lambda p: np.array(
            [np.hypot(p[0], 0.3), np.tanh(p[1]) + 0.3 * p[0] ** 2, p[2] + p[1] * np.cos(p[0])]
        ),
        "normal",
        0.05,
    ),
    "crash region": Problem(_normal(3), _kinetics, "normal", 0.02),
    "oscillator": Problem(_normal(5), _oscillator, "normal", 0.03),
    "ten parameters": Problem(
        _normal(10),
        lambda p: np.tanh(0.7 * _MIXING[0] @ p) + 0.3 * np.exp(0.5 * _MIXING[1] @ p),
        "normal",
        0.05,
    ),
}
_TRUTHS = {
    "curved ridge": [0.8, 0.2],
    "two modes": [1.1, 0.4, -0.5],
    "crash region": [0.3, -0.6, 0.2],
    "oscillator": [-0.6, 0.5, 1.1, -0.4, 0.8],
    "ten parameters": np.random.default_rng(1).normal(size=10),
}


def further_problems() -> dict[str, Problem]:
    """Six with 2 to 10 parameters."""
    made = {
        name: problem.observed(np.array(_TRUTHS[name]), np.random.default_rng(0))
        for name, problem in MADE_UP.items()
    }
    return made | {"lynx and hare": lynx_and_hare()}
