"""How a new term is proposed, and the probability of proposing it.

A proposal is a step from an active term, a draw from the prior odds, or one of the hints that
warm-up took from the residuals. The prior draws keep every term within reach.
"""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place, inner
from bayes_emul.basis.pool import CODE_BASE, Pool, draw_term, term_weight
from bayes_emul.emulators.methods.adaptive.odds import Odds
from bayes_emul.emulators.methods.adaptive.state import Active


class Proposals(NamedTuple):
    """The mixture's shares, and what its parts draw from.

    A step changes one input's index by one of `steps`. `keys` holds a random number for each
    input and index, and their sum identifies a term.
    """

    step_share: float
    hint_share: float
    steps: Ints
    step_chances: Floats
    step_cumulative: Floats
    hints: Ints
    hint_hashes: Ints
    keys: Ints


@in_place
def hash_term(keys: Ints, term: Ints) -> int:
    """Zero for the constant. Two of 10^4 terms share a hash with a chance of about 10^-9."""
    total = 0
    for code in term:
        total += keys[code // CODE_BASE, code % CODE_BASE]
    return total


@in_place
def occurrences(hashes: Ints, size: int, term_hash: int) -> int:
    """How many of the first `size` hashes equal `term_hash`."""
    count = 0
    for i in range(size):
        count += hashes[i] == term_hash
    return count


@in_place
def propose_term(
    pool: Pool,
    odds: Odds,
    proposals: Proposals,
    active: Active,
    leaving: int,
    rng: np.random.Generator,
    term: Ints,
) -> bool:
    """Draw `term`, and say whether it is in the pool.

    The term at position `leaving` is no parent; 0 means that none is leaving.
    """
    choice = rng.random()
    if choice >= proposals.step_share + proposals.hint_share:
        draw_term(pool, odds.factors, odds.totals, rng, term)
        return True
    if choice < proposals.hint_share:
        source = proposals.hints[int(rng.random() * len(proposals.hints))]
    else:
        parent = int(rng.random() * (active.size[0] - (leaving > 0)))
        source = active.terms[parent + (0 < leaving <= parent)]
    for slot in range(len(term)):
        term[slot] = source[slot]
    if choice < proposals.hint_share:
        return bool(term[0] != 0)
    j = int(rng.random() * len(pool.top))
    which, target = 0, rng.random()
    while which + 1 < len(proposals.steps) and target >= proposals.step_cumulative[which]:
        which += 1
    return _take_step(pool, term, j, proposals.steps[which])


@inner
def _take_step(pool: Pool, term: Ints, j: int, step: int) -> bool:
    """Change input `j`'s index. No step removes an input, which keeps parents easy to list."""
    slot = 0
    while slot < len(term) and term[slot] and term[slot] // CODE_BASE != j:
        slot += 1
    if slot == len(term):
        return False
    index = term[slot] % CODE_BASE + step
    if not 1 <= index <= pool.top[j]:
        return False
    term[slot] = j * CODE_BASE + index
    degree = 0
    for code in term:
        degree += pool.degrees[code // CODE_BASE, code % CODE_BASE]
    return degree <= pool.degree


@in_place
def proposal_chance(
    pool: Pool,
    odds: Odds,
    proposals: Proposals,
    active: Active,
    leaving: int,
    term: Ints,
    term_hash: int,
) -> float:
    """The probability that `propose_term` gives `term`."""
    size, by_step = active.size[0], 0.0
    for code in term:
        if code == 0:
            break
        j, index = code // CODE_BASE, code % CODE_BASE
        for which in range(len(proposals.steps)):
            origin = index - proposals.steps[which]
            if 0 <= origin <= pool.top[j]:
                parent = term_hash - proposals.keys[j, index] + proposals.keys[j, origin]
                left = leaving > 0 and parent == active.hashes[leaving]
                if not left and occurrences(active.hashes, size, parent):
                    by_step += proposals.step_chances[which] / len(pool.top)
    hints = len(proposals.hint_hashes)
    by_hint = occurrences(proposals.hint_hashes, hints, term_hash) / hints
    by_prior = term_weight(odds.factors, term) / odds.totals[0, pool.order, pool.degree]
    return (
        proposals.step_share * by_step / (size - (leaving > 0))
        + proposals.hint_share * by_hint
        + (1.0 - proposals.step_share - proposals.hint_share) * by_prior
    )
