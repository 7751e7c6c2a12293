"""Start-up and compilation, in a copy of the package beside which nothing can be written."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import bayes_emul
from benchmarks.measuring import Results

_IN_WORKERS = """
import multiprocessing, numpy, bayes_emul
from concurrent.futures import ProcessPoolExecutor
x = numpy.random.default_rng(0).uniform(size=(30, 2))
with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
    bayes_emul.emulate(x, numpy.sin(3 * x).sum(axis=1), seed=1, executor=pool)
"""


def _read_only_copy(folder: Path) -> None:
    """A file stands where each cache folder would go, which stops even the superuser."""
    source, copy = Path(bayes_emul.__file__).parent, folder / "bayes_emul"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for package in copy.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()


def _python(folder: Path, *arguments: str) -> dict[str, float]:
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True
    )
    return {
        "wall seconds": time.perf_counter() - start,
        "CPU seconds": sum(os.times()[2:4]) - sum(before[2:4]),
        "processes that compiled": done.stderr.count(b"compiling"),
    }


def run(results: Results) -> None:
    command = ("-m", "bayes_emul")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not results.quick:
            _read_only_copy(folder)
        helps = [_python(folder, *command, "--help") for _ in range(5)]
        rows = {
            "--help": sorted(helps, key=lambda row: row["wall seconds"])[2],
            "first demo": _python(folder, *command, "demo"),
            "second demo": _python(folder, *command, "demo"),
            "a fit in two worker processes": _python(folder, "-c", _IN_WORKERS),
        }
    table = pd.DataFrame(rows).T.rename_axis("command")
    results.table("Start-up from a read-only install", table)
    seconds, compiled = table["CPU seconds"], table["processes that compiled"]
    results.target("Wall seconds of --help", table.loc["--help", "wall seconds"], most=0.5)
    results.target(
        "Seconds of compilation", seconds["first demo"] - seconds["second demo"], most=60
    )
    results.target(
        "Announcements of the first compilation", compiled["first demo"], least=1, most=1
    )
    results.target("Later processes that compiled", compiled.iloc[2:].sum(), most=0)
