"""The joint sampler, in which the emulator's jumps see the field data."""

from dataclasses import replace

import numpy as np
import pytest
from calibration_helpers import UNIT, assert_same_mean, decay, uniformity
from scipy import stats

import bayes_emul as be
from bayes_emul.basis.pool import to_dense
from bayes_emul.calibration.inference import joint
from bayes_emul.calibration.model.emulator_error import run_spacing
from bayes_emul.emulators.methods.adaptive.prior_draws import draw_basis_set
from bayes_emul.mcmc.samplers.moves import Walkers
from bayes_emul.mcmc.samplers.proposal import Components, Proposal
from bayes_emul.mcmc.samplers.warm_up import Tuning


def test_it_agrees_with_modular_coupling_and_resumes_exactly(emulators, tmp_path):
    x = np.array([0.1, 0.5, 0.9])
    field = be.Observations({"x": x}, decay(x, 0.4, 0.6), sd=0.15)
    modular, coupled = (
        be.Calibration(emulators["chaos"], field, UNIT, discrepancy=None, coupling=coupling)
        for coupling in ("modular", "joint")
    )
    posterior = coupled.sample(1, chains=1, draws=250)
    assert_same_mean(posterior.draws["a"], modular.sample(1).draws["a"])
    reality = posterior.predict({"x": 0.5})
    assert abs(reality.mean[0] - decay(0.5, 0.4, 0.6)) < reality.sd[0] < 0.15

    coupled.sample(1, chains=1, draws=7).save(tmp_path / "fit.nc")
    longer = be.load(tmp_path / "fit.nc").extend(5)
    np.testing.assert_array_equal(longer.draws["a"], posterior.draws["a"][:, :12])
    assert "n_terms" in longer.idata_groups["sample_stats"]


@pytest.mark.slow
def test_how_close_modular_coupling_comes_when_emulator_error_dominates():
    """Run with `-s` to see the figures."""
    rng, inputs = np.random.default_rng(0), {"x": (0, 1), "a": (0, 1)}
    runs, x = be.design(inputs, 30, seed=1), rng.random(30)
    y = (np.abs(runs["x"] - runs["a"]) + runs["a"]).to_numpy()
    emulator = be.emulate(runs, y, inputs=inputs, method=be.AdaptiveChaos(), seed=1, transform=None)
    field = be.Observations({"x": x}, rng.normal(np.abs(x - 0.4) + 0.4, 0.01), sd=0.01)
    modular, coupled = (
        be.Calibration(emulator, field, ["a"], discrepancy=None, coupling=coupling)
        .sample(1, draws=500, workers=1)
        .summary()
        .loc["a"]
        for coupling in ("modular", "joint")
    )
    print(modular.to_dict(), coupled.to_dict(), sep="\n")
    assert abs(modular["mean"] - coupled["mean"]) < coupled["sd"]
    assert 0.5 < modular["sd"] / coupled["sd"] < 2


def joint_ranks(count):
    """Ranks of the parameter, the noise, the number of terms and a value of the polynomial.

    The polynomial comes from its prior, with a proper prior on the noise, and is not rescaled.
    """
    rng, x = np.random.default_rng(0), np.array([-0.8, -0.3, 0.1, 0.5, 0.9])
    runs = be.design({"x": (-1, 1), "theta": (-1, 1)}, 8, seed=1)
    method = be.AdaptiveChaos(
        max_degree=2, prior="flat", mean_terms=3, draws=20, warmup=20, retry=False
    )
    emulator = be.emulate(
        runs,
        runs.sum(axis=1),
        inputs=dict.fromkeys(runs, (-1, 1)),
        method=method,
        seed=1,
        transform=None,
    )
    emulator = replace(
        emulator, outputs=replace(emulator.outputs, centre=np.zeros(1), loadings=np.ones((1, 1)))
    )

    def problem(y):
        field = be.Observations({"x": x}, y, sd=0.05)
        return be.Calibration(emulator, field, ["theta"], discrepancy=None, coupling="joint").model

    jumps = joint.jump_sampler(problem(x))[0]
    prior = jumps.model._replace(noise_shape=4.0, noise_rate=0.04, constant_variance=1.0)
    tuning = Tuning(
        Proposal(Components(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1)))),
        {"drift": 0.2},
        {"jump": 12, "drift": 2},
        Walkers(rng.standard_normal((50, 1)), np.zeros(50)),
    )
    found = []
    for _ in range(count):
        codes = draw_basis_set(prior, jumps.max_terms, rng).terms
        terms = np.vstack([np.zeros((1, 2), np.uint8), to_dense(codes, 2)])
        coefficient_sd = np.exp(rng.normal(prior.scales.means[0], prior.scales.sds[0]) / 2)
        coefficients = np.append(rng.normal(), rng.normal(0, coefficient_sd, len(codes)))
        variance, theta = stats.invgamma.rvs(4.0, scale=0.04, random_state=rng), rng.uniform(-1, 1)
        z = emulator.inputs.standardise(np.column_stack([x, np.full(len(x), theta)]))
        nugget = variance * np.exp(-np.abs(z[:, :1] - z[:, 0]) / run_spacing(emulator))
        y = rng.multivariate_normal(
            coefficients @ jumps.basis.columns(z, terms), nugget + 0.05**2 * np.eye(len(x))
        )
        y_runs = rng.normal(coefficients @ jumps.basis.columns(jumps.z, terms), np.sqrt(variance))
        sampler = joint.JointSampler(
            problem(y), [tuning], replace(jumps, model=prior, y=y_runs), 20
        )
        state = sampler.start(rng)
        sampler.advance(state, rng, 0, 50, 50)
        record = sampler.advance(state, rng, 50, 120, 50)
        draws = [
            2 * stats.norm.cdf(record["u"][:, 0]) - 1,
            record["emulator/noise_variance"],
            record["n_terms"] + rng.random(120),
            record["emulator/coefficients"][:, 0],
        ]
        truth = [theta, variance, len(codes) + rng.random(), coefficients[0]]
        below = np.sum(np.array(draws)[:, ::4] < np.array(truth)[:, None], axis=1)
        found.append((below + rng.random(4)) / 31)
    return np.array(found)


@pytest.mark.slow
def test_simulation_based_calibration():
    assert uniformity(joint_ranks(200)) > 1e-3


@pytest.mark.slow
def test_that_fails_when_the_field_rows_are_weighted_wrongly(monkeypatch):
    right = joint.whiten
    monkeypatch.setattr(joint, "whiten", lambda *arguments: 4 * right(*arguments))
    assert uniformity(joint_ranks(100)) < 1e-3
