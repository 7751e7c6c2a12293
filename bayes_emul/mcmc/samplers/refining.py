"""Improves a poor proposal by adaptive importance sampling.

Where moves are slow, a population holds few independent points, too few to fit a good mixture.
Weighted draws from the proposal are all independent, and each better proposal yields more of them.
"""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers.moves import Walkers
from bayes_emul.mcmc.samplers.proposal import Proposal, fit_proposal
from bayes_emul.mcmc.samplers.target import Target, log_prior

_MOST_ROUNDS = 20
_PATIENT_ROUNDS = 5
_GOOD_RATE = 0.35
_RESAMPLED = 6000


def refine(
    target: Target, proposal: Proposal, count: int, rng: np.random.Generator, execution: Execution
) -> tuple[Proposal, Walkers] | None:
    """A better proposal and near-posterior walkers, from rounds of `count` draws; or None."""
    pool = _Pool(target.size)
    rates: list[float] = []
    while len(rates) < _MOST_ROUNDS:
        execution.check_stop()
        u = proposal.sample(count, rng)
        rates.append(pool.add(proposal, Walkers(u, target.log_likelihood(u))))
        weights = pool.weights()
        effective = weights.sum() ** 2 / (weights @ weights)
        # Capping alone leaves the square root of the draws; little more means that a few rule.
        if not effective > 1.5 * np.sqrt(len(weights)):
            return None
        walkers = pool.walkers.take(resample(weights, _RESAMPLED, rng))
        proposal = fit_proposal(
            walkers.u, target.blocks, rng, int(max(effective // (12 * target.size), 3))
        )
        if min(rates[-2:]) > _GOOD_RATE or len(rates) - np.argmax(rates) > _PATIENT_ROUNDS:
            break
    return (proposal, walkers) if np.mean(rates[-3:]) > rates[0] else None


def resample(weights: Floats, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices in proportion to `weights`, evenly spaced and in order."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])


class _Pool:
    """All the draws so far, weighted as if they came from the mean of all the proposals."""

    def __init__(self, size: int) -> None:
        self.proposals: list[Proposal] = []
        self.walkers = Walkers(np.empty((0, size)), np.empty(0))
        self.log_proposed = np.empty(0)

    def add(self, proposal: Proposal, drawn: Walkers) -> float:
        """Also gives the acceptance rate that jumps from `proposal` would have."""
        self.proposals.append(proposal)
        densities = [each.log_density(drawn.u) for each in self.proposals]
        earlier = np.logaddexp(self.log_proposed, proposal.log_density(self.walkers.u))
        self.log_proposed = np.concatenate([earlier, np.logaddexp.reduce(densities, axis=0)])
        self.walkers = Walkers.joined([self.walkers, drawn])
        rising = np.sort(_weights(drawn, densities[-1]))
        # The mean over pairs of the smaller weight, over the mean weight.
        smaller = rising @ (2 * np.arange(len(rising))[::-1] + 1.0)
        return float(smaller / (len(rising) * rising.sum()))

    def weights(self) -> Floats:
        """With the largest capped, so that no single draw decides the next proposal."""
        weights = _weights(self.walkers, self.log_proposed)
        return np.minimum(weights, np.sort(weights)[-int(np.sqrt(len(weights)))])


def _weights(walkers: Walkers, log_proposed: Floats) -> Floats:
    logs = np.maximum(walkers.log_likelihood + log_prior(walkers.u) - log_proposed, -1e300)
    return np.exp(np.maximum(logs - logs.max(), -300.0))
