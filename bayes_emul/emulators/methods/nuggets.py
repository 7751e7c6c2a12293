"""The latent outputs' nuggets: their correlation, and their sizes as test runs measure them."""

from dataclasses import replace
from typing import cast

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.outputs import OutputSpace, divide
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.classical import FEWEST_DOF
from bayes_emul.emulators.methods.latents import LatentFit
from bayes_emul.emulators.methods.protocol import Runs


def nugget_correlation(fit: LatentFit) -> Floats:
    """(q, q) correlation of the latent outputs' errors."""
    if len(fit.surrogates) < 2:
        return np.eye(len(fit.surrogates))
    errors = np.array([_errors(*pair) for pair in zip(fit.surrogates, fit.runs, strict=True)])
    limited = fit.outputs.mapping.sides(fit.y).T[~fit.outputs.constant] != 0
    errors = errors if fit.outputs.reduced else np.where(limited, 0.0, errors)
    return _shrunk_correlation(errors[:, ~fit.wild.any(axis=1)], len(np.unique(fit.runs[0].groups)))


def measure_errors(
    outputs: OutputSpace,
    surrogates: tuple[Surrogate, ...],
    inputs: InputSpace,
    x: Floats,
    y: Floats,
) -> tuple[tuple[Surrogate, ...], Floats]:
    """The surrogates with nuggets from test runs, and the correlation of those nuggets."""
    z = inputs.standardise(x)
    errors = outputs.latent(y).T - [surrogate.mean(z) for surrogate in surrogates]
    measured = tuple(map(_with_nugget, surrogates, errors, strict=True))
    return measured, _shrunk_correlation(errors, len(y))


def _with_nugget(surrogate: Surrogate, errors: Floats) -> Surrogate:
    if not surrogate.needs_test_runs:
        return surrogate
    nugget, dof = float(np.mean(errors**2)), float(max(len(errors), FEWEST_DOF))
    members = tuple(replace(cast(Process, m), nugget=nugget, dof=dof) for m in surrogate.members)
    details = surrogate.details | {"needs_test_runs": False}
    return replace(surrogate, members=members, details=details, notes=())


def _shrunk_correlation(errors: Floats, independent_runs: int) -> Floats:
    """The correlation of (q, n) errors about zero, shrunk so that few runs leave it regular."""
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
