"""Simulation-based calibration: a truth drawn from the prior has a uniform rank in its posterior.

The data come from numpy, the dense reference and the emulator's own draws, not from the likelihood.
Run with `-s` to see the figures.
"""

from collections import Counter

import numpy as np
import pytest
from calibration_helpers import GRID, UNIT, decay, uniformity, with_member
from dense_reference import discrepancy_covariance, emulator_law
from scipy import stats

import bayes_emul as be
from bayes_emul.calibration.model.low_rank import LowRankLikelihood
from bayes_emul.mcmc.samplers.moves import Moves

pytestmark = pytest.mark.slow
X = np.array([0.1, 0.1, 0.35, 0.6, 0.6, 0.9])
BLAMING = {"unreachable", "residuals", "bound", "prior_conflict"}
LEVEL = 1e-3


def study(simulate, count, check=None):
    """The least p-value of the ranks, and the number of fits with a finding that blames the model.

    `simulate(rng)` gives the true values by name, and the calibration of their data.
    """
    ranks, blamed = [], []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        truth, model = simulate(rng)
        posterior = model.sample(rng, chains=1, draws=200, workers=1)
        if check:
            check(posterior)
        below = [np.sum(posterior.draws[name][0] < value, axis=0) for name, value in truth.items()]
        below = np.hstack(below)
        ranks.append((below + rng.random(len(below))) / 201)
        blamed.append(BLAMING & {finding.kind for finding in posterior.findings})
    p, fits = uniformity(np.array(ranks)), sum(map(bool, blamed))
    kinds = Counter(kind for own in blamed for kind in own)
    print(f"Least p-value {p:.2g}; model blamed in {fits} of {count} fits: {dict(kinds)}")
    return p, fits


def assert_calibrated(simulate, count, check=None):
    p, blamed = study(simulate, count, check)
    assert p > LEVEL
    assert stats.binomtest(blamed, count, 0.1, alternative="greater").pvalue > 0.05


def one_output(emulators):
    emulator = with_member(emulators["polynomial"], dof=np.inf, nugget=0.0)
    discrepancy = be.GPDiscrepancy(variance=(0.001, 0.02), length=(0.1, 0.6))

    def simulate(rng):
        a, b, noise, variance, length = rng.uniform(
            [0, 0, 0.02, 0.001, 0.1], [1, 1, 0.2, 0.02, 0.6]
        )
        y = emulator.predict({"x": X, "a": a, "b": b}, noise=False).sample(1, rng)[0]
        bias = discrepancy_covariance(X, np.sqrt(variance), length)
        y = rng.multivariate_normal(y, bias + noise**2 * np.eye(len(X)))
        field = be.Observations({"x": X}, y, noise_sd=(0.02, 0.2))
        truth = {"a": a, "b": b, "noise_sd": noise, "discrepancy_sd": np.sqrt(variance)}
        model = be.Calibration(emulator, field, UNIT, discrepancy=discrepancy)
        return truth | {"discrepancy_length": length}, model

    return simulate


def test_with_a_gaussian_emulator_and_a_discrepancy(emulators):
    assert_calibrated(one_output(emulators), 250)


def test_a_wrong_acceptance_ratio_fails(emulators, monkeypatch):
    monkeypatch.setattr(Moves, "log_weight", lambda moves, walkers: walkers.log_density)
    assert study(one_output(emulators), 150)[0] < LEVEL


def test_with_a_curve_that_has_gaps(emulators):
    emulator, x = emulators["curve"], np.array([0.3, 0.8])
    discrepancy = be.GPDiscrepancy(variance=(0.001, 0.01), length={"x": 0.5, "t": 0.3})

    def simulate(rng):
        a, b, noise, variance = rng.uniform([0, 0, 0.02, 0.001], [1, 1, 0.1, 0.01])
        mean, covariance = emulator_law(emulator, x, a, b)
        covariance += discrepancy_covariance(x, np.sqrt(variance), [0.5, 0.3], GRID)
        y = rng.multivariate_normal(mean, covariance + noise**2 * np.eye(len(mean)))
        y = np.where(rng.random(len(y)) < 0.3, np.nan, y).reshape(2, -1)
        field = be.Observations({"x": x}, y, noise_sd=(0.02, 0.1))
        truth = {"a": a, "b": b, "noise_sd": noise, "discrepancy_sd": np.sqrt(variance)}
        return truth, be.Calibration(emulator, field, UNIT, discrepancy=discrepancy)

    assert_calibrated(simulate, 150)


@pytest.mark.parametrize("emulated", [False, True])
def test_with_uncertain_field_inputs(emulators, emulated):
    emulator, recorded = emulators["polynomial"], np.array([0.2, 0.4, 0.6, 0.8])

    def simulate(rng):
        a, b, x = rng.random(), rng.random(), rng.normal(recorded, 0.08)
        y = (
            rng.multivariate_normal(*emulator_law(emulator, x, a, b))
            if emulated
            else decay(x, a, b)
        )
        field = be.Observations({"x": recorded}, rng.normal(y, 0.04), sd=0.04, x_sd={"x": 0.08})
        model = be.Calibration(emulator if emulated else decay, field, UNIT, discrepancy=None)
        return {"a": a, "b": b, "x": x}, model

    assert_calibrated(simulate, 100)


def fading(x, a, b):
    """Between 0.02 and 0.9, so that it can be a probability."""
    return (0.2 + 0.7 * a) * np.exp(-2 * b * x)


def poisson(mean, x, rng):
    return rng.poisson(mean), {"error": "poisson"}, {}


def negative_binomial(mean, x, rng):
    sd = rng.uniform(0.1, 0.8)
    y = rng.poisson(mean * rng.gamma(sd**-2, sd**2, len(x)))
    return y, {"error": "negative_binomial", "noise_sd": (0.1, 0.8)}, {"noise_sd": sd}


def binomial(mean, x, rng):
    trials = rng.integers(3, 30, len(x))
    return rng.binomial(trials, mean), {"error": "binomial", "trials": trials}, {}


def lognormal(mean, x, rng):
    sd = rng.uniform(0.1, 0.8)
    y = rng.lognormal(np.log(mean), sd)
    return y, {"error": "lognormal", "noise_sd": (0.1, 0.8)}, {"noise_sd": sd}


def censored(mean, x, rng):
    sd = rng.uniform(0.03, 0.2)
    y = np.clip(rng.normal(mean, sd), 0.25, 0.7)
    return y, {"below": 0.25, "above": 0.7, "noise_sd": (0.03, 0.2)}, {"noise_sd": sd}


def autocorrelated(mean, x, rng):
    sd, length = rng.uniform([0.02, 0.02], [0.1, 0.4])
    y = rng.multivariate_normal(mean, sd**2 * np.exp(-np.abs(x - x[:, None]) / length))
    stated = {"noise_sd": (0.02, 0.1), "autocorrelation": (0.02, 0.4)}
    return y, stated, {"noise_sd": sd, "noise_length": length}


def normal(mean, x, rng):
    sd = rng.uniform(0.03, 0.2)
    stated = {"noise_sd": (0.03, 0.2), "autocorrelation": False}
    return rng.normal(mean, sd), stated, {"noise_sd": sd}


def measured(law, size=12, discrepancy=False, **misstated):
    """Problems whose errors follow `law`, which gives the data, their statement and its truths."""
    are_counts = law in (poisson, negative_binomial)
    sds, lengths = (0.1, 0.6) if are_counts else (0.02, 0.15), (0.1, 0.6)

    def simulator(x, a, b):
        return (20 if are_counts else 1) * fading(x, a, b)

    def simulate(rng):
        x, truth = rng.random(size), {"a": rng.random(), "b": rng.random()}
        mean, process = simulator(x, **truth), None
        if discrepancy:
            sd, length = rng.uniform(*sds), rng.uniform(*lengths)
            drawn = rng.multivariate_normal(0 * x, discrepancy_covariance(x, sd, length))
            mean = mean * np.exp(drawn) if are_counts else mean + drawn
            truth |= {"discrepancy_sd": sd, "discrepancy_length": length}
            process = be.GPDiscrepancy(sd=sds, length=lengths)
        y, stated, scales = law(mean, x, rng)
        field = be.Observations({"x": x}, y, **stated | misstated)
        model = be.Calibration(simulator, field, UNIT, discrepancy=process, vectorized=True)
        return truth | ({} if misstated else scales), model

    return simulate


@pytest.mark.routine
@pytest.mark.parametrize("law", [poisson, negative_binomial, binomial, lognormal, autocorrelated])
def test_each_error_model(law):
    assert_calibrated(measured(law, 30 if law is autocorrelated else 12), 150)


def test_censored_values():
    """The first 150 problems are a rare draw: their exact posteriors have a p-value of 0.0005."""
    assert_calibrated(measured(censored), 600)


@pytest.mark.routine
@pytest.mark.parametrize("law", [poisson, censored])
def test_an_error_model_with_a_discrepancy(law):
    assert_calibrated(measured(law, discrepancy=True), 60)


@pytest.mark.routine
@pytest.mark.parametrize(
    ("law", "size", "misstated"),
    [
        (censored, 12, {"below": None, "above": None}),
        (autocorrelated, 30, {"autocorrelation": False}),
    ],
    ids=["limits ignored", "correlation ignored"],
)
def test_a_wrong_error_model_fails(law, size, misstated):
    assert study(measured(law, size, **misstated), 60)[0] < LEVEL


@pytest.mark.routine
def test_with_a_likelihood_of_low_rank():
    def is_of_low_rank(posterior):
        assert isinstance(posterior.model.likelihoods[0], LowRankLikelihood)

    assert_calibrated(measured(normal, 130, discrepancy=True), 60, is_of_low_rank)
