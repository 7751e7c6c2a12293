from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Categorical
from bayes_emul.data.laws.recurrences import standardisation

CONTINUOUS = [
    stats.norm(10, 0.1),
    stats.uniform(-3, 8),
    stats.gamma(3, 1, 3),
    stats.expon(0, 2),
    stats.beta(2, 5, 1, 3),
    stats.beta(1, 1),
    stats.weibull_min(2, scale=4),
    stats.truncnorm(-2, 2, 188000, 3760),
    stats.halfnorm(),
]
DISCRETE = [
    stats.poisson(4),
    stats.binom(20, 0.3),
    stats.binom(2, 0.5),
    stats.nbinom(3, 0.4),
    stats.hypergeom(40, 18, 16),
    stats.hypergeom(10, 7, 6),
    stats.hypergeom(6, 3, 3),
    stats.randint(1, 7),
    stats.geom(0.3),
]


def polynomials(law, x, degree):
    space = InputSpace.from_laws({"a": law})
    basis = Basis.of_inputs(space, degree)
    return basis.values(space.standardise(np.reshape(x, (-1, 1))))[0, : basis.top[0] + 1]


def name(law):
    return f"{law.dist.name}{law.args}"


@pytest.mark.parametrize("law", CONTINUOUS, ids=name)
def test_orthonormal_under_a_density(law):
    edges = np.linspace(law.ppf(1e-90), law.isf(1e-90), 400)
    nodes, weights = np.polynomial.legendre.leggauss(16)
    half = np.diff(edges)[:, None] / 2
    x = (edges[:-1, None] + half * (nodes + 1)).ravel()
    values = polynomials(law, x, 15)
    gram = (values * law.pdf(x) * (half * weights).ravel()) @ values.T
    np.testing.assert_allclose(gram, np.eye(16), atol=1e-8)


@pytest.mark.parametrize("law", DISCRETE, ids=name)
def test_orthonormal_under_a_discrete_law_whose_support_caps_the_degree(law):
    x = np.arange(600.0)
    x = x[law.pmf(x) > 0]
    values = polynomials(law, x, 10)
    assert len(values) == min(11, len(x))
    np.testing.assert_allclose((values * law.pmf(x)) @ values.T, np.eye(len(values)), atol=1e-8)


@pytest.mark.parametrize("law", [stats.lognorm(0.1), stats.t(30), stats.weibull_min(0.7)], ids=name)
def test_heavy_tails_go_through_normal_scores(law):
    assert standardisation(InputSpace.from_laws({"a": law}).laws[0]).to_normal
    scores = np.linspace(-8, 8, 801)
    x = np.where(scores < 0, law.ppf(stats.norm.cdf(scores)), law.isf(stats.norm.sf(scores)))
    values = polynomials(law, x, 4)
    gram = integrate.trapezoid(values[:, None] * values * stats.norm.pdf(scores), scores)
    np.testing.assert_allclose(gram, np.eye(5), atol=1e-6)


@given(st.lists(st.floats(0.05, 1), min_size=2, max_size=8))
def test_contrasts_are_orthonormal(weights):
    law = Categorical(list(range(len(weights))), weights)
    values = polynomials(law, np.arange(len(weights), dtype=float), 1)
    np.testing.assert_allclose(values[0], 1)
    np.testing.assert_allclose(
        (values * law.probabilities) @ values.T, np.eye(len(weights)), atol=1e-12
    )


def test_columns_are_products():
    space = InputSpace.from_laws({"a": (0, 1), "b": Categorical(list("xyz")), "c": stats.norm()})
    rng = np.random.default_rng(0)
    z, basis = space.standardise(space.from_unit(rng.random((9, 3)))), Basis.of_inputs(space, 4)
    terms = rng.integers(0, basis.top + 1, (12, 3)).astype(np.uint8)
    values = basis.values(z)
    np.testing.assert_allclose(basis.columns(z, terms), values[np.arange(3), terms].prod(axis=1))


def test_high_degrees_are_held_beyond_the_bounds_only():
    free = Basis.of_inputs(InputSpace.from_laws({"a": (0, 1)}), 6)
    held = replace(free, bounds=np.array([[-1.8], [1.8]]), free_degrees=np.array([2]))
    z, terms = np.array([[0.3], [1.8], [2.5]]), np.arange(7, dtype=np.uint8)[:, None]
    expected = free.columns(z, terms)
    expected[3:, 2] = expected[3:, 1]
    np.testing.assert_allclose(held.columns(z, terms), expected)
    np.testing.assert_allclose(held.values(z)[0], expected)
