"""Accuracy, speed and mixing of the emulators on the nine problems, beside the peers'."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

import bayes_emul as be
from bayes_emul.mcmc.running.diagnostics import rhat
from benchmarks import peer_emulators as peers
from benchmarks.measuring import Results, geometric_mean, score_method
from benchmarks.problems import NINE, Problem

FLOOR = 1e-6
"""Errors below this share of the output's sd count as equal."""

RECORDED = pd.DataFrame(
    {
        "MAE": [4.46e-13, 1.35e-2, 8.98e-4, 6.63e-5, 2.56e-10, 7.23e-2, 2.31e-3, 9e-2, 0.145],
        "CRPS": [3.34e-6, 1.77e-2, 7.57e-4, 6.55e-5, 2.72e-4, 5.31e-2, 1.76e-3, 6.47e-2, 0.569],
    },
    index=["F1", "F2", "F3", "F4", "ishigami", "borehole", "piston", "wing", "friedman"],
)
"""The best errors in earlier runs on the same data, which included the R package khaos 2.0.1."""

_TOLERANCE = 0.01
"""Log likelihoods this close are the same optimum, found to the optimisers' tolerance."""

PEERS = ["scikit-learn RBF", "scikit-learn Matern", "OpenTURNS", "pyBASS"]


def run(results: Results) -> None:
    problems = [replace(NINE[2], runs=60)] if results.quick else NINE
    score_method(replace(NINE[2], runs=40), be.Stack())  # loads or compiles the hot loops
    figures = pd.concat(
        {problem.name: _all_methods(problem, results.quick) for problem in problems},
        names=["problem", "method"],
    )
    figures = {name: column.unstack(sort=False) for name, column in figures.items()}
    shown = ["Stack", "AdaptiveChaos", *PEERS]
    for name in ("MAE", "CRPS", "coverage", "seconds"):
        results.table(f"Emulation: {name}", figures[name][shown].dropna(axis=1, how="all"))
    sds = pd.Series({problem.name: problem.test()[2].std() for problem in problems})
    _judge_accuracy(results, figures, FLOOR * sds)
    _judge_speed(results, figures)


def _all_methods(problem: Problem, quick: bool) -> pd.DataFrame:
    rows = {
        "Stack": score_method(problem, be.Stack())[1],
        "scikit-learn RBF": peers.scikit_learn(problem, matern=False),
        "scikit-learn Matern": peers.scikit_learn(problem, matern=True),
        "OpenTURNS": peers.openturns(problem, quick),
        "pyBASS": peers.bass(problem, quick),
    }
    chaos, row = score_method(problem, be.AdaptiveChaos())
    rows["AdaptiveChaos"] = row | {"R-hat": median_rhat(chaos, problem)}
    first, row = score_method(problem, be.AdaptiveChaos(retry=False))
    rows["no retry"] = row | {"R-hat": median_rhat(first, problem)}
    rows["short run"] = _shortest_run(problem, rows["pyBASS"]["CRPS"])
    starts = peers.scikit_learn_starts(problem)
    plain = be.GaussianProcess(
        kernel="squared_exponential", mean="none", prior=False, starts=starts
    )
    process, row = score_method(problem, plain)
    rows["GaussianProcess"] = row | {"likelihood": _log_likelihood(process)}
    return pd.DataFrame(rows).T


def _shortest_run(problem: Problem, crps: float) -> dict[str, float]:
    """One chain, doubled in length until it predicts as well as `crps`."""
    for sweeps in 2 ** np.arange(2, 10):
        method = be.AdaptiveChaos(chains=1, warmup=int(sweeps), draws=int(sweeps), retry=False)
        row = score_method(problem, method)[1]
        if row["CRPS"] <= crps:
            return row
    return row | {"seconds": np.inf}


def median_rhat(emulator: be.Emulator, problem: Problem) -> float:
    """Of the chains' predictions at 100 held-out points."""
    (ensemble,) = emulator.surrogates[0].members
    z = emulator.inputs.standardise(problem.test(count=100)[0])
    draws = ensemble.evaluate(z)
    return float(np.median(rhat(draws.reshape(emulator.method.chains, -1, len(z)))))


def _log_likelihood(emulator: be.Emulator) -> float:
    """scikit-learn's objective, at our correlation matrix and the best variance for it."""
    factor, y = emulator.surrogates[0].members[0].local.cholesky, emulator.y[:, 0]
    whitened = solve_triangular(factor, (y - y.mean()) / y.std(), lower=True)
    fit = len(y) * (1 + np.log(2 * np.pi * np.mean(whitened**2)))
    return float(-fit / 2 - np.log(np.diag(factor)).sum())


def _judge_accuracy(results: Results, figures: dict[str, pd.DataFrame], floors: pd.Series) -> None:
    ours = {name: figures[name]["Stack"] for name in ("MAE", "CRPS", "coverage")}
    best = {
        name: figures[name][PEERS].min(axis=1).clip(upper=RECORDED[name].loc[floors.index])
        for name in RECORDED
    }
    exact = best["MAE"] < floors
    errors = (ours["MAE"] / best["MAE"])[~exact]
    scores = (ours["CRPS"] / best["CRPS"])[ours["CRPS"] >= floors]
    table = {"MAE ratio": errors, "CRPS ratio": scores, "MAE over the floor": ours["MAE"] / floors}
    results.table(
        "The default against the best peer, now or on record (blank: under the floor)",
        pd.DataFrame(table).loc[floors.index].rename_axis("problem"),
    )
    results.target("MAE ratio, geometric mean", geometric_mean(errors.clip(lower=0.1)), most=0.5)
    results.target("MAE ratio, worst", errors.max(), most=1.15)
    if exact.any():
        worst = (ours["MAE"] / floors)[exact].max()
        results.target("MAE over the floor, where a peer is under it", worst, most=1)
    results.target("CRPS ratio, worst", scores.max(), most=1.05)
    results.target("Coverage of 90% intervals, lowest", ours["coverage"].min(), least=0.85)
    highest = ours["coverage"][ours["MAE"] >= floors].max()
    results.target("Coverage of 90% intervals, highest above the floor", highest, most=0.97)


def _judge_speed(results: Results, figures: dict[str, pd.DataFrame]) -> None:
    seconds, likelihood = figures["seconds"], figures["likelihood"]
    ratios = {}
    for ours, peer, most in (
        ("AdaptiveChaos", "pyBASS", 1),
        ("short run", "pyBASS", 0.1),
        ("Stack", "pyBASS", 3),
        ("GaussianProcess", "scikit-learn RBF", 0.5),
    ):
        ratio = ratios[f"{ours} / {peer}"] = seconds[ours] / seconds[peer]
        results.target(f"Time, {ours} / {peer}, geometric mean", geometric_mean(ratio), most=most)
    gain = likelihood["GaussianProcess"] - likelihood["scikit-learn RBF"]
    mixing = figures["R-hat"]["AdaptiveChaos"]
    retries = {
        "median R-hat": mixing,
        "R-hat with no retry": figures["R-hat"]["no retry"],
        "MAE over that with no retry": figures["MAE"]["AdaptiveChaos"] / figures["MAE"]["no retry"],
    }
    table = pd.DataFrame(ratios | {"GP log likelihood gain": gain} | retries)
    results.table("Time ratios, likelihoods and mixing", table)
    results.target("GP log likelihood minus scikit-learn's, worst", gain.min(), least=-_TOLERANCE)
    results.target("Median R-hat of held-out predictions, worst", mixing.max(), most=1.05)
