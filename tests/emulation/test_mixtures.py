import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from bayes_emul._numerics.mixture import Mixture

LEVELS = np.array([1e-4, 0.05, 0.3, 0.5, 0.95, 0.999])


def random_mixture(seed, components, points=4, scale=1.0):
    rng = np.random.default_rng(seed)
    return Mixture(
        rng.dirichlet(np.ones(components)),
        rng.normal(size=(components, points)),
        scale * rng.lognormal(size=(components, points)),
        rng.choice([3.0, 7.5, np.inf], components),
    )


def reference(mixture, name, values):
    law = stats.t(mixture.dof[:, None], mixture.means, mixture.scales)
    return mixture.weights @ getattr(law, name)(values)


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([1e-4, 0.05, 1.0, 30.0]))
def test_quantiles_invert_scipys_distribution_function(seed, components, scale):
    mixture = random_mixture(seed, components, scale=scale)
    for level, values in zip(LEVELS, mixture.quantiles(LEVELS), strict=True):
        np.testing.assert_allclose(reference(mixture, "cdf", values), level, atol=1e-7)
        np.testing.assert_allclose(mixture.cdf(values), level, atol=1e-7)


@given(st.integers(0, 10**6), st.sampled_from([1e-13, 1e11]))
def test_quantiles_follow_a_change_of_units(seed, factor):
    mixture = random_mixture(seed, 5)
    moved = mixture.affine(3 * factor, -factor).quantiles(1 - LEVELS)
    np.testing.assert_allclose(moved / factor, 3 - mixture.quantiles(LEVELS), rtol=1e-5, atol=1e-5)


def test_point_masses_give_order_statistics():
    atoms = np.random.default_rng(0).normal(size=(101, 3))
    mixture = Mixture(np.full(101, 1 / 101), atoms, np.zeros_like(atoms), np.full(101, 4.0))
    expected = np.quantile(atoms, [0.05, 0.5, 0.9], axis=0, method="inverted_cdf")
    np.testing.assert_allclose(mixture.quantiles([0.05, 0.5, 0.9]), expected, atol=1e-9)


def test_density_and_variance_match_scipy():
    mixture, values = random_mixture(1, 6), np.array([-1.0, 0.0, 0.3, 8.0])
    density = reference(mixture, "pdf", values)
    np.testing.assert_allclose(mixture.log_density(values), np.log(density), rtol=1e-9)
    square = reference(mixture, "moment", 2)
    np.testing.assert_allclose(mixture.variance, square - mixture.mean**2)
    np.testing.assert_allclose(mixture.widened(2).variance, 4 * mixture.variance)


@pytest.mark.parametrize(
    "mixture", [random_mixture(2, 4, 1), Mixture.gaussian(np.array([0.3]), np.array([4.0]))]
)
@pytest.mark.parametrize("value", [0.1, 25.0])
def test_crps_matches_its_definition(mixture, value):
    below = integrate.quad(lambda x: mixture.cdf(x)[0] ** 2, -np.inf, value)[0]
    above = integrate.quad(lambda x: (1 - mixture.cdf(x)[0]) ** 2, value, np.inf)[0]
    assert mixture.crps(np.array([value]))[0] == pytest.approx(below + above, rel=1e-3)
