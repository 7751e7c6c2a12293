"""One problem under several discrepancies, since that choice can move the answer most."""

import html
import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.api.calibration import Calibration
from bayes_emul.api.posterior import Posterior
from bayes_emul.calibration.results.assembling import draw_posterior
from bayes_emul.calibration.statement.discrepancy import (
    GPDiscrepancy,
    OrthogonalGPDiscrepancy,
    ScaledGPDiscrepancy,
)
from bayes_emul.data.errors import DataError, warn
from bayes_emul.mcmc.running.driver import check_lengths
from bayes_emul.mcmc.running.execution import Execution

Choices = Mapping[str, GPDiscrepancy | None] | Sequence[GPDiscrepancy | None]


@dataclass(frozen=True, eq=False, repr=False)
class DiscrepancyComparison:
    """The `posteriors` under each discrepancy, by its label."""

    posteriors: dict[str, Posterior]

    def parameters(self, probability: float = 0.9) -> pd.DataFrame:
        """A row per parameter and discrepancy: mean, sd, lower and upper."""
        tables = {label: each.summary(probability) for label, each in self.posteriors.items()}
        names = next(iter(self.posteriors.values())).calibration.parameters
        first = next(iter(tables.values())).index
        kept = [row for row in first if row in names or row.rpartition("[")[0] in names]
        rows = {(row, label): table.loc[row] for row in kept for label, table in tables.items()}
        table = pd.DataFrame(rows.values(), index=pd.MultiIndex.from_tuples(rows))
        return table[["mean", "sd", "lower", "upper"]].rename_axis(["parameter", "discrepancy"])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`arviz.compare`: how well each predicts a setting that was left out, best first."""
        import arviz

        if (
            sum(
                len(e.field.fold_starts)
                for e in next(iter(self.posteriors.values())).exact_model.experiments
            )
            < 2
        ):
            raise DataError("There is only one setting, so none can be left out to score the fits.")
        return arviz.compare({label: each.idata for label, each in self.posteriors.items()})

    def plot(self) -> Any:
        """The parameters' posteriors side by side, as a matplotlib figure."""
        from bayes_emul.plots.calibration import plot_comparison

        return plot_comparison(self)

    def __repr__(self) -> str:
        tables = (f"{title}\n{t.to_string(float_format=_short)}" for title, t in self._tables())
        return "\n\n".join(tables)

    def _repr_html_(self) -> str:
        return "".join(
            f"<p><b>{html.escape(title)}</b></p>{table.to_html(float_format=_short)}"
            for title, table in self._tables()
        )

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        tables = [("Parameters, with 90% intervals", self.parameters())]
        with warnings.catch_warnings(action="ignore"):  # The table has ArviZ's warnings in it.
            try:
                return [*tables, ("Leaving out each setting (arviz.compare)", self.scores)]
            except DataError:
                return tables


def compare_discrepancies(
    calibration: Calibration,
    choices: Choices | None = None,
    *,
    seed: int | np.random.Generator | None = None,
    chains: int = 4,
    draws: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> DiscrepancyComparison:
    """Sample `calibration` under each of several discrepancies.

    `choices` is a list of them, or a dict by label. Left out, it is no discrepancy, and the plain,
    scaled and orthogonal processes, as far as they apply. The rest is as for `Calibration.sample`.
    """
    check_lengths(chains=chains, draws=draws)
    execution = Execution.create(seed, executor, workers, progress, checkpoint)
    posteriors = {}
    for number, (label, variant) in enumerate(_variants(calibration, choices).items()):
        folder = execution.checkpoint and execution.checkpoint / f"discrepancy{number}"
        posteriors[label] = Posterior.of(
            draw_posterior(variant.model, replace(execution, checkpoint=folder), chains, draws)
        )
        for finding in posteriors[label].findings:
            warn(f"With the discrepancy {label!r}: {finding.message}", finding.category)
    return DiscrepancyComparison(posteriors)


def _variants(calibration: Calibration, choices: Choices | None) -> dict[str, Calibration]:
    if choices is None:
        variants = _variants(calibration, [None, GPDiscrepancy(), ScaledGPDiscrepancy()])
        try:
            return variants | _variants(calibration, [OrthogonalGPDiscrepancy()])
        except DataError:  # It needs a continuous parameter, and something to vary along.
            return variants
    if not isinstance(choices, Mapping):
        labels = [getattr(choice, "label", "none") for choice in choices]
        labels = [f"{s} {k + 1}" if labels.count(s) > 1 else s for k, s in enumerate(labels)]
        choices = dict(zip(labels, choices, strict=True))
    if not choices:
        raise DataError("There are no discrepancies to compare. Give some, or leave choices out.")
    return {str(label): calibration.with_discrepancy(choice) for label, choice in choices.items()}


def _short(value: float) -> str:
    return f"{value:.4g}"
