"""Input laws and awkward tables whose right answers are known in closed form."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from emulation_helpers import (
    ISHIGAMI_INPUTS,
    METHODS,
    QUICK_CHAOS,
    QUICK_GP,
    assert_estimate,
    ishigami,
    noisy_surface,
    uniform_runs,
    unit_laws,
)
from scipy import stats

import bayes_emul as be

CHAOS = be.AdaptiveChaos()
chaos_and_default = pytest.mark.parametrize("method", [CHAOS, None], ids=["chaos", "default"])
default_is_slow = pytest.mark.parametrize(
    "method", [CHAOS, pytest.param(None, marks=pytest.mark.slow)], ids=["chaos", "default"]
)


@pytest.mark.parametrize("degree", [6, 12, 20])
def test_a_narrow_normal_far_from_zero_keeps_its_moments(degree):
    law = stats.norm(10, 0.1)
    x = law.rvs(60, random_state=0)
    method = be.AdaptiveChaos(max_degree=degree)
    moments = be.emulate({"x": x}, x, inputs={"x": law}, method=method, seed=1).moments()
    assert_estimate(moments.loc["mean"], 10, 1e-7)
    assert_estimate(moments.loc["variance"], 0.01, 1e-5)


@default_is_slow
def test_arrhenius_rate_under_a_truncated_normal(method):
    law = stats.truncnorm(-2, 2, 188_000, 3_760)
    energy = law.rvs(60, random_state=0)
    y = np.exp(-(energy - 188_000) / (8.314 * 600))
    moments = be.emulate({"E": energy}, y, inputs={"E": law}, method=method, seed=1).moments()
    assert_estimate(moments.loc["mean"], 1.239749, 1e-4)
    assert_estimate(moments.loc["variance"], 0.842814**2, 1e-3)


@default_is_slow
def test_reciprocal_of_a_lognormal(method):
    law = stats.lognorm(1)
    x = law.rvs(100, random_state=0)
    moments = be.emulate({"x": x}, 1 / x, inputs={"x": law}, method=method, seed=1).moments()
    assert_estimate(moments.loc["mean"], 1.648721, 1e-3)
    assert_estimate(moments.loc["variance"], 4.670774, 1e-2)


def test_sampled_moments_reach_into_the_tails():
    x = np.random.default_rng(0).normal(size=(60, 2))
    laws = dict.fromkeys("ab", stats.norm())
    y, method = np.exp(x @ [0.8, 0.6]), be.PolynomialChaos(degree=1)
    moments = be.emulate(x, y, inputs=laws, method=method, transform="log", seed=1).moments()
    assert_estimate(moments.loc["variance"], np.e * (np.e - 1), 2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_polynomial_under_a_logarithm_is_not_followed_far_beyond_the_runs(seed):
    """Followed to the ends of the laws, such fits give variances of 1e7 and more."""
    rng = np.random.default_rng(seed)
    x, many = rng.normal(size=(80, 2)), rng.normal(size=(400_000, 2))

    def simulator(a, b):
        return np.exp(0.8 * a + 0.6 * b + 0.3 * np.sin(2 * a))

    y, laws = simulator(*x.T) * rng.lognormal(0, 0.05, 80), dict.fromkeys("ab", stats.norm())
    moments = be.emulate(x, y, inputs=laws, method=CHAOS, transform="log", seed=1).moments()
    assert_estimate(moments.loc["mean"], simulator(*many.T).mean(), 0.1)
    assert 0.3 < moments.loc["variance", "estimate"] / simulator(*many.T).var() < 3


@default_is_slow
def test_a_normal_beside_a_binomial(method):
    rng = np.random.default_rng(0)
    x = {"a": rng.normal(size=120), "b": rng.binomial(2, 0.5, 120)}
    laws = {"a": stats.norm(), "b": stats.binom(2, 0.5)}
    emulator = be.emulate(x, np.sin(x["a"]) + x["b"], inputs=laws, method=method, seed=1)
    assert_estimate(emulator.moments().loc["mean"], 1, 2e-3)
    assert_estimate(emulator.moments().loc["variance"], 0.932332, 5e-3)
    np.testing.assert_allclose(emulator.sobol()["first"], [0.46371, 0.53629], atol=3e-3)
    if method is not None:
        assert not emulator.terms().index.str.contains(r"b\^(?:[3-9]|\d\d)").any()


@pytest.mark.parametrize(("labels", "method"), [("abc", CHAOS), ("cab", CHAOS), ("zxy", None)])
def test_a_categorical_index_ignores_the_labels(labels, method):
    rng = np.random.default_rng(0)
    codes, u = rng.integers(3, size=45), rng.random(45)
    x = {"level": np.array(list(labels))[codes], "u": u}
    y = np.array([0, 3, 1])[codes] + u
    emulator = be.emulate(x, y, inputs={"u": (0, 1)}, method=method, seed=1)
    assert emulator.sobol().loc["level", "first"] == pytest.approx(0.949153, abs=1e-3)
    with pytest.raises(ValueError, match=r"'level'.*'d'"):
        emulator.predict({"level": "d", "u": 0.5})


def test_indices_from_correlated_runs_say_what_they_assume():
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 80)
    laws = {"a": stats.norm(), "b": stats.norm()}
    emulator = be.emulate(x, x @ [1, 2], inputs=laws, method=QUICK_CHAOS, seed=1)
    with pytest.warns(be.ModelWarning, match="contradict.*'a' and 'b'"):
        indices = emulator.sobol()
    assert "independent" in indices.attrs["notes"][0]
    assert "independent" in repr(indices)
    np.testing.assert_allclose(indices["first"], [0.2, 0.8], atol=1e-4)


@default_is_slow
def test_three_active_inputs_among_225(method):
    x = np.random.default_rng(0).uniform(-1, 1, (300, 225))
    laws = {f"x{j + 1}": (-1, 1) for j in range(225)}
    emulator = be.emulate(x, x[:, 0] + 2 * x[:, 1] * x[:, 2], inputs=laws, method=method, seed=1)
    tracemalloc.start()
    with warnings.catch_warnings(action="error"):
        moments, indices = emulator.moments(), emulator.sobol()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e8
    assert_estimate(moments.loc["variance"], 7 / 9, 1e-3)
    assert indices.loc["x1", "first"] == pytest.approx(3 / 7, abs=1e-3)
    np.testing.assert_allclose(indices.loc[["x2", "x3"], "total"], 4 / 7, atol=1e-3)


@pytest.mark.parametrize(
    "method",
    [
        *(be.AdaptiveChaos(max_degree=degree) for degree in (10, 15, 20)),
        pytest.param(None, marks=pytest.mark.slow),
    ],
)
def test_ishigami_indices_hold_as_the_degree_rises(method):
    x = uniform_runs(250, "abc", -np.pi, np.pi)
    emulator = be.emulate(x, ishigami(x), inputs=ISHIGAMI_INPUTS, method=method, seed=1)
    tolerance = 1e-3 if method and method.max_degree == 10 else 1e-4
    assert_estimate(emulator.moments().loc["variance"], 13.8446, tolerance)
    indices = emulator.sobol()
    np.testing.assert_allclose(indices["first"], [0.3139, 0.4424, 0], atol=tolerance)
    assert indices.loc["c", "total"] == pytest.approx(0.2437, abs=tolerance)
    pairs = emulator.sobol(pairs=True)["second"]
    np.testing.assert_allclose(pairs, [0, 0.2437, 0], atol=tolerance)


@chaos_and_default
def test_extrapolation_warns_widens_and_is_never_clipped(method):
    x = (np.arange(15) + 0.5) / 15
    emulator = be.emulate({"x": x}, np.exp(2 * x), inputs={"x": (0, 1)}, method=method, seed=1)
    with warnings.catch_warnings(action="error"):
        inside = emulator.predict({"x": [0, 0.5, 1]})
    np.testing.assert_allclose(inside.mean, np.exp([0, 1, 2]), rtol=1e-2)
    with pytest.warns(be.ExtrapolationWarning, match="'x'"):
        beyond = emulator.predict({"x": 1.2})
    assert beyond.mean[0] > inside.mean[2] + 1
    assert np.ptp(beyond.interval()) > 10 * np.ptp(inside.interval(), axis=0)[1]


def test_a_negative_value_of_a_lognormal_input_is_refused():
    x = stats.lognorm(1).rvs(20, random_state=0)
    emulator = be.emulate(
        {"rate": x}, np.log(x), inputs={"rate": stats.lognorm(1)}, method=QUICK_GP
    )
    with pytest.raises(ValueError, match="'rate'"):
        emulator.predict({"rate": -1})


def test_a_constant_output_is_returned_as_it_is():
    x = uniform_runs(20)
    emulator = be.emulate(x, np.full(20, 192.53), seed=1)
    prediction = emulator.predict(x[:3])
    for values in (prediction.mean, *prediction.interval(), prediction.sample(2)):
        assert (values == 192.53).all()
    assert (prediction.sd == 0).all()
    assert emulator.sobol().isna().all(axis=None)
    assert emulator.moments()["estimate"].tolist() == [192.53, 0]
    assert "Constant" in repr(emulator)
    assert be.validate(emulator).rmse == 0
    assert "observed_data" in emulator.idata_groups


@chaos_and_default
def test_a_tiny_output_is_not_a_constant(method):
    x = uniform_runs(20)
    indices = be.emulate(x, 1e-13 * x.a, method=method, seed=1).sobol()
    np.testing.assert_allclose(indices["first"], [1, 0], atol=1e-3)


@pytest.mark.parametrize("name", ["adaptive", "gp", "stack"])
def test_units_do_not_matter(name):
    x, y = noisy_surface(50)
    factors, new = np.array([1e-9, 1e11]), uniform_runs(10, low=0.1, high=0.9, seed=1)
    plain = be.emulate(x, y, method=METHODS[name], seed=1).predict(new)
    scaled = be.emulate(x * factors, y * 1e-9, method=METHODS[name], seed=1).predict(new * factors)
    np.testing.assert_allclose(scaled.mean * 1e9, plain.mean, atol=0.15 * plain.sd.min())
    np.testing.assert_allclose(scaled.sd * 1e9, plain.sd, rtol=0.1)


@pytest.mark.parametrize("method", [*METHODS.values(), None], ids=[*METHODS, "default"])
def test_repeated_rows_change_nothing(method):
    repeated, clean = np.array([0, 0.25, 0.5, 0.5, 0.5 + 1e-12, 0.75, 1]), np.linspace(0, 1, 5)
    fits = [
        be.emulate({"x": x}, np.sin(2 * np.pi * x), inputs={"x": (0, 1)}, method=method, seed=1)
        for x in (repeated, clean)
    ]
    assert not fits[0].stochastic
    first, second = (fit.predict({"x": np.linspace(0, 1, 21)}) for fit in fits)
    np.testing.assert_allclose(first.mean, second.mean, atol=1e-6)
    np.testing.assert_allclose(first.sd, second.sd, atol=1e-6)


def test_failed_runs_are_listed_and_dropped_only_on_request():
    x = uniform_runs(50, ["x", "theta"])
    failed = (x.theta > 0.9).to_numpy()
    y = np.where(failed, np.where(x.x > 0.5, np.nan, np.inf), x.x + x.theta**2)
    rows = ", ".join(map(str, np.flatnonzero(failed)[:10]))
    with pytest.raises(ValueError, match=f"rows {rows}.*drop_failed"):
        be.emulate(x, y)
    dropped = be.emulate(x, y, method=QUICK_CHAOS, drop_failed=True, seed=1)
    clean = be.emulate(x[~failed], y[~failed], method=QUICK_CHAOS, seed=1)
    np.testing.assert_array_equal(dropped.predict(x[~failed]).sd, clean.predict(x[~failed]).sd)
    np.testing.assert_array_equal(dropped.failed, x[failed])
    assert rows in repr(dropped)


def test_vectors_and_columns_give_the_same_numbers():
    x = np.linspace(0, 1, 9)
    new, results = np.array([0.2, 0.5, 0.7]), []
    for given_x in (x, x[:, None], list(x), pd.Series(x)):
        for given_y in (np.sin(x), np.sin(x)[:, None]):
            emulator = be.emulate(given_x, given_y, method=QUICK_GP, seed=1)
            results += [emulator.predict(new).mean, emulator.predict(new[:, None]).mean]
    assert np.shape(results) == (16, 3)
    assert (np.array(results) == results[0]).all()
    one = emulator.predict(0.5)
    assert one.mean.shape == one.sd.shape == one.interval()[0].shape == (1,)
    assert one.sample(4).shape == (4, 1)


@pytest.mark.parametrize("name", METHODS)
def test_a_square_table_and_a_constant_column(name):
    x = uniform_runs(30, "abc").assign(c=7.0).to_numpy()
    emulator = be.emulate(x, x[:, 0] + 10 * x[:, 1], method=METHODS[name], seed=1)
    np.testing.assert_allclose(emulator.predict(x[:3]).mean, x[:3] @ [1, 10, 0], atol=1e-2)
    assert emulator.predict(x[0]).mean.shape == (1,)
    assert emulator.sobol().loc["x3", "total"] == 0


@chaos_and_default
def test_columns_are_matched_by_name(method):
    x = uniform_runs(20)
    emulator = be.emulate(x, x.a + 10 * x.b, inputs=unit_laws(x), method=method, seed=1)
    assert emulator.predict(pd.DataFrame({"b": [1], "a": [0]})).mean == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize(
    "method",
    [
        be.AdaptiveChaos(nugget=0.04, draws=60, warmup=60),
        be.AdaptiveChaos(nugget=0.04, draws=60, warmup=60, noise="student"),
        be.GaussianProcess(kernel="matern52", nugget=0.04),
    ],
)
def test_a_fixed_nugget_is_the_gap_between_the_variances(method):
    x, y = noisy_surface(40, sd=0.2)
    emulator = be.emulate(x, 3 * y, method=method, seed=1)
    gap = emulator.predict(x).sd ** 2 - emulator.predict(x, noise=False).sd ** 2
    np.testing.assert_allclose(gap, 0.04, rtol=1e-6)


@pytest.mark.parametrize("name", ["adaptive", "stack"])
def test_a_seed_repeats_exactly_on_any_number_of_workers(name):
    x, y = noisy_surface(30)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    fits = [be.emulate(x, y, method=METHODS[name], seed=3, workers=count) for count in (1, 4)]
    samples = [fit.predict(x).sample(5, seed=1) for fit in fits]
    np.testing.assert_array_equal(*samples)
    pd.testing.assert_frame_equal(fits[0].moments(), fits[1].moments())
    chains = fits[0].idata_groups["posterior"]["n_terms"].to_numpy()
    assert len(np.unique(chains, axis=0)) == 4
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
