"""The chains for a fixed number of unknowns: exact Metropolis-Hastings, with nothing adapting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayes_emul.mcmc.running.chain import Record, State
from bayes_emul.mcmc.running.driver import Chains, check_lengths, run_chains
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers.moves import Moves, Walkers
from bayes_emul.mcmc.samplers.target import Target
from bayes_emul.mcmc.samplers.warm_up import Tuning, warm_up

SWEEPS_PER_BATCH = 50
_RECORDED = ("u", "log_likelihood", "acceptance_rate")


@dataclass(frozen=True, eq=False)
class ScoreSampler:
    """Each chain is one walker, which makes the moves of its own one of the `tunings`.

    Jumps do not depend on where the chain is, so those of many sweeps are evaluated as one batch.
    The state holds that batch's sweeps until the driver asks for them.
    """

    target: Target
    tunings: Sequence[Tuning]
    warmup: ClassVar[int] = SWEEPS_PER_BATCH

    def start(self, rng: np.random.Generator, chain: int = 0) -> State:
        """Begin at one of the warm-up's draws."""
        number = chain % len(self.tunings)
        starts = self.tunings[number].starts.u
        walker = Walkers.at(self.target, starts[rng.integers(len(starts), size=1)])
        return walker._asdict() | {"tuning": np.array(number)}

    def advance(
        self, state: State, rng: np.random.Generator, first: int, count: int, warmup: int
    ) -> Record:
        """Give `count` sweeps: `u`, `log_likelihood` and `acceptance_rate`."""
        pieces, sweep = [], first
        while sweep < first + count:
            offset = sweep % SWEEPS_PER_BATCH
            if offset == 0:
                last = Walkers(state["u"][-1:], state["log_likelihood"][-1:])
                state.update(self.sweeps(last, int(state["tuning"]), SWEEPS_PER_BATCH, rng))
            taken = min(SWEEPS_PER_BATCH - offset, first + count - sweep)
            pieces.append({name: state[name][offset : offset + taken] for name in _RECORDED})
            sweep += taken
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in _RECORDED}

    @np.errstate(all="ignore")
    def sweeps(self, walker: Walkers, tuning: int, count: int, rng: np.random.Generator) -> Record:
        """Make `count` sweeps from one `walker`. The acceptance rate is that of its jumps."""
        moves, repeats = self._moves[tuning], self.tunings[tuning].repeats
        jumps = repeats["jump"]
        offers = Walkers.at(self.target, moves.proposal.sample(count * jumps, rng))
        weights = moves.log_weight(offers)
        # A jump is accepted when its weight, over a uniform number, beats the chain's own.
        bids = (weights + rng.standard_exponential(len(weights))).tolist()
        weight, visited, accepted = moves.log_weight(walker)[0], [], np.zeros(count)
        for sweep in range(count):
            for offer in range(sweep * jumps, (sweep + 1) * jumps):
                if bids[offer] > weight:
                    walker, weight = offers.take(slice(offer, offer + 1)), weights[offer]
                    accepted[sweep] += 1
            if "rescue" in repeats:
                walker, weight = moves.rescues(walker, weight, repeats["rescue"], rng)
            if repeats.keys() - {"jump", "rescue"}:
                walker = _move_locally(moves, repeats, walker, rng)
                weight = moves.log_weight(walker)[0]
            visited.append(walker)
        return Walkers.joined(visited)._asdict() | {"acceptance_rate": accepted / jumps}

    @cached_property
    def _moves(self) -> list[Moves]:
        return [Moves(self.target, tuning.proposal, tuning.steps) for tuning in self.tunings]


def _move_locally(
    moves: Moves, repeats: dict[str, int], walker: Walkers, rng: np.random.Generator
) -> Walkers:
    if "drift" in repeats:
        walker, _ = moves.drifts(walker, repeats["drift"], rng)
    for name in ("leap", "hop"):
        for _ in range(repeats.get(name, 0)):
            walker, _ = getattr(moves, name)(walker, rng)
    return walker


def first_states(
    start: Callable[[np.random.Generator, int], State], execution: Execution, chains: int
) -> list[State]:
    """Each chain's own, so that the chains take turns among the warm-ups."""
    return [start(execution.child(chain, 0).rng(), chain) for chain in range(chains)]


def sample_target(
    target: Target, execution: Execution, *, chains: int = 4, draws: int = 1000
) -> Chains:
    """Warm up and sample. The draws are `u` (chain, draw, size) and `log_likelihood`."""
    check_lengths(chains=chains, draws=draws)
    sampler = ScoreSampler(target, warm_up(target, execution.child(0)))
    lengths = {"chains": chains, "warmup": sampler.warmup, "draws": draws}
    starts = first_states(sampler.start, execution.child(1), chains)
    return run_chains(sampler, execution.child(1), **lengths, starts=starts)  # type: ignore[arg-type]
