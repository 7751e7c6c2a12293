"""Independent draws from the prior, which share no code with the jumps' acceptance ratios."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaln

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.basis.pool import draw_term, empty_totals, fill_totals
from bayes_emul.emulators.methods.adaptive.jumps import Model


@dataclass(frozen=True, eq=False)
class PriorSet:
    """A basis set's non-constant `terms`, with the hyperparameters that it was drawn under."""

    terms: Ints
    rate: float
    log_eta: Floats
    logit_rho: Floats


def draw_basis_set(model: Model, max_terms: int, rng: np.random.Generator) -> PriorSet:
    """One draw. The learned prior's hyperparameters and terms are rejected together."""
    pool, prior = model.pool, model.odds
    totals, inputs = empty_totals(pool), len(pool.top)
    while True:
        log_eta = rng.normal(prior.eta_centre, prior.eta_sd, inputs)
        logit_rho = rng.normal(prior.rho_centre, prior.rho_sd, inputs)
        if prior.learned:
            factors = np.exp(log_eta)[:, None] * expit(logit_rho)[:, None] ** (pool.degrees - 1)
            summed_odds = rng.exponential(prior.mean_terms)
            rate, count = summed_odds / fill_totals(pool, factors, totals), rng.poisson(summed_odds)
        else:
            rate, factors = prior.mean_terms, np.ones(pool.degrees.shape)
            fill_totals(pool, factors, totals)
            count = _truncated_poisson(rate, max_terms, rng)
        if count > max_terms:
            continue
        drawn: dict[bytes, Ints] = {}
        while len(drawn) < count:
            term = np.zeros(pool.order, dtype=np.int64)
            draw_term(pool, factors, totals, rng, term)
            if term.tobytes() in drawn and prior.learned:
                break
            drawn[term.tobytes()] = term
        else:
            terms = np.array(list(drawn.values()), dtype=np.int64).reshape(count, pool.order)
            return PriorSet(terms, rate, log_eta, logit_rho)


def _truncated_poisson(mean: float, most: int, rng: np.random.Generator) -> int:
    counts = np.arange(most + 1)
    log_chances = counts * np.log(mean) - gammaln(counts + 1)
    return int(np.argmax(log_chances + rng.gumbel(size=most + 1)))


def draw_noise_variances(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """By inverting the distribution function of the log variance on a fine grid."""
    logs = np.linspace(np.log(model.noise_rate) - 5.0, np.log(model.noise_top), 4001)
    log_density = -model.noise_shape * logs - model.noise_rate * np.exp(-logs)
    cumulative = np.cumsum(np.exp(log_density - log_density.max()))
    return np.exp(np.interp(rng.random(count) * cumulative[-1], cumulative, logs))
