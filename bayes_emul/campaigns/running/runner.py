"""Runs for the rows of a table, on this machine's threads or on any executor."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

import cloudpickle
import numpy as np
import pandas as pd

from bayes_emul.campaigns.running.ledger import Ledger, finished, open_ledger, record, run_once
from bayes_emul.campaigns.running.outcome import BAD_OUTPUT, OK, Outcome
from bayes_emul.campaigns.running.simulators import Abandoned, Program, Simulator, Values
from bayes_emul.campaigns.running.templates import fill
from bayes_emul.data.columns import describe_rows
from bayes_emul.data.errors import BayesEmulWarning, DataError, warn
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.running.progress import progress_bar

STATUS = "status"
_WAKE_SECONDS = 0.2  # on Windows, Ctrl-C does not interrupt a wait
_ECHO_TOLERANCE = 1e-3  # programs print their inputs to a few digits


@dataclass(eq=False)
class Runner:
    """Runs batches, and keeps the outcome and the folder of every run so far."""

    simulator: Simulator
    ledger: Ledger | None
    execution: Execution
    outcomes: list[Outcome] = field(default_factory=list)
    places: list[Path | None] = field(default_factory=list)

    def run(self, rows: Sequence[Values]) -> None:
        """Add the rows' outcomes. Those that the folder already has are not run again."""
        if isinstance(self.simulator, Program):
            _check_fillable(self.simulator, rows)
        places = [*self.ledger.places(rows)] if self.ledger else [None] * len(rows)
        outcomes = {k: finished(self.simulator, place) for k, place in enumerate(places) if place}
        left = [k for k in range(len(rows)) if outcomes.get(k) is None]
        with progress_bar(len(left), "Running", self.execution.progress) as bar:
            for k, outcome in self._results({k: (rows[k], places[k]) for k in left}):
                outcomes[k] = outcome
                if place := places[k]:  # the worker may have no disk in common with this machine
                    record(place, rows[k], outcome)
                bar.update()
        self.outcomes += filter(None, (outcomes[k] for k in range(len(rows))))
        self.places += places

    def _results(
        self, jobs: dict[int, tuple[Values, Path | None]]
    ) -> Iterator[tuple[int, Outcome]]:
        how, presence = self.execution, self.ledger.presence if self.ledger else None
        in_parallel = isinstance(self.simulator, Program) or how.workers is not None
        threads = how.thread_count(len(jobs)) if in_parallel else 1
        if how.executor is None and threads == 1:
            for k, job in jobs.items():
                yield k, _work(self.simulator, presence, *job)
            return
        # Bytes reach any worker, even where the user's function could not be imported.
        sent = self.simulator if how.executor is None else cloudpickle.dumps(self.simulator)
        pool = how.executor or ThreadPoolExecutor(threads, thread_name_prefix="bayes_emul")
        futures: dict[Future[Outcome], int] = {}
        done: SimpleQueue[Future[Outcome]] = SimpleQueue()
        try:
            for k, job in jobs.items():
                futures[future := pool.submit(partial(_work, sent, presence, *job))] = k
                future.add_done_callback(done.put)
            while futures:
                try:
                    future = done.get(timeout=_WAKE_SECONDS)
                except Empty:
                    continue
                yield futures.pop(future), future.result()
        finally:
            for future in futures:
                future.cancel()
            if futures and presence:
                presence.unlink(missing_ok=True)
            if how.executor is None:
                pool.shutdown()

    def agreed(self) -> list[Outcome]:
        """The outcomes, with a run that lacks some of the usual outputs counted as failed."""
        shapes = Counter(frozenset(each.outputs) for each in self.outcomes if each.status == OK)
        usual = max(shapes, key=lambda names: (shapes[names], len(names)), default=frozenset())
        return [_conformed(each, usual) for each in self.outcomes]

    def table(self, x: pd.DataFrame) -> pd.DataFrame:
        """The inputs `x` of all the runs so far, then their outputs and their status."""
        outcomes = self.agreed()
        outputs = pd.DataFrame([each.outputs for each in outcomes], x.index, dtype=float)
        echoes = [name for name in outputs if name in x and _is_echo(outputs[name], x[name])]
        clashes = {name: f"{name} (output)" for name in (*x, STATUS)}
        table = pd.concat([x, outputs.drop(columns=echoes).rename(columns=clashes)], axis="columns")
        table[STATUS] = [each.status for each in outcomes]
        return table

    def describe_failures(self, labels: pd.Index) -> str:
        """How many runs failed, and why the first did; empty if none."""
        outcomes = self.agreed()
        if not (failed := [k for k, each in enumerate(outcomes) if each.status != OK]):
            return ""
        first, place = outcomes[failed[0]], self.places[failed[0]]
        return (
            f"{len(failed):,} of {len(outcomes):,} runs failed: {describe_rows(labels[failed])}. "
            f"The first: {first.status}, {first.reason.rstrip('.')}."
            + (f" Its files are in {place}." if place else "")
        )

    def warn_of_failures(self, labels: pd.Index) -> None:
        """Warn, if a run failed."""
        if message := self.describe_failures(labels):
            warn(message, BayesEmulWarning)


@contextmanager
def open_runner(
    simulator: Simulator, folder: Path | None, execution: Execution, retry: bool = False
) -> Iterator[Runner]:
    """Without a folder, a program runs in a temporary one, which stays only if a run fails."""
    temporary = None
    if isinstance(simulator, Program):
        if execution.executor is None:
            simulator.check_installed()
        if folder is None:
            folder = temporary = Path(tempfile.mkdtemp(prefix="bayes-emul-"))
    with ExitStack() as stack:
        ledger = stack.enter_context(open_ledger(folder, simulator, retry)) if folder else None
        runner = Runner(simulator, ledger, execution)
        try:
            yield runner
        except Abandoned as error:
            raise DataError(f"{str(error).strip()} Start again to go on from there.") from None
    if temporary and all(each.status == OK for each in runner.agreed()):
        shutil.rmtree(temporary, ignore_errors=True)


def as_rows(x: pd.DataFrame) -> list[Values]:
    """Each row's values by name, as plain Python objects."""
    columns = {str(name): column.tolist() for name, column in x.items()}
    return [{name: values[k] for name, values in columns.items()} for k in range(len(x))]


def _work(
    sent: Simulator | bytes, presence: Path | None, values: Values, place: Path | None
) -> Outcome:
    simulator: Simulator = cloudpickle.loads(sent) if isinstance(sent, bytes) else sent
    if place is None or presence is None:
        return simulator.run(values, None, lambda: True)
    shares_disk = (presence.parent / "shared").exists()
    return run_once(simulator, values, place, presence.exists if shares_disk else lambda: True)


def _check_fillable(program: Program, rows: Sequence[Values]) -> None:
    """A value that cannot be written is refused before the first run, not hours after it."""
    for values in rows:
        for text, _ in program.templates.values():
            fill(text, values)
        if any("\0" in fill(argument, values) for argument in program.arguments):
            raise DataError(f"An argument would hold a NUL character, from {values}. Remove it.")


def _conformed(outcome: Outcome, usual: frozenset[str]) -> Outcome:
    if outcome.status != OK or outcome.outputs.keys() == usual:
        return outcome
    if missing := usual - outcome.outputs.keys():
        return Outcome(BAD_OUTPUT, reason=f"it lacks {min(missing)}, which most runs have")
    extra = min(outcome.outputs.keys() - usual)
    return Outcome(BAD_OUTPUT, reason=f"it has {extra}, which most runs lack")


def _is_echo(output: pd.Series, given: pd.Series) -> bool:
    numbers = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float)
    slack = _ECHO_TOLERANCE * np.abs(numbers).max()
    return bool(np.all(output.isna() | (np.abs(output.to_numpy() - numbers) <= slack)))
