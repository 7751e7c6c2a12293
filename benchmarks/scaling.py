"""How time and memory grow with the runs, inputs, outputs and predictions."""

import numpy as np
import pandas as pd

import bayes_emul as be
from benchmarks import workloads
from benchmarks.measuring import Results, in_new_process, timed

_BRIEF = be.AdaptiveChaos(chains=1, warmup=2, draws=4, retry=False)


def _warm_up() -> None:
    """Loading the compiled code is not part of a fit's cost."""
    for method in (_BRIEF, be.GaussianProcess()):
        be.emulate(*workloads.runs(30, 5), method=method, seed=1).predict(np.ones(5) / 2).interval()


def _fit_runs(count: int, inputs: int = 20) -> dict[str, float]:
    _warm_up()
    return {"seconds": timed(be.emulate, *workloads.runs(count, inputs), seed=1)[1]}


def _fit_inputs(count: int) -> dict[str, float]:
    return _fit_runs(300, count)


def _fit_outputs(count: int) -> dict[str, float]:
    _warm_up()
    x, y, coordinate = workloads.curves(100, count)
    return {"seconds": timed(be.emulate, x, y, coordinate=coordinate, seed=1)[1]}


def _predict(points: int) -> dict[str, float]:
    _warm_up()
    emulator = be.emulate(*workloads.runs(300, 10), seed=1)
    prediction = emulator.predict(np.random.default_rng(1).uniform(size=(points, 10)))
    return {"mean": timed(lambda: prediction.mean)[1], "intervals": timed(prediction.interval)[1]}


def _bass_seconds(points: int, quick: bool) -> float:
    """pyBASS holds a value per draw and point, so it is timed on a part and scaled up."""
    from benchmarks.peer_emulators import fit_bass

    model, _ = timed(fit_bass, *workloads.runs(300, 10), quick)
    x = np.random.default_rng(1).uniform(size=(min(points, 20_000), 10))
    return timed(lambda: model.predict(x).mean(axis=0))[1] * points / len(x)


GROWTH = (
    ("runs", _fit_runs, (1_000, 10_000), (30, 60)),
    ("inputs", _fit_inputs, (20, 200), (5,)),
    ("outputs", _fit_outputs, (100, 10_000), (2,)),
)


def run(results: Results) -> None:
    _warm_up()
    rows = {
        (what, size): in_new_process(function, size)
        for what, function, sizes, quick_sizes in GROWTH
        for size in (quick_sizes if results.quick else sizes)
    }
    table = pd.DataFrame(rows).T.rename_axis(["what grows", "size"])
    results.table("Growth, with default settings", table)
    by_runs = table.loc["runs"]
    for column in ("seconds", "peak GB"):
        each = (by_runs[column] / by_runs.index).to_numpy()
        worst = np.max(each[1:] / each[:-1])
        results.target(f"Growth of {column} over that of the runs, worst step", worst, most=1)
    results.target("Peak GB for the most runs", by_runs["peak GB"].max(), most=2)

    points = 2_000 if results.quick else 1_000_000
    figures = in_new_process(_predict, points) | {
        "pyBASS mean": _bass_seconds(points, results.quick)
    }
    results.table(f"Prediction at {points:,} points", pd.DataFrame([figures]))
    results.target("Peak GB of prediction with intervals", figures["peak GB"], most=1)
    results.target("Rate of means over pyBASS's", figures["pyBASS mean"] / figures["mean"], least=2)
