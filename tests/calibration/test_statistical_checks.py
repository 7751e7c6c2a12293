"""The checks that a statistician would make of a fit."""

import numpy as np
import pytest
from calibration_helpers import line
from scipy import stats

import bayes_emul as be

X = np.linspace(0.1, 1, 40)


def findings(simulator, y, priors, **errors):
    field = be.Observations({"x": X}, y, **errors)
    posterior = be.Calibration(simulator, field, priors, discrepancy=None).sample(1)
    return {finding.kind: finding for finding in posterior.findings}


def noise(sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, len(X))


@pytest.mark.parametrize(
    ("simulator", "text"),
    [
        (lambda x, a, b: a * b * x, "fix a * b ("),
        (lambda x, a, b: (a - 2 * b + 3) * x, "fix a - 2 b ("),
    ],
)
def test_the_combination_that_the_data_fix_is_named(simulator, text):
    """Case 69."""
    found = findings(simulator, 2 * X + noise(0.05), {"a": (0.5, 3), "b": (0.5, 3)}, sd=0.05)
    assert list(found) == ["combination"] and text in found["combination"].message


def test_weak_data_near_a_bound_do_not_blame_the_simulator():
    assert not findings(line, noise(1.0) - noise(1.0).mean(), {"theta": (0, 5)}, sd=1.0)
    assert "bound" in findings(line, noise(0.1) - 0.2 * X, {"theta": (0, 5)}, sd=0.1)


def test_sixteen_modes_each_get_their_mass():
    """Case 68."""
    field = be.Observations(None, [0.3, 0.5, 0.4, 0.6], sd=0.005)
    priors = dict.fromkeys("abcd", (-1, 1))
    posterior = be.Calibration(lambda a, b, c, d: np.square([a, b, c, d]), field, priors).sample(1)
    mode = sum(2**k * (posterior.draws[name].ravel() > 0) for k, name in enumerate(priors))
    np.testing.assert_allclose(np.bincount(mode, minlength=16) / len(mode), 1 / 16, atol=0.02)
    (finding,) = posterior.findings
    assert "16 separate modes" in finding.message


@pytest.mark.parametrize(
    ("y", "errors", "text"),
    [
        (X + 0.1 * np.sin(9 * X) + noise(0.05), {"autocorrelation": False}, "pattern along 'x'"),
        (X + noise(0.2) * X**3, {}, "size changes"),
        (X + noise(0.05) + 0.28 * (np.arange(40) == 7), {"sd": 0.06}, "row 7"),
    ],
)
def test_patterns_in_the_residuals(y, errors, text):
    assert text in findings(line, y, {"theta": (0, 3)}, **errors)["residuals"].message


def test_counts_that_scatter_too_much_for_their_law():
    counts = np.random.default_rng(0).negative_binomial(2, 2 / (2 + 30 * X))
    poisson = findings(line, counts, {"theta": (0, 100)}, error="poisson")
    assert "negative_binomial" in poisson["unreachable"].message
    assert not findings(line, counts, {"theta": (0, 100)}, error="negative_binomial")


def test_parameters_at_which_runs_fail_are_impossible():
    runs = be.design({"a": (0, 1), "b": (0, 1)}, 60, seed=1)
    y = np.where(runs["a"] > 0.7, np.nan, runs["b"] + 0.1 * runs["a"])
    inputs = dict.fromkeys(runs, (0, 1))
    emulator = be.emulate(
        runs, y, inputs=inputs, drop_failed=True, method=be.GaussianProcess(), seed=1
    )
    posterior = be.Calibration(emulator, be.Observations(None, 0.5, sd=0.05), ["a", "b"]).sample(1)
    assert 0.62 < posterior.draws["a"].max() < 0.78
    assert "failed_runs" in [finding.kind for finding in posterior.findings]


@pytest.mark.parametrize("seed", range(6))
def test_a_mode_with_a_small_basin_in_the_priors_tail_is_found(seed):
    def peak(a, b):
        """Rises up to 2.2 sds of the prior of `a`, and then falls steeply."""
        return np.concatenate([np.minimum(a, 2.2 - 3 * (a - 2.2)), b], axis=1)

    priors = dict.fromkeys("ab", stats.norm(0, 1))
    model = be.Calibration(
        peak, be.Observations(None, [1.9, 0.3], sd=0.01), priors, vectorized=True
    )
    beyond = model.sample(seed, draws=500).draws["a"] > 2.2
    odds = stats.norm.pdf(2.3) / 3 / stats.norm.pdf(1.9)
    assert beyond.mean() == pytest.approx(odds / (1 + odds), abs=0.04)
