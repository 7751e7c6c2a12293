import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from surrogate_helpers import STANDARD, fit, standard_runs

import bayes_emul as be
from bayes_emul.emulators.methods.gaussian_process.trend import MEANS, stepwise
from bayes_emul.kernels.profiles import FAMILIES
from benchmarks.problems import FURTHER, NINE

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.ExtrapolationWarning")
PROBLEMS = {problem.name: problem for problem in NINE + FURTHER}
LENGTHS = {"x1": 0.9, "x2": 1.4}


def wavy(a, b):
    return np.sin(2 * a) + 0.3 * b**2


def scores(name, method):
    """The mean absolute error on test runs, and the coverage of 90% intervals."""
    problem = PROBLEMS[name]
    emulator = be.emulate(*problem.training(), inputs=problem.inputs, method=method, seed=1)
    x, noisy, truth = problem.test()
    prediction = emulator.predict(x)
    lower, upper = prediction.interval(0.9)
    return np.mean(np.abs(prediction.mean - truth)), np.mean((lower < noisy) & (noisy < upper))


def test_posterior_is_the_textbook_student_t_process():
    runs, new = standard_runs(wavy, 14, 2), np.random.default_rng(1).uniform(-2, 2, (6, 2))
    method = be.GaussianProcess(
        kernel="squared_exponential", mean="linear", lengths=LENGTHS, nugget=0
    )
    surrogate = fit(method, runs)

    def correlation(a, b):
        return np.exp(-0.5 * (((a[:, None] - b) / [0.9, 1.4]) ** 2).sum(axis=-1))

    inverse, cross = np.linalg.inv(correlation(runs.z, runs.z)), correlation(new, runs.z)
    trend, new_trend = (np.column_stack([np.ones(len(z)), z]) for z in (runs.z, new))
    uncertain = np.linalg.inv(trend.T @ inverse @ trend)
    beta = uncertain @ trend.T @ inverse @ runs.y
    residuals, gap = runs.y - trend @ beta, new_trend - cross @ inverse @ trend
    variance = residuals @ inverse @ residuals / (14 - 3 - 2)
    mean = new_trend @ beta + cross @ inverse @ residuals
    shape = correlation(new, new) - cross @ inverse @ cross.T + gap @ uncertain @ gap.T
    np.testing.assert_allclose(surrogate.mean(new), mean, rtol=1e-7)
    np.testing.assert_allclose(surrogate.covariance(new), variance * shape, atol=1e-8)
    law = scipy.stats.t(11, mean, np.sqrt(variance * shape.diagonal() * 9 / 11))
    np.testing.assert_allclose(surrogate.mixture(new, False).cdf(law.ppf(0.95)), 0.95, atol=1e-6)


def test_without_a_prior_the_fit_maximises_the_marginal_likelihood():
    runs = standard_runs(wavy, 30, 2, noise=0.1)
    method = be.GaussianProcess(kernel="squared_exponential", mean="none", prior=False, widen=False)
    (process,) = fit(method, runs).members

    def deviance(logs):
        gaps = (runs.z[:, None] - runs.z) / np.exp(logs[:2])
        matrix = np.exp(-0.5 * (gaps**2).sum(axis=-1)) + np.exp(logs[2]) * np.eye(30)
        return np.linalg.slogdet(matrix)[1] + 30 * np.log(runs.y @ np.linalg.solve(matrix, runs.y))

    ours = np.log([*process.local.kernel.lengths, process.nugget / process.scale_variance])
    best = scipy.optimize.minimize(deviance, [0, 0, -4], method="Nelder-Mead")
    assert deviance(ours) == pytest.approx(best.fun, abs=0.01)


def test_leave_one_out_matches_refitting():
    runs = standard_runs(wavy, 15, 2, noise=0.1)
    method = be.GaussianProcess(kernel="matern52", lengths=LENGTHS, nugget=0.01, variance=2.0)
    details = fit(method, runs).details
    for i in (0, 7):
        rest, z = fit(method, runs.subset(np.arange(15) != i)), runs.z[[i]]
        assert details["leave_one_out"][i] == pytest.approx(runs.y[i] - rest.mean(z)[0])
        assert details["leave_one_out_sd"][i] ** 2 == pytest.approx(rest.variance(z)[0] + 0.01)


@pytest.mark.parametrize("kind", ["sample", "paths"])
def test_draws_have_the_posterior_mean_and_covariance(kind):
    method = be.GaussianProcess(kernel="squared_exponential", mean="linear")
    (process,) = fit(method, standard_runs(wavy, 25, 2, noise=0.05)).members
    rng, count = np.random.default_rng(3), 20_000
    z = rng.uniform(*STANDARD, (5, 2))
    if kind == "sample":
        draws = process.sample(z, count, rng, False)
    else:
        functions = process.paths(count, rng)
        draws = functions(z)
        np.testing.assert_allclose(functions(z[2:3]), draws[:, 2:3], atol=1e-5)
    white = np.linalg.solve(np.linalg.cholesky(process.covariance(z)), (draws - process.mean(z)).T)
    assert np.abs(white.mean(axis=1)).max() < 4 / np.sqrt(count)
    fourth_moment = 3 + 6 / (process.dof - 4)
    assert np.abs(np.cov(white) - np.eye(5)).max() < 4 * np.sqrt((fourth_moment - 1) / count)


@pytest.mark.parametrize("radial", [False, True])
@pytest.mark.parametrize("kernel", FAMILIES)
def test_every_kernel_fits_a_smooth_function(kernel, radial):
    runs, new = standard_runs(wavy, 60, 2), standard_runs(wavy, 200, 2, seed=1)
    surrogate = fit(be.GaussianProcess(kernel=kernel, radial=radial), runs)
    assert np.mean(np.abs(surrogate.mean(new.z) - new.y)) < 0.15 * new.y.std()
    assert np.abs(surrogate.mean(runs.z) - runs.y).max() < 1e-2


@pytest.mark.parametrize("mean", MEANS)
def test_far_from_the_runs_the_prediction_is_the_trend(mean):
    runs = standard_runs(lambda a, b: 1 + 2 * a + a * b, 30, 2)
    method = be.GaussianProcess(kernel="matern52", mean=mean, lengths=LENGTHS)
    far = fit(method, runs).mean(np.array([[50.0, 0.0], [50.0, 50.0]]))
    if mean in ("quadratic", "chaos"):
        np.testing.assert_allclose(far, [101, 2601])
    elif mean == "linear":
        assert far[0] == pytest.approx(101, rel=0.3)
    else:
        assert far[0] == pytest.approx(0 if mean == "none" else far[1], abs=1e-9)


@given(seed=st.integers(0, 2**32 - 1), size=st.sampled_from([8, 30]))
def test_stepwise_ends_where_no_single_change_lowers_aic(seed, size):
    rng = np.random.default_rng(seed)
    columns = np.column_stack([np.ones(50), rng.standard_normal((50, size - 1))])
    y = 3 * columns[:, 2] - 2 * columns[:, 5] + 0.3 * rng.standard_normal(50)

    def aic(kept):
        return 50 * np.log(np.linalg.lstsq(columns[:, sorted(kept)], y)[1][0]) + 2 * len(kept)

    kept = set(stepwise(columns, y))
    assert {0, 2, 5} <= kept
    assert all(aic(kept ^ {k}) > aic(kept) - 1e-5 for k in range(1, size) if len(kept ^ {k}) <= 25)


@pytest.mark.parametrize("seed", range(3))
def test_ishigami_does_not_trap_the_lengths(seed):
    problem = PROBLEMS["ishigami"]
    method = be.GaussianProcess(kernel="squared_exponential", starts=1)
    emulator = be.emulate(*problem.training(seed), inputs=problem.inputs, method=method, seed=seed)
    x, _, truth = problem.test(seed)
    assert emulator.surrogates[0].details["lengths"].min() > 1
    assert np.mean(np.abs(emulator.predict(x).mean - truth)) < 0.1 * truth.std()


@pytest.mark.parametrize("name", ["piston", "front", "bump", "kink", "borehole 40"])
def test_default_clearly_beats_the_textbook_kernel(name):
    error, coverage = scores(name, be.GaussianProcess())
    assert error < 0.6 * scores(name, be.GaussianProcess(kernel="squared_exponential"))[0]
    assert coverage > 0.8


def test_finds_three_inputs_among_a_hundred():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-1, 1, (2, 200, 100))
    emulator = be.emulate(x, x[:, 0] + 2 * x[:, 1] * x[:, 2], method=be.GaussianProcess(), seed=1)
    truth = new[:, 0] + 2 * new[:, 1] * new[:, 2]
    np.testing.assert_allclose(emulator.predict(new).mean, truth, atol=1e-3)


def test_a_grids_few_values_are_not_warped():
    problem = PROBLEMS["front"]
    x = be.design(problem.inputs, kind="gauss", degree=9)
    y = problem.function(*x.to_numpy().T)
    emulator = be.emulate(x, y, inputs=problem.inputs, method=be.GaussianProcess(), seed=1)
    assert not any("warps" in label for label in emulator.weights())


def test_many_inputs_do_not_fit_pure_noise():
    runs = standard_runs(lambda *z: 0 * z[0], 120, 60, noise=1.0)
    new = standard_runs(lambda *z: 0 * z[0], 300, 60, seed=1)
    surrogate = fit(be.GaussianProcess(), runs)
    assert np.sqrt(np.mean(surrogate.mean(new.z) ** 2)) < 0.35


def test_categories_and_counts_under_any_relabelling():
    rng = np.random.default_rng(0)
    codes, counts, u = rng.integers(3, size=60), rng.binomial(4, 0.5, 60), rng.random(60)
    y = np.array([0.0, 3.0, 1.0])[codes] + np.sin(3 * u) + 0.2 * counts**2
    means = []
    for labels in (np.array(["a", "b", "c"]), np.array(["z", "m", "q"])):
        x = pd.DataFrame({"level": labels[codes], "count": counts, "u": u})
        inputs = {"count": scipy.stats.binom(4, 0.5)}
        emulator = be.emulate(x[:45], y[:45], inputs=inputs, method=be.GaussianProcess(), seed=1)
        means.append(emulator.predict(x[45:]).mean)
    np.testing.assert_allclose(means[0], y[45:], atol=0.02)
    np.testing.assert_allclose(means[0], means[1], atol=1e-6)


@pytest.mark.parametrize("kernel", ["auto", "matern32"])
@pytest.mark.parametrize("unit", [1.0, 1e-9])
def test_a_fixed_nugget_is_a_variance_in_the_users_units(kernel, unit):
    x = np.linspace(0, 1, 25)
    y = unit * (7 * np.sin(5 * x) + np.random.default_rng(0).normal(0, 0.2, 25))
    method = be.GaussianProcess(kernel=kernel, nugget=0.04 * unit**2)
    emulator, new = be.emulate({"x": x}, y, method=method, seed=1), {"x": [0.1, 0.55]}
    excess = emulator.predict(new).sd ** 2 - emulator.predict(new, noise=False).sd ** 2
    np.testing.assert_allclose(excess / unit**2, 0.04, rtol=1e-9)


def test_learns_the_noise_from_more_runs_than_it_searches_on():
    runs = standard_runs(wavy, 1200, 2, noise=0.3)
    surrogate = fit(be.GaussianProcess(kernel="squared_exponential"), runs)
    assert len(surrogate.members[0].local.points) == 1200
    assert np.sqrt(surrogate.nugget) == pytest.approx(0.3, abs=4 * 0.3 / np.sqrt(2 * 1200))


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32 - 1), count=st.integers(2, 40), size=st.integers(1, 3))
def test_variances_are_positive_and_finite_however_exact_the_fit(seed, count, size):
    runs = standard_runs(lambda *z: sum(z) ** (seed % 3), count, size, seed=seed)
    surrogate = fit(be.GaussianProcess(), runs)
    z = np.vstack([runs.z, runs.z + 1e-9, 30 * runs.z])
    variance = surrogate.variance(z)
    assert (variance > 0).all() and np.isfinite(variance).all()
    assert np.isfinite(surrogate.sample(z, 3, np.random.default_rng(0), True)).all()


def test_extrapolation_widens_the_interval():
    x = np.linspace(0, 1, 12)
    emulator = be.emulate({"x": x}, np.sin(6 * x), method=be.GaussianProcess(), seed=1)
    with pytest.warns(be.ExtrapolationWarning):
        prediction = emulator.predict({"x": [0.5, 1.2]})
    assert prediction.sd[1] > 20 * prediction.sd[0]
    assert abs(prediction.mean[1] - np.sin(7.2)) < 4 * prediction.sd[1]


@pytest.mark.parametrize("seed", range(3))
def test_a_warp_that_fits_exactly_is_not_trusted_far_beyond_the_runs(seed):
    x, far = np.random.default_rng(seed).uniform(size=30), np.array([-3, -1, -0.2, 1.2, 2, 4])
    prediction = be.emulate({"x": x}, x, method=be.GaussianProcess(), seed=1).predict({"x": far})
    assert (np.abs(prediction.mean - far) < 4 * prediction.sd).all()


def test_an_input_spread_over_decades_needs_no_stated_law():
    x, new = 10 ** np.random.default_rng(0).uniform(-4, 2, 40), np.logspace(-3, 1, 9)
    emulator = be.emulate({"x": x}, np.sin(np.log10(x)), method=be.GaussianProcess(), seed=1)
    np.testing.assert_allclose(emulator.predict({"x": new}).mean, np.sin(np.log10(new)), atol=0.01)


def test_too_many_runs_are_refused_naming_the_remedy():
    with pytest.raises(be.DataError, match=r"5,001 runs.*AdaptiveChaos"):
        fit(be.GaussianProcess(nugget=0.1), standard_runs(wavy, 5001, 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "rbf"}, "squared_exponential"),
        ({"nugget": -1}, "nugget is -1"),
        ({"variance": 1.0}, "fixed nugget"),
        ({"prior": False}, "named kernel"),
        ({"power": 1.5}, "power_exponential"),
        ({"lengths": [1.0]}, "dict"),
        ({"lengths": {"typo": 1.0}}, "'typo'.*'x1'"),
        ({"mean": "chaos", "degree": 4}, "15 terms"),
    ],
)
def test_bad_settings_are_explained(arguments, message):
    with pytest.raises(be.DataError, match=message):
        fit(be.GaussianProcess(**arguments), standard_runs(wavy, 10, 2))
