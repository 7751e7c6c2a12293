"""Checks what the user says of the measurements' errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, read_only
from bayes_emul.calibration.statement.priors import positive_law
from bayes_emul.data.columns import describe_rows
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Distribution
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit


def read_sd(sd: Any, y: Floats, rows: pd.Index, outputs: tuple[str, ...]) -> Floats:
    """One standard deviation for each value of `y` (rows, outputs)."""
    if isinstance(sd, Mapping | pd.Series | pd.DataFrame) and set(outputs) & set(sd.keys()):
        for name in (name for name in outputs if name not in sd):
            raise DataError(f"sd has no entry for output {name!r}. Add one.")
        sd = np.column_stack(np.broadcast_arrays(*(np.ravel(sd[name]) for name in outputs)))
    elif isinstance(sd, Mapping | pd.Series) and rows.is_unique and set(rows) == set(sd.keys()):
        sd = [sd[label] for label in rows]
    try:
        values = np.asarray(sd, dtype=float)
    except (TypeError, ValueError):
        raise DataError(
            f"sd is {sd!r}. Give numbers; the prior of an unknown error goes in noise_sd=."
        ) from None
    if values.ndim == 1 and len(values) == len(y):
        if y.shape[0] == y.shape[1] and np.ptp(values) > 0:
            raise DataError(
                f"sd could be one per observation or one per output. Give it the shape "
                f"({len(y)}, 1) or (1, {len(y)})."
            )
        values = values[:, None]
    try:
        values = np.array(np.broadcast_to(values, y.shape))
    except ValueError:
        raise DataError(
            f"sd has shape {np.shape(sd)}, but there are {y.shape[0]} rows of {y.shape[1]} "
            "outputs. Give a number, or one per observation, per output or per value."
        ) from None
    wrong = ~(np.isfinite(values) & (values > 0)) & ~np.isnan(y)
    if wrong.any():
        raise DataError(
            f"sd is {values[wrong][0]:g} in {describe_rows(rows[wrong.any(axis=1)])}. "
            "Give a positive standard deviation, however small."
        )
    return read_only(values)


def check_error_model(sd: Any, cov: Any, dof: Any) -> None:
    """Refuse errors that are stated twice, or that cannot go together."""
    if sd is not None and cov is not None:
        raise DataError("Both sd and cov are given. Add sd squared to the diagonal of cov.")
    if dof is not None and not (isinstance(dof, int | float | np.number) and dof >= 1):
        raise DataError(f"dof is {dof!r}. Give a number, 1 or above; 4 is usual.")
    if dof is not None and cov is not None:
        raise DataError("Student-t errors are independent, so they take sd but not cov.")


def read_cov(cov: Any, y: Floats) -> Floats:
    """The covariance of all the values of `y` (rows, outputs), taken row by row."""
    check_limit(y.size, MAX_CORRELATED_VALUES, "values with a covariance", "Use sd, or thin them.")
    matrix = np.array(cov, dtype=float, ndmin=2)
    if matrix.shape not in ((y.size, y.size), (y.shape[1], y.shape[1])):
        raise DataError(
            f"cov has shape {matrix.shape}. Give ({y.size}, {y.size}) for all the values, row by "
            f"row, or ({y.shape[1]}, {y.shape[1]}) for the outputs of each observation."
        )
    matrix = np.kron(np.eye(y.size // len(matrix)), matrix)
    present = ~np.isnan(y.ravel())
    used = matrix[np.ix_(present, present)]
    with np.errstate(all="ignore"):
        correlation = used / np.sqrt(np.outer(np.diag(used), np.diag(used)))
    if not (np.isfinite(correlation).all() and np.allclose(correlation, correlation.T)):
        raise DataError("cov must be finite and symmetric, with positive variances. Correct it.")
    if np.linalg.eigvalsh(correlation)[0] < 1e-12 or np.diag(used).min() < 0:
        raise DataError(
            "cov is not positive definite. Check its correlations, or add each value's own "
            "variance to its diagonal."
        )
    return read_only(matrix)


def read_noise(noise_sd: Any, known: bool) -> Distribution | bool:
    """The learned error's prior, True for the default one, or False if none is learned."""
    if noise_sd is None:
        return not known
    if noise_sd is False and not known:
        raise DataError("noise_sd is False, so the errors must be known. Give sd or cov.")
    if isinstance(noise_sd, bool):
        return noise_sd
    if isinstance(noise_sd, int | float):
        raise DataError(f"noise_sd takes True or a prior. For a known error, write sd={noise_sd}.")
    return positive_law(noise_sd, "noise_sd")
