"""From checked runs to a fitted emulator."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Bools, read_only
from bayes_emul.data.columns import describe_rows, shortened
from bayes_emul.data.errors import DataError
from bayes_emul.data.options import FitOptions
from bayes_emul.data.run_table import RunTable
from bayes_emul.emulators.methods.failures import fit_failures
from bayes_emul.emulators.methods.latents import fit_latents
from bayes_emul.emulators.methods.levels import fit_levels
from bayes_emul.emulators.methods.nuggets import nugget_correlation
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.methods.stack.method import Stack
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running.execution import Execution

_FAILURE_STREAM = 7_003  # the classifier's stream of random numbers


def fit_table(
    table: RunTable,
    method: Method,
    execution: Execution,
    options: FitOptions,
    components: int | None,
    is_curve: bool,
) -> FittedEmulator:
    """Fit runs that have already been checked, without raising the fit's warnings."""
    settings, missing = (method, execution, options, components, is_curve), np.isnan(table.y)
    if table.cheaper is None:
        fit, matching = fit_latents(table, *settings), None
    else:
        fit, matching = fit_levels(table, table.cheaper, *settings)
    return FittedEmulator(
        inputs=table.inputs,
        outputs=fit.outputs,
        surrogates=fit.surrogates,
        method=method,
        x=read_only(table.x),
        y=read_only(fit.y),
        groups=read_only(table.groups),
        stochastic=table.stochastic,
        seed=execution.recorded_seed,
        nugget_correlation=nugget_correlation(fit),
        failed=read_only(table.failed),
        remarks=table.remarks,
        options=options,
        notes=(*table.notes, *_name_wild_runs(table, fit.wild)),
        wild=read_only(fit.wild) if fit.wild.any() else None,
        missing=read_only(missing) if missing.any() else None,
        failure_model=fit_failures(
            table.inputs, table.x, table.failed, execution.child(_FAILURE_STREAM)
        ),
        cheaper=table.cheaper,
        level_matching=matching,
    )


def refit(emulator: FittedEmulator, table: RunTable, execution: Execution) -> FittedEmulator:
    """Fit other runs as `emulator` was fitted. What it chose for itself is chosen afresh.

    Runs of cheaper simulators are kept.
    """
    old, table = emulator.outputs, replace(table, cheaper=emulator.cheaper)
    components, is_curve = len(old.loadings) if old.reduced else None, old.coordinate is not None
    fitted = fit_table(table, emulator.method, execution, emulator.options, components, is_curve)
    outputs = replace(
        fitted.outputs, coordinate=old.coordinate, coordinate_names=old.coordinate_names
    )
    return replace(fitted, outputs=outputs, units=emulator.units)


def _name_wild_runs(table: RunTable, wild: Bools) -> list[str]:
    if not wild.any():
        return []
    rows = table.labels[np.flatnonzero(wild.any(axis=1))]
    names = [table.names[j] for j in np.flatnonzero(wild.any(axis=0))]
    return [
        f"Wild values of {shortened(names, 3)} were left out of the fit, in "
        f"{describe_rows(rows)}: they lie far from what the other runs "
        "predict, and no run near them is like them. Check them; robust=False keeps them in."
    ]


def checked_method(method: Any) -> Method:
    """The user's method, or the default."""
    if method is None:
        return Stack()
    if isinstance(method, type):
        raise DataError(f"method is a class. Call it, as in method={method.__name__}().")
    if not isinstance(method, Method):
        raise DataError(f"method is {method!r}. Give settings, as in method=GaussianProcess().")
    return method
