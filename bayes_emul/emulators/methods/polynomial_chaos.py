"""Polynomial chaos with a fixed set of terms, fitted by regression or by spectral projection."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.truncation import TRUNCATIONS, list_terms
from bayes_emul.data.checks import check_choice, check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_DEGREE
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.classical import (
    FEWEST_DOF,
    NOISE_FLOOR,
    check_resolved,
    distinct_runs,
)
from bayes_emul.emulators.methods.projection import project
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

MAX_TERMS = 5_000
_MOST_NUMBERS = 100_000_000
_HIGHEST_AUTOMATIC, _MOST_AUTOMATIC_TERMS = 20, 1_000
# Odd or even degrees alone may bring nothing, so the search outlasts a few that do not help.
_PATIENCE = 3


@dataclass(frozen=True)
class PolynomialChaos:
    """Every term up to a degree.

    Attributes:
        degree: The truncation's order. By default regression takes the one with the least
            leave-one-out error, and projection that of the grid on which the runs lie.
        truncation: "total" bounds the sum of a term's degrees, and "tensor" each one. By default
            it is "total" for regression, and that of the runs' grid for projection.
        estimator: "regression" is least squares on any runs, with a Student-t posterior.
            "projection" needs the runs of a "gauss" design (for "tensor") or of a "sparse" one
            (for "total"). It has no estimate of its own error until it is given test runs.
    """

    degree: int | None = None
    truncation: str | None = None
    estimator: str = "regression"

    def __post_init__(self) -> None:
        if self.degree is not None:
            check_whole("degree", self.degree, 0, MAX_DEGREE)
        check_choice("truncation", self.truncation, (*TRUNCATIONS, None))
        check_choice("estimator", self.estimator, ("regression", "projection"))

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """The posterior given `runs`."""
        with single_threaded_blas():
            if self.estimator == "projection":
                process, details = project(runs, self.degree, self.truncation)
            elif self.degree is None:
                process, details = self._best_degree(runs, execution)
            else:
                process, details = self._regress(runs, self.degree, MAX_TERMS)
        details["needs_test_runs"] = bool(np.isnan(process.nugget))
        return Surrogate((process,), np.ones(1), details=details)

    def _regress(self, runs: Runs, degree: int, most: int) -> tuple[Process, dict[str, Any]]:
        basis, limit = Basis.of_inputs(runs.inputs, degree), min(most, _MOST_NUMBERS // len(runs.y))
        terms = list_terms(basis, degree, self.truncation or "total", limit)
        process, details = regress(runs, basis, terms)
        return process, {"degree": degree, **details}

    def _best_degree(self, runs: Runs, execution: Execution) -> tuple[Process, dict[str, Any]]:
        best = self._regress(runs, 0, 1)
        for degree in range(1, _HIGHEST_AUTOMATIC + 1):
            execution.check_stop()
            try:
                trial = self._regress(runs, degree, min(len(runs.y) - 1, _MOST_AUTOMATIC_TERMS))
            except DataError:  # The runs cannot determine so many terms.
                break
            if _corrected_error(runs, *trial) < _corrected_error(runs, *best):
                best = trial
            elif degree >= best[1]["degree"] + _PATIENCE:
                break
        return best


def regress(runs: Runs, basis: Basis, terms: Terms) -> tuple[Process, dict[str, Any]]:
    """Least squares, as the posterior under a flat prior, with its leave-one-out errors."""
    kept, positions = distinct_runs(runs)
    weights = runs.root_precisions[kept]
    columns, y = (basis.columns(runs.z[kept], terms) * weights).T, runs.y[kept] * weights
    check_resolved(columns, 0, "The expansion", "Lower the degree, add runs or use AdaptiveChaos.")
    directions, triangle = np.linalg.qr(columns)
    factor = solve_triangular(triangle, np.eye(len(terms)))
    projection, spare = directions.T @ y, len(y) - len(terms)
    coefficients = solve_triangular(triangle, projection)
    if spare == 0:
        return Process(basis, terms, coefficients, factor, 0.0, np.nan, np.inf), {}
    residuals = y - directions @ projection
    squared_scale, dof = float(residuals @ residuals) / spare + NOISE_FLOOR, max(spare, FEWEST_DOF)
    variance = squared_scale / (1 - 2 / dof)
    unexplained = np.maximum(1 - np.einsum("nk,nk->n", directions, directions), 1e-14)
    details = {
        "leave_one_out": (residuals / unexplained / weights)[positions],
        "leave_one_out_sd": (np.sqrt(variance / unexplained) / weights)[positions],
    }
    return Process(basis, terms, coefficients, factor, variance, variance, float(dof)), details


def _corrected_error(runs: Runs, process: Process, details: dict[str, Any]) -> float:
    """The mean squared leave-one-out error, with Chapelle's correction for a small sample."""
    if "leave_one_out" not in details:
        return np.inf
    errors = details["leave_one_out"] * runs.root_precisions
    correction = (1 + np.sum(process.factor**2)) / (1 - len(process.terms) / len(errors))
    return float(max(np.mean(errors**2), NOISE_FLOOR) * correction)
