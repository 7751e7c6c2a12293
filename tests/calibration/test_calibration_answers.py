"""Small calibrations whose answers are known in closed form or by quadrature."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from calibration_helpers import (
    GRID,
    UNIT,
    assert_moments,
    assert_same_mean,
    decay,
    grid_moments,
    line,
    line_data,
    with_member,
)
from scipy import stats

import bayes_emul as be
from bayes_emul.mcmc.running.diagnostics import ess_bulk

WIDE = {"theta": stats.norm(0, 10)}
LINEAR = be.PolynomialChaos(degree=1)


def test_known_errors_are_standard_deviations():
    posterior = be.Calibration(line, line_data(), WIDE, discrepancy=None).sample(1)
    assert_moments(posterior.draws["theta"], 2.04993, 0.05773)
    assert posterior.converged and not posterior.findings


def test_correlated_errors():
    sd = np.array([0.1, 0.2, 0.3])
    field = line_data(cov=np.outer(sd, sd) * (0.5 + 0.5 * np.eye(3)))
    posterior = be.Calibration(line, field, WIDE, discrepancy=None).sample(1)
    assert_moments(posterior.draws["theta"], 2.04986, 0.08165)


@pytest.mark.parametrize("emulated", [False, True])
def test_a_fixed_discrepancy_and_reality_beyond_the_data(emulated):
    simulator = line
    if emulated:
        runs = be.design({"x": (0, 5), "theta": (-40, 40)}, 30, seed=1)
        simulator = be.emulate(runs, line(**runs), method=be.PolynomialChaos(degree=2))
    discrepancy = be.GPDiscrepancy(variance=0.25, length=1.0)
    posterior = be.Calibration(simulator, line_data(), WIDE, discrepancy=discrepancy).sample(1)
    assert_moments(posterior.draws["theta"], 2.07929, 0.18584)
    assert set(posterior.draws) == {"theta"}
    reality, error = (
        posterior.predict({"x": 4}),
        0.66157 / np.sqrt(ess_bulk(posterior.draws["theta"])),
    )
    assert reality.mean[0] == pytest.approx(8.39766, abs=4 * error)
    assert reality.sd[0] == pytest.approx(0.66157, abs=4 * error)
    parts = [posterior.predict({"x": 4}, kind).mean for kind in ("simulator", "discrepancy")]
    assert reality.mean == pytest.approx(sum(parts))
    measured = posterior.predict({"x": 4}, "observation", sd=0.4)
    assert measured.variance == pytest.approx(reality.variance + 0.16)
    with pytest.raises(be.DataError, match="Give it as sd="):
        posterior.predict({"x": 4}, "observation")


@pytest.mark.parametrize("error", ["shared", "nugget", "noise of the simulator"])
def test_an_emulators_error_does_not_average_away(error):
    runs = be.design({"x": (0, 1), "theta": (-5, 5)}, 20, seed=1)
    exact = be.emulate(runs, runs["theta"].to_numpy(), method=LINEAR, stochastic="noise" in error)
    variance, constant = 0.09 / exact.outputs.loadings[0, 0] ** 2, np.eye(3)[:, :1]
    shared = variance if error == "shared" else 0.0
    emulator = with_member(exact, factor=constant, scale_variance=shared, nugget=variance - shared)
    y = np.random.default_rng(0).normal(1.0, 0.1, 100)
    x = 0.5 + (1e-9 * np.arange(100) if error == "nugget" else np.zeros(100))
    model = be.Calibration(
        emulator, be.Observations({"x": x}, y, sd=0.1), {"theta": (-5, 5)}, discrepancy=None
    )
    posterior = model.sample(1, draws=500)
    assert_moments(posterior.draws["theta"], y.mean(), 0.1**1.5 if "noise" in error else 0.30017)


def test_each_chain_gives_each_of_two_modes_half_its_mass():
    field = be.Observations(None, [1.0], sd=0.05)
    posterior = be.Calibration(lambda theta: theta**2, field, {"theta": (-2, 2)}).sample(1)
    for chain in posterior.draws["theta"] > 0:
        assert abs(chain.mean() - 0.5) < 4 * 0.5 / np.sqrt(ess_bulk(chain[None]))


def test_an_orthogonal_discrepancy_gives_the_least_squares_parameter():
    errors = []
    for count in (10, 60):
        x = np.linspace(0, 1, count)
        y = x + x**2 + np.random.default_rng(count).normal(0, 0.05, count)
        field, discrepancy = be.Observations({"x": x}, y, sd=0.05), be.OrthogonalGPDiscrepancy()
        model = be.Calibration(line, field, {"theta": (0, 4)}, discrepancy=discrepancy)
        theta = model.sample(1, draws=200).draws["theta"]
        assert abs(theta.mean() - 1.75) < 3 * theta.std()
        errors.append(theta.std())
    # The standard error of a least-squares slope is sd / sqrt(n / 3).
    assert errors[1] < 1.2 * 0.05 / np.sqrt(60 / 3) < errors[0] / 1.5


def test_a_learned_noise_matches_quadrature():
    y = np.random.default_rng(0).normal(3.0, 0.5, 6)
    field = be.Observations(None, y, noise_sd=stats.halfnorm(0, 1))
    posterior = be.Calibration(lambda level: level, field, {"level": (-10, 10)}).sample(1)
    sd = np.linspace(0.01, 6, 4000)
    log_density = -(sd**2) / 2 - 5 * np.log(sd) - 6 * y.var() / (2 * sd**2)
    assert_moments(posterior.draws["noise_sd"], *grid_moments(sd, log_density))


@pytest.mark.parametrize(
    "discrepancy", [None, be.GPDiscrepancy(variance=1e-12)], ids=["t", "weights"]
)
def test_student_errors_match_quadrature_and_discount_an_outlier(discrepancy):
    y = np.array([1.1, 0.9, 1.05, 0.8, 3.0])
    field = be.Observations(None, y, sd=0.1, dof=3)
    model = be.Calibration(lambda level: level, field, {"level": (0, 3)}, discrepancy=discrepancy)
    level = np.linspace(0, 3, 3001)
    log_density = stats.t.logpdf(y[:, None], 3, level, 0.1).sum(axis=0)
    assert_moments(model.sample(1, draws=500).draws["level"], *grid_moments(level, log_density))


def test_discrete_and_categorical_parameters_match_enumeration():
    def simulator(count, metal):
        assert isinstance(count, np.integer)
        return count + {"tin": 0.0, "lead": 0.6}[metal]

    priors = {"count": stats.poisson(4), "metal": be.Categorical(["tin", "lead"], [0.7, 0.3])}
    posterior = be.Calibration(simulator, be.Observations(None, 5.4, sd=0.5), priors).sample(1)
    counts = np.arange(30)
    joint = stats.poisson.pmf(counts, 4) * stats.norm.pdf(5.4, [counts, counts + 0.6], 0.5)
    joint *= np.array([[0.7], [0.3]]) / (joint.sum(axis=1) @ [0.7, 0.3])
    assert_moments(
        posterior.draws["count"], *grid_moments(counts, np.log(joint.sum(axis=0) + 1e-300))
    )
    lead = posterior.summary().loc["metal[lead]"]
    assert lead["mean"] == pytest.approx(joint[1].sum(), abs=4 * 0.5 / np.sqrt(lead["ess_bulk"]))


def test_an_emulators_categories_are_matched_by_level():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"x": rng.random(30), "metal": ["tin", "lead", "zinc"] * 10})
    y = runs["x"] + runs["metal"].map({"tin": 0.0, "lead": 3.0, "zinc": 1.0})
    emulator = be.emulate(runs, y.to_numpy(), method=LINEAR)
    field, prior = (
        be.Observations({"x": [0.2, 0.6]}, [1.2, 1.6], sd=0.1),
        be.Categorical(["zinc", "tin"]),
    )
    posterior = be.Calibration(emulator, field, {"metal": prior}, discrepancy=None).sample(
        1, draws=50
    )
    assert posterior.summary().loc["metal[zinc]", "mean"] == 1


def test_a_curve_observed_on_another_grid():
    theta, t, seen = np.linspace(0.5, 2, 12), np.linspace(0, 1, 29), np.linspace(0.03, 0.9, 7)
    curves = np.outer(theta, np.sin(np.pi * t))
    emulator = be.emulate({"theta": theta}, curves, coordinate={"t": t}, method=LINEAR)
    field = be.Observations(None, 1.3 * np.sin(np.pi * seen), sd=0.05, coordinate=seen)
    posterior = be.Calibration(emulator, field, ["theta"], discrepancy=None).sample(1, draws=500)
    assert_moments(posterior.draws["theta"], 1.3, 0.05 / np.linalg.norm(np.sin(np.pi * seen)))
    draws = posterior.predict().sample(50, seed=1)[:, 0]
    np.testing.assert_allclose(draws, np.outer(draws[:, 14], np.sin(np.pi * t)), atol=1e-6)
    assert posterior.predict(coordinate=[0.25, 0.5]).mean.shape == (1, 2)


def test_units_do_not_matter():
    rng = np.random.default_rng(0)
    x = rng.random(8)
    y, results = decay(x, 0.4, 0.6) + rng.normal(0, 0.03, 8), []
    for across, along, up in ((1.0, 1.0, 1.0), (1e-9, 1e11, 1e-9)):
        inputs = {"x": (0, across), "a": (0, along)}
        runs = be.design(inputs, 20, seed=1)
        outputs = up * decay(runs["x"] / across, runs["a"] / along, 0.6)
        emulator = be.emulate(
            runs, outputs.to_numpy(), inputs=inputs, method=be.PolynomialChaos(degree=3)
        )
        field = be.Observations({"x": across * x}, up * y, sd=0.01 * up, noise_sd=True)
        posterior = be.Calibration(emulator, field, {"a": (0, along)}).sample(1, draws=300)
        logs = posterior.exact_model.log_likelihood(np.random.default_rng(1).normal(size=(5, 4)))
        results.append((logs + 8 * np.log(up), posterior.draws["a"] / along))
    np.testing.assert_allclose(results[0][0], results[1][0], rtol=1e-6)
    assert_same_mean(results[0][1], results[1][1])


def test_the_shape_of_the_tables_does_not_matter(emulators):
    x, y = np.array([0.2, 0.5, 0.9]), np.array([1.4, 1.0, 0.4])
    table = pd.DataFrame({"y": y, "x": x})
    forms = [
        be.Observations(x, y, sd=0.1),
        be.Observations(x[:, None], y[:, None], sd=np.full((3, 1), 0.1)),
        be.Observations({"x": list(x)}, table["y"], sd=[0.1] * 3),
        be.Observations(table, "y", sd={"y": 0.1}),
    ]
    u = np.random.default_rng(0).standard_normal((2, 4))
    for simulator in (decay, emulators["process"]):
        values = [be.Calibration(simulator, f, UNIT).model.log_likelihood(u) for f in forms]
        np.testing.assert_allclose(values, [values[0]] * 4)


def test_a_flat_y_is_one_observation_of_several_outputs(emulators):
    u = np.zeros((1, 2))

    def at(simulator, *data, **settings):
        field = be.Observations(*data, **settings)
        return be.Calibration(simulator, field, UNIT, discrepancy=None).model.log_likelihood(u)

    several, row = emulators["several"], {"x": 0.5}
    named = at(several, row, {"mass": 600.0, "height": 1.0}, sd={"height": 0.1, "mass": 20.0})
    assert at(several, row, [1.0, 600.0], sd=[0.1, 20.0]) == pytest.approx(named)
    assert at(
        several, row, pd.Series({"mass": 600.0, "height": 1.0}), sd=[20, 0.1]
    ) == pytest.approx(named)
    expected = stats.norm.logpdf(GRID, 0.5 + 0.5 * GRID, 0.1).sum()
    assert at(lambda a, b: a + b * GRID, None, GRID, sd=0.1) == pytest.approx(expected)
    assert at(
        lambda a, b, t: a + b * t, None, GRID[::-1], sd=0.1, coordinate={"t": GRID[::-1]}
    ) == pytest.approx(expected)


def test_a_seed_repeats_on_any_workers_and_a_run_extends(emulators):
    field = be.Observations({"x": [0.2, 0.8]}, [1.3, 0.4], sd=0.1)
    model = be.Calibration(emulators["polynomial"], field, UNIT, discrepancy=None)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    alone = model.sample(7, draws=120, workers=1).draws["a"]
    with ThreadPoolExecutor(2) as pool:
        remote = model.sample(7, draws=70, executor=pool).extend(50)
    np.testing.assert_array_equal(alone, model.sample(7, draws=120, workers=4).draws["a"])
    np.testing.assert_array_equal(alone, remote.draws["a"])
    assert len(np.unique(alone[:, -1])) == 4
    np.testing.assert_array_equal(before, np.random.get_state()[1])  # noqa: NPY002


DISCREPANCIES = [None, be.GPDiscrepancy(), be.ScaledGPDiscrepancy(), be.OrthogonalGPDiscrepancy()]
ERRORS = [
    {},
    {"sd": 0.1},
    {"sd": 0.1, "noise_sd": True},
    {"dof": 4},
    {"cov": None},
    {"x_sd": {"x": 0.01}},
]


@pytest.mark.parametrize("discrepancy", DISCREPANCIES, ids=repr)
def test_every_combination_works_or_is_refused_at_set_up(emulators, discrepancy):
    x, rng = np.array([0.2, 0.2, 0.5, 0.8]), np.random.default_rng(0)
    for name, simulator in {**emulators, "function": decay}.items():
        y = (
            decay(x, 0.4, 0.6)
            if name == "function"
            else simulator.predict({"x": x, "a": 0.4, "b": 0.6}).mean
        )
        for errors in ERRORS:
            errors = {"cov": 0.01 * (np.eye(y.size) + 1)} if "cov" in errors else errors
            problem = simulator, be.Observations({"x": x}, y, **errors), UNIT
            model = be.Calibration(*problem, discrepancy=discrepancy).model
            values, slopes = model.gradient(
                rng.normal(size=(2, model.size)), np.full(model.size, 1e-4)
            )
            assert np.isfinite(values).all() and np.isfinite(slopes).all()
            if name not in ("chaos", "noisy"):
                with pytest.raises(be.DataError, match=r"coupling='joint' needs .* but"):
                    be.Calibration(*problem, discrepancy=discrepancy, coupling="joint")


@pytest.mark.slow
@pytest.mark.parametrize("coupling", ["modular", "joint"])
@pytest.mark.parametrize("errors", ERRORS, ids=str)
@pytest.mark.parametrize("discrepancy", DISCREPANCIES, ids=repr)
def test_every_combination_samples_and_predicts(emulators, discrepancy, errors, coupling):
    x = np.array([0.2, 0.2, 0.5, 0.8])
    errors = {"cov": 0.01 * (np.eye(4) + 1)} if "cov" in errors else errors
    field = be.Observations({"x": x}, decay(x, 0.4, 0.6) + np.array([0.05, -0.05, 0, 0]), **errors)
    model = be.Calibration(
        emulators["chaos"], field, UNIT, discrepancy=discrepancy, coupling=coupling
    )
    posterior = model.sample(1, chains=1, draws=50)
    prediction = posterior.predict({"x": 0.5}, "observation")
    assert abs(prediction.mean[0] - decay(0.5, 0.4, 0.6)) < 3 * prediction.sd[0]
    assert np.isfinite(posterior.idata_groups["log_likelihood"]["y"]).all()
