"""Every univariate family of PyMC and PreliZ agrees with its library's draws, or is refused."""

from importlib import import_module

import numpy as np
import pytest
from scipy import stats

import bayes_emul as be
from bayes_emul.data.laws import Named, as_distribution

GRID = np.linspace(0, 2, 21)
# The families that both libraries have, with arguments that both take.
COMMON = {
    "AsymmetricLaplace": {"kappa": 2, "mu": 1, "b": 3},
    "Bernoulli": {"p": 0.3},
    "Beta": {"alpha": 0.5, "beta": 3},
    "BetaBinomial": {"alpha": 2, "beta": 3, "n": 10},
    "Binomial": {"n": 12, "p": 0.3},
    "Categorical": {"p": [0.2, 0.5, 0.3]},
    "Cauchy": {"alpha": 1, "beta": 2},
    "ChiSquared": {"nu": 3},
    "DiscreteUniform": {"lower": -2, "upper": 6},
    "DiscreteWeibull": {"q": 0.8, "beta": 0.9},
    "ExGaussian": {"mu": 1, "sigma": 2, "nu": 3},
    "Exponential": {"lam": 4},
    "Gamma": {"alpha": 2, "beta": 4},
    "Geometric": {"p": 0.2},
    "Gumbel": {"mu": 1, "beta": 2},
    "HalfCauchy": {"beta": 2},
    "HalfNormal": {"sigma": 2},
    "HalfStudentT": {"nu": 3, "sigma": 2},
    "HyperGeometric": {"N": 30, "k": 10, "n": 8},
    "InverseGamma": {"alpha": 3, "beta": 0.2},
    "Kumaraswamy": {"a": 2, "b": 5},
    "Laplace": {"mu": 1, "b": 2},
    "LogNormal": {"mu": 1, "sigma": 0.5},
    "Logistic": {"mu": 1, "s": 2},
    "LogitNormal": {"mu": 1, "sigma": 0.5},
    "Moyal": {"mu": 1, "sigma": 2},
    "NegativeBinomial": {"mu": 4, "alpha": 2},
    "Normal": {"mu": 188_000, "tau": 1e-7},
    "Pareto": {"alpha": 3, "m": 2},
    "Poisson": {"mu": 4},
    "Rice": {"nu": 2, "sigma": 1.5},
    "SkewNormal": {"mu": 1, "sigma": 2, "alpha": 3},
    "SkewStudentT": {"mu": 1, "sigma": 2, "a": 3, "b": 5},
    "StudentT": {"nu": 3, "mu": 1, "sigma": 2},
    "Triangular": {"lower": 1, "c": 2, "upper": 5},
    "TruncatedNormal": {"mu": 0.1, "sigma": 0.2, "lower": 0},
    "Uniform": {"lower": 1, "upper": 3},
    "VonMises": {"mu": 0.5, "kappa": 2},
    "Wald": {"mu": 5, "lam": 50},
    "Weibull": {"alpha": 2, "beta": 3},
    "ZeroInflatedBinomial": {"psi": 0.6, "n": 12, "p": 0.4},
    "ZeroInflatedNegativeBinomial": {"psi": 0.6, "mu": 4, "alpha": 2},
    "ZeroInflatedPoisson": {"psi": 0.6, "mu": 4},
}
# A function of the library builds a law that has others inside it.
TABLE = {
    "pymc": COMMON
    | {
        "Censored": lambda pm: pm.Censored.dist(pm.Normal.dist(1, 2), lower=0, upper=3),
        "Censored counts": lambda pm: pm.Censored.dist(pm.Poisson.dist(4), lower=2, upper=6),
        "CustomDist": lambda pm: pm.CustomDist.dist(
            2.0, dist=lambda sd, size: pm.math.exp(pm.Normal.dist(0, sd, size=size))
        ),
        "DiracDelta": {"c": 2.5},
        "Flat": {},
        "Gamma vague": {"alpha": 0.001, "beta": 0.001},
        "HalfFlat": {},
        "HurdleGamma": {"psi": 0.6, "alpha": 2, "beta": 4},
        "HurdleLogNormal": {"psi": 0.6, "mu": 0, "sigma": 1},
        "HurdleNegativeBinomial": {"psi": 0.6, "mu": 4, "alpha": 2},
        "HurdlePoisson": {"psi": 0.6, "mu": 4},
        "Interpolated": {"x_points": GRID, "pdf_points": GRID * (2 - GRID)},
        "Mixture": lambda pm: pm.Mixture.dist(
            [0.3, 0.7], [pm.Uniform.dist(1, 2), pm.Uniform.dist(5, 6)]
        ),
        "Mixture positive": lambda pm: pm.Mixture.dist(
            [0.3, 0.7], [pm.Gamma.dist(50, 10), pm.LogNormal.dist(0, 1)]
        ),
        "Mixture Wald": lambda pm: pm.Mixture.dist(
            [0.3, 0.7], [pm.Wald.dist(mu=5, lam=50), pm.LogNormal.dist(0, 1)]
        ),
        "NormalMixture": {"w": [0.3, 0.7], "mu": [-3, 2], "sigma": [0.5, 1]},
        "OrderedLogistic": {"eta": 0.5, "cutpoints": np.array([-1.0, 1.0])},
        "OrderedProbit": {"eta": 0.5, "cutpoints": np.array([-1.0, 1.0])},
        "PolyaGamma": {"h": 1, "z": 0},
        "Truncated": lambda pm: pm.Truncated.dist(pm.Gamma.dist(2, 1), lower=1, upper=4),
        "Truncated counts": lambda pm: pm.Truncated.dist(pm.Poisson.dist(4), lower=2),
    },
    "preliz": COMMON
    | {
        "BetaPrime": {"alpha": 3, "beta": 5},
        "BetaScaled": {"alpha": 2, "beta": 3, "lower": -1, "upper": 4},
        "Censored": lambda pz: pz.Censored(pz.Gamma(2, 1), 1, 4),
        "Censored counts": lambda pz: pz.Censored(pz.Poisson(4), 2, 6),
        "Frechet": {"alpha": 3, "sigma": 2},
        "Hurdle": lambda pz: pz.Hurdle(pz.Gamma(2, 1), psi=0.6),
        "Hurdle counts": lambda pz: pz.Hurdle(pz.Poisson(4), psi=0.6),
        "LogLogistic": {"alpha": 2, "beta": 4},
        "Mixture": lambda pz: pz.Mixture([pz.Gamma(2, 1), pz.Gamma(90, 3)], [0.3, 0.7]),
        "Truncated": lambda pz: pz.Truncated(pz.Gamma(2, 1), 1, 4),
        "Truncated counts": lambda pz: pz.Truncated(pz.Poisson(4), 2, 9),
        "TruncatedNormal": COMMON["TruncatedNormal"] | {"upper": np.inf},
    },
}
# Some versions of PyMC cannot draw from these, or have no right distribution function for them.
MAY_BE_REFUSED = {
    "pymc": {
        "AsymmetricLaplace",
        "Flat",
        "HalfFlat",
        "Interpolated",
        "Mixture Wald",
        "PolyaGamma",
        "Rice",
        "VonMises",
    },
    "preliz": set(),
}
QUICK = {
    "pymc": {"BetaBinomial", "Censored", "HurdleGamma", "Mixture", "Wald", "Weibull"},
    "preliz": {"Hurdle"},
}
CASES = [
    pytest.param(library, row, marks=[] if row in QUICK[library] else [pytest.mark.slow])
    for library, rows in TABLE.items()
    for row in rows
]


def stated(library, row):
    module, entry = import_module(library), TABLE[library][row]
    if callable(entry):
        return entry(module)
    family = getattr(module, row.split()[0])
    return family.dist(**entry) if library == "pymc" else family(**entry)


def own_draws(library, spec, count):
    if library == "preliz":
        return spec.rvs(count, random_state=1)
    import pymc as pm
    from pymc.distributions.shape_utils import change_dist_size

    from bayes_emul.data.laws.from_pymc import _MODE

    return pm.draw(change_dist_size(spec, count), random_seed=1, mode=_MODE)


@pytest.mark.parametrize(("library", "row"), CASES)
def test_a_family_agrees_with_its_own_draws_or_is_refused(library, row):
    spec = stated(library, row)
    try:
        law = as_distribution(spec, "load")
    except be.DataError as error:
        assert row in MAY_BE_REFUSED[library], error
        assert "'load'" in str(error) and "scipy.stats" in str(error)
        return
    theirs = own_draws(library, spec, 100_000)
    with np.errstate(all="ignore"):
        ours = law.sample(100_000, np.random.default_rng(2))
    assert law.support[0] <= theirs.min() and theirs.max() <= law.support[1]
    assert law.discrete == (len(np.unique(theirs)) < 1000)
    # The libraries underflow and overflow at different points.
    samples = (np.clip(np.where(abs(s) < 1e-290, 0, s), -1e290, 1e290) for s in (ours, theirs))
    assert stats.ks_2samp(*samples, method="asymp").pvalue > 1e-5


@pytest.mark.parametrize("library", TABLE)
def test_the_table_has_every_univariate_family(library):
    module = import_module(library).distributions
    if library == "preliz":
        listed = module.all_continuous + module.all_discrete + module.all_modifiers
        families = {family.__name__ for family in listed}
    else:
        homes = ("continuous", "discrete", "mixture", "censored", "truncated")
        classes = [getattr(module, name) for name in module.__all__]
        families = {c.__name__ for c in classes if c.__module__.rpartition(".")[2] in homes}
    assert len(families) > 40 and families <= set(TABLE[library])


def test_a_wrong_conversion_is_refused(monkeypatch):
    from bayes_emul.data.laws import from_pymc

    monkeypatch.setitem(from_pymc._FAMILIES, "gamma", lambda a, s: Named("gamma", (a,), 0, 1.1 * s))
    with pytest.raises(be.DataError, match=r"'load'.*disagrees with PyMC's own draws"):
        as_distribution(stated("pymc", "Gamma"), "load")


def test_a_random_argument_is_refused_however_deep():
    import pymc as pm

    def vague():
        return pm.Gamma.dist(2, pm.HalfNormal.dist(1))

    for spec in (
        vague(),
        2 * vague(),
        pm.Truncated.dist(vague(), lower=1),
        pm.Censored.dist(vague(), lower=1, upper=None),
        pm.Censored.dist(pm.Normal.dist(), lower=pm.Normal.dist(), upper=None),
        pm.Mixture.dist([0.5, 0.5], [vague(), pm.Gamma.dist(2, 1)]),
        pm.Mixture.dist(pm.Dirichlet.dist([1, 1]), [pm.Gamma.dist(3, 1), pm.Gamma.dist(2, 1)]),
    ):
        with pytest.raises(be.DataError, match=r"'load' depends on another random variable"):
            as_distribution(spec, "load")


def test_invalid_arguments_are_refused_by_name():
    import pymc as pm

    for spec in (pm.Normal.dist(0, -1), pm.Weibull.dist(-1, 1), pm.Normal.dist([0, 1], 1)):
        with pytest.raises(be.DataError, match="'load'"):
            as_distribution(spec, "load")


@pytest.mark.parametrize(
    "row", ["HalfStudentT", "InverseGamma", "Weibull", "TruncatedNormal", "Mixture positive"]
)
def test_a_positive_law_can_be_the_prior_of_the_noise(row):
    spec = stated("pymc", row)
    assert as_distribution(spec, "noise_sd").support == pytest.approx((0, np.inf), abs=1e-12)
    be.Observations({"x": [1, 2, 3]}, [2.1, 3.9, 6.3], noise_sd=spec)


@pytest.mark.parametrize(
    ("library", "row", "atoms"),
    [
        ("pymc", "HurdleLogNormal", {0: 0.4}),
        ("pymc", "Censored", {0: stats.norm.cdf(-0.5), 3: stats.norm.sf(1)}),
        ("preliz", "Hurdle", {0: 0.4}),
    ],
)
def test_atoms_keep_their_probability(library, row, atoms):
    values, probabilities = as_distribution(stated(library, row), "load").nodes()
    for value, probability in atoms.items():
        assert probabilities[values == value].sum() == pytest.approx(probability, abs=1e-7)
