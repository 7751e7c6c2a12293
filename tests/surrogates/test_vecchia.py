"""The Gaussian process for more runs than it conditions on exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from surrogate_helpers import STANDARD, fit, standard_runs

import bayes_emul as be
from bayes_emul.emulators.members.vecchia import krige
from bayes_emul.emulators.methods.gaussian_process.vecchia import _Targets
from bayes_emul.kernels.kernel import Kernel
from benchmarks.suite import score
from benchmarks.suite_functions import piston

SMALL = be.GaussianProcess(kernel="matern52", exact_runs=100)
NEW = np.random.default_rng(7).uniform(*STANDARD, (500, 3))


def wavy(a, b, c):
    return np.sin(2 * a + b) * np.cos(c) / (2 + b)


def coverage(surrogate, y):
    lower, upper = surrogate.mixture(NEW, noise=True).quantiles([0.05, 0.95])
    return np.mean((lower <= y) & (y <= upper))


def test_kriging_matches_the_dense_formulae():
    rng = np.random.default_rng(0)
    offsets, values, noise = rng.normal(size=(9, 2)), rng.normal(size=9), rng.random(9)
    kernel = Kernel.stationary("matern32", np.ones(2), radial=True)
    cross = kernel.matrix(np.zeros((1, 2)), offsets)[0]
    weights = np.linalg.solve(kernel.matrix(offsets, offsets) + np.diag(noise), cross)
    local = krige("matern32", offsets[None], values[None], noise[None])
    np.testing.assert_allclose(
        [*local.mean, *local.variance], [weights @ values, 1 - weights @ cross]
    )


@pytest.mark.parametrize("family", ["matern32", "squared_exponential"])
def test_the_gradient_matches_differences(family):
    rng = np.random.default_rng(0)
    points, values, noise = rng.normal(size=(60, 3)), rng.normal(size=60), 0.5 + rng.random(60)
    targets = _Targets.of(points, values, noise, np.arange(60), np.arange(15), np.zeros(3), 8)
    vector = np.array([0.2, -0.3, 0.1, -3.0, -1.0])
    differences = [
        (targets.score(family, vector + step)[0] - targets.score(family, vector - step)[0]) / 2e-6
        for step in 1e-6 * np.eye(5)
    ]
    np.testing.assert_allclose(targets.score(family, vector)[1], differences, rtol=1e-5, atol=1e-5)


def test_the_error_keeps_falling_beyond_the_exact_runs_and_intervals_cover():
    surrogates = [fit(SMALL, standard_runs(wavy, count, 3)) for count in (100, 300, 3000)]
    errors = [np.abs(each.mean(NEW) - wavy(*NEW.T)).mean() for each in surrogates]
    assert errors[1] < errors[0] / 2 and errors[2] < errors[1] / 5
    assert all(0.82 < coverage(each, wavy(*NEW.T)) < 0.98 for each in surrogates[1:])


def test_noise_is_found_among_replicates_and_wild_runs_are_discounted():
    rng = np.random.default_rng(1)
    runs = standard_runs(wavy, 500, 3).subset(np.tile(np.arange(500), 3))
    relative = np.where(rng.random(1500) < 0.1, 1e4, 1.0)
    y = runs.y + 0.05 * np.sqrt(relative) * rng.standard_normal(1500)
    runs, method = (
        replace(runs, y=y, stochastic=True, relative_noise=relative),
        replace(SMALL, exact_runs=400),
    )
    surrogate, fewer = fit(method, runs), fit(method, runs.subset(np.arange(400)))
    assert np.sqrt(surrogate.nugget) == pytest.approx(0.05, rel=0.2)
    errors = [np.abs(each.mean(NEW) - wavy(*NEW.T)).mean() for each in (surrogate, fewer)]
    assert errors[0] < 0.8 * errors[1]
    assert 0.82 < coverage(surrogate, wavy(*NEW.T) + 0.05 * rng.standard_normal(500)) < 0.97


def test_paths_have_the_members_moments():
    member, z = fit(SMALL, standard_runs(wavy, 300, 3)), NEW[0] + 0.1 * NEW[:5]
    draws, covariance = member.paths(4000, np.random.default_rng(0))(z), member.covariance(z)
    np.testing.assert_allclose(
        draws.mean(axis=0), member.mean(z), atol=0.1 * covariance.max() ** 0.5
    )
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.15 * covariance.max())


def test_a_fit_with_a_category_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.random(300), "kind": ["p", "q", "r"] * 100})
    y = np.abs(x["a"] - x["kind"].map({"p": 0.2, "q": 0.8, "r": 0.5}))
    emulator = be.emulate(x, y, method=SMALL, seed=1)
    emulator.save(tmp_path / "fit.nc")
    new = {"a": [0.4, 0.4], "kind": ["p", "q"]}
    before, after = emulator.predict(new), be.load(tmp_path / "fit.nc").predict(new)
    np.testing.assert_allclose(before.mean, [0.2, 0.4], atol=0.002)
    np.testing.assert_allclose([after.mean, after.sd], [before.mean, before.sd], rtol=1e-9)


@pytest.mark.slow
def test_more_runs_of_the_piston_never_do_worse_by_default():
    errors = [score(piston(count), 0, be.Stack())["error"] for count in (2000, 2500, 6000)]
    assert errors == sorted(errors, reverse=True)
