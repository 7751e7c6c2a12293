"""The default against its own members, on rough, peaked, noisy and small problems."""

import pandas as pd

import bayes_emul as be
from benchmarks.measuring import Results, geometric_mean, score_method
from benchmarks.problems import FURTHER

METHODS = (be.Stack(), be.AdaptiveChaos(), be.GaussianProcess())


def run(results: Results) -> None:
    problems, replicates = (FURTHER[-3:-2], 1) if results.quick else (FURTHER, 2)
    rows = {}
    for problem in problems:
        stack, chaos, process = (
            pd.DataFrame(score_method(problem, method, i)[1] for i in range(replicates)).mean()
            for method in METHODS
        )
        rows[problem.name] = {
            "Stack MAE": stack["MAE"],
            "AdaptiveChaos MAE": chaos["MAE"],
            "GaussianProcess MAE": process["MAE"],
            "ratio to the better": stack["MAE"] / min(chaos["MAE"], process["MAE"]),
            "Stack coverage": stack["coverage"],
        }
    table = pd.DataFrame(rows).T.rename_axis("problem")
    results.table(f"Further problems, averaged over {replicates} data sets each", table)
    ratios, coverage = table["ratio to the better"], table["Stack coverage"].mean()
    what = "Further problems: default over its best member"
    results.target(f"{what}, geometric mean", geometric_mean(ratios), most=1.15)
    results.target(f"{what}, worst", ratios.max(), most=1.15)
    results.target("Further problems: mean coverage", coverage, least=0.85)
