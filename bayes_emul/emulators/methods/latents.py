"""Choosing the latent outputs, and fitting a surrogate to each."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.checks import check_whole
from bayes_emul.data.folds import assign_folds
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.outputs import OutputSpace, column_centres, divide, varying_columns
from bayes_emul.data.reduction import MOST_BASIS_RUNS, Reduction
from bayes_emul.data.run_table import RunTable, check_transform
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.protocol import Method, Runs
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

MOST_SEPARATE_OUTPUTS = 12
MOST_COMPONENTS = 20
_BATCH = 4  # components fitted together; fixed, so that the result ignores the number of workers
_SMALL_SHARE = 0.1  # truncation variance, relative to the emulation's, at which more stop helping
_NEGLIGIBLE_SHARE = 1e-6  # and relative to the outputs' own

Fitted = tuple[OutputSpace, tuple[Surrogate, ...], list[Runs]]


def fit_latents(
    table: RunTable,
    method: Method,
    execution: Execution,
    transform: str | None,
    components: int | None,
    is_curve: bool,
) -> Fitted:
    """The outputs' description, a surrogate for each latent output, and what each was fitted to."""
    if components is not None:
        check_whole("components", components, 1)
    values = np.log(table.y) if transform == "log" else table.y
    varying = int(varying_columns(values).sum())
    asked = is_curve or components is not None
    with single_threaded_blas():
        if varying > (1 if asked else MOST_SEPARATE_OUTPUTS):
            return _fit_components(
                table, values, method, execution, transform, components, is_curve
            )
        return _fit_separately(table, values, method, execution, transform)


def nugget_correlation(surrogates: tuple[Surrogate, ...], runs: list[Runs]) -> Floats:
    """(q, q) correlation of the latent outputs' errors."""
    if len(surrogates) < 2:
        return np.eye(len(surrogates))
    errors = np.array([_errors(*pair) for pair in zip(surrogates, runs, strict=True)])
    return _shrunk_correlation(errors, len(np.unique(runs[0].groups)))


def measure_errors(
    outputs: OutputSpace,
    surrogates: tuple[Surrogate, ...],
    inputs: InputSpace,
    x: Floats,
    y: Floats,
) -> tuple[tuple[Surrogate, ...], Floats]:
    """The surrogates with nuggets from test runs, and the correlation of those nuggets."""
    check_transform(outputs.transform, y, outputs.names, pd.RangeIndex(len(y)))
    z = inputs.standardise(x)
    errors = outputs.latent(y).T - [surrogate.mean(z) for surrogate in surrogates]
    measured = tuple(map(_with_nugget, surrogates, errors))
    return measured, _shrunk_correlation(errors, len(y))


def _with_nugget(surrogate: Surrogate, errors: Floats) -> Surrogate:
    if not surrogate.needs_test_runs:
        return surrogate
    nugget, dof = float(np.mean(errors**2)), float(max(len(errors), 3))
    members = tuple(replace(cast(Process, m), nugget=nugget, dof=dof) for m in surrogate.members)
    details = surrogate.details | {"needs_test_runs": False}
    return replace(surrogate, members=members, details=details, notes=())


def _shrunk_correlation(errors: Floats, independent_runs: int) -> Floats:
    """Of (q, n) errors about zero; shrinking keeps it from being singular when runs are few."""
    lengths = np.linalg.norm(errors, axis=1, keepdims=True)
    directions = divide(errors, lengths)
    correlation = directions @ directions.T * independent_runs / (independent_runs + len(errors))
    np.fill_diagonal(correlation, 1.0)
    return correlation


def _errors(surrogate: Surrogate, runs: Runs) -> Floats:
    errors = surrogate.held_out_errors
    if errors is None or np.shape(errors) != runs.y.shape:
        errors = runs.y - surrogate.mean(runs.z)
    return np.where(np.isfinite(errors), errors, 0.0)


def _fit_separately(
    table: RunTable, values: Floats, method: Method, execution: Execution, transform: str | None
) -> Fitted:
    varying = varying_columns(values)
    scales = np.where(varying, values.std(axis=0), 0.0)
    loadings = scales * (np.flatnonzero(varying)[:, None] == np.arange(len(scales)))
    centre, truncation = column_centres(values), np.zeros((0, len(scales)))
    outputs = OutputSpace(table.names, centre, scales, loadings, truncation, transform)
    runs = _latent_runs(table, outputs)
    return outputs, _fit_each(method, runs, execution, "Outputs"), runs


def _fit_components(
    table: RunTable,
    values: Floats,
    method: Method,
    execution: Execution,
    transform: str | None,
    components: int | None,
    is_curve: bool,
) -> Fitted:
    """Fit leading components in batches, until what is left out is small beside their error."""
    rng = execution.child(0).rng()
    rows = np.sort(rng.permutation(len(values))[:MOST_BASIS_RUNS])
    reduction = Reduction.of(values, rows, assign_folds(table.groups[rows], 10, rng), is_curve)
    most = min(components or MOST_COMPONENTS, len(reduction.axes))
    parts = reduction.centre, reduction.scales, reduction.loadings(most), reduction.axes[:0]
    outputs = OutputSpace(table.names, *parts, transform, reduced=True)
    runs = _latent_runs(table, outputs)
    probes = table.inputs.standardise(table.inputs.from_unit(rng.random((200, table.inputs.size))))
    surrogates: tuple[Surrogate, ...] = ()
    while len(surrogates) < most:
        done = len(surrogates)
        batch = runs[done : done + (components or _BATCH)]
        surrogates += _fit_each(method, batch, execution.child(1, done), "Components")
        errors = np.array([np.median(s.variance(probes)) + s.nugget for s in surrogates])
        kept, left_out = np.split(reduction.variances, [len(surrogates)])
        unpredictable = errors[done:].min() > 0.7
        enough = max(_SMALL_SHARE * (kept @ errors), _NEGLIGIBLE_SHARE * kept.sum())
        if unpredictable or left_out.sum() <= enough:
            break
    count = len(surrogates)
    loadings, truncation = reduction.loadings(count), reduction.truncation(count)
    return replace(outputs, loadings=loadings, truncation=truncation), surrogates, runs[:count]


def _latent_runs(table: RunTable, outputs: OutputSpace) -> list[Runs]:
    z, latent = table.inputs.standardise(table.x), outputs.latent(table.y)
    return [
        Runs(table.inputs, z, np.array(column), float(scale), table.groups, table.stochastic)
        for column, scale in zip(latent.T, outputs.latent_scales, strict=True)
    ]


def _fit_each(
    method: Method, runs: list[Runs], execution: Execution, label: str
) -> tuple[Surrogate, ...]:
    return tuple(execution.map(partial(_fit_one, method), runs, label)) if runs else ()


def _fit_one(method: Method, runs: Runs, execution: Execution) -> Surrogate:
    return method.fit(runs, execution)
