"""Clocks, memory, scores, and the tables that report them."""

import contextlib
import io
import multiprocessing
import re
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes_emul as be
from bayes_emul._numerics.arrays import Floats
from benchmarks.problems import Problem
from case_studies.common import markdown_table


@dataclass
class Results:
    """Prints each table as it is ready, and gathers the targets for the end."""

    quick: bool
    targets: list[dict[str, Any]] = field(default_factory=list)

    def table(self, title: str, table: pd.DataFrame) -> None:
        print(f"## {title}\n\n{markdown_table(table)}", flush=True)

    def target(
        self, what: str, value: float, *, least: float = -np.inf, most: float = np.inf
    ) -> None:
        """A figure, and the bounds within which it should lie."""
        bounds = {"at least": least, "at most": most}
        goal = ", ".join(f"{word} {end:g}" for word, end in bounds.items() if np.isfinite(end))
        met = "yes" if least <= value <= most else "**no**"
        self.targets.append({"what": what, "measured": float(value), "target": goal, "met": met})

    def print_targets(self) -> None:
        if self.targets:
            caveat = " (quick sizes, so the figures mean nothing)" if self.quick else ""
            self.table(f"Targets{caveat}", pd.DataFrame(self.targets))


def timed(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    """The result, and the CPU seconds of all this process's threads. Peers' chatter is dropped."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        start = time.process_time()
        result = function(*arguments, **keywords)
        return result, time.process_time() - start


def in_new_process(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """The function's figures, with the peak memory of a process that did nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, function, *arguments).result()


def _with_peak_memory(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    figures = function(*arguments)
    # getrusage would report the parent's peak, which a child inherits. This needs Linux.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text() if status.exists() else "")
    return figures | {"peak GB": int(peak[1]) * 1024 / 1e9 if peak else np.nan}


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def score_method(
    problem: Problem, method: Any, replicate: int = 0
) -> tuple[be.Emulator, dict[str, float]]:
    """One of our methods fitted to a problem, with its scores and its seconds."""
    x_test, noisy, truth = problem.test(replicate)
    emulator, seconds = timed(
        be.emulate, *problem.training(replicate), inputs=problem.inputs, method=method, seed=1
    )
    scores = prediction_scores(emulator.predict(x_test), noisy, truth)
    return emulator, scores | {"seconds": seconds}


def prediction_scores(prediction: Any, noisy: Floats, truth: Floats) -> dict[str, float]:
    """Of one of our predictions: the error against `truth`, and the intervals against `noisy`."""
    return _scores(prediction.mean, prediction.interval(0.9), prediction.crps(noisy), noisy, truth)


def sample_scores(draws: Floats, mean: Floats, noisy: Floats, truth: Floats) -> dict[str, float]:
    """The same, of a peer's (draws, points) predictive sample."""
    ordered, count = np.sort(draws, axis=0), len(draws)
    half_gap = (2 * np.arange(count) + 1 - count) @ ordered / (count * (count - 1))
    crps = np.abs(draws - noisy).mean(axis=0) - half_gap
    return _scores(mean, np.quantile(draws, [0.05, 0.95], axis=0), crps, noisy, truth)


def _scores(
    mean: Floats, ends: Any, crps: Floats, noisy: Floats, truth: Floats
) -> dict[str, float]:
    return {
        "MAE": float(np.mean(np.abs(mean - truth))),
        "CRPS": float(np.mean(crps)),
        "coverage": float(np.mean((ends[0] <= noisy) & (noisy <= ends[1]))),
    }
