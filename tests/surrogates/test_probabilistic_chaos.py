from dataclasses import replace
from math import factorial

import numpy as np
import pytest
import scipy.stats
from numpy.polynomial.hermite_e import HermiteE, hermegauss, hermevander
from scipy.integrate import quad
from scipy.special import erf
from surrogate_helpers import fit, make_runs, standard_runs

import bayes_emul as be
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.truncation import list_terms
from bayes_emul.emulators.methods.probabilistic_chaos import kernel_integrals
from bayes_emul.kernels.profiles import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.ExtrapolationWarning")
NORMAL = {"x": scipy.stats.norm()}
NORMS = np.sqrt([factorial(degree) for degree in range(6)])
RIPPLE_COEFFICIENTS = [0.372859, 0, -0.125182, 0, 0.021311, 0]
RATES, CUBE = np.array([0.1, 1, 4, 10]), dict.fromkeys("abcd", (0, 1))
CUBE_EXPECTATION = np.prod(np.sqrt(np.pi / RATES) / 2 * erf(np.sqrt(RATES)))


def ripple(x):
    return np.exp(-(np.sin(3 * x) ** 2) - x**2)


def integrals(kernel, length, x, laws, degree):
    runs = make_runs(x[:, None], np.sin(x), laws)
    (process,) = fit(be.GaussianProcess(kernel=kernel, lengths={"x": length}), runs).members
    basis = Basis.of_inputs(runs.inputs, degree)
    terms = list_terms(basis, degree, "total", 100)
    return kernel_integrals(process.local, runs.inputs, basis, terms)


@pytest.mark.parametrize("length", [0.2, 1.0, 6.0])
def test_integrals_match_the_closed_forms_for_a_normal_input(length):
    """Equations 5.56 and 5.57 of the thesis."""
    x = np.linspace(-2.5, 3, 7)
    single, double = integrals("squared_exponential", length, x, NORMAL, 5)
    spread = length**2 + 1
    for k in range(6):
        modified = spread ** (k / 2) * HermiteE.basis(k)(x / np.sqrt(spread))
        expected = np.exp(-(x**2) / (2 * spread)) * modified / spread**k / np.sqrt(1 + length**-2)
        np.testing.assert_allclose(NORMS[k] * single[k], expected, atol=1e-8)
        for m in range(6):
            size = np.prod(np.arange(1.0, k + m, 2)) / (length**2 + 2) ** ((k + m) / 2)
            sign = 0 if (k + m) % 2 else (-1) ** ((k - m) // 2)
            expected = sign * size / np.sqrt(1 + 2 / length**2)
            assert NORMS[k] * NORMS[m] * double[k, m] == pytest.approx(expected, abs=1e-8)


def test_integrals_of_a_kinked_kernel_under_a_uniform_law():
    x = np.linspace(0.05, 0.9, 9)
    single, double = integrals("exponential", 0.5, x, {"x": (0, 1)}, 0)
    np.testing.assert_allclose(single[0], 1 - (np.exp(-2 * x) + np.exp(2 * x - 2)) / 2, rtol=1e-10)
    assert double.item() == pytest.approx((1 + np.exp(-2)) / 2, rel=2e-4)


@pytest.mark.parametrize("kernel", FAMILIES)
def test_expectation_under_mixed_laws_matches_the_process_on_a_grid(kernel):
    laws = {
        "a": scipy.stats.gamma(3),
        "n": scipy.stats.binom(3, 0.4),
        "c": be.Categorical(["p", "q"]),
    }
    x = be.design(laws, 20, seed=1)
    y = np.sqrt(x.a) + x.n * (x.c == "p")
    process = be.GaussianProcess(kernel=kernel, power=1.5 if kernel == FAMILIES[-1] else None)
    integral = be.bayesian_quadrature(x, y, inputs=laws, process=process, seed=1)
    runs = make_runs(x, (y - y.mean()) / y.std(ddof=0), laws)
    surrogate = fit(process, runs)
    a, n, c = (v.ravel() for v in np.meshgrid(np.arange(0.025, 25, 0.05), np.arange(4), [0, 1]))
    weights = laws["a"].pdf(a) * laws["n"].pmf(n)
    weights, z = weights / weights.sum(), runs.inputs.standardise(np.column_stack([a, n, c]))
    mean = y.mean() + y.std(ddof=0) * weights @ surrogate.mean(z)
    sd = y.std(ddof=0) * np.sqrt(weights @ surrogate.covariance(z) @ weights)
    assert integral.mean == pytest.approx(mean, abs=0.1 * sd)
    assert integral.sd == pytest.approx(sd, rel=0.1)


def test_reduces_to_spectral_projection():
    """Equation 5.58: on a Gauss grid, with the expansion itself as the mean."""
    laws = NORMAL | {"u": (0, 2)}
    x = be.design(laws, kind="gauss", degree=3)
    runs = make_runs(x, ripple(x.x) * np.exp(x.u), laws)
    process = be.GaussianProcess(mean="chaos", degree=3, truncation="tensor")
    ours = fit(be.ProbabilisticChaos(3, "tensor", process), runs)
    (projected,) = fit(be.PolynomialChaos(estimator="projection"), runs).members
    np.testing.assert_allclose(ours.members[0].coefficients, projected.coefficients, atol=1e-12)
    assert ours.needs_test_runs


def test_leave_one_out_matches_refitting():
    runs = standard_runs(lambda a: np.sin(3 * a), 12, 1)
    process = be.GaussianProcess(kernel="matern52", mean="linear", lengths={"x1": 1.0}, nugget=0)
    method = be.ProbabilisticChaos(3, process=process)
    rest = fit(method, runs.subset(np.arange(1, 12)))
    expected = runs.y[0] - rest.mean(runs.z)[0]
    assert fit(method, runs).details["leave_one_out"][0] == pytest.approx(expected, rel=1e-6)


def test_hermite_coefficients_of_the_ripple():
    x = np.linspace(-4, 4, 70)
    surrogate = fit(be.ProbabilisticChaos(5), make_runs(x[:, None], ripple(x), NORMAL))
    _, draws = surrogate.coefficient_draws(500, np.random.default_rng(0))
    np.testing.assert_allclose(draws.mean(axis=0) / NORMS, RIPPLE_COEFFICIENTS, atol=2e-5)
    second_moment = quad(lambda v: ripple(v) ** 2 * scipy.stats.norm.pdf(v), -6, 6, limit=200)[0]
    left_out = second_moment - np.sum((RIPPLE_COEFFICIENTS * NORMS) ** 2)
    assert surrogate.nugget == pytest.approx(left_out, rel=0.15)


def test_few_runs_leave_the_ripples_coefficients_inside_their_intervals():
    x = be.design(NORMAL, 15, kind="sobol", seed=1)
    surrogate = fit(be.ProbabilisticChaos(5), make_runs(x, ripple(x.x), NORMAL))
    _, draws = surrogate.coefficient_draws(4000, np.random.default_rng(0))
    lower, upper = np.quantile(draws / NORMS, [0.005, 0.995], axis=0)
    assert ((lower < RIPPLE_COEFFICIENTS) & (upper > RIPPLE_COEFFICIENTS)).all()


def test_a_fine_gauss_grid_projects_the_ripple():
    x = be.design(NORMAL, kind="gauss", degree=100)
    method = be.PolynomialChaos(estimator="projection")
    (process,) = fit(method, make_runs(x, ripple(x.x), NORMAL)).members
    nodes, weights = hermegauss(101)
    sums = weights * ripple(nodes) @ hermevander(nodes, 5) / weights.sum() / NORMS**2
    np.testing.assert_allclose(process.coefficients[:6] / NORMS, sums, atol=1e-12)
    # The ripple is so fine that even this rule is right to only three decimals.
    np.testing.assert_allclose(sums, RIPPLE_COEFFICIENTS, atol=1e-3)


@pytest.mark.parametrize("kernel", ["auto", "squared_exponential"])
@pytest.mark.parametrize("repeats", [0, 10])
def test_expectation_on_the_cube_lies_inside_the_interval(kernel, repeats):
    assert pytest.approx(0.0893211, abs=5e-8) == CUBE_EXPECTATION
    x = be.design(CUBE, 64, kind="sobol", seed=1).to_numpy()
    x = np.vstack([x, x[:repeats]])
    process = be.GaussianProcess(kernel=kernel)
    integral = be.bayesian_quadrature(
        x,
        np.exp(-(x**2) @ RATES),
        inputs=dict.fromkeys(["x1", "x2", "x3", "x4"], (0, 1)),
        process=process,
        seed=1,
    )
    lower, upper = integral.interval(0.95)
    assert lower < CUBE_EXPECTATION < upper
    assert 0 < integral.sd < 0.005
    assert integral.sample(4000, seed=1).std() == pytest.approx(integral.sd, rel=0.1)


@pytest.mark.parametrize("method", [be.ProbabilisticChaos(), be.GaussianProcess()], ids=type)
def test_moments_and_indices_on_the_cube(method):
    x = be.design(CUBE, 64, kind="sobol", seed=1)
    emulator = be.emulate(x, np.exp(-(x**2) @ RATES), inputs=CUBE, method=method, seed=1)
    mean = emulator.moments(0.95).loc["mean"]
    assert mean["lower"] < CUBE_EXPECTATION < mean["upper"]
    ratios = np.sqrt(RATES * 2 / np.pi) * erf(np.sqrt(2 * RATES)) / erf(np.sqrt(RATES)) ** 2
    np.testing.assert_allclose(
        emulator.sobol()["first"], (ratios - 1) / (ratios.prod() - 1), atol=0.01
    )


def test_what_cannot_be_integrated_is_refused():
    with pytest.raises(be.DataError, match="radial"):
        replace(be.ProbabilisticChaos(), process=be.GaussianProcess(radial=True))
    x = be.design(CUBE, 10, seed=1)
    with pytest.raises(be.DataError, match="law of 'b'"):
        be.bayesian_quadrature(x, x.a.to_numpy(), inputs={"a": (0, 1)})


@pytest.mark.parametrize(
    "method",
    [
        be.GaussianProcess(),
        be.GaussianProcess(kernel="squared_exponential", nugget=0),
        be.PolynomialChaos(),
        be.PolynomialChaos(3),
        be.ProbabilisticChaos(),
    ],
)
def test_repeated_runs_change_nothing(method):
    clean, repeated = np.linspace(0, 1, 5), np.array([0, 0.25, 0.5, 0.5, 0.5 + 1e-12, 0.75, 1])
    first, second = (
        be.emulate(
            {"x": x}, np.sin(2 * np.pi * x), inputs={"x": (0, 1)}, method=method, seed=1
        ).predict({"x": [0.1, 0.4, 0.6]})
        for x in (clean, repeated)
    )
    np.testing.assert_allclose(second.mean, first.mean, atol=1e-3)
    np.testing.assert_allclose(second.sd, first.sd, rtol=0.02, atol=1e-6)
