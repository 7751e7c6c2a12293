from math import comb

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from surrogate_helpers import fit, make_runs, standard_runs

import bayes_emul as be
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.truncation import list_terms
from bayes_emul.data.inputs import InputSpace

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.ExtrapolationWarning")
PROJECTION = be.PolynomialChaos(estimator="projection")
MIXED = {
    "a": (2.0, 5.0),
    "b": scipy.stats.lognorm(0.5),
    "c": scipy.stats.poisson(4),
    "d": be.Categorical(["x", "y", "z"], [0.5, 0.3, 0.2]),
    "e": scipy.stats.binom(1, 0.3),
}


@given(size=st.integers(1, 5), degree=st.integers(0, 4))
def test_truncations_list_each_term_once(size, degree):
    basis = Basis.of_inputs(InputSpace.from_laws({f"x{j}": (0, 1) for j in range(size)}), degree)
    total, tensor = (list_terms(basis, degree, name, 10_000) for name in ("total", "tensor"))
    assert len(np.unique(total, axis=0)) == len(total) == comb(size + degree, degree)
    assert len(np.unique(tensor, axis=0)) == len(tensor) == (degree + 1) ** size
    assert total.sum(axis=1).max() == tensor.max() == degree
    assert not total[0].any()


def test_regression_gives_the_classical_prediction_interval():
    runs = standard_runs(lambda a: 1 + a**2, 15, 1, noise=0.2)
    surrogate, new = fit(be.PolynomialChaos(2), runs), np.array([[0.3], [2.5]])
    design, rows = np.vander(runs.z[:, 0], 3), np.vander(new[:, 0], 3)
    beta, (squares,), *_ = np.linalg.lstsq(design, runs.y)
    leverage = np.diag(rows @ np.linalg.inv(design.T @ design) @ rows.T)
    upper = scipy.stats.t(12, rows @ beta, np.sqrt(squares / 12 * (1 + leverage))).ppf(0.95)
    np.testing.assert_allclose(surrogate.mixture(new, True).cdf(upper), 0.95)


def test_leave_one_out_matches_refitting():
    runs = standard_runs(lambda a, b: np.exp(a) * b, 25, 2)
    method = be.PolynomialChaos(2, "tensor")
    refitted = [fit(method, runs.subset(np.arange(25) != i)).mean(runs.z)[i] for i in range(25)]
    np.testing.assert_allclose(fit(method, runs).details["leave_one_out"], runs.y - refitted)


def test_chooses_the_degree_past_one_that_adds_nothing():
    runs = standard_runs(lambda a, b: a**4 + a**2 * b**2, 60, 2)
    assert fit(be.PolynomialChaos(), runs).details["degree"] == 4


def test_runs_that_cannot_determine_the_terms_are_refused():
    runs = standard_runs(lambda a, b: a * b, 8, 2)
    with pytest.raises(be.DataError, match="10 terms, and needs at least 10 distinct runs"):
        fit(be.PolynomialChaos(3), runs)
    line = np.linspace(0, 1, 20)
    with pytest.raises(be.DataError, match="tell only 2"):
        laws = dict.fromkeys("ab", (0, 1))
        be.emulate({"a": line, "b": line}, line**2, inputs=laws, method=be.PolynomialChaos(1))
    with pytest.raises(be.DataError, match="AdaptiveChaos"):
        fit(be.PolynomialChaos(5), standard_runs(lambda *z: z[0], 50, 200))


@pytest.mark.parametrize(("kind", "truncation"), [("gauss", "tensor"), ("sparse", "total")])
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_projection_recovers_any_expansion_in_its_truncation(kind, truncation, degree):
    x = be.design(MIXED, kind=kind, degree=degree).sample(frac=1, random_state=0)
    runs = make_runs(x, np.zeros(len(x)), MIXED)
    basis = Basis.of_inputs(InputSpace.from_laws(MIXED), degree)
    terms = list_terms(basis, degree, truncation, 10_000)
    coefficients = np.random.default_rng(0).standard_normal(len(terms))
    runs = make_runs(x, coefficients @ basis.columns(runs.z, terms), MIXED)
    (process,) = fit(be.PolynomialChaos(degree, truncation, "projection"), runs).members
    np.testing.assert_array_equal(process.terms, terms)
    np.testing.assert_allclose(process.coefficients, coefficients, atol=1e-9)


def test_projection_is_the_gauss_hermite_sum():
    inputs = {"x": scipy.stats.norm()}
    x = be.design(inputs, kind="gauss", degree=5)
    nodes, weights = np.polynomial.hermite_e.hermegauss(6)
    np.testing.assert_allclose(x["x"], nodes, atol=1e-13)
    hermite = np.polynomial.hermite_e.hermevander(nodes, 5) / np.sqrt([1, 1, 2, 6, 24, 120])
    (process,) = fit(PROJECTION, make_runs(x, np.exp(nodes), inputs)).members
    expected = weights * np.exp(nodes) @ hermite / weights.sum()
    np.testing.assert_allclose(process.coefficients, expected)


def test_sparse_projection_finds_its_grid_and_ishigamis_indices():
    inputs = dict.fromkeys("abc", (-np.pi, np.pi))
    x = be.design(inputs, kind="sparse", degree=12).round(7)
    y = np.sin(x.a) * (1 + 0.1 * x.c**4) + 7 * np.sin(x.b) ** 2
    emulator = be.emulate(x, y, inputs=inputs, method=PROJECTION)
    assert emulator.moments().loc["variance", "estimate"] == pytest.approx(13.8446, abs=2e-3)
    np.testing.assert_allclose(emulator.sobol()["first"], [0.3139, 0.4424, 0], atol=2e-4)


def test_projection_gives_intervals_only_after_test_runs():
    inputs = dict.fromkeys("ab", (0, 1))
    grid, test = be.design(inputs, kind="gauss", degree=2), be.design(inputs, 30, seed=1)

    def simulator(x):
        return np.exp(x.a * x.b)

    emulator = be.emulate(grid, simulator(grid), inputs=inputs, method=PROJECTION)
    error = np.sqrt(np.mean((emulator.predict(test).mean - simulator(test)) ** 2))
    with pytest.raises(be.DataError, match="with_test_runs"):
        emulator.predict(test).interval(0.9)
    both = pd.concat([grid, test], ignore_index=True)
    at_once = be.emulate(both, simulator(both), inputs=inputs, method=PROJECTION)
    for tested in (emulator.with_test_runs(test, simulator(test)), at_once):
        np.testing.assert_allclose(tested.predict(test).sd, error, rtol=1e-6)
    with pytest.raises(be.DataError, match="every node"):
        be.emulate(grid[1:], simulator(grid[1:]), inputs=inputs, method=PROJECTION)
