"""The sampler for a fixed number of unknowns: tempered warm-up, then exact Markov chains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_emul.mcmc.running.chain import Record, State
from bayes_emul.mcmc.running.driver import Chains, check_lengths, run_chains
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers.annealing import SWEEPS_PER_BATCH, Tuning, anneal
from bayes_emul.mcmc.samplers.moves import LOCAL_MOVES, Moves, Walkers
from bayes_emul.mcmc.samplers.target import Target

_RECORDED = ("u", "log_likelihood", "acceptance_rate")


@dataclass(frozen=True, eq=False)
class TemperedSampler:
    """Each sweep makes the tuned number of jumps and of local moves. Nothing adapts.

    Jumps do not depend on where the chain is, so those of many sweeps are evaluated as one batch.
    The state holds that batch's sweeps until the driver asks for them.
    """

    target: Target
    tuning: Tuning

    @cached_property
    def moves(self) -> Moves:
        """The moves at the posterior itself."""
        return Moves(self.target, self.tuning.proposal, self.tuning.steps)

    def start(self, rng: np.random.Generator) -> State:
        """Begin at one of the annealed walkers."""
        starts = self.tuning.starts
        walker = self.moves.evaluate(starts[rng.integers(len(starts), size=1)])
        return {"u": walker.u, "log_likelihood": walker.log_likelihood}

    def advance(
        self, state: State, rng: np.random.Generator, first: int, count: int, warmup: int
    ) -> Record:
        """Give `count` sweeps: `u`, `log_likelihood` and `acceptance_rate`."""
        pieces, sweep = [], first
        while sweep < first + count:
            offset = sweep % SWEEPS_PER_BATCH
            if offset == 0:
                last = Walkers(state["u"][-1:], state["log_likelihood"][-1:])
                state.update(self.sweeps(last, SWEEPS_PER_BATCH, rng))
            taken = min(SWEEPS_PER_BATCH - offset, first + count - sweep)
            pieces.append({name: state[name][offset : offset + taken] for name in _RECORDED})
            sweep += taken
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in _RECORDED}

    def sweeps(self, walker: Walkers, count: int, rng: np.random.Generator) -> Record:
        """Make `count` sweeps from one `walker`."""
        moves, jumps = self.moves, int(self.tuning.repeats["jump"])
        offers = moves.evaluate(moves.proposal.sample(count * jumps, rng))
        weights = moves.log_weight(offers)
        # A jump is accepted when its weight, over a uniform number, beats the chain's own.
        bids = (weights + rng.standard_exponential(len(weights))).tolist()
        weight = moves.log_weight(walker)[0]
        visited, rates = [], []
        for sweep, local_moves in enumerate(self._draw_moves(LOCAL_MOVES, count, 1.0, rng)):
            accepted = 0.0
            for offer in range(sweep * jumps, (sweep + 1) * jumps):
                if bids[offer] > weight:
                    walker, weight = offers.take(slice(offer, offer + 1)), weights[offer]
                    accepted += 1
            for name in local_moves:
                walker, rate = getattr(moves, name)(walker, rng)
                accepted += rate
            if local_moves:
                weight = moves.log_weight(walker)[0]
            visited.append(walker)
            rates.append(accepted / (jumps + len(local_moves)))
        return _record(visited, rates)

    def _draw_moves(
        self, kinds: tuple[str, ...], count: int, share: float, rng: np.random.Generator
    ) -> list[list[str]]:
        """Each sweep's `share` of the repeats, in random order. A fraction is a probability."""
        repeats = share * np.array([self.tuning.repeats.get(name, 0.0) for name in kinds])
        counts = (repeats + rng.random((count, len(repeats)))).astype(int)
        sweeps = [
            [name for name, times in zip(kinds, row, strict=True) for _ in range(times)]
            for row in counts.tolist()
        ]
        for names in sweeps:
            if len(names) > 1:
                rng.shuffle(names)
        return sweeps

    def run(
        self,
        execution: Execution,
        chains: int,
        draws: int,
        label: str = "Sampling",
        resume: Chains | None = None,
    ) -> Chains:
        """Run the chains, or continue them, to `draws` draws each."""
        return run_chains(
            self,
            execution.child(1),
            chains=chains,
            warmup=SWEEPS_PER_BATCH * (1 + self.tuning.walkers // 8),
            draws=draws,
            label=label,
            resume=resume,
        )


class TeamSampler(TemperedSampler):
    """For posteriors that need local moves, which one walker could only evaluate one at a time.

    The chain's state is several independent walkers, moved as a batch, and each sweep reports one
    of them at random. Every draw is from the posterior, and slow mixing still shows as
    autocorrelation, which it would not if the walkers took turns.
    """

    def start(self, rng: np.random.Generator) -> State:
        """Begin at some of the annealed walkers."""
        team = self.moves.evaluate(rng.choice(self.tuning.starts, self.tuning.walkers, False))
        return {"u": team.u, "log_likelihood": team.log_likelihood, "acceptance_rate": np.zeros(1)}

    def advance(
        self, state: State, rng: np.random.Generator, first: int, count: int, warmup: int
    ) -> Record:
        """Give `count` sweeps. The acceptance rate is that of the latest move."""
        team, size, reported = Walkers(state["u"], state["log_likelihood"]), len(state["u"]), []
        rate, rates = state["acceptance_rate"][0], []
        for _ in range(count):
            for name in self._draw_moves(("jump", *LOCAL_MOVES), 1, 1 / size, rng)[0]:
                team, rate = getattr(self.moves, name)(team, rng)
            reported.append(team.take(rng.integers(size, size=1)))
            rates.append(rate)
        state.update(u=team.u, log_likelihood=team.log_likelihood, acceptance_rate=np.array([rate]))
        return _record(reported, rates)


def _record(walkers: list[Walkers], rates: list[float]) -> Record:
    u, values = Walkers.joined(walkers)
    return {"u": u, "log_likelihood": values, "acceptance_rate": np.array(rates)}


def tuned_sampler(target: Target, tuning: Tuning) -> TemperedSampler:
    """The sampler that `tuning` calls for."""
    return (TemperedSampler if tuning.walkers == 1 else TeamSampler)(target, tuning)


def warm_up(target: Target, execution: Execution) -> TemperedSampler:
    """A sampler tuned for `target`."""
    return tuned_sampler(target, anneal(target, execution.child(0)))


def sample_target(
    target: Target, execution: Execution, *, chains: int = 4, draws: int = 1000
) -> Chains:
    """Warm up and sample. The draws are `u` (chain, draw, size) and `log_likelihood`."""
    check_lengths(chains=chains, draws=draws)
    return warm_up(target, execution).run(execution, chains, draws)
