"""Outputs over decades, floors, wild and failed runs, gaps and varying noise, with known answers.

Each case runs quickly with a Gaussian process, and among the slow tests with the default method.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_emul as be

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
GP = be.GaussianProcess()
TIMES = np.linspace(0, 1, 30)


def fit(x, y, method=GP, **settings):
    return be.emulate(x, y, method=method, seed=1, workers=1, **settings)


def runs(count, names="abc", seed=0, repeats=1):
    design = be.design(dict.fromkeys(names, (0, 1)), count, seed=seed)
    return pd.concat([design] * repeats, ignore_index=True)


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))


def smooth(x):
    return (3 * x.a + np.sin(4 * x.b) + 0.3 * x.a * x.c).to_numpy(copy=True)


def floored(x):
    return np.tanh(3 * np.maximum(0, x.a - 0.7 * x.b + 0.3 * x.c - 0.25)).to_numpy()


def decades(x):
    return np.exp(12 * x.a - 9 * x.b**2).to_numpy()


def failing(x, code):
    return np.where(x.b + x.c > 1.4, code, 300 + 20 * x.a + 3 * np.sin(3 * x.b) + x.c)


def noise_sd(a):
    return 0.02 + 0.5 * np.asarray(a) ** 2


def scattered(x, seed):
    errors = np.random.default_rng(seed).normal(size=len(x))
    return np.sin(4 * x.a.to_numpy()) + noise_sd(x.a) * errors


def waves(x):
    a, b = x.a.to_numpy()[:, None], x.b.to_numpy()[:, None]
    return (1 + a) * np.cos(4 * TIMES + b)


@pytest.fixture(
    params=[
        pytest.param((GP, 0), id="quick"),
        *(pytest.param((None, seed), id=f"{seed}", marks=pytest.mark.slow) for seed in (1, 2, 3)),
    ]
)
def trial(request):
    """A method, and the seed of the runs."""
    return request.param


# Transforms, bounds and floors


def test_outputs_over_decades_are_fitted_on_the_log_scale(trial):
    method, seed = trial
    x, new = runs(60, "ab", seed, repeats=3), runs(4_000, "ab", 9)
    y = decades(x) * np.exp(0.3 * np.random.default_rng(seed).normal(size=len(x)))
    emulator = fit(x, y, method)
    assert np.mean(np.abs(np.log(emulator.predict(new).median / decades(new))) < np.log(2)) > 0.95
    assert "log(y)" in repr(emulator) and "transform=None" in repr(emulator)
    assert fit(x, y, method, transform=None).predict(new).median.min() < 0


def test_the_mean_of_a_noisy_output_is_not_its_transformed_function():
    x = runs(100, "a", repeats=4)
    y = np.exp(3 * x.a.to_numpy() + 0.8 * np.random.default_rng(0).normal(size=len(x)))
    mean = fit(x, y, inputs={"a": (0, 1)}).moments().loc["mean", "estimate"]
    assert mean == pytest.approx(np.expm1(3) / 3 * np.exp(0.8**2 / 2), rel=0.12)  # not 27% less


@pytest.mark.parametrize(
    ("function", "scale"),
    [
        (lambda u: -np.exp(u), "-log(-y)"),
        (lambda u: 1 / (1 + np.exp(-u)), "logit(y)"),
        (np.sinh, "asinh("),
    ],
)
def test_other_shapes_of_output_find_their_scale(function, scale):
    x, new = runs(40, "ab"), runs(200, "ab", 9)
    y, truth = (function(9 * (t.a - t.b**2)).to_numpy() for t in (x, new))
    emulator = fit(x, y)
    assert scale in repr(emulator)
    plain = fit(x, y, transform=None, robust=False)
    # An absolute error would see only the largest outputs.
    own, other = (
        rmse((e.predict(new).mean - truth) / (1 + abs(truth)), 0) for e in (emulator, plain)
    )
    assert own < other / 2


def test_clean_runs_get_the_plain_fit():
    x, new = runs(40), runs(20, seed=9)
    y = smooth(x) + 2
    plain = fit(x, y, transform=None, robust=False, varying_noise=False)
    np.testing.assert_array_equal(fit(x, y).predict(new).mean, plain.predict(new).mean)


def test_a_floor_that_the_runs_show_is_kept(trial):
    method, seed = trial
    x, new = runs(50, seed=seed), runs(1_000, seed=9)
    emulator, truth = fit(x, floored(x), method), floored(new)
    prediction = emulator.predict(new)
    lower, upper = prediction.interval()
    assert min(prediction.mean.min(), lower.min(), prediction.sample(20, seed=1).min()) >= 0
    plain = fit(x, floored(x), be.GaussianProcess(kernel="matern52"), transform=None)
    assert rmse(prediction.mean, truth) < rmse(plain.predict(new).mean.clip(0), truth)
    assert np.mean((lower <= truth) & (truth <= upper), where=truth > 0) > 0.75
    assert "never below 0" in repr(emulator)


def test_moments_and_indices_are_those_of_the_floored_output():
    x = runs(40, "ab")
    y = np.maximum(x.a + x.b - 1, 0).to_numpy()
    emulator = fit(x, y, inputs=dict.fromkeys("ab", (0, 1)))
    np.testing.assert_allclose(emulator.moments()["estimate"], [1 / 6, 1 / 18], rtol=0.01)
    np.testing.assert_allclose(emulator.sobol()["first"], 0.4, atol=0.01)
    effect = emulator.main_effects(inputs=["a"])
    np.testing.assert_allclose(
        effect["estimate"], effect["value"].astype(float) ** 2 / 2, atol=0.01
    )
    assert emulator.summary()["held_out_rmse"].item() < 1e-3


def test_runs_on_the_floor_correct_a_fit_that_would_rise_among_them():
    a = np.linspace(0, 1, 41)
    y = np.where(a < 0.4, np.maximum(np.cos(9 * a), 0), 0.0)
    emulator, beyond = fit({"a": a}, y), {"a": np.linspace(0.25, 1, 50)}
    assert emulator.predict(beyond).mean.max() < 0.02
    assert pickle.loads(pickle.dumps(emulator)).predict(beyond).mean.max() < 0.02  # as to a worker


@pytest.mark.parametrize("transform", ["auto", None])
def test_no_prediction_leaves_the_bounds(transform):
    x, new = runs(25, "ab"), runs(300, "ab", 9) * 1.4 - 0.2
    y = pd.DataFrame({"share": (x.a * x.b) ** 0.5, "free": x.a - 0.01})
    prediction = fit(x, y, bounds={"share": (0, 1)}, transform=transform).predict(new)
    for values in (prediction.mean, *prediction.interval(0.99), *prediction.sample(9, seed=1)):
        assert values[:, 0].min() >= 0 and values[:, 0].max() <= 1 and values[:, 1].min() < 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": (0, 2)}, "'y' lies outside its bounds, 0 to 2, in rows"),
        ({"bounds": (1, 0)}, "lower bound first"),
        ({"bounds": 3}, r"Give \(low, high\)"),
        ({"bounds": {"z": (0, 1)}}, "no output"),
        ({"failed": "crash"}, "Give the number"),
        ({"robust": "yes"}, "True or False"),
        ({"varying_noise": True, "stochastic": False}, "needs a noisy"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(be.DataError, match=message):
        fit(runs(20), smooth(runs(20)), **settings)


def test_rounded_outputs_and_a_constant_face_are_no_floor():
    x = runs(60, "ab")
    assert fit(x, np.round(17 + 4 * x.a.to_numpy())).outputs.is_linear
    sweep = pd.merge(runs(8, "a"), pd.DataFrame({"t": np.linspace(0, 1, 5)}), how="cross")
    assert fit(sweep, ((1 + sweep.a) * sweep.t).to_numpy()).outputs.is_linear


def test_a_floor_and_a_ceiling_are_both_found():
    x = runs(40, "ab")
    mapping = fit(x, np.clip(3 * x.a + x.b - 1.2, 0.2, 1).to_numpy()).outputs.mapping
    assert (mapping.floors, mapping.ceilings) == (0.2, 1)


def test_counts_keep_their_floor_and_their_growing_noise():
    x = runs(20, "a", repeats=8)
    emulator = fit(x, np.random.default_rng(0).poisson(np.exp(5 * x.a - 2)))
    prediction, means = emulator.predict({"a": [0.3, 0.9]}), np.exp([-0.5, 2.5])
    np.testing.assert_allclose(prediction.mean, means, rtol=0.4)
    np.testing.assert_allclose(prediction.sd, np.sqrt(means), rtol=0.4)
    assert prediction.interval()[0].min() == 0


def test_the_only_run_that_differs_is_kept():
    assert fit(runs(30), np.eye(30)[3]).wild is None


def test_curves_take_a_transform_or_a_floor():
    x, new = runs(30, "ab"), runs(50, "ab", 9)
    decay, truth = (np.exp(-np.outer(2 + 10 * t.a, TIMES) + t[["b"]].to_numpy()) for t in (x, new))
    np.testing.assert_allclose(fit(x, decay).predict(new).median, truth, rtol=1e-3)
    ramp = fit(x, np.maximum(TIMES - x[["a"]].to_numpy(), 0), components=4).predict(new)
    assert min(ramp.mean.min(), ramp.interval()[0].min()) >= 0


# Wild runs


def test_a_wild_run_is_named_and_counts_for_nothing(trial):
    method, seed = trial
    x, new = runs(60, seed=seed).rename(index=lambda k: f"job{k}"), runs(300, seed=9)
    y = smooth(x)
    y[17] += 10 * y.std()
    with pytest.warns(be.ModelWarning, match="row job17.*robust=False"):
        emulator = fit(x, y, method)
    assert rmse(emulator.predict(new).mean, smooth(new)) < 0.01
    assert emulator.sobol().total["c"] == pytest.approx(0.002, abs=0.001)
    assert emulator.summary()["held_out_rmse"].item() < 0.01
    assert be.validate(emulator, folds=3, workers=1).rmse < 0.01
    assert emulator.idata_groups["log_likelihood"]["y"].min() > -50
    assert rmse(fit(x, y, method, robust=False).predict(new).mean, smooth(new)) > 0.01


@pytest.mark.parametrize(
    "feature",
    [
        lambda x, rng: 5 * np.exp(-((x.a - 0.45) ** 2 + (x.b - 0.45) ** 2) / (2 * 0.06**2)),
        lambda x, rng: 10 * np.exp(-((x.a - 0.45) ** 2) / (2 * 0.02**2)),
        lambda x, rng: 8.0 * (x.a > 0.92),
        lambda x, rng: 0.1 * rng.standard_t(3, len(x)),
    ],
    ids=["peak", "ridge", "step", "heavy tail"],
)
def test_a_true_feature_is_no_fault(trial, feature):
    method, seed = trial
    x = runs(70, "ab", seed)
    y = x.a + np.sin(3 * x.b) + feature(x, np.random.default_rng(seed))
    emulator = fit(x, y.to_numpy(), method)
    assert emulator.wild is None and len(emulator.failed) == 0


def test_a_wild_curve_is_left_out():
    x, new = runs(40, "ab"), runs(50, "ab", 9)
    y = waves(x)
    y[7, 20:] += 30 * TIMES[20:] ** 4
    emulator = fit(x, y)
    assert np.flatnonzero(emulator.wild.any(axis=1)).tolist() == [7]
    assert rmse(emulator.predict(new).mean, waves(new)) < 1e-3


# Failed runs and gaps


@pytest.mark.parametrize("code", [-1, -999, 1e20, 9.97e36])
def test_placeholders_are_never_fitted(code):
    x = runs(40)
    with pytest.warns(be.ModelWarning, match="placeholder.*failed="):
        emulator = fit(x, failing(x, code))
    assert len(emulator.failed) == np.sum(x.b + x.c > 1.4)
    assert emulator.sobol().total["a"] == pytest.approx(0.98, abs=0.01)


def test_stated_placeholders_are_the_only_ones():
    x = runs(40)
    assert len(fit(x, failing(x, -1), failed=[]).failed) == 0
    stated = fit(x, failing(x, 0), failed=0)
    assert len(stated.failed) == np.sum(x.b + x.c > 1.4) and not stated.notes


@pytest.mark.parametrize(
    "step",
    [
        lambda x: failing(x, 250),
        lambda x: np.sign(x.a - 0.4),
        lambda x: np.maximum(4 * x.a - 2, -1),
        lambda x: np.round(9 * x.a) - 1,
        lambda x: 10 ** (30 * x.a),
    ],
)
def test_values_that_the_simulator_means_are_no_placeholders(step):
    x = runs(40)
    assert len(fit(x, np.asarray(step(x)), be.PolynomialChaos(degree=1)).failed) == 0


def test_where_runs_fail_is_learned_and_warned_of(trial, recwarn):
    method, seed = trial
    x, new = runs(60, seed=seed), runs(1_000, seed=9)
    emulator = fit(x, failing(x, np.nan), method, drop_failed=True)
    assert np.mean((emulator.failure_probability(new) - (new.b + new.c > 1.4)) ** 2) < 0.04
    recwarn.clear()
    emulator.predict({"a": 0.5, "b": 0.3, "c": 0.3})
    assert not recwarn
    with pytest.warns(be.ExtrapolationWarning, match="row 1 lie where the runs failed"):
        emulator.predict({"a": [0.5, 0.5], "b": [0.3, 0.9], "c": [0.3, 0.9]})


def test_failures_at_random_get_their_rate():
    x = runs(600)
    lost = np.random.default_rng(0).random(len(x)) < 0.1
    emulator = fit(x, np.where(lost, -999, smooth(x)), be.PolynomialChaos(degree=1))
    assert emulator.failure_probability(x).mean() == pytest.approx(lost.mean(), abs=0.03)
    assert emulator.failure_probability(x).max() < 0.5
    assert not fit(x[:20], smooth(x[:20])).failure_probability(x).any()


def test_curves_with_gaps_are_used():
    x, new = runs(30, "ab"), runs(50, "ab", 9)
    gaps = np.random.default_rng(0).random((30, 30)) < 0.1
    gaps[3, 20:] = True
    y = np.where(gaps, np.nan, waves(x))
    emulator = fit(x, y)
    np.testing.assert_allclose(emulator.y, waves(x), atol=1e-3)
    assert rmse(emulator.predict(new).mean, waves(new)) < 1e-3
    assert np.array_equal(emulator.missing, gaps) and "Missing values" in repr(emulator)
    y[5] = np.nan
    with pytest.raises(be.DataError, match=r"failed in row 5\."):
        fit(x, y)


# Noise


@pytest.mark.parametrize(("settings", "repeats"), [(15, 8), (200, 1)])
def test_intervals_follow_the_noise(trial, settings, repeats):
    """One table's coverage is itself random, so it is averaged over a few."""
    method, first = trial
    a, held = np.array([0.05, 0.95]), []
    for seed in range(3 * first, 3 * first + 3):
        x = runs(settings, "a", seed, repeats)
        emulator = fit(x, scattered(x, seed), method)
        lower, upper = stats.norm(np.sin(4 * a), noise_sd(a)).cdf(
            emulator.predict({"a": a}).interval()
        )
        held.append(upper - lower)
    assert np.all((np.mean(held, axis=0) > 0.8) & (np.mean(held, axis=0) < 0.97))
    assert "varying_noise=False" in repr(emulator)


def test_a_ripple_that_the_design_aliases_is_no_law_of_the_noise():
    """At these runs the ripple's square is smooth in `a`, and between them it is not."""
    x = be.design(dict.fromkeys("xa", (0.0, 1.0)), 60, seed=8)
    y = x.a + x.x * x.a + 0.03 * np.sin(40 * x.x + 25 * x.a)
    assert "varying_noise=False" not in repr(be.emulate(x, y.rename("y"), seed=8, workers=1))


def test_each_output_has_its_own_noise_in_moments_and_draws():
    x, new = runs(30, "a", repeats=10), pd.DataFrame({"a": [0.1, 0.9]})
    even = x.a + 0.1 * np.random.default_rng(1).normal(size=len(x))
    y = pd.DataFrame({"up": scattered(x, 0), "even": even, "down": scattered(1 - x, 2)})
    prediction = fit(x, y).predict(new)
    truth = np.column_stack([noise_sd(new.a), [0.1, 0.1], noise_sd(1 - new.a)])
    np.testing.assert_allclose(prediction.sd, truth, rtol=0.35)
    np.testing.assert_allclose(
        prediction.sample(4_000, seed=1).std(axis=0), prediction.sd, rtol=0.06
    )
    constant = fit(x, y, varying_noise=False).predict(new).sd
    np.testing.assert_allclose(constant[0], constant[1], rtol=0.1)


def test_replicates_reach_the_method_as_their_means():
    sizes = []

    class Counting:
        def fit(self, runs, execution):
            sizes.append(len(runs.y))
            return be.GaussianProcess(kernel="matern52").fit(runs, execution)

    x = runs(50, "a", repeats=200)
    emulator = fit(x, scattered(x, 0), Counting(), varying_noise=True)
    assert sizes == [300]
    a = np.linspace(0.1, 0.9, 9)
    np.testing.assert_allclose(emulator.predict({"a": a}).sd, noise_sd(a), rtol=0.08)


def test_every_treatment_survives_saving(tmp_path):
    x, new = runs(40, repeats=3), runs(20, seed=9)
    wild = smooth(x) + 0.01 * np.random.default_rng(0).normal(size=len(x))
    wild[np.argmin(x.b + x.c)] = 50
    y = pd.DataFrame({"wild": wild, "noisy": scattered(x, 1), "decades": decades(x)})
    y["floored"] = np.where(x.a < 0.5, np.maximum(np.cos(5 * x.a), 0), 0.0)
    y[x.b + x.c > 1.5] = -999
    emulator = fit(x, y, bounds={"floored": (0, 1)})
    emulator.save(tmp_path / "fit.nc")
    loaded = be.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(emulator)
    for word in ("Scale:", "Floor:", "Ceiling:", "Noise:", "Wild", "placeholder"):
        assert word in repr(loaded)
    pd.testing.assert_frame_equal(
        loaded.predict(new).to_frame(), emulator.predict(new).to_frame(), atol=1e-5
    )
    np.testing.assert_allclose(loaded.failure_probability(new), emulator.failure_probability(new))
