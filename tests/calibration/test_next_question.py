"""What-if predictions, propagation, and the ways to state a simulator's inputs."""

import numpy as np
import pandas as pd
import pytest
from calibration_helpers import UNIT, assert_moments, decay, line, line_data
from scipy import stats

import bayes_emul as be


def cases(week, rate, vaccinated):
    return rate * week * (1 - vaccinated)


@pytest.fixture(scope="module", params=["function", "emulator"])
def outbreak(request):
    simulator, week = cases, np.arange(1.0, 5.0)
    if request.param == "emulator":
        inputs = {"week": (0, 5), "rate": (0, 20), "vaccinated": (0, 1)}
        runs = be.design(inputs, 40, seed=1)
        method = be.PolynomialChaos(degree=3)
        simulator = be.emulate(runs, cases(**runs), inputs=inputs, method=method, transform=None)
    field = be.Observations({"week": week}, 10 * week, sd=0.1)
    model = be.Calibration(
        simulator, field, {"rate": (0, 20)}, fixed={"vaccinated": 0}, discrepancy=None
    )
    return model.sample(1, draws=300)


def test_a_fixed_input_or_a_parameter_can_be_given_a_new_value(outbreak):
    """Case 63."""
    found = outbreak.predict({"week": 4, "vaccinated": [0.5, 0.0, 0.5]}).mean
    np.testing.assert_allclose(found, [20, 40, 20], rtol=1e-3)
    held = outbreak.predict({"week": 4, "rate": 1})
    assert held.mean[0] == pytest.approx(4, rel=1e-4) and held.sd[0] < 1e-3
    with pytest.warns(be.BayesEmulWarning, match="'vacinated' of the new inputs is not used"):
        outbreak.predict({"week": 4, "vacinated": 0.5})


def test_a_posterior_is_carried_through_a_function(outbreak):
    rate = outbreak.draws["rate"]
    cost = outbreak.propagate(lambda rate, price: price * rate, price=[1, 3])
    np.testing.assert_allclose(cost.mean, rate.mean() * np.array([1, 3]))
    np.testing.assert_allclose(cost.interval(0.9)[0][0], np.quantile(rate, 0.05), rtol=1e-4)
    assert 1 - cost.cdf(10.0)[0] == pytest.approx(np.mean(rate > 10))
    wider = outbreak.propagate(lambda rate, price: {"cost": price * rate}, price=stats.norm(2, 0.1))
    assert wider.names == ("cost",) and wider.sd[0] == pytest.approx(1.0, rel=0.03)
    with pytest.raises(be.DataError, match="'price' is not in the posterior"):
        outbreak.propagate(lambda rate, price: rate)
    with pytest.raises(be.DataError, match="'cost' is not one of its inputs"):
        outbreak.propagate(lambda rate: rate, cost=1)
    with pytest.raises(be.DataError, match="failed at rate = "):
        outbreak.propagate(lambda rate: np.nan if rate > 10 else rate)
    with pytest.raises(be.DataError, match="the same shape at every draw"):
        outbreak.propagate(lambda rate: [rate, rate] if rate > 10 else rate)


def test_and_through_an_emulator_with_its_error(emulators):
    posterior = be.Calibration(
        lambda a: a, be.Observations(None, 0.4, sd=0.05), {"a": (0, 1)}
    ).sample(1)
    found = posterior.propagate(emulators["process"], x=[0.2, 0.7], b=0.6)
    a = posterior.draws["a"].ravel()
    exact = emulators["process"].predict(
        {"x": np.repeat([0.2, 0.7], len(a)), "a": np.tile(a, 2), "b": 0.6}
    )
    np.testing.assert_allclose(found.mean, exact.mean.reshape(2, -1).mean(axis=1), atol=1e-3)
    variance = exact.mean.reshape(2, -1).var(axis=1) + exact.variance.reshape(2, -1).mean(axis=1)
    np.testing.assert_allclose(found.variance, variance, rtol=0.02)
    assert np.corrcoef(found.sample(400, seed=1).T)[0, 1] > 0.5


def test_inputs_with_no_role_are_held_or_left_unknown(emulators):
    field = be.Observations({"x": [0.5]}, [decay(0.5, 0.4, 0.5)], sd=0.01)
    held, unknown, listed = (
        be.Calibration(emulators["process"], field, ["a"], discrepancy=None, **roles).sample(
            1, draws=300
        )
        for roles in ({"others": "median"}, {"others": "uncertain"}, {"fixed": {"b": 0.5}})
    )
    np.testing.assert_array_equal(held.draws["a"], listed.draws["a"])
    assert unknown.draws["a"].std() > 5 * held.draws["a"].std() and "b" in unknown.draws


@pytest.mark.parametrize("fails", [False, True])
def test_a_vectorized_function_gives_the_same_likelihood_from_one_call(fails):
    shapes = []

    def simulator(x, theta):
        shapes.append(np.shape(theta))
        if fails and np.any(theta > 4):
            raise ValueError("unstable")
        return {"up": theta * x, "down": -theta + 0 * x}

    field = be.Observations({"x": [1, 2]}, {"down": [-2.0, -2.1], "up": [2.1, 3.9]}, sd=0.1)
    u = np.linspace(-2, 2, 9)[:, None]
    batched, single = (
        be.Calibration(simulator, field, {"theta": (0, 5)}, discrepancy=None, vectorized=v).model
        for v in (True, False)
    )
    found = batched.log_likelihood(u)
    assert shapes[0] == (9, 1) and (fails or len(shapes) == 1)
    np.testing.assert_allclose(found, single.log_likelihood(u))
    assert np.isinf(found[-1]) == fails


def test_named_outputs_are_separate_however_many_and_in_any_order():
    names = [f"q{k}" for k in range(15)]
    scales = pd.Series(10.0 ** np.arange(15), names)
    y = pd.DataFrame(np.random.default_rng(0).normal(1, 0.1, (3, 15)), columns=names) * scales
    models = [
        be.Calibration(
            lambda a: dict(a * scales), be.Observations(None, y[order]), {"a": (0, 2)}
        ).model
        for order in (names, names[::-1])
    ]
    values = models[0].values(np.random.default_rng(1).standard_normal((2, 16)))
    mirrored = values | {"noise_sd": values["noise_sd"][:, ::-1]}
    np.testing.assert_allclose(
        models[0].log_likelihood_at(values), models[1].log_likelihood_at(mirrored)
    )


def test_a_phase_across_the_seam():
    """Case 67."""
    t = np.linspace(0, 330, 12)
    field = be.Observations({"t": t}, np.sin(np.radians(t - 2.4)), sd=np.radians(3.4) * np.sqrt(6))
    circular, plain = (
        be.Calibration(
            lambda t, phase: np.sin(np.radians(t + phase)), field, {"phase": law}, discrepancy=None
        ).sample(1)
        for law in (be.Periodic(0, 360), (0, 360))
    )
    row = circular.summary().loc["phase"]
    assert row["mean"] == pytest.approx(357.6, abs=0.3) and row["sd"] == pytest.approx(
        3.4, abs=0.25
    )
    assert not circular.findings and np.ptp(circular.draws["phase"]) < 360
    assert [finding.kind for finding in plain.findings] == ["modes"]


def test_a_joint_prior_matches_the_closed_form():
    prior = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
    field = be.Observations(None, 1.0, sd=1.0)
    draws = be.Calibration(lambda a, b: a, field, {("a", "b"): prior}).sample(1).draws
    assert_moments(draws["b"], 0.4, np.sqrt(1 - 0.32))


def test_calibrated_fractions_sum_to_one():
    """Case 70."""
    rng, weights = np.random.default_rng(0), np.array([10, 12, 15, 11, 18, 14])
    runs = pd.DataFrame(rng.dirichlet(np.ones(6), 100), columns=list("abcdef"))
    emulator = be.emulate(runs, runs.to_numpy() @ weights, method=be.GaussianProcess(), seed=1)
    model = be.Calibration(emulator, be.Observations(None, 14.0, sd=0.2), list(runs))
    draws = model.sample(1, chains=1, draws=100).draws
    np.testing.assert_allclose(sum(draws.values()), 1.0)


def test_the_prior_predictive_holds_the_prior_the_discrepancy_and_the_error():
    discrepancy = be.GPDiscrepancy(variance=0.25, length=1)
    model = be.Calibration(
        line, line_data(sd=0.5), {"theta": stats.norm(2, 0.5)}, discrepancy=discrepancy
    )
    data, x = model.prior_predictive(4000, seed=1), np.array([1, 2, 3])
    np.testing.assert_allclose(data.mean(axis=0), 2 * x, atol=0.1)
    np.testing.assert_allclose(data.var(axis=0), 0.25 * x**2 + 0.5, rtol=0.1)


def test_a_job_of_many_minutes_says_so_before_it_starts(monkeypatch):
    monkeypatch.setattr("bayes_emul.calibration.inference.waiting.LONG_SECONDS", 0.0)
    field = be.Observations({"x": [0.5]}, [1.0], sd=0.1)
    with pytest.warns(be.BayesEmulWarning, match=r"minutes: it needs .*vectorized=True"):
        be.Calibration(decay, field, UNIT, discrepancy=None).sample(1, chains=1, draws=10)
