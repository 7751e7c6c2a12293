"""The sampler against enumeration, the prior and simulation-based calibration."""

import functools
import itertools
from dataclasses import replace

import jump_reference as reference
import numpy as np
import pytest
from scipy import stats

from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.adaptive.prior_draws import draw_basis_set
from bayes_emul.emulators.methods.adaptive.results import to_ensemble

PRIORS = ["flat", "learned"]
TERMS = reference.list_pool(2, 2)
SETS = np.array([s for s in itertools.product([False, True], repeat=5) if sum(s) <= 4])
RUNS = reference.make_runs(12, 2, lambda a, b: a + 0.6 * a * b + 0.4 * b**2, 0.3)


def small_sampler(prior, runs=RUNS, degree=2, **settings):
    settings = {"max_terms": 4, "mean_terms": 2.0} | settings
    method = AdaptiveChaos(max_degree=degree, max_total_degree=degree, prior=prior, **settings)
    return method.sampler(runs)


@functools.cache
def enumerated(prior):
    """Each set's posterior probability, and the Monte Carlo error of that."""
    rng = np.random.default_rng(0)
    joint = reference.evidences(SETS, TERMS, RUNS, prior, rng)
    joint *= reference.set_priors(SETS, TERMS, prior, 2.0, rng)[:, None]
    chances = joint.sum(axis=1) / joint.sum()
    influence = (joint - chances[:, None] * joint.sum(axis=0)) / joint.sum()
    return chances, np.sqrt((influence**2).sum(axis=1)) + 0.005 * chances


def distance_from_sets(sampler, chances, error):
    active = reference.inclusions(reference.sample(sampler, 6000), TERMS)
    common = chances > 0.005
    visits = (active[:, :, None] == SETS[common]).all(axis=3)
    return reference.standard_errors_off(visits, chances[common], error[common]).max()


@pytest.mark.parametrize("prior", PRIORS)
def test_matches_enumeration_unless_the_ratio_is_wrong(prior):
    sampler = small_sampler(prior)
    assert distance_from_sets(sampler, *enumerated(prior)) < 4
    assert distance_from_sets(reference.broken(sampler), *enumerated(prior)) > 6


def without_data(sampler):
    return replace(sampler, z=sampler.z[:0], y=sampler.y[:0])


@pytest.mark.parametrize("prior", PRIORS)
def test_returns_the_prior_without_data_unless_the_ratio_is_wrong(prior):
    chances = reference.set_priors(SETS, TERMS, prior, 2.0, np.random.default_rng(0))
    sampler = without_data(small_sampler(prior, nugget=1.0))
    assert distance_from_sets(sampler, chances, 0.005 * chances) < 4
    assert distance_from_sets(reference.broken(sampler), chances, 0.005 * chances) > 6


@pytest.mark.parametrize("prior", PRIORS)
def test_jumps_agree_with_direct_prior_draws_in_a_pool_with_every_kind_of_step(prior):
    runs = reference.make_runs(40, 4, lambda *x: x[0] * x[1], 0.1)
    with_data = small_sampler(prior, runs, 6, nugget=1.0, max_terms=8, max_interaction=3)
    rng = np.random.default_rng(0)
    # Hints that warm-up took from real data must not move the target either.
    state = with_data.start(rng)
    with_data.advance(state, rng, 0, 11, 11)
    assert state["hints"].any()
    state = {key: value for key, value in state.items() if key[0] != "_"}
    state |= {"root_weights": np.ones(0), "residuals": np.ones(0)}
    record = without_data(with_data).advance(state, rng, 11, 12_000, 11)

    def features(terms):
        hinted = np.isin(with_data.hashes(terms), with_data.hashes(state["hints"]))
        degrees = (terms % 256).sum(axis=1)
        return [
            len(terms) > 1,
            len(terms) > 3,
            (degrees > 3).any(),
            (terms[:, 2] > 0).any(),
            hinted.any(),
        ]

    pairs = zip(record["terms"][200:], record["sizes"][200:], strict=True)
    sampled = np.array([[features(terms[1:size]) for terms, size in pairs]])
    direct = [features(draw_basis_set(with_data.model, 8, rng).terms) for _ in range(4000)]
    expected = np.mean(direct, axis=0)
    error = np.sqrt(expected * (1 - expected) / len(direct))
    assert reference.standard_errors_off(sampled, expected, error).max() < 4


def calibration_p_value(prior, noise, replications, wrong=False):
    """The least p-value for uniform ranks of k, the noise variance and a prediction."""
    rng, terms = np.random.default_rng(5), reference.list_pool(2, 3)
    runs = reference.make_runs(15, 2, np.add, 0)
    sampler = small_sampler(prior, runs, 3, noise=noise, max_terms=6)
    model = sampler.model._replace(noise_shape=3.0, noise_rate=0.3, noise_top=np.inf)
    new = np.array([[0.9, -1.2]])
    columns = reference.legendre_columns(np.vstack([runs.z, new]), terms)
    ranks = []
    while len(ranks) < replications:
        if prior == "flat":
            counts = np.bincount(
                rng.permutation(len(terms))[: rng.poisson(2.0)], minlength=len(terms)
            )
        else:
            counts = rng.poisson(reference.draw_odds(terms, 1, rng)[0])
        if counts.max() > 1 or counts.sum() > 6:
            continue
        sds = np.sqrt(reference.draw_variances(terms, prior, 1, rng)[0])
        truth = rng.normal(0, np.sqrt(10)) + columns @ (counts * rng.normal(0, sds))
        variance = 0.3 / rng.gamma(3)
        errors = rng.standard_t(4, 15) if noise == "student" else rng.standard_normal(15)
        fitted = replace(sampler, model=model, y=truth[:-1] + np.sqrt(variance) * errors, rounds=4)
        fitted = reference.broken(fitted) if wrong else fitted
        record = reference.sample(fitted, 19, chains=1, warmup=20, seed=len(ranks))
        ensemble = to_ensemble(fitted, record)
        predictions = ensemble.matrix @ ensemble.basis.columns(new, ensemble.terms)[:, 0]
        sizes = record["sizes"][0] - 1 + rng.random(19)
        drawn = np.column_stack([sizes, ensemble.nuggets, predictions])
        ranks.append((drawn < [counts.sum() + rng.random(), variance, truth[-1]]).sum(axis=0))
    bins = np.array(ranks).T // 4
    return min(stats.chisquare(np.bincount(column, minlength=5)).pvalue for column in bins)


@pytest.mark.parametrize(
    ("prior", "noise"), [("flat", "gaussian"), ("learned", "gaussian"), ("learned", "student")]
)
def test_simulation_based_calibration(prior, noise):
    assert calibration_p_value(prior, noise, 400) > 1e-3


@pytest.mark.parametrize("prior", PRIORS)
def test_simulation_based_calibration_fails_with_a_wrong_ratio(prior):
    assert calibration_p_value(prior, "gaussian", 600, wrong=True) < 1e-4
