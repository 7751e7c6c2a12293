"""What every method promises, and how `emulate` treats its arguments."""

import dataclasses
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from emulation_helpers import METHODS, QUICK_CHAOS, QUICK_GP, noisy_surface, uniform_runs, unit_laws
from scipy import stats

import bayes_emul as be

X, Y = noisy_surface(60)
NEW = uniform_runs(6, low=0.05, high=0.95, seed=1)
DRAWS = 20_000


@pytest.fixture(scope="module", params=METHODS)
def emulator(request):
    return be.emulate(X, Y, inputs=unit_laws(X), method=METHODS[request.param], seed=1)


def assert_draws_follow(prediction, draws):
    """The mean, sd and interval of each point, within five Monte Carlo standard errors."""
    count = len(draws)
    scores = (draws - prediction.mean) / prediction.sd
    assert np.abs(scores.mean(axis=0)).max() < 5 / np.sqrt(count)
    assert (
        np.abs(np.mean(scores**2, axis=0) - 1) < 5 * np.std(scores**2, axis=0) / count**0.5
    ).all()
    lower, upper = prediction.interval(0.8)
    inside = np.mean((lower < draws) & (draws < upper), axis=0)
    assert np.abs(inside - 0.8).max() < 5 * np.sqrt(0.16 / count)


@pytest.mark.parametrize("noise", [True, False])
def test_interval_sd_and_sample_describe_one_law(emulator, noise):
    prediction = emulator.predict(NEW, noise=noise)
    # Intervals come from a few hundred components, which bounds how finely they can be checked.
    assert_draws_follow(prediction, prediction.sample(DRAWS if noise else 2_000, seed=1))
    np.testing.assert_allclose(prediction.cdf(prediction.quantile(0.3)), 0.3, atol=1e-6)


def test_draws_are_correlated_across_points(emulator):
    draws = emulator.predict({"a": [0.5, 0.501], "b": 0.5}, noise=False).sample(300, seed=1)
    assert np.corrcoef(draws.T)[0, 1] > 0.99


def test_draws_at_many_points_keep_their_variance(emulator):
    prediction = emulator.predict(uniform_runs(2_500, seed=2), noise=False)
    scores = (prediction.sample(400, seed=1) - prediction.mean) / prediction.sd
    per_draw = np.mean(scores**2, axis=1)
    assert per_draw.mean() == pytest.approx(1, abs=5 * per_draw.std() / 20)


def test_every_method_is_accurate_and_reports(emulator):
    check = be.validate(emulator, *noisy_surface(300, seed=5))
    assert check.rmse < 0.16
    assert check.coverage > 0.75
    assert emulator.moments().loc["mean", "estimate"] == pytest.approx(0.9133, abs=0.05)
    assert emulator.sobol().loc["a", "first"] > 0.7
    assert emulator.weights().sum(axis=1).item() == pytest.approx(1)
    assert "60 rows" in repr(emulator)
    assert "<table" in emulator._repr_html_()


def test_results_are_immutable(emulator):
    prediction = emulator.predict(NEW)
    for array in (prediction.mean, prediction.sd, prediction.interval()[0], emulator.y):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        prediction.mean = 0


def test_later_edits_to_the_users_tables_change_nothing():
    x, y, new = X.to_numpy(copy=True), Y.to_numpy(copy=True), NEW.to_numpy(copy=True)
    emulator = be.emulate(x, y, method=QUICK_GP, seed=1)
    expected, lazy = emulator.predict(new).mean, emulator.predict(new)
    x[:], y[:], new[:] = 0, 0, 0
    np.testing.assert_array_equal(lazy.mean, expected)
    np.testing.assert_array_equal(emulator.y[:, 0], Y)


def test_memory_does_not_grow_with_the_mixture_times_the_points():
    prediction = be.emulate(X, Y, method=QUICK_CHAOS, seed=1).predict(uniform_runs(40_000))
    assert prediction.median.shape == (40_000,)  # loads the compiled code before measuring
    tracemalloc.start()
    prediction.interval()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e7  # all the components' means and scales would take 1.5e8


def test_a_log_transform_keeps_everything_positive_and_consistent():
    emulator = be.emulate(X, np.exp(4 * Y), method=QUICK_CHAOS, transform="log", seed=1)
    on_log_scale = be.emulate(X, np.log(np.exp(4 * Y)), method=QUICK_CHAOS, seed=1).predict(NEW)
    prediction = emulator.predict(NEW)
    np.testing.assert_allclose(prediction.interval(), np.exp(on_log_scale.interval()))
    assert_draws_follow(prediction, prediction.sample(DRAWS, seed=1))
    density = on_log_scale.log_density(on_log_scale.mean) - on_log_scale.mean
    np.testing.assert_allclose(prediction.log_density(np.exp(on_log_scale.mean)), density)


def test_differing_repeats_imply_a_noisy_simulator():
    x, y = pd.concat([X, X[:5]], ignore_index=True), np.append(Y, Y[:5] + 0.1)
    emulator = be.emulate(x, y, method=QUICK_GP)
    assert emulator.stochastic
    assert len(emulator.y) == 65
    with pytest.raises(be.DataError, match="rows 0, 60"):
        be.emulate(x, y, stochastic=False)


def test_a_drawn_seed_repeats_the_fit_and_an_executor_changes_nothing():
    y = np.column_stack([Y, Y**2])
    first = be.emulate(X, y, method=QUICK_CHAOS)
    with ThreadPoolExecutor(2) as pool:
        second = be.emulate(X, y, method=QUICK_CHAOS, seed=first.seed, executor=pool)
    np.testing.assert_array_equal(first.predict(NEW).sd, second.predict(NEW).sd)


def test_unmixed_chains_are_reported_with_a_remedy():
    x = uniform_runs(80, "abcd")
    hasty = be.AdaptiveChaos(draws=8, warmup=1, retry=False)
    with pytest.warns(be.ConvergenceWarning, match="R-hat.*warmup"):
        emulator = be.emulate(x, np.sin(9 * x.a * x.b) + np.abs(x.c - x.d), method=hasty, seed=1)
    assert "R-hat" in repr(emulator)
    assert be.emulate(X, Y, method=be.AdaptiveChaos(), seed=1).warnings == ()


def test_terms_and_their_number():
    emulator = be.emulate(X, Y + 9 * X.b, inputs=unit_laws(X), method=QUICK_CHAOS, seed=1)
    terms = emulator.terms()
    assert terms.index[0] == "b"
    assert terms.loc["b", "coefficient"] == pytest.approx(9.5 / np.sqrt(12), abs=0.05)
    counts = emulator.term_counts()["y"]
    assert counts.sum() == pytest.approx(1)
    assert counts @ counts.index == pytest.approx(terms["inclusion"].sum(), rel=0.01)


def test_projection_gives_intervals_only_after_test_runs():
    laws = {"a": stats.norm()}
    x = be.design(laws, kind="gauss", degree=4)
    method = be.PolynomialChaos(degree=4, estimator="projection")
    emulator = be.emulate(x, np.exp(x.a.to_numpy() / 2), inputs=laws, method=method)
    assert emulator.moments().loc["mean", "estimate"] == pytest.approx(np.exp(1 / 8), rel=1e-5)
    with pytest.raises(be.DataError, match="with_test_runs"):
        emulator.predict(x).interval()
    test = {"a": np.linspace(-2, 2, 30)}
    check = be.validate(emulator, test, np.exp(test["a"] / 2))
    assert np.isnan(check.coverage)
    measured = emulator.with_test_runs(test, np.exp(test["a"] / 2))
    np.testing.assert_allclose(measured.predict(x).sd, check.rmse)


def test_names_stay_text_in_a_notebook():
    emulator = be.emulate(X.rename(columns={"a": "<i>a"}), Y.rename("<b>y"), method=QUICK_GP)
    for page in (emulator._repr_html_(), be.validate(emulator)._repr_html_()):
        assert "<b>y" not in page
        assert "<i>" not in page


@pytest.mark.parametrize(
    ("x", "y", "settings", "message"),
    [
        (X, Y[:-1], {}, "60 rows.*59"),
        (X, Y[::-1], {}, "different orders"),
        (X[:2], Y[:2], {}, "2 runs"),
        (X[:0], Y[:0], {}, "0 runs"),
        (X.assign(y=Y), Y, {}, "both an input and an output"),
        (X.assign(y=Y), "Y", {}, "Did you mean 'y'"),
        (X, Y.astype(object).mask(Y.index == 4, "1..2"), {}, "'1..2' in row 4"),
        (X.assign(a=X.a.mask(X.index == 7)), Y, {}, "'a'.*row 7"),
        (X, Y - 1, {"transform": "log"}, "zero or negative in rows"),
        (X, Y * 1e200, {}, "Change its unit"),
        (X, Y, {"transform": "sqrt"}, "'log' or None"),
        (X, Y, {"method": be.AdaptiveChaos}, r"AdaptiveChaos\(\)"),
        (X, Y, {"method": "gp"}, "GaussianProcess"),
        (X, Y, {"groups": [1, 2]}, "2 labels"),
        (X, Y, {"groups": "run"}, "'run'"),
        (X, Y, {"units": {"A": "m"}}, "Did you mean 'a'"),
        (X, Y, {"coordinate": [1, 2]}, "2 positions"),
        (X, Y, {"components": 0}, "components"),
        (np.zeros(1_000_001), np.zeros(1_000_001), {}, "limit"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(x, y, settings, message):
    with pytest.raises(be.DataError, match=message):
        be.emulate(x, y, **settings)
