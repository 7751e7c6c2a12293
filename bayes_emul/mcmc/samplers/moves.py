"""The sampler's moves, each of which leaves the posterior invariant.

Every move works on a batch of walkers at once: many in warm-up, and one in a chain. Below, p is
the posterior's density and w its ratio to the proposal's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.mcmc.samplers.proposal import Proposal, log_total
from bayes_emul.mcmc.samplers.target import Target, finite, log_prior

_SWITCH_PROBABILITY = 0.15
_PATH_LENGTH = 1.8
"""In sds. A Gaussian's positions are uncorrelated a quarter period apart, which is 1.57."""
_MOST_LEAPFROGS = 24
_PREFETCHED = 8
_BLOCKS_PER_HOP = 8
_RESCUE_POWER = 4.0


class Walkers(NamedTuple):
    """Points `u` (walkers, D) with their log likelihoods."""

    u: Floats
    log_likelihood: Floats

    @classmethod
    def at(cls, target: Target, u: Floats) -> Walkers:
        """Evaluate the target."""
        return cls(u, target.log_likelihood(u))

    @classmethod
    def joined(cls, parts: Sequence[Walkers]) -> Walkers:
        """Several sets as one."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    @property
    def log_density(self) -> Floats:
        """The logarithm of p, up to a constant."""
        return self.log_likelihood + log_prior(self.u)

    def take(self, rows: slice | np.ndarray) -> Walkers:
        """Some of the walkers."""
        return Walkers(self.u[rows], self.log_likelihood[rows])


Moved = tuple[Walkers, float]
"""The walkers after a move, and the share of its proposals that were accepted."""


def accepts(log_ratio: Floats, rng: np.random.Generator) -> Bools:
    """The Metropolis-Hastings rule. A ratio of NaN is a rejection."""
    return -rng.standard_exponential(log_ratio.shape) < log_ratio


@dataclass(frozen=True, eq=False)
class Moves:
    """The moves on a `target`, shaped by a `proposal` and by each move's size in `steps`."""

    target: Target
    proposal: Proposal
    steps: dict[str, float]

    def log_weight(self, walkers: Walkers) -> Floats:
        """The logarithm of w."""
        return walkers.log_density - self.proposal.log_density(walkers.u)

    def jump(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Draw afresh from the proposal. The ratio is w(new) / w(old)."""
        proposed = Walkers.at(self.target, self.proposal.sample(len(walkers.u), rng))
        return _settle(walkers, proposed, self.log_weight(proposed) - self.log_weight(walkers), rng)

    def drift(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Take a short step that is reversible under the proposal, so the ratio is `jump`'s.

        Draw the walker's component and its Student-t variance given the point, take an
        autoregressive step under that Gaussian, and sometimes land at the same whitened position
        in another component, which crosses between modes when a fresh draw would fit too badly.
        """
        return _settle(walkers, *self._drifted(walkers, rng), rng)

    def drifts(self, walker: Walkers, count: int, rng: np.random.Generator) -> Moved:
        """`count` drifts of one walker. Most are rejected, so several are proposed at once."""
        left, accepted = count, 0
        while left:
            copies = walker.take(np.zeros(min(left, _PREFETCHED), dtype=np.int64))
            proposed, log_ratio = self._drifted(copies, rng)
            first = np.flatnonzero(accepts(log_ratio, rng))[:1]
            left -= int(first[0]) + 1 if len(first) else len(log_ratio)
            if len(first):
                walker, accepted = proposed.take(first), accepted + 1
        return walker, accepted / count

    def rescues(
        self, walker: Walkers, weight: float, count: int, rng: np.random.Generator
    ) -> tuple[Walkers, float]:
        """`count` drifts of one walker, each tried with a chance c that rises with its `weight`.

        Jumps seldom leave a place where the proposal is too thin, and only there is this worth
        its evaluations. The ratio is the drift's, times c(new) / c(old). The new weight comes too.
        """
        while True:
            chance = self._log_chance(weight)
            tries = np.flatnonzero(rng.random(count) < np.exp(chance))[:_PREFETCHED]
            if len(tries) == 0:
                return walker, weight
            proposed, log_ratio = self._drifted(walker.take(0 * tries), rng)
            weights = weight + log_ratio
            first = np.flatnonzero(accepts(log_ratio + self._log_chance(weights) - chance, rng))[:1]
            if len(first):
                walker, weight = proposed.take(first), weights[first[0]]
            elif len(tries) < _PREFETCHED:
                return walker, weight
            count -= int(tries[first[0] if len(first) else -1]) + 1

    def _log_chance(self, weight: Any) -> Any:
        return _RESCUE_POWER * np.minimum(weight - self.steps["rescue"], 0.0)

    def hop(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Move some blocks in turn, reversibly under their prior. The ratio is the likelihoods'.

        This crosses a block's own modes. A discrete score, which has no slope, is a block too.
        """
        shares = []
        if self.target.blocks and self.target.independent_blocks:
            walkers, share = self._hop_together(walkers, rng)
            shares.append(share)
        for k in rng.permutation(len(self._hopped))[:_BLOCKS_PER_HOP]:
            u, block = walkers.u.copy(), self._hopped[k]
            u[:, block] = _prior_step(u[:, block], _hop_sizes((len(u), 1), rng), rng)
            proposed = Walkers.at(self.target, u)
            gain = proposed.log_likelihood - walkers.log_likelihood
            walkers, share = _settle(walkers, proposed, gain, rng)
            shares.append(share)
        return walkers, float(np.mean(shares))

    def leap(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Follow a Hamiltonian path. The ratio is exp(-change in energy).

        Leapfrog steps keep volume and retrace themselves under any force that depends on the
        position alone, so approximate gradients leave the move exact.
        """
        root = self.proposal.local_root
        step = self.steps["leap"] * rng.uniform(0.5, 1.3, (len(walkers.u), 1))
        first = rng.standard_normal(walkers.u.shape)
        proposed, force = self._force(walkers.u)
        momentum = first
        for _ in range(self.leapfrogs):
            momentum = momentum + step / 2 * force
            proposed, force = self._force(proposed.u + step * (momentum @ root.T))
            momentum = momentum + step / 2 * force
        gain = proposed.log_density - walkers.log_density
        return _settle(walkers, proposed, gain + log_prior(momentum) - log_prior(first), rng)

    @property
    def leapfrogs(self) -> int:
        """The number of steps in a leap."""
        return int(min(np.ceil(_PATH_LENGTH / self.steps["leap"]), _MOST_LEAPFROGS))

    def evaluations(self, move: str) -> int:
        """How many points a chain evaluates for one such move, prefetched ones included."""
        if move == "leap":
            return (self.leapfrogs + 1) * max(self.target.gradient_points, _PREFETCHED)
        return {"jump": 1, "rescue": 0, "drift": 2, "hop": _BLOCKS_PER_HOP}[move]

    def _drifted(self, walkers: Walkers, rng: np.random.Generator) -> tuple[Walkers, Floats]:
        proposal, (count, size) = self.proposal, walkers.u.shape
        joint = proposal.log_joint(walkers.u)
        labels = np.argmax(joint + rng.gumbel(size=joint.shape), axis=0)
        position, dof = proposal.whiten(labels, walkers.u), proposal.dof[labels]
        variance = (dof + np.sum(position**2, axis=1)) / rng.chisquare(dof + size)
        # No one step suits a whole posterior, so each is scattered about the tuned one.
        step = np.minimum(self.steps["drift"] * rng.lognormal(0.0, 0.6, (count, 1)), 1.0)
        noise = np.sqrt(variance)[:, None] * rng.standard_normal((count, size))
        others = proposal.choose(count, rng)
        switches = (rng.random(count) < _SWITCH_PROBABILITY) & (proposal.dof[others] == dof)
        moved = np.sqrt(1 - step**2) * position + step * noise
        u = proposal.place(np.where(switches, others, labels), moved)
        proposed = Walkers.at(self.target, u)
        return proposed, self.log_weight(proposed) - (walkers.log_density - log_total(joint))

    def _hop_together(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Independent blocks are each accepted or rejected on their own factor."""
        target, owners = self.target, self._owners
        old = walkers.u[:, target.shared :]
        new = _prior_step(old, _hop_sizes((len(old), len(target.blocks)), rng)[:, owners], rng)
        u = np.hstack([walkers.u[:, : target.shared], new])
        gains = target.block_log_likelihoods(u) - target.block_log_likelihoods(walkers.u)
        accepted = accepts(gains, rng)
        u[:, target.shared :] = np.where(accepted[:, owners], new, old)
        return Walkers.at(target, u), float(accepted.mean())

    def _force(self, u: Floats) -> tuple[Walkers, Floats]:
        values, slopes = self.target.gradient(u, 0.003 * self.proposal.conditional_sds)
        return Walkers(u, values), (finite(slopes).clip(-1e30, 1e30) - u) @ self.proposal.local_root

    @cached_property
    def _hopped(self) -> list[Ints]:
        """The blocks that hop one at a time."""
        target = self.target
        discrete = [np.array([j]) for j in target.thresholds if j < target.shared]
        return discrete if target.independent_blocks else [*target.blocks, *discrete]

    @cached_property
    def _owners(self) -> Ints:
        """The block of each score that is not shared."""
        owners = np.empty(self.target.size, dtype=np.int64)
        for index, block in enumerate(self.target.blocks):
            owners[block] = index
        return owners[self.target.shared :]


def _settle(old: Walkers, new: Walkers, log_ratio: Floats, rng: np.random.Generator) -> Moved:
    accepted = accepts(log_ratio, rng)
    u = np.where(accepted[:, None], new.u, old.u)
    values = np.where(accepted, new.log_likelihood, old.log_likelihood)
    return Walkers(u, values), np.count_nonzero(accepted) / len(accepted)


def _hop_sizes(shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Half are fresh draws from the prior, which cross a block's modes, and half are shorter."""
    return np.minimum(30.0 ** rng.uniform(-1.0, 1.0, shape), 1.0)


def _prior_step(u: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
    return np.sqrt(1 - sizes**2) * u + sizes * rng.standard_normal(u.shape)
