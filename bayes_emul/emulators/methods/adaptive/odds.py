"""The prior on which terms are active, and the updates of its hyperparameters.

Under the learned prior a term's odds are `rate * product of eta[j] * rho[j] ** (degree - 1)`,
and the sum of the odds over the pool is exponential. Under the flat prior every factor is 1,
and `rate` is the Poisson mean of the number of terms.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place, inner
from bayes_emul.basis.pool import CODE_BASE, Pool, absorb_input, fill_partners, fill_totals


class OddsPrior(NamedTuple):
    """Log eta and logit rho are normal. `mean_terms` is the prior mean of the summed odds."""

    learned: bool
    mean_terms: float
    eta_centre: float
    eta_sd: float
    rho_centre: float
    rho_sd: float


class Odds(NamedTuple):
    """The hyperparameters, then the tables of `basis.pool` that follow from them."""

    rate: Floats
    log_eta: Floats
    logit_rho: Floats
    factors: Floats
    totals: Floats
    before: Floats
    partners: Floats


@inner
def _fill_factors(pool: Pool, odds: Odds, j: int, log_eta: float, logit_rho: float) -> float:
    """Set input `j`'s factors, and give the weight of all the terms that involve it."""
    factor, rho, weight = math.exp(log_eta), 1.0 / (1.0 + math.exp(-logit_rho)), 0.0
    for p in range(1, pool.top[j] + 1):
        if pool.degrees[j, p] > 1:
            factor = max(factor * rho, 1e-40)
        odds.factors[j, p] = factor
        weight += factor * odds.partners[p]
    return weight


@in_place
def refresh_odds(pool: Pool, prior: OddsPrior, odds: Odds) -> float:
    """Rebuild the tables from the hyperparameters, and give the pool's total weight."""
    if prior.learned:
        for j in range(len(pool.top)):
            _fill_factors(pool, odds, j, odds.log_eta[j], odds.logit_rho[j])
    return fill_totals(pool, odds.factors, odds.totals)


@in_place
def update_odds(
    pool: Pool, prior: OddsPrior, odds: Odds, terms: Ints, rng: np.random.Generator
) -> None:
    """Update every hyperparameter given the non-constant active `terms`."""
    for order in range(odds.before.shape[0]):
        for g in range(odds.before.shape[1]):
            odds.before[order, g] = 0.0
    odds.before[0, 0] = 1.0
    total = odds.totals[0, pool.order, pool.degree]
    for j in range(len(pool.top)):
        fill_partners(pool, odds.before, odds.totals, j, odds.partners)
        total = _update_input(pool, prior, odds, terms, j, total, rng)
        absorb_input(pool, odds.factors, j, odds.before)
    summed_odds = rng.standard_gamma(1.0 + len(terms)) / (1.0 + 1.0 / prior.mean_terms)
    odds.rate[0] = summed_odds / fill_totals(pool, odds.factors, odds.totals)


@inner
def _update_input(
    pool: Pool,
    prior: OddsPrior,
    odds: Odds,
    terms: Ints,
    j: int,
    total: float,
    rng: np.random.Generator,
) -> float:
    """Random-walk steps on one input's eta and rho, with the rate integrated out.

    Takes and gives the pool's `total` weight, which is linear in this input's factors.
    """
    count, excess = 0.0, 0.0
    for k in range(len(terms)):
        for code in terms[k]:
            if code and code // CODE_BASE == j:
                count += 1.0
                excess += pool.degrees[j, code % CODE_BASE] - 1.0
    others = max(total - _fill_factors(pool, odds, j, odds.log_eta[j], odds.logit_rho[j]), 0.0)
    current = -np.inf
    for attempt in range(5):
        # The first attempt stays put, which gives the density to compare with.
        step = 0.7 * attempt / math.sqrt(count + 1.0)
        log_eta = odds.log_eta[j] + step * rng.standard_normal()
        logit_rho = odds.logit_rho[j] + step * rng.standard_normal()
        density = (
            count * log_eta
            - excess * math.log1p(math.exp(-logit_rho))
            - len(terms) * math.log(others + _fill_factors(pool, odds, j, log_eta, logit_rho))
            - 0.5 * ((log_eta - prior.eta_centre) / prior.eta_sd) ** 2
            - 0.5 * ((logit_rho - prior.rho_centre) / prior.rho_sd) ** 2
        )
        if math.log(rng.random()) < density - current:
            odds.log_eta[j], odds.logit_rho[j], current = log_eta, logit_rho, density
    return others + _fill_factors(pool, odds, j, odds.log_eta[j], odds.logit_rho[j])
