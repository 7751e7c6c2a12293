"""Where work runs, and which random numbers it gets."""

import os
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bayes_emul.data.checks import check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.running.checkpoint import remembered_seed
from bayes_emul.mcmc.running.progress import progress_bar

_WAKE_SECONDS = 0.2


@dataclass(frozen=True)
class Execution:
    """A seed, and the means to run work. Results depend on the seed alone.

    `progress=None` shows a bar only on a terminal or in a notebook. `checkpoint` is a folder,
    in which each piece of work keeps its own file. `stop` is set when the user interrupts.
    """

    seed: np.random.SeedSequence
    executor: Executor | None = None
    workers: int | None = None
    progress: bool | None = None
    checkpoint: Path | None = None
    stop: threading.Event | None = field(default=None, repr=False)

    @classmethod
    def create(
        cls,
        seed: int | np.random.SeedSequence | np.random.Generator | None = None,
        executor: Executor | None = None,
        workers: int | None = None,
        progress: bool | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Execution:
        """From a user's arguments. With no seed, `seed.entropy` is the one that was drawn."""
        folder = None if checkpoint is None else Path(checkpoint)
        if seed is None and folder is not None:
            seed = remembered_seed(folder)
        if seed is None or isinstance(seed, np.random.Generator):
            seed = int(np.random.default_rng(seed).integers(2**31))
        if not isinstance(seed, np.random.SeedSequence):
            check_whole("The seed", seed, 0)
            seed = np.random.SeedSequence(int(seed))
        if workers is not None:
            check_whole("workers", workers, 1)
        if executor is not None and hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if executor is not None and not hasattr(executor, "submit"):
            raise DataError(f"executor is {executor!r}. Give a concurrent.futures.Executor.")
        return cls(seed, executor, workers, progress, folder)

    @property
    def recorded_seed(self) -> int:
        """The one integer that a result keeps: the seed, or the first of a sequence."""
        return int(np.asarray(self.seed.entropy).flat[0])

    def child(self, *keys: int) -> Execution:
        """An execution with independent random numbers, the same for the same keys."""
        spawn_key = (*self.seed.spawn_key, *keys)
        return replace(self, seed=np.random.SeedSequence(self.seed.entropy, spawn_key=spawn_key))

    def rng(self) -> np.random.Generator:
        """A new generator, at the start of this execution's stream."""
        return np.random.default_rng(self.seed)

    def check_stop(self) -> None:
        """End a worker thread's task once the user has interrupted the whole job."""
        if self.stop is not None and self.stop.is_set():
            raise KeyboardInterrupt

    def wait_for_any(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Those that are done, once there is one.

        It wakes often, because on Windows Ctrl-C does not interrupt a wait on a lock.
        """
        while not (done := wait(futures, _WAKE_SECONDS, FIRST_COMPLETED).done):
            self.check_stop()
        return done

    def thread_count(self, tasks: int) -> int:
        """How many threads `tasks` independent tasks get on this machine."""
        return max(1, min(tasks, self.workers or _usable_cores()))

    def map[Item, Result](
        self,
        function: Callable[[Item, Execution], Result],
        items: Sequence[Item],
        label: str = "Working",
    ) -> list[Result]:
        """`function(item, execution)` for each item, in parallel, each with its own seed.

        Several items share out the workers, so each one's own work runs serially.
        """
        if len(items) == 1:
            with single_threaded_blas():
                return [function(items[0], self.child(0))]
        stop = self.stop or threading.Event()
        nested = replace(
            self, executor=None, workers=1, progress=False, stop=None if self.executor else stop
        )
        results = []
        with progress_bar(len(items), label, self.progress) as bar, self.pool(len(items)) as pool:
            calls: list[Any] = [(function, item, nested.child(i)) for i, item in enumerate(items)]
            futures = [pool.submit(run_task, *call) for call in calls] if pool else []
            try:
                for i, call in enumerate(calls):
                    self.check_stop()
                    if pool:
                        self.wait_for_any([futures[i]])
                    results.append(futures[i].result() if pool else run_task(*call))
                    bar.update()
            except BaseException:
                stop.set()
                for future in futures:
                    future.cancel()
                raise
        return results

    @contextmanager
    def pool(self, tasks: int) -> Iterator[Executor | None]:
        """The user's executor, or threads, or None when the work should run right here."""
        threads = self.thread_count(tasks)
        with single_threaded_blas():
            if self.executor is not None or threads == 1:
                yield self.executor
            else:
                with ThreadPoolExecutor(threads, thread_name_prefix="bayes_emul") as pool:
                    yield pool


def run_task[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` as every worker does, on this machine or another."""
    with single_threaded_blas():
        return function(*arguments)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _BlasLimit:
    """The limit is process-wide, so it is set by the first to need it and lifted by the last."""

    lock = threading.Lock()
    holders = 0
    controller: Any = None
    limiter: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """One BLAS thread, as more would fight the chains and change the order of sums."""
    with _BlasLimit.lock:
        if _BlasLimit.controller is None:
            import scipy.linalg  # noqa: F401  (scipy has a BLAS of its own, to be loaded first)

            _BlasLimit.controller = ThreadpoolController()
        if _BlasLimit.holders == 0:
            _BlasLimit.limiter = _BlasLimit.controller.limit(limits=1, user_api="blas")
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if _BlasLimit.holders == 0:
                _BlasLimit.limiter.restore_original_limits()
