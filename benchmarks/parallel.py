"""Four chains on two cores against one, by the wall clock."""

import functools
import time
from collections.abc import Callable

import pandas as pd

import bayes_emul as be
from benchmarks import sizes, workloads
from benchmarks.measuring import Results
from benchmarks.problems import NINE

_LONG_JOB = 5.0  # seconds; the goal is for those


def _wall_seconds(job: Callable[..., object], workers: int, repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(seed=1, workers=workers, progress=False)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def run(results: Results) -> None:
    data, runs = workloads.field_problem(), 30 if results.quick else 500
    emulator, chaos = workloads.field_emulator(data), be.AdaptiveChaos()
    fit = functools.partial(be.emulate, *workloads.runs(runs, 10))
    wing = next(problem for problem in NINE if problem.name == "wing")
    smooth = functools.partial(be.emulate, *wing.draw(min(runs, wing.runs), 0)[:2])
    jobs = {
        "AdaptiveChaos, noisy Friedman": functools.partial(fit, method=chaos),
        "AdaptiveChaos, wing weight": functools.partial(smooth, method=chaos),
        "Stack, noisy Friedman": fit,
        "Stack, wing weight": smooth,
    }
    jobs["calibration, 20 observations"] = workloads.field_calibration(emulator, data).sample
    if not results.quick:
        jobs["calibration, 3 curves"] = sizes.curves(sizes.curve_emulator(), 3, 100).sample
        jobs["calibration, 1,000 on a plane"] = sizes.scattered(emulator, 1000, 2).sample
    repeats = 1 if results.quick else 2
    rows = {name: [_wall_seconds(job, n, repeats) for n in (1, 2)] for name, job in jobs.items()}
    table = pd.DataFrame(rows, ["one core", "two cores"]).T.rename_axis("job")
    table["speed-up"] = table["one core"] / table["two cores"]
    results.table("Wall seconds on one and on two cores", table)
    for name, speed_up in table["speed-up"][table["one core"] > _LONG_JOB].items():
        results.target(f"Speed-up on two cores, {name}", speed_up, least=1.7)
