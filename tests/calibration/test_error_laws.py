"""Counts, lognormal errors, detection limits and a simulator's own noise."""

import numpy as np
import pytest
from calibration_helpers import UNIT, assert_moments, assert_same_mean, grid_moments, line
from dense_reference import squared_exponential
from scipy import special, stats

import bayes_emul as be

X = np.array([1.0, 2.0, 3.0, 4.0, 5.0])
COUNTS = np.array([0, 3, 2, 6, 7])


def sample(simulator, field, priors, **settings):
    return be.Calibration(simulator, field, priors, discrepancy=None, **settings).sample(1)


def test_poisson_counts():
    """Case 64."""
    field = be.Observations({"x": X}, COUNTS, error="poisson")
    posterior = sample(line, field, {"theta": stats.gamma(2)})
    assert_moments(posterior.draws["theta"], 1.25, 0.27951)
    new, exact = posterior.predict({"x": [2.0]}, "observation"), stats.nbinom(20, 16 / 18)
    assert new.log_density([3])[0] == pytest.approx(exact.logpmf(3), abs=0.02)
    assert new.cdf(2)[0] == pytest.approx(exact.cdf(2), abs=0.03)
    assert new.median[0] == 2 and not np.any(new.sample(50, seed=1) % 1)


def test_binomial_counts():
    """Case 65."""
    field = be.Observations(None, [0, 2, 5], error="binomial", trials=10)
    posterior = sample(lambda p: p, field, {"p": (0, 1)})
    assert_moments(posterior.draws["p"], 0.25, 0.07538)
    assert posterior.predict(kind="observation", trials=100).mean[0] == pytest.approx(25, abs=0.7)


@pytest.mark.parametrize("sign", [1, -1])
def test_values_beyond_a_limit(sign):
    """Case 66, and its mirror image."""
    limit = {"below": 0.5} if sign > 0 else {"above": -0.5}
    field = be.Observations(None, sign * np.array([1.2, 0.7, 0.5, 0.1, 0.0]), sd=1, **limit)
    posterior = sample(lambda mean: mean, field, {"mean": stats.norm(0, 2)})
    assert_moments(posterior.draws["mean"], sign * 0.0707, 0.5132)


LAWS = {
    "poisson": (COUNTS, {}, lambda s: stats.poisson.logpmf(COUNTS, np.exp(s))),
    "negative_binomial": (
        COUNTS,
        {"sd": 0.5},
        lambda s: stats.nbinom.logpmf(COUNTS, 4, 4 / (4 + np.exp(s))),
    ),
    "binomial": (COUNTS, {"trials": 9}, lambda s: stats.binom.logpmf(COUNTS, 9, special.expit(s))),
    "lognormal": (
        COUNTS,
        {"sd": 0.4, "below": 2.5},
        lambda s: np.where(
            COUNTS < 2.5,
            stats.norm.logcdf(np.log(2.5), s, 0.4),
            stats.norm.logpdf(np.log(np.maximum(COUNTS, 1)), s, 0.4),
        ),
    ),
}


@pytest.mark.parametrize("variance", [0.0, 1e-12, 0.3])
@pytest.mark.parametrize("error", LAWS)
def test_the_likelihood_is_the_law_averaged_over_the_discrepancy(error, variance):
    y, settings, log_density = LAWS[error]
    field, scale = be.Observations({"x": X}, y, error=error, **settings), 9 ** (error == "binomial")
    discrepancy = be.GPDiscrepancy(variance=variance, length=1.5) if variance else None
    model = be.Calibration(
        lambda x, theta: theta * x / scale, field, {"theta": (0.5, 1.5)}, discrepancy=discrepancy
    ).model
    rng, u = np.random.default_rng(0), np.array([[-0.5], [1.0]])
    drawn = rng.multivariate_normal(0 * X, variance * squared_exponential(X, 1.5), 100_000)
    for theta, found in zip(model.values(u)["theta"], model.log_likelihood(u), strict=True):
        signal = special.logit(theta * X / 9) if error == "binomial" else np.log(theta * X)
        expected = special.logsumexp(log_density(signal + drawn).sum(axis=1)) - np.log(len(drawn))
        assert found == pytest.approx(expected, abs=0.03 if variance > 1e-6 else 1e-4)


def test_counts_and_gaussian_values_can_share_an_emulator(emulators):
    emulator, x = emulators["polynomial"], np.array([0.2, 0.7])
    counts = be.Experiment(emulator, be.Observations({"x": x}, [2, 0], error="poisson"))
    plain = be.Experiment(emulator, be.Observations({"x": x}, [1.3, 0.5], sd=0.3))

    def at(*experiments):
        model = be.Calibration(experiments, None, UNIT, discrepancy=None).model
        return model.log_likelihood(np.zeros((1, 2)))

    assert at(counts, plain) == pytest.approx(at(counts) + at(plain), abs=0.03)
    assert at(counts, plain) != pytest.approx(at(counts) + at(plain), abs=1e-6)


def test_a_measurement_of_a_noisy_simulator_is_one_realisation():
    """Case 60."""
    rng, theta = np.random.default_rng(0), np.repeat(np.linspace(0, 1, 25), 4)
    y = rng.normal(theta, 0.02 + 0.3 * theta)
    emulator = be.emulate({"theta": theta}, y, inputs={"theta": (0, 1)}, transform="auto", seed=1)
    one, mean = (
        sample(emulator, be.Observations(None, 0.4, sd=0.02, realisations=n), ["theta"])
        for n in (1, np.inf)
    )
    lower, upper = one.summary().loc["theta", ["lower", "upper"]]
    assert lower == pytest.approx(0.26, abs=0.06) and upper == pytest.approx(0.83, abs=0.15)
    assert mean.draws["theta"].std() < one.draws["theta"].std() / 3
    assert one.predict(kind="observation").sd > 1.2 * one.predict().sd


def test_an_sd_is_in_the_users_units_whatever_the_transform():
    """Case 62."""
    rng, inputs = np.random.default_rng(0), {"x": (0, 3), "k": (0.5, 1.5)}
    runs, x = be.design(inputs, 30, seed=1), np.linspace(0, 3, 200)
    outputs = np.exp(-runs["k"] * runs["x"]).to_numpy()
    emulator = be.emulate(
        runs, outputs, inputs=inputs, method=be.PolynomialChaos(degree=2), transform="log"
    )
    y = rng.normal(np.exp(-x), 0.015)
    y[-1] = -0.001
    k = np.linspace(0.95, 1.05, 2001)
    exact = grid_moments(k, stats.norm.logpdf(y[:, None], np.exp(-k * x[:, None]), 0.015).sum(0))
    assert_moments(
        sample(emulator, be.Observations({"x": x}, y, sd=0.015), ["k"]).draws["k"], *exact
    )


def rise(t, gain):
    return gain * (1 - np.exp(-t / 3))


def test_drifting_errors_widen_the_posterior_alike_for_a_curve_and_for_rows():
    """Case 61."""
    rng, t = np.random.default_rng(0), np.linspace(0, 10, 100)
    lags = np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    y = rng.multivariate_normal(rise(t, 2.0), 0.2**2 * 0.9**lags)
    forms = be.Observations(None, y, coordinate={"t": t}), be.Observations({"t": t}, y)
    as_curve, as_rows = (
        be.Calibration(rise, each, {"gain": (0, 5)}).sample(1, draws=400).draws["gain"]
        for each in forms
    )
    assert_same_mean(as_curve, as_rows)
    assert 0.07 < as_curve.std() < 0.25


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        ([1, 2.5], {"error": "poisson"}, "not a count in row 1"),
        ([1, -1], {"error": "negative_binomial"}, "not a count in row 1"),
        ([1, 4], {"error": "binomial", "trials": 3}, "more than its trials in row 1"),
        ([1, 2], {"error": "binomial"}, "needs trials="),
        ([1, 2], {"error": "binomial", "trials": [3, 0.5]}, "trials is 0.5 in row 1"),
        ([1, 2], {"trials": 3}, "takes no trials"),
        ([1, 2], {"error": "poisson", "sd": 1}, "negative_binomial"),
        ([1, 2], {"error": "poisson", "below": 1}, "takes no below"),
        ([0, 2], {"error": "lognormal"}, "not positive in row 0"),
        ([1, 2], {"error": "poison"}, "Did you mean 'poisson'"),
        ([1, 2], {"below": 2, "above": 1}, "crossed limits"),
        ([1, 2], {"sd": 1, "autocorrelation": True}, "wholly learned"),
        ([1, 2], {"realisations": 0}, "1 or above"),
        ([1, 2], {"realisations": 5}, "not an emulator of one"),
    ],
)
def test_errors_that_cannot_be_are_refused(y, settings, message):
    with pytest.raises(be.DataError, match=message):
        be.Calibration(
            line, be.Observations({"x": [1, 2]}, y, **settings), {"theta": (0, 1)}
        ).sample()
