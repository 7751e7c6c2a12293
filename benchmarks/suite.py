"""Score an emulator on the wide suite, or compare two such scores.

    python -m benchmarks.suite run before.csv --only kinked tiny --seeds 2
    python -m benchmarks.suite compare before.csv after.csv

A run adds to its file and skips the rows that are already there, so it can be interrupted.
"""

import argparse
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes_emul as be
from benchmarks.front_functions import TUNING, UNSEEN
from benchmarks.suite_functions import CASES, Case

METHODS = ("Stack", "GaussianProcess", "AdaptiveChaos", "Fronts")
FLOOR = 1e-6
"""Errors below this share of the output's sd count as equal."""


def score(case: Case, seed: int, method: Any) -> dict[str, Any]:
    """The mean absolute error and CRPS in sds of the output, 90% coverage, and CPU seconds."""
    (x, y), (new, noisy, truth) = case.training(seed), case.test(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = time.process_time()
        emulator = be.emulate(x, y, inputs=case.inputs, method=method, seed=seed, workers=1)
        seconds = time.process_time() - start
        prediction = emulator.predict(new)
    lower, upper = prediction.interval(0.9)
    return {
        "case": case.name,
        "kind": case.kind,
        "seed": seed,
        "error": np.mean(np.abs(prediction.mean - truth)) / truth.std(),
        "CRPS": np.mean(prediction.crps(noisy)) / truth.std(),
        "coverage": np.mean((lower <= noisy) & (noisy <= upper)),
        "converged": not any(each.category is be.ConvergenceWarning for each in caught),
        "seconds": seconds,
    }


def record(path: Path, method: Any, cases: Iterable[Case], seeds: Iterable[int]) -> None:
    """Add to the CSV file at `path` the scores that it lacks."""
    done = set(_read(path).index) if path.exists() else set()
    for case, seed in ((case, seed) for seed in seeds for case in cases):
        if (case.name, seed) not in done:
            row = pd.DataFrame([score(case, seed, method)])
            row.to_csv(path, mode="a", header=not path.exists(), index=False)


def compare(before: Path, after: Path, by: str = "kind") -> pd.DataFrame:
    """Geometric mean ratios and mean coverages, over the rows that both files have."""
    old, new = _read(before).align(_read(after), join="inner", axis=0)
    scores = ["error", "CRPS"]
    logs = np.log(new[scores].clip(lower=FLOOR) / old[scores].clip(lower=FLOOR))
    rows = logs.assign(
        coverage_before=old["coverage"],
        coverage_after=new["coverage"],
        converged_before=old["converged"],
        converged_after=new["converged"],
        seconds_before=old["seconds"],
        seconds_after=new["seconds"],
    )
    table = rows.groupby(old.reset_index()[by].to_numpy(), sort=False).mean()
    table.loc["all"] = rows.mean()
    table[scores] = np.exp(table[scores])
    return table.rename(columns={name: f"{name}_ratio" for name in scores})


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, index_col=["case", "seed"])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.suite", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    running, comparing = commands.add_parser("run"), commands.add_parser("compare")
    running.add_argument("file", type=Path)
    running.add_argument("--method", choices=METHODS, default="Stack")
    running.add_argument("--only", nargs="+", default=[], help="names of cases or of kinds")
    running.add_argument("--seeds", type=int, default=3, help="data sets for each function")
    comparing.add_argument("before", type=Path)
    comparing.add_argument("after", type=Path)
    comparing.add_argument("--by", choices=("kind", "case", "seed"), default="kind")
    options = parser.parse_args()
    if options.command == "compare":
        print(compare(options.before, options.after, options.by).round(3).to_string())
        return
    known = (*CASES, *TUNING, *UNSEEN) if options.only else CASES
    for name in set(options.only) - {word for case in known for word in (case.name, case.kind)}:
        parser.error(f"there is no case or kind {name!r}")
    cases = [c for c in known if not options.only or {c.name, c.kind} & set(options.only)]
    method = getattr(be, options.method)()
    score(CASES[0], 0, method)  # This loads or compiles the hot loops, outside the timings.
    record(options.file, method, cases, range(options.seeds))


if __name__ == "__main__":
    main()
