"""The tempered sampler, on posteriors that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.running.diagnostics import convergence_notes, convergence_table, ess_bulk, rhat
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers import moves as moves_module
from bayes_emul.mcmc.samplers.moves import Moves
from bayes_emul.mcmc.samplers.proposal import fit_proposal
from bayes_emul.mcmc.samplers.target import FunctionTarget, Target
from bayes_emul.mcmc.samplers.tempered import sample_target, tuned_sampler, warm_up

MOVES = ["jump", "drift", "shift", "hop", "leap", "hop together"]


class Batched(Target):
    point_cost = 60.0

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

    def exact(self, power):
        covariance = np.linalg.inv(np.eye(3) + power * self.design.T @ self.design / self.sd**2)
        return covariance @ (power * self.design.T @ self.y / self.sd**2), covariance


def least_p_value_after(move, power=0.7):
    """Start at exact draws and move with a poor proposal. The draws must stay exact."""
    rng, target = np.random.default_rng(0), Linear()
    target.independent_blocks = move == "hop together"
    mean, covariance = target.exact(power)
    proposal = fit_proposal(rng.normal(0.4, 0.8, (400, 3)), (), rng)
    moves = Moves(target, proposal, {"drift": 0.4, "shift": 1.0, "leap": 0.9}, power)
    start = rng.multivariate_normal(mean, covariance, 4000)
    walkers = moves.evaluate(start)
    for _ in range(8):
        walkers, _ = getattr(moves, move.split()[0])(walkers, rng)
    assert np.any(walkers.u != start, axis=1).mean() > 0.5
    np.testing.assert_allclose(walkers.log_likelihood, target.log_likelihood(walkers.u))
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (walkers.u - mean).T)
    return min(stats.kstest(scores, "norm").pvalue for scores in whitened)


@pytest.mark.parametrize("move", MOVES)
def test_each_move_leaves_the_tempered_posterior_invariant(move):
    assert least_p_value_after(move) > 1e-3


@pytest.mark.parametrize("move", MOVES)
def test_a_wrong_acceptance_ratio_fails_that_check(move, monkeypatch):
    right = moves_module.accepts
    monkeypatch.setattr(moves_module, "accepts", lambda ratio, rng: right(0.5 * ratio, rng))
    assert least_p_value_after(move) < 1e-3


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


def sampler_with(walkers):
    tuning = warm_up(Linear(), Execution.create(2)).tuning
    repeats = {"jump": 1, "drift": 2.5, "shift": 1, "hop": 0.5, "leap": 0.5}
    return tuned_sampler(Linear(), replace(tuning, walkers=walkers, repeats=repeats))


@pytest.mark.parametrize("walkers", [1, 16])
def test_chains_of_all_the_moves_are_exact(walkers):
    u = sampler_with(walkers).run(Execution.create(0, workers=1), 4, 300).draws["u"]
    mean, covariance = Linear().exact(1.0)
    errors = np.sqrt(np.diag(covariance) / ess_bulk(u))
    assert np.all(np.abs(u.mean(axis=(0, 1)) - mean) < 4 * errors)
    assert np.all(
        np.abs(u.var(axis=(0, 1)) / np.diag(covariance) - 1) < 4 * np.sqrt(2 / ess_bulk(u))
    )


def test_a_team_whose_walkers_never_move_fails_the_convergence_check():
    sampler = sampler_with(16)
    stuck = tuned_sampler(Linear(), replace(sampler.tuning, repeats={}))
    for seed in range(10):
        u = stuck.run(Execution.create(seed, workers=1), 4, 2000).draws["u"]
        assert convergence_notes(convergence_table({"u": u}), "")


@pytest.mark.parametrize("walkers", [1, 16])
def test_the_draws_do_not_depend_on_how_the_sweeps_are_split(walkers):
    sampler, records = sampler_with(walkers), []
    for counts in ([130], [1, 48, 2, 79]):
        rng = np.random.default_rng(3)
        state, firsts = sampler.start(rng), np.cumsum([0, *counts])
        parts = [sampler.advance(state, rng, f, n, 0) for f, n in zip(firsts, counts, strict=False)]
        records.append(np.concatenate([part["u"] for part in parts]))
    np.testing.assert_array_equal(*records)


def test_a_likelihood_that_is_nowhere_positive_is_an_error():
    with pytest.raises(DataError, match="zero at every point"):
        sample_target(FunctionTarget(lambda u: np.nan, 1, point_cost=1e4), Execution.create(0))
