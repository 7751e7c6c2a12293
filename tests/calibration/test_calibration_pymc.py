"""Calibration beside PyMC and ArviZ."""

import numpy as np
import pytest
from calibration_helpers import (
    GRID,
    UNIT,
    assert_moments,
    assert_same_mean,
    curve,
    decay,
    line,
    line_data,
)
from dense_reference import emulator_law
from scipy import stats

import bayes_emul as be

X = np.array([0.2, 0.2, 0.55, 0.9])
INTERPRETED = "FAST_COMPILE"


def nuts(model, **settings):
    import pymc as pm

    settings = {"draws": 1000, "tune": 500, "chains": 2, "cores": 1, "random_seed": 1} | settings
    return pm.sample(model=model, nuts_sampler="pymc", progressbar=False, **settings).posterior


@pytest.mark.parametrize(
    ("name", "moving_design"),
    [("stack", False), ("noisy", True), ("probabilistic", True), ("curve", False)],
)
@pytest.mark.slow
def test_the_expression_has_the_emulators_moments_and_their_gradient(
    emulators, name, moving_design
):
    import pytensor
    import pytensor.tensor as pt

    a, x = pt.dscalar(), pt.dvector()
    mean, covariance = emulators[name].to_pytensor(
        {"x": x if moving_design else X, "a": a, "b": 0.6}
    )
    slope = pt.grad(mean.sum() + 100 * covariance.sum(), a)
    evaluate = pytensor.function(
        [a, x], [mean, covariance, slope], INTERPRETED, on_unused_input="ignore"
    )
    for value in (0.3, 1.2):
        found, expected = evaluate(value, X), emulator_law(emulators[name], X, value, 0.6)
        np.testing.assert_allclose(found[0].ravel(), expected[0], rtol=1e-6, atol=1e-9)
        np.testing.assert_allclose(found[1], expected[1], atol=1e-3 * expected[1].max())
        ends = [evaluate(value + step, X) for step in (-1e-4, 1e-4)]
        rise = np.diff([end[0].sum() + 100 * end[1].sum() for end in ends])[0]
        assert found[2] == pytest.approx(rise / 2e-4, rel=1e-3)


def test_the_expression_of_categorical_and_lognormal_inputs():
    import pytensor.tensor as pt

    inputs = {"rate": stats.lognorm(0.5), "metal": be.Categorical(["tin", "lead"])}
    runs = be.design(inputs, 20, seed=1)
    y = np.log(runs["rate"]) + (runs["metal"] == "lead")
    emulator = be.emulate(runs, y.to_numpy(), inputs=inputs, method=be.PolynomialChaos(degree=2))
    for metal in ("lead", pt.as_tensor(1)):
        mean, _ = emulator.to_pytensor({"rate": pt.as_tensor([0.5, 2.0]), "metal": metal})
        np.testing.assert_allclose(mean.eval(mode=INTERPRETED), 1 + np.log([0.5, 2.0]), atol=1e-5)


def test_the_expression_is_in_the_users_units_under_a_transform_that_was_not_asked_for():
    import pytensor
    import pytensor.tensor as pt

    runs = be.design({"x": (0, 1), "a": (0, 1)}, 30, seed=1)
    y = np.exp(9 * runs["a"] - 5 * runs["x"] ** 2)
    emulator = be.emulate(runs, y.to_numpy(), method=be.GaussianProcess(), bounds=(0, None), seed=1)
    a = pt.dscalar()
    mean, _ = emulator.to_pytensor({"x": X, "a": a})
    value, slope = pytensor.function([a], [mean, pt.grad(mean.sum(), a)], INTERPRETED)(0.4)
    assert not emulator.outputs.is_linear
    np.testing.assert_allclose(value, np.exp(3.6 - 5 * X**2), rtol=0.01)
    assert slope == pytest.approx(9 * value.sum(), rel=0.01)


def by_metal(x, metal, a, b):
    """Case 47: traced, this comparison would be plain False."""
    return decay(x, a, b) if metal == "steel" else a * x


def problems(emulators):
    y, scale = decay(X, 0.4, 0.6), {"variance": (0.01, 0.1), "length": (0.2, 1.0)}
    curves = curve(X, 0.4, 0.6, GRID[1::4]) + np.where(np.eye(4), np.nan, 0)
    along = be.GPDiscrepancy("matern52", (0.01, 0.1), {"x": 0.4, "t": (0.1, 0.5)})
    plain, shared = be.GPDiscrepancy(**scale), {"cov": 0.01 + 0.01 * np.eye(4)}
    return {
        "replicates": (emulators["stack"], y, {"noise_sd": (0.1, 0.2)}, plain),
        "scaled": (emulators["log"], y, shared, be.ScaledGPDiscrepancy(**scale)),
        "orthogonal": (decay, y, {"sd": 0.1}, be.OrthogonalGPDiscrepancy(**scale)),
        "student": (decay, y, {"sd": 0.1, "dof": 4}, None),
        "uncertain": (emulators["process"], y, {"sd": 0.1, "x_sd": {"x": 0.1}, "dof": 4}, plain),
        "curve": (emulators["curve"], curves, {"sd": 0.1, "coordinate": GRID[1::4]}, along),
        "counts": (decay, [1, 0, 2, 1], {"error": "poisson"}, plain),
    }


def exported_density(exported):
    """The log likelihood and its gradient, as a function of the unknowns by name."""
    import pytensor
    import pytensor.tensor as pt

    (potential,) = exported.potentials
    unknowns = [each.type() for each in potential.owner.inputs]
    value = potential.owner.op(*unknowns)
    return pytensor.function(unknowns, [value, *pt.grad(value, unknowns)], INTERPRETED)


@pytest.mark.parametrize(
    "name", ["replicates", "scaled", "orthogonal", "student", "uncertain", "curve", "counts"]
)
def test_the_exported_model_has_the_likelihood_and_its_gradient(emulators, name):
    simulator, y, errors, discrepancy = problems(emulators)[name]
    field = be.Observations({"x": X}, y, **errors)
    calibration = be.Calibration(simulator, field, UNIT, discrepancy=discrepancy)
    model, rng = calibration.model, np.random.default_rng(0)
    u = rng.standard_normal(model.size) + 1e-3 * np.outer([0, -1, 1], rng.normal(size=model.size))
    values, logs = model.values(u), model.log_likelihood(u)
    own = [values[name] for name in model.unknowns.places]
    found, *slopes = exported_density(calibration.to_pymc())(*(each[0] for each in own))
    assert found == pytest.approx(logs[0], abs=1e-6)
    rise = sum(np.sum(s * (each[2] - each[1])) for s, each in zip(slopes, own, strict=True))
    assert rise == pytest.approx(logs[2] - logs[1], rel=0.02)


def test_a_function_is_exported_at_every_level_of_a_category():
    y = decay(X, 0.4, 0.6)
    priors = {"metal": be.Categorical(["tin", "steel"]), **UNIT}
    calibration = be.Calibration(
        by_metal, be.Observations({"x": X}, y, sd=0.1), priors, discrepancy=None
    )
    density = exported_density(calibration.to_pymc())
    for code, metal in enumerate(["tin", "steel"]):
        expected = stats.norm.logpdf(y, by_metal(X, metal, 0.4, 0.6), 0.1).sum()
        assert density(code, 0.4, 0.6)[0] == pytest.approx(expected)


def test_odd_names_joint_priors_and_constraints_as_functions_are_exported():
    def simulator(x, **named):
        return named["k/m"] * x + named["y"] + named["b"]

    priors = {"k/m": (0, 5), ("y", "b"): stats.dirichlet([2, 3])}
    field = be.Observations({"x": [1, 2, 3]}, {"t/s": [3.1, 4.9, 7.3]}, sd=0.1)
    calibration = be.Calibration(simulator, field, priors, constraints=lambda y: y < 0.9)
    exported = calibration.to_pymc()
    assert np.isfinite(exported.compile_logp(mode=INTERPRETED)(exported.initial_point()))
    assert np.isfinite(exported.compile_dlogp(mode=INTERPRETED)(exported.initial_point())).all()
    groups = calibration.sample(1, chains=1, draws=20).idata_groups
    assert set(groups["posterior"]) <= set(exported.named_vars)
    np.testing.assert_allclose(groups["posterior"]["y"] + groups["posterior"]["b"], 1.0)


@pytest.mark.slow
def test_nuts_on_the_export_gives_the_closed_form():
    discrepancy = be.GPDiscrepancy(variance=0.25, length=1.0)
    model = be.Calibration(line, line_data(), {"theta": stats.norm(0, 10)}, discrepancy=discrepancy)
    assert_moments(nuts(model.to_pymc())["theta"].values, 2.07929, 0.18584)


@pytest.mark.slow
def test_nuts_on_the_export_agrees_on_an_emulator_a_population_and_a_constraint(emulators):
    rng = np.random.default_rng(0)
    experiments = [
        be.Experiment(
            emulators["polynomial"],
            be.Observations({"x": X}, rng.normal(decay(X, a, 0.5), 0.05), sd=0.05),
        )
        for a in (0.2, 0.7)
    ]
    priors = {"a": be.Population((0, 1), (0.1, 0.5)), "b": stats.beta(2, 2)}
    discrepancy = be.GPDiscrepancy(variance=stats.expon(0, 0.003))
    model = be.Calibration(
        experiments, parameters=priors, discrepancy=discrepancy, constraints="b < 0.9"
    )
    theirs, ours = nuts(model.to_pymc()), model.sample(1).draws
    for name in ("a_mean", "a_sd", "b", "experiment1_discrepancy_sd"):
        assert_same_mean(theirs[name].values, ours[name])


@pytest.mark.slow
def test_the_plain_statement_of_the_model_agrees():
    from models.kennedy_ohagan import example_data, kennedy_ohagan_model

    x, t, y, x_field, y_field, bounds = data = example_data()
    # Short lengths leave the emulator an error that matters, and both models get the same ones.
    shared = {"mean": y.mean(), "sd": 0.5, "length": np.array([0.8, 1.0]), "nugget_sd": 1e-4}
    method = be.GaussianProcess(
        kernel="squared_exponential",
        mean="none",
        lengths={"x": 0.8, "theta": 1.0},
        variance=0.5**2,
        nugget=1e-4**2,
    )
    runs = {"x": x[:, 0], "theta": t[:, 0]}
    emulator = be.emulate(runs, y, inputs={"x": (0, 2), "theta": bounds[0]}, method=method, seed=1)
    field = be.Observations({"x": x_field}, y_field, autocorrelation=False)
    ours = be.Calibration(emulator, field, ["theta"]).sample(1).draws
    theirs = nuts(kennedy_ohagan_model(*data, shared), target_accept=0.9)
    assert_same_mean(theirs["theta"].values[..., 0], ours["theta"])
    for name in ("noise_sd", "discrepancy_sd"):
        assert_same_mean(np.log(theirs[name].values), np.log(ours[name]))


def test_arviz_reads_every_group_and_compares_discrepancies():
    import arviz as az
    import matplotlib.pyplot as plt

    x = np.repeat(np.linspace(0.1, 1, 8), 2)
    y = np.random.default_rng(0).normal(x + 0.3 * np.sin(6 * x), 0.03)
    model = be.Calibration(line, be.Observations({"x": x}, {"height": y}), {"theta": (0, 3)})
    comparison = be.compare_discrepancies(model, seed=1, chains=2, draws=200)
    assert list(comparison.posteriors) == ["none", "GP", "scaled GP", "orthogonal GP"]
    assert comparison.scores.index[-1] == "none" and "arviz.compare" in repr(comparison)
    assert comparison.parameters().shape == (4, 4) and len(comparison.plot().axes) == 1

    idata = comparison.posteriors["GP"].idata
    names = ["theta", "noise_sd", "discrepancy_sd", "discrepancy_length"]
    assert list(az.summary(idata).index) == list(idata["prior"].data_vars) == names
    assert idata["log_likelihood"]["height"].shape == (2, 200, 8)
    assert idata["posterior_predictive"]["height"].shape == (2, 200, 16)
    np.testing.assert_array_equal(idata["observed_data"]["height"], y)
    assert idata["prior_predictive"]["height"].shape == (1, 500, 16)
    assert "lp" in idata["sample_stats"] and az.loo(idata, pointwise=True).pareto_k.shape == (8,)
    for plot in (az.plot_trace, az.plot_rank, az.plot_pair):
        plot(idata, var_names=names[:2])
    az.plot_ppc_dist(idata)
    plt.close("all")


def test_loo_leaves_out_the_values_of_a_single_curve():
    import arviz as az

    t = np.linspace(0, 1, 30)
    y = np.random.default_rng(0).normal(0.7 * t, 0.05)
    field = be.Observations(None, y, sd=0.05, coordinate={"t": t})
    idata = be.Calibration(lambda a, t: a * t, field, {"a": (0, 2)}).sample(1, draws=300).idata
    pareto = az.loo(idata, pointwise=True).pareto_k
    assert pareto.size == 30 and np.median(pareto) < 0.5
    assert idata["log_likelihood"]["y"].shape == idata["posterior_predictive"]["y"].shape
