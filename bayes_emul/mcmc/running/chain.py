"""What a sampler offers, and one chain's progress through it."""

import time
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

State = dict[str, NDArray[Any]]
"""A chain's arrays. Keys that start with "_" are scratch, which `advance` can rebuild."""

Record = dict[str, NDArray[Any]]
"""What sweeps produced, with one row per sweep."""


class Sampler(Protocol):
    """A Markov kernel. It is immutable, and all that changes is in the state."""

    def start(self, rng: np.random.Generator) -> State:
        """A chain's first state."""

    def advance(
        self, state: State, rng: np.random.Generator, first: int, count: int, warmup: int
    ) -> Record:
        """Run sweeps `first` to `first + count - 1`, changing `state` in place.

        Adapt only while a sweep's number is below `warmup`; no call straddles that point.
        The outcome must not depend on how the sweeps are split into calls.
        """


@dataclass(frozen=True, eq=False)
class ChainEnd:
    """All that a chain needs in order to go on: its state and its generator's."""

    state: State
    random_state: dict[str, Any]
    sweeps: int

    def without_scratch(self) -> ChainEnd:
        """The same point of the chain, small enough to send or to save."""
        state = {key: value for key, value in self.state.items() if not key.startswith("_")}
        return ChainEnd(state, self.random_state, self.sweeps)

    def copy(self) -> ChainEnd:
        """A copy to advance, which leaves this one as it is."""
        state = {key: np.array(value) for key, value in self.without_scratch().state.items()}
        return ChainEnd(state, self.random_state, self.sweeps)


def run_chunk(
    sampler: Sampler, end: ChainEnd, count: int, warmup: int, remote: bool
) -> tuple[ChainEnd, Record, float]:
    """Advance a chain by `count` sweeps. Also gives the kept draws and the seconds taken.

    A `remote` worker leaves its arguments alone, so that a lost task can be run again.
    """
    began = time.perf_counter()
    state = end.copy().state if remote else end.state
    rng = np.random.default_rng(0)
    rng.bit_generator.state = end.random_state
    if not state:
        state = sampler.start(rng)
    record = sampler.advance(state, rng, end.sweeps, count, warmup)
    reached = ChainEnd(state, dict(rng.bit_generator.state), end.sweeps + count)
    kept = record if end.sweeps >= warmup else {}
    return reached.without_scratch() if remote else reached, kept, time.perf_counter() - began
