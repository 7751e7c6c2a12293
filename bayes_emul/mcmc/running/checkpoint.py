"""Checkpoints: each chain's progress in a file, from which a killed run goes on unchanged."""

import dataclasses
import datetime
import hashlib
import json
import secrets
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bayes_emul import __version__
from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.running.chain import ChainEnd, Record, Sampler, run_chunk

SECONDS_BETWEEN_WRITES = 10.0
_REMEDY = "Delete that folder, or name another, to start afresh."


@dataclass(eq=False)
class RunningChain:
    """A chain under way, with the records that it has kept so far."""

    end: ChainEnd
    records: list[Record] = field(default_factory=list)
    chunk: int = 1

    def joined(self) -> Record:
        """The kept draws, one row per sweep."""
        names = self.records[0] if self.records else {}
        return {name: np.concatenate([record[name] for record in self.records]) for name in names}


def remembered_seed(folder: Path) -> int:
    """The seed for a checkpointed run that was given none: the same each time it is started."""
    path = folder / "seed.txt"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file:
            file.write(b"%d\n" % secrets.randbits(31))
    return int(path.read_bytes())


@contextmanager
def checkpointing(
    folder: Path | None,
    seed: np.random.SeedSequence,
    sampler: Sampler,
    chains: list[RunningChain],
    warmup: int,
    total: int,
) -> Iterator[Callable[[RunningChain], None]]:
    """Restore `chains` from `folder`, and give the function to call after each of their chunks.

    Files are written at intervals, when a chain ends, and when the run is interrupted.
    """
    if folder is None:
        yield lambda chain: None
        return
    folder.mkdir(parents=True, exist_ok=True)
    problem = _fingerprint(sampler, chains, warmup)
    stem = "-".join(map(str, (type(sampler).__name__, *seed.spawn_key, f"to{total}")))
    files = {
        chain: _ChainFile(folder / f"{stem}-chain{number}.npz", problem)
        for number, chain in enumerate(chains)
    }
    for chain, file in files.items():
        file.restore(chain)
    try:
        yield lambda chain: files[chain].update(chain, finished=chain.end.sweeps >= total)
    finally:
        for file in files.values():
            file.write()


@dataclass
class _ChainFile:
    """One chain's file, and its latest progress if that is still to be written."""

    path: Path
    problem: str
    unwritten: RunningChain | None = None
    due: float = field(default_factory=lambda: time.monotonic() + SECONDS_BETWEEN_WRITES)

    def update(self, chain: RunningChain, finished: bool) -> None:
        # A copy, since the next chunk changes the state in place and may be cut off half-way.
        self.unwritten = RunningChain(chain.end.copy(), list(chain.records))
        if finished or time.monotonic() >= self.due:
            self.write()

    def write(self) -> None:
        chain, self.unwritten = self.unwritten, None
        if chain is None:
            return
        header = [self.problem, chain.end.random_state, chain.end.sweeps]
        arrays: dict[str, Any] = {"header": np.array(json.dumps(header))}
        for part, named in (("state", chain.end.state), ("draws", chain.joined())):
            arrays |= {f"{part}:{name}": array for name, array in named.items()}
        with atomic_file(self.path) as file:
            np.savez(file, **arrays)
        self.due = time.monotonic() + SECONDS_BETWEEN_WRITES

    def restore(self, chain: RunningChain) -> None:
        if not self.path.exists():
            return
        parts: dict[str, Record] = {"header": {}, "state": {}, "draws": {}}
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                for key, array in stored.items():
                    part, _, name = key.partition(":")
                    parts[part][name] = array
            problem, random_state, sweeps = json.loads(parts["header"][""].item())
        except zipfile.BadZipFile, ValueError, KeyError, EOFError:
            raise DataError(f"The checkpoint {self.path} is damaged. Delete it.") from None
        if problem != self.problem:
            raise DataError(
                f"The checkpoint in {self.path.parent} is from a run with other data, settings, "
                f"seed or software. {_REMEDY}"
            )
        chain.end = ChainEnd(parts["state"], random_state, sweeps)
        chain.records = [parts["draws"]] if parts["draws"] else []


def _fingerprint(sampler: Sampler, chains: list[RunningChain], warmup: int) -> str:
    """A hash of all that decides the draws.

    A user's function cannot be hashed, so one sweep is run to see what the sampler does with it.
    """
    ends = [chain.end for chain in chains]
    after_one_sweep, _, _ = run_chunk(sampler, ends[0], 1, warmup, remote=True)
    return content_hash((sampler, warmup, ends, after_one_sweep))


def content_hash(value: Any) -> str:
    """A hash of the data in `value`, and of this package's version."""
    digest = hashlib.sha256(__version__.encode())
    for piece in _contents(value):
        digest.update(piece)
    return digest.hexdigest()


def _contents(value: Any) -> Iterator[bytes]:
    """The data in nested dataclasses and containers. Other objects add nothing."""
    if isinstance(value, np.ndarray):
        yield repr(value.shape).encode()
        yield from _contents(value.tolist()) if value.dtype.hasobject else [value.tobytes()]
    elif isinstance(
        value, str | int | float | np.generic | datetime.date | datetime.timedelta | None
    ):
        yield f"{value};".encode()
    elif isinstance(value, dict):
        yield from _contents(list(value.items()))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _contents(item)
    elif dataclasses.is_dataclass(value):
        yield from _contents([getattr(value, each.name) for each in dataclasses.fields(value)])
