"""The sampler of normal scores, on posteriors that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.running.diagnostics import _ess, _split, ess_bulk, rhat
from bayes_emul.mcmc.running.driver import run_chains
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers import moves as moves_module
from bayes_emul.mcmc.samplers.moves import Moves, Walkers
from bayes_emul.mcmc.samplers.proposal import Components, Proposal
from bayes_emul.mcmc.samplers.sampler import ScoreSampler, sample_target
from bayes_emul.mcmc.samplers.target import Target
from bayes_emul.mcmc.samplers.warm_up import warm_up

MOVES = ["jump", "drift", "hop", "leap", "hop together"]


class Batched(Target):
    def __init__(self, function, size):
        self.function, self.size = function, size

    def log_likelihood(self, u):
        return self.function(u)


class Linear(Target):
    """Two observations, each the sum of a shared score and its own: a Gaussian posterior."""

    size, blocks = 3, (np.array([1]), np.array([2]))
    design, y, sd = np.array([[1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]), np.array([1.5, -0.5]), 0.5

    def block_log_likelihoods(self, u):
        return -0.5 * ((u @ self.design.T - self.y) / self.sd) ** 2

    def log_likelihood(self, u):
        return self.block_log_likelihoods(u).sum(axis=1)

    def exact(self):
        covariance = np.linalg.inv(np.eye(3) + self.design.T @ self.design / self.sd**2)
        return covariance @ (self.design.T @ self.y / self.sd**2), covariance


def least_p_value_after(move):
    """Start at exact draws and move with a poor proposal. The draws must stay exact."""
    rng, target = np.random.default_rng(0), Linear()
    target.independent_blocks = move == "hop together"
    mean, covariance = target.exact()
    poor = Components(
        np.array([0.3, 0.7]), rng.normal(0.4, 0.3, (2, 3)), np.eye(3) * [[[0.5]], [[0.9]]]
    )
    moves = Moves(target, Proposal(poor), {"drift": 0.4, "leap": 0.7})
    start = rng.multivariate_normal(mean, covariance, 4000)
    walkers = Walkers.at(target, start)
    for _ in range(16):
        walkers, _ = getattr(moves, move.split()[0])(walkers, rng)
    assert np.any(walkers.u != start, axis=1).mean() > 0.5
    np.testing.assert_allclose(walkers.log_likelihood, target.log_likelihood(walkers.u))
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (walkers.u - mean).T)
    return min(stats.kstest(scores, "norm").pvalue for scores in whitened)


@pytest.mark.parametrize("move", MOVES)
def test_each_move_leaves_the_posterior_invariant(move):
    assert least_p_value_after(move) > 1e-3


@pytest.mark.parametrize("move", MOVES)
def test_a_wrong_acceptance_ratio_fails_that_check(move, monkeypatch):
    right = moves_module.accepts
    monkeypatch.setattr(moves_module, "accepts", lambda ratio, rng: right(0.5 * ratio, rng))
    assert least_p_value_after(move) < 1e-3


@pytest.mark.parametrize("power", [moves_module._RESCUE_POWER, "left out of the ratio"])
def test_rescues_leave_the_posterior_invariant_only_with_their_chance_in_the_ratio(
    power, monkeypatch
):
    rng, target = np.random.default_rng(0), Batched(lambda u: np.zeros(len(u)), 1)
    narrow = Proposal(Components(np.ones(1), np.zeros((1, 1)), np.full((1, 1, 1), 0.5)))
    walkers = Walkers.at(target, rng.standard_normal((800, 1)))
    weights = Moves(target, narrow, {}).log_weight(walkers)
    moves = Moves(target, narrow, {"drift": 0.6, "rescue": np.quantile(weights, 0.7)})
    if isinstance(power, str):
        right = Moves._log_chance
        monkeypatch.setattr(
            Moves, "_log_chance", lambda self, w: right(self, w) * (np.ndim(w) == 0)
        )
    u = np.array([moves.rescues(walkers.take([k]), w, 8, rng)[0].u for k, w in enumerate(weights)])
    assert np.mean(u.ravel() != walkers.u.ravel()) > 0.3
    assert (stats.kstest(np.abs(u.ravel()), "halfnorm").pvalue > 1e-3) != isinstance(power, str)


def run(function, size, draws=500):
    execution = Execution.create(1, workers=1)
    return sample_target(Batched(function, size), execution, draws=draws).draws["u"]


def test_with_the_likelihood_off_the_prior_comes_back():
    u = run(lambda u: np.zeros(len(u)), 2)
    assert stats.kstest(u[:, ::3].ravel(), "norm").pvalue > 1e-3


@pytest.mark.parametrize(("centre", "sd"), [(0.2, 1e-7), (25.0, 0.1)])
def test_a_posterior_far_tighter_than_the_prior_or_deep_in_its_tail(centre, sd):
    u = run(lambda u: -0.5 * ((u[:, 0] - centre) / sd) ** 2, 1)[..., 0]
    mean, spread = centre / (1 + sd**2), sd / np.sqrt(1 + sd**2)
    error = 1 / np.sqrt(ess_bulk(u))
    assert abs(u.mean() - mean) < 4 * error * spread
    assert abs(u.std() / spread - 1) < 4 * error


def test_each_chain_gives_separated_modes_their_own_masses():
    def two_peaks(u):
        narrow = stats.norm.logpdf(u, 1.0, 0.01).sum(axis=1) + np.log(0.2)
        wide = stats.norm.logpdf(u, -1.0, 0.04).sum(axis=1) + np.log(0.8)
        return np.logaddexp(narrow, wide) + 0.5 * np.sum(u**2, axis=1)

    for chain in run(two_peaks, 2)[..., 0] > 0:
        assert abs(chain.mean() - 0.2) < 4 * np.sqrt(0.16 / ess_bulk(chain[None]))


def test_a_thin_ring_is_covered_evenly():
    u = run(lambda u: -0.5 * ((np.sum(u**2, axis=1) - 1) / 0.02) ** 2, 2)
    assert rhat(u).max() < 1.02
    angles = np.arctan2(u[:, ::5, 1], u[:, ::5, 0]).ravel()
    assert stats.kstest(angles, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


def sampler_with(**repeats):
    tunings = warm_up(Linear(), Execution.create(2))
    return ScoreSampler(
        Linear(),
        [
            replace(each, repeats=repeats, steps=each.steps | {"rescue": each.steps["rescue"] - 2})
            for each in tunings
        ],
    )


@pytest.mark.parametrize("repeats", [{"rescue": 16}, {"drift": 3}, {"hop": 1, "leap": 1}], ids=str)
def test_chains_of_each_kind_of_sweep_are_exact(repeats):
    sampler, execution = sampler_with(jump=1, **repeats), Execution.create(0, workers=1)
    u = run_chains(sampler, execution, chains=4, warmup=50, draws=300).draws["u"]
    mean, covariance = Linear().exact()
    errors = np.sqrt(np.diag(covariance) / ess_bulk(u))
    assert np.all(np.abs(u.mean(axis=(0, 1)) - mean) < 4 * errors)
    assert np.all(
        np.abs(u.var(axis=(0, 1)) / np.diag(covariance) - 1) < 4 * np.sqrt(2 / ess_bulk(u))
    )


@pytest.mark.slow
@pytest.mark.routine
def test_the_scatter_of_means_over_seeds_is_the_reported_monte_carlo_error():
    def banana(u):
        return -0.5 * ((u[:, 1] - u[:, 0] ** 2 + 1) / 0.1) ** 2 + np.log(1.2 + np.sin(3 * u[:, 0]))

    runs = [
        sample_target(Batched(banana, 2), Execution.create(seed, workers=1), draws=250)
        for seed in range(120)
    ]
    u = np.array([each.draws["u"] for each in runs])
    # The error of a mean follows the effective size of the draws themselves, not of their ranks.
    sizes = [[_ess(_split(own[..., j])) for j in range(2)] for own in u]
    reported = np.sqrt(np.mean(u.var(axis=(1, 2)) / sizes, axis=0))
    # With 120 seeds, a standard deviation is known to 6.5%.
    np.testing.assert_allclose(u.mean(axis=(1, 2)).std(axis=0, ddof=1), reported, rtol=0.2)


def test_the_draws_do_not_depend_on_how_the_sweeps_are_split():
    sampler, records = sampler_with(jump=2, drift=3, hop=1), []
    for counts in ([130], [1, 48, 2, 79]):
        rng = np.random.default_rng(3)
        state, firsts = sampler.start(rng), np.cumsum([0, *counts])
        parts = [sampler.advance(state, rng, f, n, 0) for f, n in zip(firsts, counts, strict=False)]
        records.append(np.concatenate([part["u"] for part in parts]))
    np.testing.assert_array_equal(*records)


def test_a_likelihood_that_is_nowhere_positive_is_an_error():
    with pytest.raises(DataError, match="zero at every point"):
        sample_target(Batched(lambda u: np.full(len(u), -np.inf), 1), Execution.create(0))
