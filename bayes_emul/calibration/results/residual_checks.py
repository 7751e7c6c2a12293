"""Patterns in an experiment's residuals.

At a posterior draw of everything, reality included, a right model's errors are independent and
standard normal. Each statistic here is then standard normal too, and so its mean over the draws is
no wider than that.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.results.findings import Finding
from bayes_emul.data.columns import describe_rows

_FALSE_ALARMS = 0.02
"""The most that all the checks of one experiment may raise together, if the model is right."""
_FEWEST_VALUES, _MOST_VARIABLES = 8, 10


def residual_findings(model: ExperimentModel, scores: Floats, signals: Floats) -> Iterator[Finding]:
    """The strongest pattern in `scores` (draws, N), if it is more than chance."""
    field, outputs, found = model.field, model.outputs, []
    groups, is_learned = outputs.groups[field.columns], model.noise_sd is not None
    if len(field.y) < _FEWEST_VALUES:
        return
    orders = {
        name: (model.design[field.rows, j], field.columns)
        for j, name in enumerate(list(model.observations.x)[:_MOST_VARIABLES])
    }
    orders |= {
        name: (outputs.positions[field.columns, j], field.rows * outputs.size + groups)
        for j, name in enumerate(outputs.axes)
    }
    cure = "Give noise_sd=True, or a shorter length" if model.discrepancy else "Add a discrepancy"
    cure += ", or let the errors be autocorrelated" * (not model.noise_length)
    for name, (position, series) in orders.items():
        message = (
            f"The residuals follow a pattern along {name!r}: neighbours err in the same direction, "
            f"so the posterior is too narrow, and may be biased. {cure}."
        )
        found.append(
            (_neighbour_correlation(scores, position, series), Finding("residuals", name, message))
        )
    if model.observations.error == "normal":
        message = (
            "The residuals' size changes with the output's, so some values count for too much. "
            "Use error='lognormal', or give each value its own sd."
        )
        found.append(
            (
                abs(_widening(scores, signals.mean(axis=0), groups)),
                Finding("residuals", "", message),
            )
        )
    limit = -ndtri(_FALSE_ALARMS / (len(found) + 3))
    sizes = np.abs(np.median(scores, axis=0))
    wild = sizes > -ndtri(_FALSE_ALARMS / (len(found) + 3) / (2 * len(sizes)))
    strength, finding = max(found, key=lambda pair: pair[0], default=(0.0, None))
    if finding is not None and strength > limit:
        yield finding
    elif wild.any() and not model.observations.dof:
        rows = np.unique(field.rows[wild])
        remedy = "give dof=4" if model.observations.is_gaussian else "allow more scatter"
        message = (
            f"The measurement in {describe_rows(model.observations.rows[rows])} lies up to "
            f"{sizes.max():.1f} {'learned ' * is_learned}sds from the fit. Check it, or {remedy}."
        )
        yield Finding("residuals", "", message, rows=tuple(rows.tolist()))


def _neighbour_correlation(scores: Floats, position: Floats, series: Ints) -> float:
    """The correlation of neighbours along `position` within each series, in standard errors."""
    order = np.lexsort([position, series])
    first, second = order[:-1], order[1:]
    pairs = series[first] == series[second]
    if pairs.sum() < _FEWEST_VALUES - 1 or np.ptp(position) == 0:
        return 0.0
    products = np.sum(scores[:, first[pairs]] * scores[:, second[pairs]], axis=1)
    return float(np.mean(products / np.mean(scores**2, axis=1)) / np.sqrt(pairs.sum()))


def _widening(scores: Floats, level: Floats, groups: Ints) -> float:
    """The rank correlation of the scores' sizes with the `level`, in standard errors."""
    ranks = np.zeros(len(level))
    for group in np.unique(groups):
        own = groups == group
        ranks[own] = (rankdata(level[own]) - (own.sum() + 1) / 2) / own.sum()
    if not ranks.any():
        return 0.0
    sizes = (rankdata(np.abs(scores), axis=1) - (len(level) + 1) / 2) / len(level)
    return float(np.mean(sizes @ ranks) * np.sqrt(12 / (ranks @ ranks)))
