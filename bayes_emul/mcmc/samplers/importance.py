"""Improves a proposal by adaptive importance sampling.

Weighted draws from a proposal are independent and come in one batch, and each better proposal
yields more of them. All are kept, weighted as if they came from the mean of the proposals.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.mcmc.samplers.fitting import refit, shared_masses
from bayes_emul.mcmc.samplers.moves import Walkers
from bayes_emul.mcmc.samplers.proposal import Components, Proposal, log_total
from bayes_emul.mcmc.samplers.scouting import outskirts, scout
from bayes_emul.mcmc.samplers.target import Target

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 20
_GOOD_RATE = 0.4
"""Above this escape rate, a further round would cost more than it could save the chains."""
_PATIENCE, _PROGRESS = 4, 1.2
"""Rounds stop when so many in a row have not raised the escape rate by this factor."""
_LEAST_EFFECTIVE = 0.15
"""Weights are flattened until their effective number is this share of a round's draws."""
_KEPT_WALKERS = 256
_MOST_SCOUTED, _SCOUTED_SHARE = 24, 0.28
"""Scouts get this share of a round's draws. With more scores than that, they find too little."""
_THIN, _LEAST_PATCH, _MOST_PATCHED = np.log(8.0), 1e-3, 48
"""A scout is kept if it covers so much mass whose log weights are that far above the mean."""
_DRAWS, _DRAWS_PER_SCORE = 250, 40


class Adapted(NamedTuple):
    """The best `proposal`, its escape `rate`, and `walkers` drawn from all rounds by weight."""

    proposal: Proposal
    rate: float
    walkers: Walkers


def adapt(
    target: Target, proposal: Proposal, rng: np.random.Generator, advance: Callable[[], None]
) -> Adapted:
    """Rounds of drawing and refitting, for as long as they help."""
    size, proposals = min(target.size, 40), list[Proposal]()
    count = max(_DRAWS + _DRAWS_PER_SCORE * size, (2 * size + 10) * len(proposal.fitted.weights))
    pool = Walkers(np.empty((0, target.size)), np.empty(0))
    drawn_from, mixed, densities = list[Proposal](), np.empty(0), np.empty((0, 0))
    while True:
        advance()
        proposals.append(proposal)
        scouts = (
            scout(target, proposal.fitted, outskirts(proposal.fitted, rng))
            if target.size <= _MOST_SCOUTED
            else None
        )
        drawn_from.append(
            Proposal(_with_share(proposal.fitted, scouts, _SCOUTED_SHARE)) if scouts else proposal
        )
        fresh = Walkers.at(target, drawn_from[-1].sample(count, rng))
        fresh = fresh.take(np.isfinite(fresh.log_likelihood))
        earlier = np.logaddexp(mixed, drawn_from[-1].log_density(pool.u))
        mixed = np.append(
            earlier, log_total(np.array([each.log_density(fresh.u) for each in drawn_from]))
        )
        densities = np.vstack([densities, proposal.log_density(pool.u)])
        densities = np.hstack([densities, [each.log_density(fresh.u) for each in proposals]])
        pool = Walkers.joined([pool, fresh])
        if len(pool.u) == 0:
            return Adapted(proposal, 0.0, Walkers.at(target, proposal.fitted.centres))
        logs = pool.log_density - mixed
        rates = [_escape_rate(logs, own - mixed, count) for own in densities]
        done, best = len(rates), int(np.argmax(rates))
        stalled = done > _PATIENCE and rates[best] < _PROGRESS * max(rates[:-_PATIENCE])
        weights = _flattened(logs, _LEAST_EFFECTIVE * count)
        if (
            stalled
            or done == _MOST_ROUNDS
            or (done >= _FEWEST_ROUNDS and min(rates[-2:]) > _GOOD_RATE)
        ):
            chosen = resample(_flattened(logs, 16), _KEPT_WALKERS, rng)
            return Adapted(proposals[best], rates[best], pool.take(rng.permutation(chosen)))
        fitted = proposal.fitted
        if scouts is not None:
            thin = pool.log_density - densities[-1] > log_total(logs) - np.log(count) + _THIN
            fitted = _patched(fitted, scouts, pool.u[thin], weights[thin] / weights.sum())
        used = weights > 1e-4 * weights.mean()
        proposal = Proposal(refit(fitted, pool.u[used], weights[used], target.blocks, rng))


def _with_share(fitted: Components, added: Components, share: float) -> Components:
    parts = ((fitted, 1 - share), (added, share / added.weights.sum()))
    return Components.joined([part._replace(weights=part.weights * own) for part, own in parts])


def _patched(fitted: Components, scouts: Components, missed: Floats, masses: Floats) -> Components:
    """With the scouts that cover some of the `missed` draws better than it does."""
    if len(missed) == 0 or len(fitted.weights) >= _MOST_PATCHED:
        return fitted
    both = _with_share(fitted, scouts, _SCOUTED_SHARE)
    covered = shared_masses(both, missed, masses)[len(fitted.weights) :].sum(axis=1)
    if not (kept := covered > _LEAST_PATCH).any():
        return fitted
    added = Components(covered[kept], scouts.centres[kept], scouts.roots[kept])
    return _with_share(fitted, added, min(2 * covered.sum(), 0.5))


def _escape_rate(logs: Floats, log_shares: Floats, count: int) -> float:
    """One over the mean number of jumps from one proposal that a chain needs before it moves.

    `logs` are the draws' log weights, and `log_shares` that proposal's share of their density. The
    plain acceptance rate would hide the places where it is too thin, and where a chain sticks.
    """
    order = np.argsort(logs - log_shares)
    posterior = np.exp(np.maximum(logs[order] - log_total(logs), -300.0))
    proposed = np.exp(np.maximum(log_shares[order], -300.0)) / count
    # A jump to a draw of higher ratio is always accepted, and one to a lower by the ratios' ratio.
    upwards = np.cumsum(proposed[::-1])[::-1]
    downwards = (np.cumsum(posterior) - posterior) * proposed / posterior
    return float(1 / np.sum(posterior / np.minimum(upwards + downwards, 1.0)))


def _flattened(logs: Floats, effective: float) -> Floats:
    """Weights to the highest power, up to 1, that leaves so many `effective` draws."""
    relative = np.maximum(logs - logs.max(), -1e300)
    for power in 0.8 ** np.arange(200):
        weights = np.exp(np.maximum(power * relative, -200.0))
        if weights.sum() ** 2 >= min(effective, len(logs) / 2) * (weights @ weights):
            break
    return weights


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Indices in proportion to `weights`, evenly spaced and in order."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])
