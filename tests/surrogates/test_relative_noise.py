"""Runs whose noise variances differ by known factors."""

from dataclasses import replace

import numpy as np
import pytest
from surrogate_helpers import STANDARD, fit, standard_runs

import bayes_emul as be

NEW = np.random.default_rng(9).uniform(*STANDARD, (200, 2))
METHODS = [
    be.GaussianProcess(),
    be.PolynomialChaos(degree=3),
    be.AdaptiveChaos(draws=60),
    be.AdaptiveChaos(draws=60, noise="student"),
    be.Stack(),
]


def cubic(a, b):
    return a + 0.3 * a * b**2


def uneven_runs(count=90):
    """A third of the runs have a noise sd of 0.01, and the rest one of 1."""
    runs, relative = standard_runs(cubic, count, 2), np.where(np.arange(count) % 3, 1e4, 1.0)
    noise = 0.01 * np.sqrt(relative) * np.random.default_rng(1).standard_normal(count)
    return replace(runs, y=runs.y + noise, stochastic=True, relative_noise=relative)


@pytest.mark.parametrize("method", METHODS)
def test_precise_runs_decide_the_fit_and_the_nugget_is_theirs(method):
    runs = uneven_runs()
    surrogate = fit(method, runs)
    assert np.abs(surrogate.mean(NEW) - cubic(*NEW.T)).mean() < 0.02
    assert np.sqrt(surrogate.nugget) == pytest.approx(0.01, rel=0.4)
    for errors, sd in (
        ("leave_one_out", "leave_one_out_sd"),
        ("out_of_fold_errors", "out_of_fold_sd"),
    ):
        if errors in surrogate.details:
            scores = surrogate.details[errors] / surrogate.details[sd]
            assert [scores[::3].std(), scores[1::3].std()] == pytest.approx([1, 1], abs=0.45)


def test_a_mean_of_replicates_stands_for_them():
    method = be.GaussianProcess(
        kernel="matern52", nugget=0.04, variance=1, lengths={"x1": 1, "x2": 2}
    )
    means, counts = standard_runs(cubic, 12, 2, noise=0.1), 1 + np.arange(12) % 4
    replicates = means.subset(np.repeat(np.arange(12), counts))
    whole, collapsed = (
        fit(method, replicates),
        fit(method, replace(means, relative_noise=1 / counts)),
    )
    np.testing.assert_allclose(collapsed.mean(NEW), whole.mean(NEW), atol=1e-9)
    np.testing.assert_allclose(collapsed.variance(NEW), whole.variance(NEW), atol=1e-9)
