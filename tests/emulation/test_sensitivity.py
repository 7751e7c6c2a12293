import numpy as np
import pytest
from emulation_helpers import QUICK_CHAOS, QUICK_GP, noisy_surface, uniform_runs
from scipy import stats

import bayes_emul as be
from bayes_emul.emulators.members.hybrids import mean_and_paths

X = uniform_runs(60, "abc", -1, 1)
LAWS = dict.fromkeys("abc", (-1, 1))
exact_and_sampled = pytest.mark.parametrize("method", [QUICK_CHAOS, QUICK_GP], ids=["chaos", "gp"])


def assert_holds(table, name, truth, widest):
    """The truth lies in the interval, give or take rounding, and the interval is informative."""
    lower, upper = table[f"{name}lower"].to_numpy(), table[f"{name}upper"].to_numpy()
    assert ((lower - 1e-6 <= truth) & (truth <= upper + 1e-6)).all()
    assert (upper - lower < widest).all()


@exact_and_sampled
def test_moments_indices_and_effects_of_a_polynomial(method):
    emulator = be.emulate(X, 5 + X.a + 2 * X.b * X.c, inputs=LAWS, method=method, seed=1)
    assert_holds(emulator.moments(0.999), "", [5, 7 / 9], 0.01)
    indices = emulator.sobol(0.999)
    assert_holds(indices, "first_", [3 / 7, 0, 0], 0.05)
    assert_holds(indices, "total_", [3 / 7, 4 / 7, 4 / 7], 0.05)
    assert_holds(emulator.sobol(0.999, pairs=True), "second_", [0, 0, 4 / 7], 0.05)
    effects = emulator.main_effects(0.999)
    assert_holds(effects, "", 5 + effects["value"] * (effects["input"] == "a"), 0.2)


@exact_and_sampled
def test_a_log_transform_gives_the_figures_of_the_output_itself(method):
    slopes = np.array([1.0, 2.0, 0.0])
    emulator = be.emulate(
        X, np.exp(X @ slopes), inputs=LAWS, method=method, transform="log", seed=1
    )
    means = np.array([np.sinh(1), np.sinh(2) / 2, 1])
    squares = np.array([np.sinh(2) / 2, np.sinh(4) / 4, 1])
    variance = squares.prod() - means.prod() ** 2
    assert_holds(emulator.moments(0.999), "", [means.prod(), variance], 0.1)
    indices = emulator.sobol(0.999)
    assert_holds(indices, "first_", (squares / means**2 - 1) * means.prod() ** 2 / variance, 0.05)
    assert_holds(indices, "total_", (1 - means**2 / squares) * squares.prod() / variance, 0.05)
    effect = emulator.main_effects(0.999, inputs=["a"])
    assert_holds(effect, "", np.exp(effect["value"]) * means[1], 0.1)


@exact_and_sampled
@pytest.mark.parametrize("components", [None, 2])
def test_indices_come_per_output(method, components):
    shares = np.linspace(0, 1, 3)
    y = 1 + np.outer(X.a, shares) + 3 * np.outer(X.b * X.c, 1 - shares)
    emulator = be.emulate(X, y, inputs=LAWS, method=method, components=components, seed=1)
    variances = shares**2 / 3 + (1 - shares) ** 2
    moments = emulator.moments()["estimate"].unstack()
    np.testing.assert_allclose(moments[["mean", "variance"]].T, [[1] * 3, variances], atol=5e-3)
    first = emulator.sobol().xs("a", level="input")["first"]
    np.testing.assert_allclose(first, shares**2 / 3 / variances, atol=5e-3)
    assert list(emulator.sobol(outputs="y2").index) == ["a", "b", "c"]


def test_indices_of_a_positive_curve():
    rates = np.array([0.5, 1.0, 1.5])
    y = np.exp(np.outer(X.a, rates))
    emulator = be.emulate(X, y, inputs=LAWS, method=QUICK_CHAOS, transform="log", coordinate=rates)
    means = emulator.moments().xs("mean", level="moment")["estimate"]
    np.testing.assert_allclose(means, np.sinh(rates) / rates, rtol=1e-3)
    np.testing.assert_allclose(emulator.sobol().xs("a", level="input")["total"], 1, atol=1e-2)


def test_a_law_wider_than_the_runs_is_reported():
    emulator = be.emulate(X, X.a**2 + X.b, inputs={"a": stats.norm(0, 2)}, method=QUICK_CHAOS)
    with pytest.warns(be.ExtrapolationWarning, match="law of 'a'"):
        emulator.moments()


@pytest.mark.slow
@exact_and_sampled
def test_intervals_cover_over_replications(method):
    grid = (np.arange(1_000) + 0.5) / 1_000
    surface = np.sin(3 * grid)[:, None] + np.outer(grid, grid)
    truth = np.array([surface.mean(), surface.var(), surface.mean(axis=0).var() / surface.var()])
    covered = []
    for seed in range(60):
        x, y = noisy_surface(60, seed)
        laws = {"a": (0, 1), "b": (0, 1)}
        emulator = be.emulate(x, y, inputs=laws, method=method, stochastic=True, seed=seed)
        index = emulator.sobol().loc["b", ["first_lower", "first_upper"]]
        lower, upper = np.vstack([emulator.moments()[["lower", "upper"]], index]).T
        covered.append((lower <= truth) & (truth <= upper))
    assert (np.mean(covered, axis=0) > 0.9 - 3 * np.sqrt(0.09 / 60)).all()


@pytest.mark.parametrize(
    "method",
    [
        be.GaussianProcess(),
        be.GaussianProcess(kernel="matern32", flexible=True, mean="linear"),
        be.GaussianProcess(kernel="matern52", radial=True, flexible=True),
        QUICK_CHAOS,
    ],
    ids=["auto", "product", "radial", "chaos"],
)
def test_hybrids_agree_with_whole_evaluations_within_and_beyond_the_runs(method):
    x = X.assign(kind=np.where(X.c > 0, "p", "q"))
    y = np.tanh(5 * X.a) * np.exp(X.b) + (X.c > 0) + np.random.default_rng(0).normal(0, 0.01, 60)
    emulator = be.emulate(x, y, method=method, seed=1)
    member, z = emulator.surrogates[0].members[0], emulator.inputs.standardise(emulator.x)
    base, other = z[:20] * [1.3, 1.3, 1, 1], z[20:40] * [1.3, 1.3, 1, 1]
    varied = np.array([3, 0, 1])
    points = [base, *(np.where(np.arange(4) == j, other, base) for j in varied)]
    mean, paths = mean_and_paths(member, 5, np.random.default_rng(2))
    whole_paths = member.paths(5, np.random.default_rng(2))
    expected = [member.mean(each)[None] for each in points]
    np.testing.assert_allclose(mean(base, other, varied), expected, atol=1e-6)
    np.testing.assert_allclose(
        paths(base, other, varied), list(map(whole_paths, points)), atol=1e-5
    )
