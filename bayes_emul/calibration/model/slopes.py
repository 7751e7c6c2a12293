"""The log likelihood's slopes in the unknowns of single observations, all at once.

With `a = C^-1 r`, a Gaussian log density changes by `a' dmean + sum((a a' - C^-1) * dC) / 2`.
Each unit's inputs touch only its own rows of the mean and of C, so one evaluation with every unit
nudged gives every unit's slope.
"""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.algebra import diagonal
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.fits import Fit, IndependentFit, SeriesFit, SignalFit
from bayes_emul.calibration.model.likelihood import ALL_PARTS, Likelihood
from bayes_emul.calibration.model.signal import SignalLaw
from bayes_emul.calibration.model.unknowns import Values


def local_rises(likelihood: Likelihood, values: Values, nudged: Values) -> Values:
    """How much the log likelihood rises when each element alone takes its `nudged` value."""
    fit, rises = likelihood.fit(values), {}
    for each, place in zip(likelihood.experiments, likelihood.places, strict=True):
        for name in (unknown.name for unknown in each.inputs.values() if not unknown.fixed):
            by_cell = _input_rises(likelihood, fit, values | {name: nudged[name]})
            rises[name] = each.field.per_unit(by_cell[:, place])
        if each.weights is not None and isinstance(fit, SignalFit):
            name = each.weights.name
            rises[name] = _weight_slopes(each, values, fit, place) * np.log(
                nudged[name] / values[name]
            )
    return rises


def _input_rises(likelihood: Likelihood, fit: Fit, nudged: Values) -> Floats:
    if isinstance(fit, IndependentFit):
        moved = likelihood.fit(nudged)
        assert isinstance(moved, IndependentFit)
        return fit.model.field.per_cell(moved.by_value - fit.by_value)
    assert isinstance(fit, SeriesFit)
    if not isinstance(fit, SignalFit):
        return fit.pulls * (SignalLaw(likelihood.signal, nudged).mean - fit.mean)
    law, pulls = SignalLaw(likelihood.signal, nudged, fit.law), fit.pulls
    unit = np.concatenate(
        [
            e.field.cell_unit + at.start
            for e, at in zip(likelihood.experiments, likelihood.places, strict=True)
        ]
    )
    before = fit.law.covariance(ALL_PARTS)
    together = (law.covariance(ALL_PARTS) - before) / 2
    if law.white is not None and fit.white is not None:
        counts = np.concatenate([np.bincount(each.field.cell) for each in likelihood.experiments])
        diagonal(together)[:] += (law.white - fit.white) / (2 * counts)
    shifts = np.where(unit[:, None] == unit, together, law.covariance(ALL_PARTS, fit.law) - before)
    bends = pulls[:, :, None] * pulls[:, None, :] - fit.precision
    return pulls * (law.mean - fit.mean) + np.sum(bends * shifts, axis=2)


def _weight_slopes(model: ExperimentModel, values: Values, fit: SignalFit, place: slice) -> Floats:
    """(B, N) in the log of each value's variance v: (E[error^2 | y] / v - 1) / 2."""
    field, variance = model.field, fit.measured.noise.variance[:, place]
    fitted = fit.measured.y[:, place] - variance * fit.pulls[:, place]
    unsure = variance - variance**2 * diagonal(fit.precision)[:, place]
    own, total = (
        model.variances(values),
        model.variances(values, None if fit.white is None else fit.white[:, place]),
    )
    y, total = (field.y, total) if model.is_gaussian else (fit.measured.y[:, place], variance)
    squares = (y - field.per_value(fitted)) ** 2 + field.per_value(unsure)
    return (squares / total - 1) / 2 * own / total
