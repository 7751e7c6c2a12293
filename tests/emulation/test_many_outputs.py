import numpy as np
import pandas as pd
import pytest
from emulation_helpers import QUICK_CHAOS, QUICK_GP, uniform_runs, unit_laws

import bayes_emul as be

TIMES = np.linspace(0, 1, 29)


def pulse(x, times=TIMES):
    a, b = x.a.to_numpy()[:, None], x.b.to_numpy()[:, None]
    return (1 + b) * np.exp(-((times - 0.3 - 0.4 * a) ** 2) / 0.02)


@pytest.mark.parametrize("coordinate", [{"t": TIMES}, None])
def test_draws_of_a_one_shape_curve_have_that_shape(coordinate):
    theta, shape = np.linspace(0.5, 2, 15), np.sin(np.pi * TIMES)
    emulator = be.emulate(
        {"theta": theta}, np.outer(theta, shape), coordinate=coordinate, method=QUICK_CHAOS, seed=1
    )
    prediction = emulator.predict({"theta": [0.7, 1.3]})
    draws = prediction.sample(20, seed=1)
    np.testing.assert_allclose(draws, draws[..., 14:15] * shape, atol=1e-12)
    np.testing.assert_allclose(prediction.mean, np.outer([0.7, 1.3], shape), atol=1e-5)
    assert np.isfinite(prediction.interval()).all()
    assert np.isnan(emulator.sobol(outputs=0)["first"]).all()


def test_an_empty_output_is_named_before_fitting():
    class Unreachable:
        def fit(self, runs, execution):
            raise AssertionError

    y = (
        pd.DataFrame(np.random.default_rng(0).random((20, 50)))
        .add_prefix("out")
        .assign(out7=np.nan)
    )
    with pytest.raises(ValueError, match="'out7'"):
        be.emulate(uniform_runs(20), y, method=Unreachable(), drop_failed=True)


@pytest.mark.parametrize("copies", [1, 10])
def test_outputs_in_different_units_are_each_accurate(copies):
    def simulator(x):
        small = 1e-9 * np.sin(np.outer(x.a, np.linspace(2, 3, copies)))
        large = 1e6 * np.exp(np.outer(x.b, np.linspace(1, 2, copies)))
        return np.column_stack([small, large, np.full(len(x), 5.0)])

    x, new = uniform_runs(40), uniform_runs(50, low=0.1, high=0.9, seed=1)
    emulator = be.emulate(x, simulator(x), method=QUICK_GP, seed=1)
    prediction = emulator.predict(new)
    assert emulator.outputs.reduced == (copies > 1)
    assert prediction.sample(3).shape == (3, 50, 2 * copies + 1)
    assert len(prediction.to_frame()) == 50 * (2 * copies + 1)
    np.testing.assert_allclose(prediction.mean, simulator(new), rtol=5e-3)


@pytest.mark.parametrize("components", [None, 2])
def test_noise_that_outputs_share_is_correlated_in_draws(components):
    x, rng = uniform_runs(300), np.random.default_rng(1)
    noise = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 300) * [0.1, 20]
    y = np.column_stack([x.a, 900 * x.b]) + noise
    emulator = be.emulate(x, y, method=QUICK_CHAOS, components=components, seed=1)
    prediction = emulator.predict({"a": 0.5, "b": 0.5})
    draws = prediction.sample(4_000, seed=1)[:, 0]
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.8, abs=4 * 0.36 / np.sqrt(300))
    np.testing.assert_allclose(draws.std(axis=0), prediction.sd[0], rtol=4 / np.sqrt(8_000))
    np.testing.assert_allclose(prediction.sd[0], [0.1, 20], rtol=4 / np.sqrt(600))


def test_truncation_error_is_sized_for_new_runs():
    """With few runs of rough curves, the runs' own residuals are far too small."""
    rng = np.random.default_rng(0)

    def walks(count):
        return rng.normal(size=(count, 200)).cumsum(axis=1)

    y, new = walks(30), walks(2_000)
    outputs = be.emulate(
        uniform_runs(30), y, coordinate=np.arange(200), components=15, method=QUICK_GP, seed=1
    ).outputs

    def missed(values):
        return np.mean((values - outputs.centre - outputs.latent(values) @ outputs.loadings) ** 2)

    assert missed(y) < 0.4 * missed(new)
    assert outputs.truncation_variance.mean() == pytest.approx(missed(new), rel=0.2)


@pytest.mark.parametrize(
    ("components", "method"), [(3, QUICK_CHAOS), pytest.param(None, None, marks=pytest.mark.slow)]
)
def test_intervals_of_curves_cover_and_match_their_draws(components, method):
    x, new = uniform_runs(40), uniform_runs(300, seed=1)
    settings = {"inputs": unit_laws(x), "coordinate": TIMES, "components": components}
    emulator = be.emulate(x, pulse(x), method=method, seed=1, **settings)
    check = be.validate(emulator, new, pulse(new))
    assert check.coverage.mean() > 0.85
    assert check.rmse.mean() < (0.08 if components else 0.01)
    prediction = emulator.predict(new[:3])
    draws, (lower, upper) = prediction.sample(2_000, seed=1), prediction.interval(0.8)
    np.testing.assert_allclose(draws.std(axis=0), prediction.sd, rtol=0.12)
    assert np.mean((lower < draws) & (draws < upper)) == pytest.approx(0.8, abs=0.03)


def test_ten_thousand_outputs():
    x, times = uniform_runs(40), np.linspace(0, 1, 10_000)
    emulator = be.emulate(x, pulse(x, times), coordinate=times, method=QUICK_GP, seed=1)
    new = uniform_runs(5, low=0.2, high=0.8, seed=1)
    assert len(emulator.surrogates) <= 20
    np.testing.assert_allclose(emulator.predict(new).mean, pulse(new, times), atol=0.03)
    assert emulator.predict(new).interval()[0].shape == (5, 10_000)


def test_the_user_is_told_when_the_bound_on_components_costs_accuracy():
    x = uniform_runs(150)
    y = np.sin(x.to_numpy() @ np.random.default_rng(0).normal(0, 9, (2, 60)))
    with pytest.warns(be.ModelWarning, match="components=40"):
        be.emulate(x, y, method=QUICK_GP, seed=1)
