"""Joint laws, against scipy's draws and known conditional laws."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayes_emul as be
from bayes_emul.data.laws import Copula, as_joint
from bayes_emul.data.laws.copulas import MixtureCopula
from bayes_emul.data.laws.joint import Combinations

NAMES = ("a", "b", "c")
NORMAL = stats.multivariate_normal([1, -2, 0], [[1, 0.6, -1], [0.6, 4, 0], [-1, 0, 9]])
DIRICHLET = stats.dirichlet([0.7, 2, 5])
COUNT = 20_000


def sample(law, count=COUNT, seed=0):
    return law.from_normal(np.random.default_rng(seed).standard_normal((count, law.dimension)))


def distance(one, other):
    """The largest Kolmogorov distance along the axes and some random directions."""
    size = one.shape[1]
    directions = np.hstack([np.eye(size), np.random.default_rng(0).normal(size=(size, 8))])
    directions /= other.std(axis=0)[:, None]
    return stats.ks_2samp(one @ directions, other @ directions, method="asymp").statistic.max()


@pytest.mark.parametrize("law", [NORMAL, DIRICHLET])
def test_scipys_laws_agree_with_its_draws(law):
    theirs = law.rvs(COUNT, random_state=1)
    assert distance(sample(as_joint(law, NAMES)), theirs) < 0.02
    assert distance(np.random.default_rng(0).permuted(theirs, axis=0), theirs) > 0.04
    assert distance(be.design({NAMES: law}, 1024, kind="sobol", seed=1).to_numpy(), theirs) < 0.03


def test_a_copula_has_its_margins_and_its_correlation():
    margins = [stats.gamma(2), stats.uniform(3, 1)]
    values = sample(Copula([margins[0], (3, 4)], -0.7))
    scores = [stats.norm.ppf(law.cdf(v)) for law, v in zip(margins, values.T, strict=True)]
    np.testing.assert_allclose(np.cov(scores), [[1, -0.7], [-0.7, 1]], atol=0.03)
    same = sample(Copula([(0, 1), (0, 2)], 1.0))
    np.testing.assert_allclose(2 * same[:, 0], same[:, 1], atol=1e-4)


def awkward_draws(shape, count, seed):
    rng = np.random.default_rng(seed)
    u, v = rng.standard_normal((2, count))
    side = rng.random(count) < 0.3
    return {
        "skewed": np.column_stack([np.exp(u), np.exp(0.9 * u + 0.3 * v)]),
        "banana": np.column_stack([u, u**2 + 0.3 * v]),
        "two modes": np.column_stack([u + 12 * side, v - 12 * side]),
    }[shape]


@pytest.mark.parametrize("shape", ["skewed", "banana", "two modes"])
def test_a_table_of_draws_gives_more_of_the_same(shape):
    table = pd.DataFrame(awkward_draws(shape, 2000, 0), columns=["a", "b"]).assign(chain=0)
    values = sample(as_joint(table, ("b", "a")))[:, ::-1]
    assert distance(values, awkward_draws(shape, COUNT, 1)) < 0.04
    a, b = values.T
    strays = {"skewed": b <= 0, "banana": abs(b - a**2) > 1.5, "two modes": abs(a + b) > 7}
    assert strays[shape].mean() < 0.02


def test_draws_may_be_a_posteriors_group_or_one_column():
    draws = np.random.default_rng(0).lognormal(size=(2, 4, 100))
    group = xr.Dataset(
        {name: (("chain", "draw"), each) for name, each in zip("ab", draws, strict=True)}
    )
    x = be.design({("a", "b"): group, "c": pd.Series(draws[0].ravel())}, 200, seed=1)
    np.testing.assert_allclose(x.median(), np.median(draws[[0, 1, 0]], axis=(1, 2)), rtol=0.06)


def two_gaussians():
    covariances = np.array([NORMAL.cov / 9, 0.2 * np.eye(3)])
    margins = Copula([(0, 1), stats.gamma(3), stats.poisson(4)], 0).margins
    means = np.array([[0.0, 0, 0], [1, -1, 2]])
    return MixtureCopula(margins, np.array([0.6, 0.4]), means, covariances)


LAWS = {
    "normal": lambda: as_joint(NORMAL, NAMES),
    "dirichlet": lambda: as_joint(DIRICHLET, NAMES),
    "mixture": two_gaussians,
    "combinations": lambda: Combinations(
        np.array([[0.0, 0, 1], [0, 1, 1], [1, 1, 1], [2, 0, 3]]), np.array([0.1, 0.2, 0.3, 0.4])
    ),
}


@pytest.mark.parametrize("kind", LAWS)
def test_redrawing_some_values_given_the_others_keeps_the_law(kind):
    law, rng = LAWS[kind](), np.random.default_rng(1)
    values, reference = sample(law), sample(law, seed=2)
    order = np.argsort(rng.random(values.shape), axis=1)
    drawn = law.redrawn(values, order, np.arange(4), rng.standard_normal(values.shape), rng)
    assert max(distance(each, reference) for each in drawn) < 0.025
    assert np.abs(np.corrcoef(drawn[0].T, values.T)[:3, 3:]).max() < 0.03
    first = order[:, :1]
    assert np.array_equal(*(np.take_along_axis(each, first, 1) for each in (drawn[1], values)))
    assert np.array_equal(drawn[3], values)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda: {("a", "b"): NORMAL}, "3 values for 2 names"),
        (lambda: {"a": NORMAL}, "tuple of names"),
        (lambda: {("a", "b"): (0, 1)}, "takes scipy.stats.multivariate_normal"),
        (lambda: {NAMES: NORMAL, "b": (0, 1)}, "'b' is given two laws"),
        (lambda: {NAMES: Copula([(0, 1)] * 3, -0.9)}, "not positive"),
        (lambda: {NAMES: Copula([(0, 1)] * 3, NORMAL.cov)}, "ones on its diagonal"),
        (lambda: {NAMES: pd.DataFrame({"a": range(30), "b": 1})}, "'c' is missing"),
        (lambda: {NAMES: np.ones((5, 3))}, "Add draws"),
        (lambda: {("a", "b"): pd.DataFrame({"a": [1, np.nan] * 20, "b": 1})}, "'a'.*rows 1, 3"),
    ],
)
def test_a_wrong_statement_is_refused(inputs, message):
    with pytest.raises(be.DataError, match=message):
        be.design(inputs(), 5)
