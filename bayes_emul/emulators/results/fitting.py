"""From checked runs to a fitted emulator."""

from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import read_only
from bayes_emul.data.errors import DataError
from bayes_emul.data.run_table import RunTable
from bayes_emul.emulators.methods.latents import fit_latents, nugget_correlation
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.methods.stack.method import Stack
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running.execution import Execution


def fit_table(
    table: RunTable,
    method: Method,
    execution: Execution,
    transform: str | None,
    components: int | None,
    is_curve: bool,
) -> FittedEmulator:
    """Fit runs that have already been checked, without raising the fit's warnings."""
    outputs, surrogates, runs = fit_latents(
        table, method, execution, transform, components, is_curve
    )
    return FittedEmulator(
        inputs=table.inputs,
        outputs=outputs,
        surrogates=surrogates,
        method=method,
        x=read_only(table.x),
        y=read_only(table.y),
        groups=read_only(table.groups),
        stochastic=table.stochastic,
        seed=int(np.array(execution.seed.entropy).flat[0]),
        nugget_correlation=nugget_correlation(surrogates, runs),
        failed=read_only(table.failed),
        remarks=table.remarks,
    )


def checked_method(method: Any) -> Method:
    """The user's method, or the default."""
    if method is None:
        return Stack()
    if isinstance(method, type):
        raise DataError(f"method is a class. Call it, as in method={method.__name__}().")
    if not isinstance(method, Method):
        raise DataError(f"method is {method!r}. Give settings, as in method=GaussianProcess().")
    return method
