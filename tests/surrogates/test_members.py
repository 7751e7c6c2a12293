"""Every kind of member keeps the protocol's promises."""

import numpy as np
import pytest

import bayes_emul as be

METHODS = {
    "process": be.GaussianProcess(),
    "chaos": be.AdaptiveChaos(warmup=100, draws=100),
    "fronts": be.Fronts(),
    "vecchia": be.GaussianProcess(kernel="matern52", exact_runs=50),
    "regression": be.PolynomialChaos(degree=3),
    "stack": be.Stack([be.GaussianProcess(), be.PolynomialChaos(degree=3)]),
}


@pytest.fixture(scope="module", params=METHODS)
def member(request):
    x = np.random.default_rng(0).random((90 if request.param in ("fronts", "vecchia") else 40, 3))
    y = np.exp(2 * x[:, 0]) * np.sin(4 * x[:, 1]) + np.abs(x[:, 2] - 0.4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.warn", lambda *_, **__: None)
        return be.emulate(x, y, method=METHODS[request.param], seed=1).surrogates[0]


def batch(seed, sets=2, size=4):
    return np.random.default_rng(seed).uniform(-0.9, 0.9, (sets, size, 3))


def test_a_batch_has_the_moments_of_each_of_its_sets(member):
    z = batch(1)
    moments = member.at(z)
    for points, mean, covariance in zip(z, moments.mean, moments.covariance(), strict=True):
        mixture = member.mixture(points, noise=False)
        np.testing.assert_allclose(mean, mixture.mean, atol=1e-8)
        np.testing.assert_allclose(covariance.diagonal(), mixture.variance, rtol=1e-4)
        cross = member.covariance(points[:1], points[1:])
        np.testing.assert_allclose(cross, covariance[:1, 1:], atol=1e-4 * covariance.max())


@pytest.mark.parametrize("j", range(3))
def test_slopes_match_differences(member, j):
    z, other, step = batch(2), member.at(batch(3)), 1e-3 * np.eye(3)[j]
    slopes, above, below = member.slopes(z, j), member.at(z + step), member.at(z - step)
    np.testing.assert_allclose(slopes.mean, (above.mean - below.mean) / 2e-3, atol=1e-3)
    expected = (above.covariance(other) - below.covariance(other)) / 2e-3
    np.testing.assert_allclose(
        slopes.covariance(other), expected, atol=0.01 * np.abs(expected).max()
    )


def test_restricted_moments_are_the_plain_ones(member):
    z = np.repeat(batch(4, 1), 3, axis=0)
    z[:, :, 2] = [[-0.5], [0.1], [0.7]]
    short, plain = member.restricted(z[0], np.array([False, False, True]))(z), member.at(z)
    np.testing.assert_allclose(short.mean, plain.mean, atol=1e-9)
    allowed = 0.01 * member.nugget + 1e-9
    np.testing.assert_allclose(short.covariance(), plain.covariance(), atol=allowed)


def test_conditioning_follows_the_gaussian_formulae(member):
    runs, z = batch(5, 1)[0], batch(6, 1)[0]
    y = member.mean(runs) + np.sqrt(member.variance(runs))
    given, cross = member.conditioned(runs, y), member.covariance(z, runs)
    gain = np.linalg.solve(member.covariance(runs) + np.diag(member.noise(runs)), cross.T).T
    np.testing.assert_allclose(
        given.mean(z), member.mean(z) + gain @ (y - member.mean(runs)), atol=1e-6
    )
    expected = member.covariance(z) - gain @ cross.T
    np.testing.assert_allclose(given.covariance(z), expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("name", ["fronts", "vecchia"])
def test_a_periodic_input_has_no_seam(name):
    x = np.random.default_rng(0).random((120, 2))
    y = np.tanh(8 * (x[:, 1] - 0.5 - 0.2 * np.sin(2 * np.pi * x[:, 0])))
    inputs = {"phase": be.Periodic(0, 1), "b": (0, 1)}
    emulator = be.emulate(x, y, inputs=inputs, method=METHODS[name], seed=1)
    means = emulator.predict({"phase": [1e-9, 1 - 1e-9], "b": [0.55, 0.55]}).mean
    assert means[0] == pytest.approx(means[1], abs=1e-5)
    assert means[0] == pytest.approx(np.tanh(0.4), abs=0.05)


@pytest.mark.parametrize("name", ["fronts", pytest.param("vecchia", marks=pytest.mark.slow)])
def test_calibration_recovers_where_a_front_lies(name):
    def simulator(x, theta):
        return np.tanh(10 * (x - 0.2 - 0.6 * theta))

    runs, x = np.random.default_rng(0).random((150, 2)), np.linspace(0.1, 0.9, 9)
    inputs = {"x": (0, 1), "theta": (0, 1)}
    emulator = be.emulate(runs, simulator(*runs.T), inputs=inputs, method=METHODS[name], seed=1)
    field = be.Observations({"x": x}, simulator(x, 0.4), sd=0.1)
    calibration = be.Calibration(emulator, field, ["theta"], discrepancy=None)
    draws = calibration.sample(draws=300, seed=1, workers=1).idata.posterior["theta"].values
    grid = np.linspace(0, 1, 2001)
    misfits = np.sum((simulator(x, grid[:, None]) - simulator(x, 0.4)) ** 2, axis=1) / 0.1**2
    sd = np.sqrt(np.average((grid - 0.4) ** 2, weights=np.exp(-misfits / 2)))
    assert draws.mean() == pytest.approx(0.4, abs=0.3 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.2)
