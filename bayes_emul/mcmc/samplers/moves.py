"""The tempered sampler's moves, each of which leaves `prior * likelihood ** power` invariant.

Every move works on a batch of walkers at once: the population in warm-up, or a chain's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.mcmc.samplers.proposal import Proposal
from bayes_emul.mcmc.samplers.target import Target, log_prior

LOCAL_MOVES = ("drift", "shift", "hop", "leap")

_SWITCH_PROBABILITY = 0.15
_PATH_LENGTH = 1.8
_MOST_LEAPFROGS = 24
MOVE_OVERHEAD = 110.0


class Walkers(NamedTuple):
    """Points `u` (walkers, D) with their log likelihoods."""

    u: Floats
    log_likelihood: Floats

    @classmethod
    def joined(cls, parts: Sequence["Walkers"]) -> "Walkers":
        """Several sets as one."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, rows: slice | np.ndarray) -> "Walkers":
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
    power: float = 1.0

    def log_density(self, walkers: Walkers) -> Floats:
        """Of the tempered posterior, p, up to a constant."""
        return log_prior(walkers.u) + self.power * walkers.log_likelihood

    def log_weight(self, walkers: Walkers) -> Floats:
        """Of the ratio w of the tempered posterior to the proposal."""
        return self.log_density(walkers) - self.proposal.log_density(walkers.u)

    def evaluate(self, u: Floats) -> Walkers:
        """Walkers at `u`."""
        return Walkers(u, self.target.log_likelihood(u))

    def likelihood_slopes(self, u: Floats) -> tuple[Walkers, Floats]:
        """Walkers at `u`, and the log likelihood's slopes there, with 0 where it has none."""
        values, slopes = self.target.gradient(u, self._difference_steps)
        return Walkers(u, values), np.clip(np.where(np.isfinite(slopes), slopes, 0.0), -1e30, 1e30)

    def jump(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Draw afresh from the proposal. The ratio is w(new) / w(old)."""
        proposed = self.evaluate(self.proposal.sample(len(walkers.u), rng))
        return _settle(walkers, proposed, self.log_weight(proposed) - self.log_weight(walkers), rng)

    def drift(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Take a short step that is reversible under the proposal, so the ratio is `jump`'s.

        Draw the walker's component and its Student-t variance given the point, take an
        autoregressive step under that Gaussian, and sometimes land at the same whitened position
        in another component, which crosses between modes when a fresh draw would fit too badly.
        """
        proposal, (count, size) = self.proposal, walkers.u.shape
        whitened, joint = proposal.locate(walkers.u)
        components = np.argmax(joint + rng.gumbel(size=joint.shape), axis=0)
        position, dof = whitened[components, np.arange(count)], proposal.dof[components]
        variance = (dof + np.sum(position**2, axis=1)) / rng.chisquare(dof + size)
        step = np.minimum(self._scattered("drift", count, rng), 1.0)
        noise = np.sqrt(variance)[:, None] * rng.standard_normal((count, size))
        others = proposal.choose(count, rng)
        switches = (rng.random(count) < _SWITCH_PROBABILITY) & (proposal.dof[others] == dof)
        landing = np.where(switches, others, components)
        moved = np.sqrt(1 - step**2) * position + step * noise
        proposed = self.evaluate(proposal.place(landing, moved))
        weight = self.log_density(walkers) - np.logaddexp.reduce(joint, axis=0)
        return _settle(walkers, proposed, self.log_weight(proposed) - weight, rng)

    def shift(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """A random walk on the shared scores. It is symmetric, so the ratio is p(new) / p(old)."""
        count, shared = len(walkers.u), self.target.shared
        u = walkers.u.copy()
        noise = rng.standard_normal((count, shared)) @ self._shared_root.T
        u[:, :shared] += self._scattered("shift", count, rng) * noise
        proposed = self.evaluate(u)
        gain = self.log_density(proposed) - self.log_density(walkers)
        return _settle(walkers, proposed, gain, rng)

    def hop(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Move each block in turn, reversibly under its prior. The ratio is the likelihoods'."""
        if self.target.independent_blocks:
            return self._hop_together(walkers, rng)
        shares = []
        for block in self.target.blocks:
            u = walkers.u.copy()
            u[:, block] = _prior_step(u[:, block], _hop_sizes((len(u), 1), rng), rng)
            proposed = self.evaluate(u)
            gain = self.power * (proposed.log_likelihood - walkers.log_likelihood)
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
        gain = self.log_density(proposed) - self.log_density(walkers)
        return _settle(walkers, proposed, gain + log_prior(momentum) - log_prior(first), rng)

    @property
    def leapfrogs(self) -> int:
        """The number of steps in a leap."""
        return int(min(np.ceil(_PATH_LENGTH / self.steps["leap"]), _MOST_LEAPFROGS))

    def cost(self, move: str, walkers: int) -> float:
        """Rough microseconds per walker, when so many `walkers` move at once."""
        target = self.target
        overhead = (target.call_cost + MOVE_OVERHEAD) / walkers
        if move == "leap":
            calls = 2.5 if target.blocks else 1.0
            gradient = calls * overhead + target.gradient_points * target.point_cost
            return (self.leapfrogs + 1) * gradient
        if move == "hop":
            calls = 3 if target.independent_blocks else len(target.blocks)
            return calls * (overhead + target.point_cost)
        return overhead + target.point_cost

    def _hop_together(self, walkers: Walkers, rng: np.random.Generator) -> Moved:
        """Independent blocks are each accepted or rejected on their own factor."""
        target, owners = self.target, self._owners
        old = walkers.u[:, target.shared :]
        new = _prior_step(old, _hop_sizes((len(old), len(target.blocks)), rng)[:, owners], rng)
        u = np.hstack([walkers.u[:, : target.shared], new])
        gains = target.block_log_likelihoods(u) - target.block_log_likelihoods(walkers.u)
        accepted = accepts(self.power * gains, rng)
        u[:, target.shared :] = np.where(accepted[:, owners], new, old)
        return self.evaluate(u), float(accepted.mean())

    def _force(self, u: Floats) -> tuple[Walkers, Floats]:
        walkers, slopes = self.likelihood_slopes(u)
        return walkers, (self.power * slopes - u) @ self.proposal.local_root

    def _scattered(self, move: str, count: int, rng: np.random.Generator) -> Floats:
        """Step sizes (count, 1) around the tuned one, as no one size suits a whole posterior."""
        return self.steps[move] * np.exp(0.6 * rng.standard_normal((count, 1)))

    @cached_property
    def _difference_steps(self) -> Floats:
        return 0.003 / np.sqrt(np.diag(self.proposal.local_precision))

    @cached_property
    def _shared_root(self) -> Floats:
        """A root of the shared scores' covariance given the blocks."""
        shared = self.target.shared
        return np.linalg.inv(np.linalg.cholesky(self.proposal.local_precision[:shared, :shared])).T

    @cached_property
    def _owners(self) -> np.ndarray:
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
