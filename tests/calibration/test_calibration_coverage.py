"""How often 90% intervals hold a truth drawn from the prior, with default emulators.

Each study has many problems, on a few emulators. Run with `-s` to see the figures.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import toeplitz
from scipy.special import ndtri

import bayes_emul as be
from bayes_emul.calibration.model.algebra import diagonal, factorise, whiten
from bayes_emul.calibration.model.signal import SignalLaw

pytestmark = pytest.mark.slow

SMOOTH = [
    lambda x, a, b: (1 + a) * np.exp(-3 * b * x),
    lambda x, a, b: np.sin(4 * x + 2 * a) + b * x**2,
    lambda x, a, b: (0.5 + a) * x / (0.1 + b + x),
    lambda x, a, b: np.exp(-8 * (x - a) ** 2) + 0.5 * b,
]
ROUGH = [
    lambda x, a: np.abs(x - a) + a,
    lambda x, a: np.maximum(x + a - 1, 0) + 0.5 * a * x,
    lambda x, a: np.sqrt(np.abs(x - 0.3 - 0.4 * a)) + a,
    lambda x, a: a + x * a + 0.03 * np.sin(40 * x + 25 * a),
    lambda x, a: a + 0.3 * (x > 0.2 + 0.6 * a),
]


def emulate(simulator, names, runs, seed):
    inputs = dict.fromkeys(names, (0.0, 1.0))
    design = be.design(inputs, runs, seed=seed)
    return be.emulate(design, simulator(**design).to_numpy(), inputs=inputs, seed=seed, workers=1)


@pytest.fixture(scope="module")
def smooth():
    return [(simulator, emulate(simulator, "xab", 30, k)) for k, simulator in enumerate(SMOOTH)]


def problems(pairs, count=400):
    rng = np.random.default_rng(0)
    for number in range(count):
        yield *pairs[number % len(pairs)], rng


def test_parameters_without_a_discrepancy(smooth):
    covered = []
    for simulator, emulator, rng in problems(smooth):
        truth, x = rng.random(2), rng.random(10)
        field = be.Observations({"x": x}, rng.normal(simulator(x, *truth), 0.03))
        model = be.Calibration(emulator, field, ["a", "b"], discrepancy=None)
        table = model.sample(rng, chains=1, draws=300).summary().loc[["a", "b"]]
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
    print("Coverage of a and b:", np.mean(covered, axis=0))
    assert all(0.85 <= share <= 0.97 for share in np.mean(covered, axis=0))


def test_reality_with_a_discrepancy(smooth):
    covered = []
    for simulator, emulator, rng in problems(smooth, 60):
        truth, x = rng.random(2), rng.random(20)
        size, frequency, phase, tilt = rng.uniform([0, 2, 0, -0.2], [0.2, 9, 2 * np.pi, 0.2])
        reality = simulator(x, *truth) + size * np.sin(frequency * x + phase) + tilt * x
        field = be.Observations({"x": x[:15]}, rng.normal(reality[:15], 0.03))
        posterior = be.Calibration(emulator, field, ["a", "b"]).sample(rng, chains=1, draws=200)
        lower, upper = posterior.predict({"x": x[15:]}).interval(0.9)
        covered.append((lower < reality[15:]) & (reality[15:] < upper))
    print("Coverage of reality:", np.mean(covered))
    assert 0.85 <= np.mean(covered) <= 0.97


def test_rough_simulators_with_60_runs_and_200_field_points():
    """With one unknown, quadrature stands in for the chains, and is checked against them."""
    rng, grid, shares = np.random.default_rng(0), (np.arange(1000) + 0.5) / 1000, []
    for seed, simulator in enumerate(ROUGH * 2):
        emulator, x, truths = emulate(simulator, "xa", 60, seed), rng.random(200), rng.random(40)
        data = rng.normal([simulator(x, truth) for truth in truths], 0.01)
        field = be.Observations({"x": x}, data[0], sd=0.01)
        calibration = be.Calibration(emulator, field, ["a"], discrepancy=None)
        model, log_density = calibration.model, []
        for score in ndtri(grid):
            signal = SignalLaw(model.likelihoods[0].signal, model.values(np.array([[score]])))
            factor = factorise(signal.covariance() + 0.01**2 * np.eye(200))
            squares = np.sum(whiten(factor, data - signal.mean) ** 2, axis=1)
            log_density.append(-0.5 * squares - np.log(diagonal(factor)).sum())
        weights = np.exp(log_density - np.max(log_density, axis=0)).T
        cumulative = np.cumsum(weights, axis=1) / weights.sum(axis=1, keepdims=True)
        ranks = [np.interp(t, grid + 0.0005, c) for t, c in zip(truths, cumulative, strict=True)]
        shares.append(np.mean(np.abs(np.array(ranks) - 0.5) < 0.45))
        if seed == 0:
            draws = calibration.sample(1, chains=1, draws=400).draws["a"]
            assert abs(draws.mean() - np.average(grid, weights=weights[0])) < 0.3 * draws.std()
    print("Coverage of a:", np.mean(shares), "by emulator:", shares)
    assert np.mean(shares) >= 0.85


@pytest.mark.routine
def test_a_noisy_simulator():
    """Case 60. The exact intervals are those of the simulator's own law, by quadrature."""
    rng, settings = np.random.default_rng(0), np.repeat(np.linspace(0, 1, 25), 4)
    grid, covered, widths = (np.arange(2000) + 0.5) / 2000, [], []

    def simulator(theta):
        return rng.normal(theta, 0.02 + 0.3 * theta)

    for _ in range(5):
        runs, inputs = {"theta": settings}, {"theta": (0, 1)}
        emulator = be.emulate(runs, simulator(settings), inputs=inputs, seed=rng, workers=1)
        for truth in rng.random(40):
            y = rng.normal(simulator(truth), 0.02)
            model = be.Calibration(emulator, be.Observations(None, y, sd=0.02), ["theta"])
            lower, upper = interval(model, "theta", rng)
            mass = np.cumsum(stats.norm.pdf(y, grid, np.hypot(0.02 + 0.3 * grid, 0.02)))
            covered.append(lower < truth < upper)
            widths.append((upper - lower) / np.ptp(np.interp([0.05, 0.95], mass / mass[-1], grid)))
    print("Coverage:", np.mean(covered), "Median width over exact:", np.median(widths))
    assert np.mean(covered) >= 0.85 and np.median(widths) <= 1.5


def interval(model, name, rng):
    return np.quantile(model.sample(rng, chains=1, draws=200, workers=1).draws[name], [0.05, 0.95])


def rise(t, gain):
    return gain * (1 - np.exp(-t / 3))


def test_drifting_errors():
    """Case 61, as a curve and as rows in turn.

    The exact interval is that of generalised least squares, with the errors' true covariance.
    """
    t, covered, widths = np.linspace(0, 10, 100), [], []
    covariance = toeplitz(0.2**2 * 0.9 ** np.arange(100))
    exact = 2 * ndtri(0.95) / np.sqrt(rise(t, 1) @ np.linalg.solve(covariance, rise(t, 1)))
    for seed in range(200):
        rng = np.random.default_rng(seed)
        truth = rng.uniform(0, 5)
        y = rng.multivariate_normal(rise(t, truth), covariance)
        forms = be.Observations({"t": t}, y), be.Observations(None, y, coordinate={"t": t})
        model = be.Calibration(rise, forms[seed % 2], {"gain": (0, 5)}, vectorized=True)
        lower, upper = interval(model, "gain", rng)
        covered.append(lower < truth < upper)
        widths.append((upper - lower) / exact)
    print("Coverage:", np.mean(covered), "Median width over exact:", np.median(widths))
    assert np.mean(covered) >= 0.85 and np.median(widths) <= 1.5
