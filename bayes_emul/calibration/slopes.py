"""The log likelihood's slopes in the scores of single observations, all at once.

With `a = C^-1 r`, a Gaussian log density changes by `a' dmean + sum((a a' - C^-1) * dC) / 2`.
Each unit's inputs touch only its own rows of the mean and of C, so one evaluation with every unit
nudged gives every unit's slope.
"""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.algebra import diagonal
from bayes_emul.calibration.field import Collapsed
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.unknowns import Values


def local_changes(likelihood: Likelihood, values: Values, nudged: Values) -> dict[str, Floats]:
    """How much the log likelihood rises when each element alone takes its `nudged` value."""
    names = [unknown.name for unknown in likelihood.inputs.values() if not unknown.fixed]
    if likelihood.independent:
        here = likelihood.by_unit(values)
        return {name: likelihood.by_unit({**values, name: nudged[name]}) - here for name in names}
    (precision, pulls), collapsed = likelihood.solved(values), likelihood.collapse(values)
    changes = {
        name: _input_changes(likelihood, values, {**values, name: nudged[name]}, pulls, precision)
        for name in names
    }
    if likelihood.weights is not None:
        name = likelihood.weights.name
        slopes = _variance_slopes(likelihood, values, collapsed, pulls, precision)
        changes[name] = slopes * np.log(nudged[name] / values[name])
    return changes


def _input_changes(
    likelihood: Likelihood, values: Values, nudged: Values, pulls: Floats, precision: Floats
) -> Floats:
    field, cells = likelihood.field, likelihood.field.cells
    both = likelihood.signal(values, likelihood.points(values).joined(likelihood.points(nudged)))
    rises = pulls * (both.mean[:, cells:] - both.mean[:, :cells])
    if (covariance := both.total()) is not None:
        before, same_unit = (
            covariance[:, :cells, :cells],
            field.cell_unit[:, None] == field.cell_unit,
        )
        together = (covariance[:, cells:, cells:] - before) / 2
        shifts = np.where(same_unit, together, covariance[:, cells:, :cells] - before)
        rises += np.sum((pulls[:, :, None] * pulls[:, None, :] - precision) * shifts, axis=2)
    return field.per_unit(rises)


def _variance_slopes(
    likelihood: Likelihood, values: Values, collapsed: Collapsed, pulls: Floats, precision: Floats
) -> Floats:
    """(B, N) in the log of each value's variance v: (E[error^2 | y] / v - 1) / 2."""
    field, variance = likelihood.field, collapsed.variance
    fitted = collapsed.mean - variance * pulls
    unsure = variance - variance**2 * diagonal(precision)
    squares = (field.y - fitted[:, field.cell]) ** 2 + unsure[:, field.cell]
    return (squares / likelihood.variances(values) - 1) / 2
