import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes_emul as be
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Categorical, as_distribution

LEVELS = np.array([0.001, 0.1, 0.37, 0.9, 0.999])


class Ramp(stats.rv_continuous):
    def _cdf(self, x):
        return x**2

    def _ppf(self, q):
        return np.sqrt(q)


def assert_same_law(spec, reference):
    law = as_distribution(spec, "a")
    assert law.discrete == hasattr(reference.dist, "pmf")
    np.testing.assert_allclose(law.ppf(LEVELS), reference.ppf(LEVELS), rtol=1e-6, atol=1e-9)
    values = reference.ppf(LEVELS)
    np.testing.assert_allclose(law.cdf(values), reference.cdf(values), rtol=1e-5)
    nodes, weights = law.nodes()
    assert weights @ nodes == pytest.approx(reference.mean(), rel=1e-5, abs=1e-7)


@pytest.mark.parametrize(
    ("spec", "reference"),
    [
        ((1, 3), stats.uniform(1, 2)),
        (stats.gamma(a=2, scale=3), stats.gamma(2, 0, 3)),
        (stats.poisson(4, loc=2), stats.poisson(4, 2)),
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
        (stats.Uniform(a=1, b=3), stats.uniform(1, 2)),
        (2 * stats.Normal() + 1, stats.norm(1, 2)),
        (stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2)),
        (stats.make_distribution(stats.weibull_min)(c=2), stats.weibull_min(2)),
        (Ramp(a=0, b=1)(), stats.beta(2, 1)),
        (stats.rv_discrete(values=([0, 1], [0.7, 0.3])), stats.bernoulli(0.3)),
    ],
)
def test_scipy_laws_convert(spec, reference):
    assert_same_law(spec, reference)


def test_pymc_laws_convert():
    import pymc as pm

    for spec, reference in [
        (pm.Normal.dist(1, 2), stats.norm(1, 2)),
        (pm.Uniform.dist(1, 3), stats.uniform(1, 2)),
        (pm.LogNormal.dist(1, 0.5), stats.lognorm(0.5, scale=np.e)),
        (pm.HalfNormal.dist(2), stats.halfnorm(0, 2)),
        (pm.Beta.dist(2, 3), stats.beta(2, 3)),
        (pm.Gamma.dist(2, 4), stats.gamma(2, scale=0.25)),
        (pm.Exponential.dist(4), stats.expon(scale=0.25)),
        (pm.Poisson.dist(4), stats.poisson(4)),
        (pm.Binomial.dist(5, 0.3), stats.binom(5, 0.3)),
        (pm.Weibull.dist(2, 3), stats.weibull_min(2, scale=3)),
        (pm.TruncatedNormal.dist(0, 1, lower=-1, upper=2), stats.truncnorm(-1, 2)),
        (pm.DiscreteUniform.dist(1, 6), stats.randint(1, 7)),
    ]:
        assert_same_law(spec, reference)
    with pytest.raises(DataError, match="another random variable"):
        as_distribution(pm.Normal.dist(pm.Normal.dist(), 1), "a")


def test_preliz_laws_convert():
    import preliz as pz

    for spec, reference in [
        (pz.Normal(1, 2), stats.norm(1, 2)),
        (pz.Normal(1, tau=0.25), stats.norm(1, 2)),
        (pz.Gamma(2, 4), stats.gamma(2, scale=0.25)),
        (pz.Poisson(4), stats.poisson(4)),
        (pz.DiscreteUniform(1, 6), stats.randint(1, 7)),
    ]:
        assert_same_law(spec, reference)


def test_a_list_shows_both_spellings():
    with pytest.raises(DataError, match=r"'tuning'.*\(0.8, 8.0\).*Categorical\(\[0.8, 8.0\]\)"):
        as_distribution([0.8, 8.0], "tuning")


@pytest.mark.parametrize(
    "spec",
    [(3, 1), (0, np.inf), ("a", "b"), 4.0, stats.norm, stats.norm(0, -1), stats.norm([0, 1], 1)],
)
def test_what_is_no_law_is_refused_by_name(spec):
    with pytest.raises(DataError, match="'load'"):
        as_distribution(spec, "load")


@pytest.mark.parametrize("arguments", [(["a", "a"],), ("ab",), (["a", "b"], [1, 0])])
def test_bad_levels_are_refused(arguments):
    with pytest.raises(DataError):
        Categorical(*arguments)


@given(st.floats(-6, 6), st.sampled_from([stats.gamma(3), stats.t(3), stats.lognorm(1)]))
def test_normal_scores_round_trip(score, spec):
    law = as_distribution(spec, "a")
    assert law.to_normal(law.from_normal(score)) == pytest.approx(score, abs=1e-6)


class Hurdle(stats.rv_continuous):
    """0 with probability 0.4, and otherwise lognormal."""

    def _cdf(self, x):
        return 0.4 + 0.6 * stats.lognorm.cdf(x, 0.5)

    def _ppf(self, q):
        return stats.lognorm.ppf(np.maximum(q - 0.4, 0) / 0.6, 0.5)


def test_an_atom_is_a_step_of_the_distribution_function():
    law = as_distribution(Hurdle(a=0)(), "a")
    assert law.mixed and not law.discrete
    np.testing.assert_allclose(law.cdf([-1e-9, 0, 1]), [0, 0.4, 0.7], atol=1e-5)
    np.testing.assert_allclose(law.ppf([0, 0.399, 0.7]), [0, 0, 1], rtol=1e-6)


def test_an_input_keeps_its_atom():
    inputs = {"rain": Hurdle(a=0)()}
    runs = be.design(inputs, 20, seed=1)
    assert (runs["rain"] == 0).sum() == 8
    method = be.PolynomialChaos(degree=2)
    emulator = be.emulate(runs, runs["rain"] ** 2, inputs=inputs, method=method)
    assert emulator.moments()["estimate"].iloc[0] == pytest.approx(0.6 * np.exp(0.5), rel=1e-4)


def test_a_prior_keeps_its_atom():
    field = be.Observations(None, [0.5], sd=0.5)
    model = be.Calibration(lambda rain: rain, field, {"rain": Hurdle(a=0)()}, discrepancy=None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", be.ModelWarning)
        draws = model.sample(seed=1, draws=1000, workers=1).draws["rain"]
    likelihood = stats.norm(0.5, 0.5).pdf
    dry, wet = 0.4 * likelihood(0), 0.6 * stats.lognorm(0.5).expect(likelihood)
    assert np.mean(draws == 0) == pytest.approx(dry / (dry + wet), abs=0.05)
