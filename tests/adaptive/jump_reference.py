"""The adaptive chaos model again, in plain dense numpy, as the tests' independent reference."""

import itertools
from dataclasses import fields

import numpy as np
from scipy import special

from bayes_emul.basis.pool import to_dense
from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.methods.adaptive.sampler import JumpSampler
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.mcmc.running.diagnostics import ess_bulk
from bayes_emul.mcmc.running.driver import run_chains
from bayes_emul.mcmc.running.execution import Execution


def make_runs(count, inputs, function, noise, seed=0):
    rng = np.random.default_rng(seed)
    space = InputSpace.from_laws({f"x{j + 1}": (-1, 1) for j in range(inputs)})
    x = rng.uniform(-1, 1, (count, inputs))
    y = function(*x.T) + noise * rng.standard_normal(count)
    return Runs(space, space.standardise(x), y, 1.0, np.arange(count), False)


def legendre_columns(z, terms):
    """(rows, terms) orthonormal Legendre products."""
    values = special.eval_legendre(terms[None], z[:, None] / np.sqrt(3)) * np.sqrt(2 * terms + 1)
    return values.prod(axis=2)


def list_pool(inputs, degree):
    terms = np.array(list(itertools.product(range(degree + 1), repeat=inputs)))
    return terms[(terms.sum(axis=1) > 0) & (terms.sum(axis=1) <= degree)]


def draw_odds(terms, count, rng):
    """(count, terms) odds of the learned prior, before any set is rejected."""
    inputs = terms.shape[1]
    log_eta = rng.normal(-np.log(inputs), 1.5, (count, inputs))
    log_rho = special.log_expit(rng.normal(0, 1, (count, inputs)))
    weights = np.exp(log_eta @ (terms > 0).T + log_rho @ np.maximum(terms - 1, 0).T)
    return rng.exponential(2.0, (count, 1)) * weights / weights.sum(axis=1, keepdims=True)


def draw_variances(terms, prior, count, rng):
    """(count, terms) prior variances of the coefficients."""
    if prior == "flat":
        return np.exp(rng.normal(-3, 3, (count, 1))) * np.ones(len(terms))
    present, total = terms > 0, terms.sum(axis=1)
    order, factorials = present.sum(axis=1), special.gammaln(terms + 1).sum(axis=1)
    features = [
        (np.ones(len(terms)), -3, 3),
        (total - order, -1.5, 1.5),
        (order - 1, -2, 2),
        (np.log(np.maximum(terms, 1)).sum(axis=1), 0, 2),
        (special.gammaln(total + 1) - factorials, 0, 1),
        (factorials, 0, 0.5),
    ]
    for degrees in terms.T:
        features += [(degrees > 0, 0, 2.5), (np.maximum(degrees - 1, 0), 0, 1)]
        features += [(degrees == p, 0, 1) for p in range(1, degrees.max() + 1)]
    logs = sum(rng.normal(mean, sd, (count, 1)) * amount for amount, mean, sd in features)
    return np.exp(logs) / rng.gamma(1.5, 1 / 1.5, logs.shape)


def set_priors(sets, terms, prior, mean_terms, rng):
    """The prior probability of each row of the boolean `sets`."""
    sizes = sets.sum(axis=1)
    if prior == "flat":
        chances = mean_terms**sizes / special.factorial(sizes) / special.comb(len(terms), sizes)
    else:
        odds = draw_odds(terms, 200_000, rng)
        chances = np.array(
            [np.mean(odds[:, s].prod(axis=1) * np.exp(-odds.sum(axis=1))) for s in sets]
        )
    return chances / chances.sum()


def evidences(sets, terms, runs, prior, rng, count=40_000):
    """Each set's marginal likelihood, up to one factor, averaged over all the variances."""
    columns = np.column_stack([np.ones(len(runs.y)), legendre_columns(runs.z, terms)])
    variances = np.column_stack([np.full(count, 10.0), draw_variances(terms, prior, count, rng)])
    # The prior is flat in the log variance, and the data rule out all below this range.
    noise = np.exp(rng.uniform(np.log(2e-3), np.log(4), count))
    result = []
    for chosen in np.column_stack([np.ones(len(sets), bool), sets]):
        x, prior_variances = columns[:, chosen], variances[:, chosen]
        precision = x.T @ x + np.eye(x.shape[1]) * (noise[:, None] / prior_variances)[:, None]
        fitted = np.linalg.solve(precision, x.T @ runs.y) @ (x.T @ runs.y)
        logs = np.linalg.slogdet(precision)[1] + np.log(prior_variances).sum(axis=1)
        logs += (len(x) - x.shape[1]) * np.log(noise) + (runs.y @ runs.y - fitted) / noise
        result.append(np.exp(-0.5 * logs))
    return np.array(result)


class WrongRatio(JumpSampler):
    """Draws steps as usual, but its acceptance ratio takes them to be half as likely."""

    def _proposals(self, state):
        proposals = super()._proposals(state)
        return proposals._replace(step_chances=0.5 * proposals.step_chances)


def broken(sampler):
    return WrongRatio(*(getattr(sampler, field.name) for field in fields(sampler)))


def sample(sampler, draws, chains=2, warmup=30, seed=1):
    execution = Execution.create(seed, workers=1)
    return run_chains(sampler, execution, chains=chains, warmup=warmup, draws=draws).draws


def inclusions(record, terms):
    """(chain, draw, terms) whether each listed term is active."""
    codes = record["terms"]
    dense = to_dense(codes.reshape(-1, codes.shape[-1]), terms.shape[1])
    matches = (dense[:, None] == terms).all(axis=2).reshape(*codes.shape[:3], len(terms))
    return matches.any(axis=2)


def standard_errors_off(indicators, expected, expected_error=0.0):
    """How far the means of (chain, draw, ...) `indicators` lie from `expected`."""
    variance = expected * (1 - expected) / ess_bulk(indicators.astype(float))
    return np.abs(indicators.mean(axis=(0, 1)) - expected) / np.sqrt(variance + expected_error**2)
