"""Calibration: a simulator's parameters from field measurements."""

from bayes_emul.calibration.calibration import Calibration
from bayes_emul.calibration.comparison import DiscrepancyComparison, compare_discrepancies
from bayes_emul.calibration.findings import Finding
from bayes_emul.calibration.posterior import Posterior
from bayes_emul.calibration.statement.discrepancy import (
    GPDiscrepancy,
    OrthogonalGPDiscrepancy,
    ScaledGPDiscrepancy,
)
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.priors import Population

__all__ = [
    "Calibration",
    "DiscrepancyComparison",
    "Experiment",
    "Finding",
    "GPDiscrepancy",
    "Observations",
    "OrthogonalGPDiscrepancy",
    "Population",
    "Posterior",
    "ScaledGPDiscrepancy",
    "compare_discrepancies",
]
