"""The default against the best peer on each function of the wide suite."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import bayes_emul as be
from bayes_emul._numerics.arrays import Floats
from benchmarks import peer_emulators as peers
from benchmarks.measuring import Results, geometric_mean
from benchmarks.suite import FLOOR, score
from benchmarks.suite_functions import CASES, Case

SEED = 20
"""The defaults were chosen on other data sets of these functions."""
LEAST_RATIO = 0.1
"""Smaller ratios count as this, so that a few nearly exact fits do not carry the mean."""


@dataclass(frozen=True)
class InUnitCube:
    """A case for the peers, with each input as its quantile so that they too know its law."""

    case: Case

    @property
    def name(self) -> str:
        return self.case.name.split()[0]

    @property
    def ranges(self) -> tuple[tuple[float, float], ...]:
        return ((0.0, 1.0),) * len(self.case.laws)

    def training(self) -> tuple[Floats, Floats]:
        x, y = self.case.training(SEED)
        return self._quantiles(x), y

    def test(self) -> tuple[Floats, Floats, Floats]:
        x, noisy, truth = self.case.test(SEED)
        return self._quantiles(x), noisy, truth

    def _quantiles(self, x: Floats) -> Floats:
        return np.column_stack(list(map(_quantile, self.case.laws, x.T, strict=True)))


def _quantile(law: Any, x: Floats) -> Floats:
    if isinstance(law, tuple):
        return (x - law[0]) / (law[1] - law[0])
    return (x + 0.5) / len(law.levels) if isinstance(law, be.Categorical) else law.cdf(x)


def compare(case: Case, quick: bool) -> dict[str, Any]:
    """Our errors over the best peer's, and each tool's coverage."""
    ours, problem = score(case, SEED, be.Stack()), InUnitCube(case)
    rivals = pd.DataFrame(
        {
            "scikit-learn RBF": peers.scikit_learn(problem, matern=False),
            "scikit-learn Matern": peers.scikit_learn(problem, matern=True),
            "OpenTURNS": peers.openturns(problem, quick),
            "pyBASS": peers.bass(problem, quick),
        }
    ).T
    best = (rivals[["MAE", "CRPS"]].min() / problem.test()[2].std()).clip(lower=FLOOR)
    return {
        "kind": case.kind,
        "best peer": rivals["MAE"].idxmin(),
        "MAE ratio": max(ours["error"], FLOOR) / best["MAE"],
        "CRPS ratio": max(ours["CRPS"], FLOOR) / best["CRPS"],
        "coverage": ours["coverage"],
        **rivals["coverage"].dropna().add_suffix(" coverage"),
    }


def run(results: Results) -> None:
    cases = CASES[-5:-4] if results.quick else CASES
    table = pd.DataFrame([compare(c, results.quick) for c in cases], [c.name for c in cases])
    results.table(
        "The default against the best peer on each function", table.rename_axis("function")
    )
    ratios, coverages = table.filter(like="ratio"), table.filter(like="coverage")
    groups = {kind: table["kind"] == kind for kind in table["kind"]} | {"all": slice(None)}
    rows = {
        kind: {
            "functions": len(table[own]),
            "won": (table["MAE ratio"][own] < 1).sum(),
            **ratios[own].clip(lower=LEAST_RATIO).apply(geometric_mean),
            **coverages[own].mean(),
        }
        for kind, own in groups.items()
    }
    results.table("The same by kind", pd.DataFrame(rows).T.rename_axis("kind"))
    results.target("Wide suite: MAE ratio, geometric mean", rows["all"]["MAE ratio"], most=0.5)
    results.target("Wide suite: mean coverage", rows["all"]["coverage"], least=0.85)
