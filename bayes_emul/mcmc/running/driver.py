"""Runs the chains of any sampler, in short chunks.

Control returns to Python between chunks, which is what lets a compiled sampler show progress,
stop at Ctrl-C, be checkpointed and move between a cluster's workers.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_emul.data.checks import check_whole
from bayes_emul.mcmc.running.chain import ChainEnd, Record, Sampler, State, run_chunk
from bayes_emul.mcmc.running.checkpoint import RunningChain, checkpointing
from bayes_emul.mcmc.running.execution import Execution, run_task
from bayes_emul.mcmc.running.progress import progress_bar

_LOCAL_CHUNK_SECONDS = 0.15
_REMOTE_CHUNK_SECONDS = 3.0
"""Longer, since each chunk pays for sending the sampler and rebuilding its scratch."""


@dataclass(frozen=True, eq=False)
class Chains:
    """Finished chains: `draws` as (chain, draw, ...) arrays, and where each chain stopped."""

    draws: Record
    ends: tuple[ChainEnd, ...]
    warmup: int


def check_lengths(**lengths: int | None) -> None:
    """Refuse a number of `chains`, `draws` or `warmup` sweeps that cannot be run."""
    for name, value in lengths.items():
        if value is not None:
            check_whole(name, value, 0 if name == "warmup" else 1)


def run_chains(
    sampler: Sampler,
    execution: Execution,
    *,
    chains: int,
    warmup: int,
    draws: int,
    label: str = "Sampling",
    resume: Chains | None = None,
    starts: Sequence[State] = (),
) -> Chains:
    """Run `chains` chains until each has `draws` draws after `warmup` sweeps.

    With `resume`, those chains go on, and the result is that of one longer run. `starts` are
    the chains' first states, in place of the sampler's own.
    """
    check_lengths(chains=chains, warmup=warmup, draws=draws)
    if resume is None:
        streams = (execution.child(chain).rng().bit_generator for chain in range(chains))
        pairs = zip(starts or [{}] * chains, streams, strict=True)
        running = [
            RunningChain(ChainEnd(dict(state), dict(stream.state), 0)) for state, stream in pairs
        ]
    else:
        warmup = resume.warmup
        running = [
            RunningChain(
                end.copy(),
                [{name: kept[chain] for name, kept in resume.draws.items()}]
                if resume.draws
                else [],
            )
            for chain, end in enumerate(resume.ends)
        ]
    total = warmup + draws
    with (
        progress_bar(len(running) * total, label, execution.progress) as bar,
        execution.pool(len(running)) as pool,
        checkpointing(
            execution.checkpoint, execution.seed, sampler, running, warmup, total
        ) as keep,
    ):
        for advanced in _advance_all(sampler, running, execution, pool, warmup, total):
            keep(advanced)
            bar.update(sum(chain.end.sweeps for chain in running) - bar.n)
    records = [chain.joined() for chain in running]
    stacked = {name: np.stack([record[name] for record in records]) for name in records[0]}
    return Chains(stacked, tuple(chain.end.without_scratch() for chain in running), warmup)


def _advance_all(
    sampler: Sampler,
    running: list[RunningChain],
    execution: Execution,
    pool: Executor | None,
    warmup: int,
    total: int,
) -> Iterator[RunningChain]:
    """Keep the workers busy, yielding each chain as one of its chunks ends.

    Chains beyond the number of threads wait their turn, so that few scratch areas live at once.
    """
    remote = execution.executor is not None
    target = _REMOTE_CHUNK_SECONDS if remote else _LOCAL_CHUNK_SECONDS
    slots = len(running) if remote else execution.thread_count(len(running))
    waiting = [chain for chain in running if chain.end.sweeps < total]
    pending: dict[Future[Any], RunningChain] = {}
    try:
        while waiting or pending:
            execution.check_stop()
            while waiting and len(pending) < slots:
                chain = waiting.pop(0)
                boundary = warmup if chain.end.sweeps < warmup else total
                count = min(chain.chunk, boundary - chain.end.sweeps)
                pending[_submit(pool, sampler, chain.end, count, warmup, remote)] = chain
            for future in execution.wait_for_any(pending):
                chain = pending.pop(future)
                end, record, seconds = future.result()
                affordable = target * (end.sweeps - chain.end.sweeps) / max(seconds, 1e-6)
                chain.chunk = max(1, int(min(affordable, 8 * chain.chunk)))
                chain.end = end if end.sweeps < total else end.without_scratch()
                chain.records += [record] if record else []
                if end.sweeps < total:
                    waiting.insert(0, chain)
                yield chain
    finally:
        for future in pending:
            future.cancel()


def _submit(pool: Executor | None, *arguments: Any) -> Future[Any]:
    if pool is not None:
        return pool.submit(run_task, run_chunk, *arguments)
    done: Future[Any] = Future()
    done.set_result(run_chunk(*arguments))
    return done
