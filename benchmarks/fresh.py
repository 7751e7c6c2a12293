"""Accuracy, coverage and mixing on functions that played no part in choosing the defaults."""

import numpy as np
import pandas as pd

import bayes_emul as be
from benchmarks import peer_emulators as peers
from benchmarks.emulation import median_rhat
from benchmarks.measuring import Results, geometric_mean, score_method
from benchmarks.problems import Problem

_UNIT = ((0.0, 1.0),)
UNSEEN = (
    Problem(
        "Currin",
        lambda a, b: (
            (1 - np.exp(-0.5 / b))
            * np.polyval([2300, 1900, 2092, 60], a)
            / np.polyval([100, 500, 4, 20], a)
        ),
        _UNIT * 2,
        60,
    ),
    Problem(
        "Dette",
        lambda a, b, c: (
            4 * (a - 2 + 8 * b - 8 * b**2) ** 2
            + (3 - 4 * b) ** 2
            + 16 * np.sqrt(c + 1) * (2 * c - 1) ** 2
        ),
        _UNIT * 3,
        50,
    ),
    Problem(
        "Gramacy",
        lambda a, b, c, d, *_: np.exp(np.sin((0.9 * (a + 0.48)) ** 10)) + b * c + d,
        _UNIT * 6,
        200,
        noise=0.05,
    ),
    Problem(
        "beam",
        lambda e, x, y, w, t: 4e6 / (e * w * t) * np.hypot(y / t**2, x / w**2),
        ((2.6e7, 3.2e7), (300, 700), (800, 1200), (2, 4), (2, 4)),
        100,
    ),
    Problem(
        "logistic growth",
        lambda r, k, n, t: k / (1 + (k / n - 1) * np.exp(-r * t)),
        ((0.2, 1.5), (50, 200), (1, 10), (0, 10)),
        150,
    ),
    Problem(
        "resonance",
        lambda m, k, c, w: 1 / np.hypot(k - m * w**2, c * w),
        ((0.8, 1.2), (3, 5), (0.4, 1), (1, 3)),
        300,
    ),
)


def run(results: Results) -> None:
    rows = {}
    for problem in UNSEEN[:1] if results.quick else UNSEEN:
        ours = score_method(problem, be.Stack())[1]
        chaos = score_method(problem, be.AdaptiveChaos())[0]
        rivals = [peers.scikit_learn(problem, matern) for matern in (False, True)]
        rivals += [peers.openturns(problem, results.quick), peers.bass(problem, results.quick)]
        rows[problem.name] = {
            "runs": problem.runs,
            "MAE ratio": ours["MAE"] / min(rival["MAE"] for rival in rivals),
            "CRPS ratio": ours["CRPS"] / min(rival.get("CRPS", np.inf) for rival in rivals),
            "coverage": ours["coverage"],
            "seconds": ours["seconds"],
            "R-hat of AdaptiveChaos": median_rhat(chaos, problem),
        }
    table = pd.DataFrame(rows).T.rename_axis("problem")
    results.table("The default against the best peer, on fresh functions", table)
    ratio = geometric_mean(table["MAE ratio"].clip(lower=0.1))
    results.target("Fresh functions: MAE ratio, geometric mean", ratio, most=0.5)
