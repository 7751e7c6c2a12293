"""Several experiments, populations, constraints and uncertain inputs, against exact answers."""

from dataclasses import replace

import numpy as np
import pytest
from calibration_helpers import UNIT, assert_moments, grid_moments, line, line_data
from scipy import stats

import bayes_emul as be


def test_experiments_share_parameters_and_keep_their_own_discrepancy():
    experiments = {
        "slope": be.Experiment(
            line, line_data(), discrepancy=be.GPDiscrepancy(variance=0.25, length=1)
        ),
        "sum": be.Experiment(lambda theta, c, k: k * theta + c, be.Observations(None, 5.0, sd=0.1)),
    }
    priors = {"theta": stats.norm(0, 10), "c": stats.norm(0, 0.3)}
    posterior = be.Calibration(experiments, parameters=priors, fixed={"k": 2}).sample(1, draws=500)
    precisions = np.array([0.18584**-2, 4 / (0.1**2 + 0.3**2)])
    mean = precisions @ [2.07929, 2.5] / precisions.sum()
    assert_moments(posterior.draws["theta"], mean, precisions.sum() ** -0.5)
    assert set(posterior.idata_groups["observed_data"]) == {"slope_y", "sum_y"}
    assert posterior.idata_groups["log_likelihood"]["y"].shape == (4, 500, 4)
    assert posterior.predict(experiment="sum").mean[0] == pytest.approx(5.0, abs=0.1)
    with pytest.raises(be.DataError, match="There are: slope, sum"):
        posterior.predict({"x": 1})


@pytest.mark.parametrize("name", ["stack", "curve"])
def test_splitting_data_into_experiments_does_not_average_the_emulators_error_away(emulators, name):
    emulator, x = emulators[name], np.array([0.3, 0.35, 0.6, 0.8])
    y = emulator.predict({"x": x, "a": 0.4, "b": 0.6}).mean

    def sample(*parts):
        fields = [be.Observations({"x": x[part]}, y[part], sd=0.01) for part in parts]
        experiments = [be.Experiment(emulator, field) for field in fields]
        return be.Calibration(experiments, parameters=UNIT, discrepancy=None).sample(1, draws=10)

    whole, split = sample(slice(4)), sample(slice(1), slice(1, 4))
    found, expected = (each.model.log_likelihood_at(whole.values) for each in (split, whole))
    np.testing.assert_allclose(found, expected, atol=2e-3)
    same_draws = replace(split, sampled=whole.sampled)
    found, expected = (
        each.idata_groups["log_likelihood"].to_dataarray()[0] for each in (same_draws, whole)
    )
    np.testing.assert_allclose(found[..., -3:], expected[..., -3:], atol=2e-3)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("y", [[1.0, 2.5, 0.2, 1.6], [1.0, 1.1, 0.9, 1.0]], ids=["apart", "alike"])
def test_a_population_matches_quadrature(y, log):
    def simulator(level):
        return np.log(level) if log else level

    experiments = [be.Experiment(simulator, be.Observations(None, value, sd=0.2)) for value in y]
    prior = be.Population(stats.norm(0, 2), stats.halfnorm(0, 1), log=log)
    posterior = be.Calibration(experiments, parameters={"level": prior}).sample(1)
    spread = np.linspace(0.001, 5, 1000)
    covariances = 4 + (spread[:, None, None] ** 2 + 0.04) * np.eye(4)
    log_density = [stats.multivariate_normal.logpdf(y, cov=c) for c in covariances] - spread**2 / 2
    assert_moments(posterior.draws["level_sd"], *grid_moments(spread, log_density))
    assert posterior.converged and posterior.draws["level"].shape[2] == 4


@pytest.mark.parametrize("constraint", ["0 <= a < sqrt(b**2) and b > 0", lambda a, b: a < b])
def test_a_constraint_cuts_the_prior_and_shields_the_simulator(constraint):
    def simulator(a, b):
        assert a < b
        return 0.0

    priors, field = {"a": (0, 1), "b": (0, 1)}, be.Observations(None, [[0.0]], sd=1)
    posterior = be.Calibration(simulator, field, priors, constraints=constraint).sample(
        1, draws=500
    )
    assert_moments(posterior.draws["a"], 1 / 3, np.sqrt(1 / 18))
    assert_moments(posterior.prior["b"][None], 2 / 3, np.sqrt(1 / 18))
    assert {finding.kind for finding in posterior.findings} <= {"uninformed", "bound"}


@pytest.mark.parametrize("emulated", [False, True])
def test_inputs_measured_with_error_match_quadrature(emulated):
    rng, simulator = np.random.default_rng(0), line
    x = np.linspace(1, 3, 6)
    y = 2 * (x + rng.normal(0, 0.2, 6)) + rng.normal(0, 0.2, 6)
    if emulated:
        runs = be.design({"x": (0, 4), "theta": (0, 4)}, 20, seed=1)
        simulator = be.emulate(runs, line(**runs), method=be.PolynomialChaos(degree=2))
    field = be.Observations({"x": x}, y, sd=0.2, x_sd={"x": 0.2})
    posterior = be.Calibration(simulator, field, {"theta": (0, 4)}, discrepancy=None).sample(1)
    theta = np.linspace(0, 4, 4001)
    log_density = stats.norm.logpdf(y[:, None], theta * x[:, None], 0.2 * np.hypot(1, theta)).sum(0)
    assert_moments(posterior.draws["theta"], *grid_moments(theta, log_density))
    assert posterior.draws["x"].shape[2] == 6


def test_unrecorded_inputs_with_two_modes_each_and_shared_in_groups():
    y, groups = np.array([1.3, 1.35, 0.9, 1.6, 1.55]), np.array([0, 0, 1, 2, 2])
    field = be.Observations(None, y, sd=0.1, uncertain={"x": (-1, 1)}, groups=groups)
    model = be.Calibration(
        lambda x, theta: theta + x**2, field, {"theta": (0, 2)}, discrepancy=None
    )
    posterior = model.sample(1)
    theta, x = np.linspace(0, 2, 801), np.linspace(0, 1, 401)
    each = stats.norm.pdf(y[:, None, None], theta[:, None] + x**2, 0.1)
    masses = [np.trapezoid(each[groups == g].prod(axis=0), x) for g in range(3)]
    mean, sd = grid_moments(theta, np.log(np.prod(masses, axis=0) + 1e-300))
    assert_moments(posterior.draws["theta"], mean, sd)
    assert abs(np.mean(posterior.draws["x"] > 0) - 0.5) < 4 * 0.5 / np.sqrt(400)
    assert posterior.converged
    assert posterior.predict().mean[0] == pytest.approx(mean + 1 / 3, abs=0.03)
