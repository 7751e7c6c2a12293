"""The calibration model written the slow and obvious way: one row for every measured value."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from bayes_emul.calibration.model.emulator_error import run_spacing


def emulator_law(emulator, x, a, b):
    """The mean and covariance of all outputs at the design values `x`, row by row."""
    z = emulator.inputs.standardise(np.column_stack([x, np.full(len(x), a), np.full(len(x), b)]))
    outputs = emulator.outputs
    mean, covariance = np.tile(outputs.centre, len(x)), 0.0
    for surrogate, loadings in zip(emulator.surrogates, outputs.loadings, strict=True):
        mean = mean + np.kron(surrogate.mean(z), loadings)
        covariance = covariance + np.kron(surrogate.covariance(z), np.outer(loadings, loadings))
    error = outputs.truncation.T @ outputs.truncation
    if not emulator.stochastic:
        sd = np.diag(np.sqrt([surrogate.nugget for surrogate in emulator.surrogates]))
        error = (
            error + outputs.loadings.T @ sd @ emulator.nugget_correlation @ sd @ outputs.loadings
        )
    return mean, covariance + np.kron(np.exp(-cdist(z, z) / run_spacing(emulator)), error)


def squared_exponential(x, length, other=None):
    return np.exp(-0.5 * (np.subtract.outer(x, x if other is None else other) / length) ** 2)


def discrepancy_covariance(x, sd, length, grid=None):
    """Separate outputs have an sd each; a curve has a second length along its `grid`."""
    if grid is None:
        return np.kron(squared_exponential(x, length), np.diag(np.atleast_1d(sd) ** 2))
    return sd**2 * np.kron(squared_exponential(x, length[0]), squared_exponential(grid, length[1]))


def conditional(mean, covariance, known, values):
    """The law of the other entries, given the `values` of the `known` ones."""
    across = covariance[np.ix_(~known, known)]
    gain = np.linalg.solve(covariance[np.ix_(known, known)], across.T).T
    rest = covariance[np.ix_(~known, ~known)]
    return mean[~known] + gain @ (values - mean[known]), rest - gain @ across.T


def simulator_noise(emulator, rows):
    """The covariance of a noisy simulator's outputs, which is new in each of so many rows."""
    effects = np.sqrt([[each.nugget] for each in emulator.surrogates]) * emulator.outputs.loadings
    return emulator.stochastic * np.kron(
        np.eye(rows), effects.T @ emulator.nugget_correlation @ effects
    )


def log_normal(y, mean, covariance):
    scales = np.sqrt(np.diag(covariance))
    law = stats.multivariate_normal(cov=covariance / np.outer(scales, scales))
    return law.logpdf((y - mean) / scales) - np.log(scales).sum()
