"""Birth, death and change of terms, with the coefficients integrated out.

For a set S and a term a outside it, let
`gain(a | S) = p(S + a, y) / (p(S, y) q(a | S))`, where q is the proposal's probability.
A birth is accepted with ratio `gain / (k + 1)`, as its reverse picks one of k + 1 terms to die.
A death has the inverse ratio. A change from a to b has `gain(b | S) / gain(a | S)`, and is its
own reverse. A new term's variance is drawn from its prior, which cancels.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arithmetic import dot
from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place, inner, variable
from bayes_emul.basis.pool import Pool, term_weight
from bayes_emul.emulators.methods.adaptive.factor import solve_forward
from bayes_emul.emulators.methods.adaptive.odds import Odds, OddsPrior
from bayes_emul.emulators.methods.adaptive.proposals import (
    Proposals,
    hash_term,
    occurrences,
    proposal_chance,
    propose_term,
)
from bayes_emul.emulators.methods.adaptive.regression import (
    SMALLEST_PIVOT,
    activate_column,
    cached_gram_row,
    extend_factor,
    fill_column,
    project,
    remove_term,
)
from bayes_emul.emulators.methods.adaptive.scales import (
    ScalePrior,
    Scales,
    log_scale,
    squared_scale,
)
from bayes_emul.emulators.methods.adaptive.state import Active, Cache, Linear, Rows

BIRTH_SHARE = 0.45
"""Deaths have the same share, and changes the rest."""


class Model(NamedTuple):
    """The prior. The noise variance is inverse-gamma below `noise_top`, unless it is fixed."""

    pool: Pool
    odds: OddsPrior
    scales: ScalePrior
    constant_variance: float
    noise_shape: float
    noise_rate: float
    noise_top: float
    noise_fixed: bool
    noise_dof: float


class Chain(NamedTuple):
    """Everything that one chain changes. The last three are room for one move's work."""

    active: Active
    linear: Linear
    cache: Cache
    odds: Odds
    scales: Scales
    proposals: Proposals
    candidate: Ints
    solved: Floats
    direction: Floats


@in_place
def log_bayes_factor(pivot: float, score: float, noise_variance: float, variance: float) -> float:
    """The log of p(y | S + a) / p(y | S), from the term's Schur complement and score."""
    return 0.5 * (score**2 / (pivot * noise_variance) - math.log(pivot * variance / noise_variance))


@inner
def _log_odds_over_proposal(
    model: Model, chain: Chain, leaving: int, term: Ints, term_hash: int
) -> float:
    """The part of the log gain that does not involve the data."""
    pool, odds = model.pool, chain.odds
    prior = odds.rate[0] * term_weight(odds.factors, term)
    if not model.odds.learned:
        others = chain.active.size[0] - 1 - (leaving > 0)
        prior /= odds.totals[0, pool.order, pool.degree] - others
    chance = proposal_chance(pool, odds, chain.proposals, chain.active, leaving, term, term_hash)
    return math.log(prior / chance)


@inner
def _log_gain_of_active(model: Model, chain: Chain, position: int) -> float:
    """An active term's gain given the others.

    Leaves in `chain.direction` the unit vector that the term adds to the factor's space.
    """
    active, direction, size = chain.active, chain.direction, chain.active.size[0]
    for i in range(size):
        direction[i] = 0.0
    direction[position] = 1.0
    solve_forward(chain.linear.upper, direction, position, size)
    root_pivot = 1.0 / math.sqrt(dot(direction, direction, size))
    for i in range(size):
        direction[i] *= root_pivot
    score = root_pivot * dot(direction, chain.linear.projection, size)
    noise_variance, variance = active.noise_variance[0], active.variances[position]
    evidence = log_bayes_factor(root_pivot**2, score, noise_variance, variance)
    term, term_hash = active.terms[position], active.hashes[position]
    return evidence + _log_odds_over_proposal(model, chain, position, term, term_hash)


@inner
def _try_new_term(
    model: Model, rows: Rows, chain: Chain, leaving: int, hurdle: float, rng: np.random.Generator
) -> bool:
    """Propose a term, in place of the one at `leaving` if any. Take it if its gain is enough."""
    active, linear, term, scales = chain.active, chain.linear, chain.candidate, chain.scales
    if not propose_term(model.pool, chain.odds, chain.proposals, active, leaving, rng, term):
        return False
    size, term_hash = active.size[0], hash_term(chain.proposals.keys, term)
    if occurrences(active.hashes, size, term_hash):
        return False
    variance = squared_scale(
        log_scale(model.pool, scales.slopes, term, scales.which[0], scales.amounts[0])
    )
    if not math.isinf(model.scales.dof):
        variance *= 0.5 * model.scales.dof / rng.standard_gamma(0.5 * model.scales.dof)

    row = chain.cache.gram[cached_gram_row(rows, linear, chain.cache, size, term, term_hash)]
    pivot, score = project(linear, size, row, active.noise_variance[0] / variance, chain.solved)
    if leaving:
        shared = dot(chain.direction, chain.solved, size)
        pivot += shared**2
        score += shared * dot(chain.direction, linear.projection, size)
    if not pivot > SMALLEST_PIVOT * row[-1]:
        return False
    gain = log_bayes_factor(pivot, score, active.noise_variance[0], variance)
    if not gain + _log_odds_over_proposal(model, chain, leaving, term, term_hash) > hurdle:
        return False

    if leaving:
        remove_term(active, linear, leaving)
        size -= 1
    for slot in range(len(term)):
        active.terms[size, slot] = term[slot]
    active.hashes[size], active.variances[size], active.size[0] = term_hash, variance, size + 1
    fill_column(rows, linear, term, linear.columns[linear.places[size]])
    activate_column(linear, size, row)
    extend_factor(active, linear, size, chain.solved)
    return True


@in_place
def jump(model: Model, rows: Rows, chain: Chain, moves: int, rng: np.random.Generator) -> int:
    """Make `moves` attempts, given the variances and a fresh factor. Counts those accepted."""
    active, accepted = chain.active, 0
    for _ in range(moves):
        terms = active.size[0] - 1
        choice, hurdle = rng.random(), math.log(rng.random())
        if choice < BIRTH_SHARE:
            if active.size[0] < len(active.hashes):
                hurdle += math.log(terms + 1)
                accepted += _try_new_term(model, rows, chain, variable(0), hurdle, rng)
        elif terms:
            leaving = 1 + int(rng.random() * terms)
            hurdle += _log_gain_of_active(model, chain, leaving)
            if choice >= 2 * BIRTH_SHARE:
                accepted += _try_new_term(model, rows, chain, leaving, hurdle, rng)
            elif hurdle < math.log(terms):
                remove_term(active, chain.linear, leaving)
                accepted += 1
    return accepted
