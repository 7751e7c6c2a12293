"""Simulation-based calibration: a truth drawn from the prior has a uniform rank in its posterior.

The data come from the dense reference and the emulator's own draws, not from the likelihood.
"""

import numpy as np
import pytest
from calibration_helpers import GRID, UNIT, decay, uniformity, with_member
from dense_reference import discrepancy_covariance, emulator_law

import bayes_emul as be
from bayes_emul.mcmc.samplers.moves import Moves

pytestmark = pytest.mark.slow
X = np.array([0.1, 0.1, 0.35, 0.6, 0.6, 0.9])


def ranks(simulate, count):
    """`simulate(rng)` gives the true values by name, and the calibration of their data."""
    found = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        truth, model = simulate(rng)
        draws = model.sample(rng, chains=1, draws=200).draws
        below = [np.sum(draws[name][0] < value, axis=0) for name, value in truth.items()]
        below = np.hstack(below)
        found.append((below + rng.random(len(below))) / 201)
    return np.array(found)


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
    assert uniformity(ranks(one_output(emulators), 250)) > 1e-3


def test_a_wrong_acceptance_ratio_fails(emulators, monkeypatch):
    monkeypatch.setattr(Moves, "log_weight", Moves.log_density)
    assert uniformity(ranks(one_output(emulators), 150)) < 1e-3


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

    assert uniformity(ranks(simulate, 150)) > 1e-3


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

    assert uniformity(ranks(simulate, 100)) > 1e-3
