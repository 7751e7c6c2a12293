"""Checks what the user says of the measurements' errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, read_only
from bayes_emul.calibration.statement.priors import is_number, positive_law
from bayes_emul.data.columns import describe_rows, suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Distribution
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit

LINKS = {
    "normal": "none",
    "lognormal": "log",
    "poisson": "log",
    "negative_binomial": "log",
    "binomial": "logit",
}
"""For each kind of error, the scale on which a discrepancy adds to the simulator."""
COUNTS = ("poisson", "negative_binomial", "binomial")
_NOT_FOR_COUNTS = ("cov", "dof", "below", "above", "autocorrelation", "absolute_sd")
_NOT_TAKEN = {
    "normal": ("trials", "absolute_sd"),
    "lognormal": ("trials",),
    "negative_binomial": (*_NOT_FOR_COUNTS, "trials"),
    "poisson": (*_NOT_FOR_COUNTS, "trials", "sd", "noise_sd"),
    "binomial": (*_NOT_FOR_COUNTS, "sd", "noise_sd"),
}

Scales = Distribution | dict[str, Distribution]
"""One prior for all, or one for each by name."""


def read_per_value(
    given: Any, argument: str, y: Floats, rows: pd.Index, outputs: tuple[str, ...]
) -> Floats:
    """One number for each value of `y` (rows, outputs), from any of the ways to give them."""
    keys = set(given.keys()) if isinstance(given, Mapping | pd.Series | pd.DataFrame) else set()
    if keys & set(outputs):
        for name in (name for name in outputs if name not in keys):
            raise DataError(f"{argument} has no entry for output {name!r}. Add one.")
        given = np.column_stack(np.broadcast_arrays(*(np.ravel(given[name]) for name in outputs)))
    elif not isinstance(given, pd.DataFrame) and rows.is_unique and keys == set(rows):
        given = [given[label] for label in rows]
    try:
        values = np.asarray(given, dtype=float)
    except TypeError, ValueError:
        hint = "; the prior of an unknown error goes in noise_sd=" * (argument == "sd")
        raise DataError(f"{argument} is {given!r}. Give numbers{hint}.") from None
    if values.ndim == 1 and len(values) == len(y):
        if y.shape[0] == y.shape[1] and np.ptp(values) > 0:
            raise DataError(
                f"{argument} could be one per observation or one per output. Give it the shape "
                f"({len(y)}, 1) or (1, {len(y)})."
            )
        values = values[:, None]
    try:
        return read_only(np.array(np.broadcast_to(values, y.shape)))
    except ValueError:
        raise DataError(
            f"{argument} has shape {np.shape(given)}, but there are {y.shape[0]} rows of "
            f"{y.shape[1]} outputs. Give a number, or one per observation, per output or per value."
        ) from None


def read_sd(sd: Any, y: Floats, rows: pd.Index, outputs: tuple[str, ...]) -> Floats:
    """One standard deviation for each value of `y` (rows, outputs)."""
    values = read_per_value(sd, "sd", y, rows, outputs)
    valid = (np.isfinite(values) & (values > 0)) | np.isnan(y)
    _check_each(values, valid, "sd", rows, "Give a positive standard deviation, however small.")
    return values


def read_trials(trials: Any, y: Floats, rows: pd.Index, outputs: tuple[str, ...]) -> Floats:
    """The number of trials behind each value of `y` (rows, outputs)."""
    values = read_per_value(trials, "trials", y, rows, outputs)
    valid = ((values >= 1) & (values % 1 == 0)) | np.isnan(y)
    _check_each(values, valid, "trials", rows, "Give a whole number, 1 or above.")
    return values


def _check_each(values: Floats, valid: Bools, argument: str, rows: pd.Index, remedy: str) -> None:
    if not valid.all():
        where = describe_rows(rows[np.flatnonzero(~valid.all(axis=1))])
        raise DataError(f"{argument} is {values[~valid][0]:g} in {where}. {remedy}")


def check_error_model(error: Any, **arguments: Any) -> None:
    """Refuse errors that are stated twice, or that cannot go together."""
    if not isinstance(error, str) or error not in LINKS:
        raise DataError(f"There is no error {error!r}. {suggest(str(error), LINKS)}")
    given = {name for name, value in arguments.items() if value is not None and value is not False}
    for name in (name for name in _NOT_TAKEN[error] if name in given):
        wider = " For counts that scatter more, use 'negative_binomial'." * name.endswith("sd")
        hint = wider if error == "poisson" else ""
        raise DataError(f"error={error!r} takes no {name}. Leave it out.{hint}")
    if error == "binomial" and "trials" not in given:
        raise DataError("error='binomial' needs trials=, the number out of which y is counted.")
    if "absolute_sd" in given and not given & {"sd", "cov"}:
        raise DataError("absolute_sd says how to read sd or cov. Give one, or leave it out.")
    if "cov" in given and given & {"below", "above"}:
        raise DataError("Values beyond a limit need independent errors. Give sd instead of cov.")
    others = sorted(given & {"sd", "cov", "dof", "below", "above"})
    if "autocorrelation" in given and others:
        raise DataError(
            f"autocorrelation is for Gaussian errors that are wholly learned, but {others[0]} is "
            "given. Leave one out; known correlations go in cov=."
        )
    sd, cov, dof = (arguments[name] for name in ("sd", "cov", "dof"))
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


def read_noise(noise_sd: Any, known: bool) -> Scales | bool:
    """The learned error's prior, True for the default one, or False if none is learned."""
    if noise_sd is None:
        return not known
    if noise_sd is False and not known:
        raise DataError("noise_sd is False, so the errors must be known. Give sd or cov.")
    if isinstance(noise_sd, bool):
        return noise_sd
    if isinstance(noise_sd, int | float):
        raise DataError(f"noise_sd takes True or a prior. For a known error, write sd={noise_sd}.")
    return read_scales(noise_sd, "noise_sd") or True


def read_scales(spec: Any, name: str) -> Scales | None:
    """The priors of positive numbers, if any are stated."""
    if isinstance(spec, Mapping):
        stated = {str(key): law for key, law in spec.items() if law is not None}
        return {key: positive_law(law, f"{name} for {key!r}") for key, law in stated.items()}
    return None if spec is None else positive_law(spec, name)


def read_realisations(realisations: Any) -> float:
    """How many runs of a noisy simulator a value averages."""
    if not (is_number(realisations) and realisations >= 1):
        raise DataError(f"realisations is {realisations!r}. Give a number, 1 or above, or inf.")
    return float(realisations)
