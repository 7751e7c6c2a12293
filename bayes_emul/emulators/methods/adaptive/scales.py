"""The prior on the coefficients' sizes, and the updates of its slopes.

A coefficient is Student-t about zero. The log of its squared scale is linear in a few features
of the term, each with a learned slope that has a normal prior.
"""

import math
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place, inner
from bayes_emul.basis.pool import CODE_BASE, Pool

SHARED_FEATURES = 6
"""A constant, the total degree, the number of inputs, and three measures of curvature."""
OWN_FEATURES = 3
"""For each input: that it is present, its degree, and which of its functions it is."""
_LOG_VARIANCE_RANGE = (-80.0, 20.0)
_LOGS = np.log(np.maximum(np.arange(CODE_BASE), 1))
_LOG_FACTORIALS = np.cumsum(_LOGS)


class ScalePrior(NamedTuple):
    """Each slope's prior mean and sd, where an sd of 0 fixes it. `dof` = inf is Gaussian."""

    means: Floats
    sds: Floats
    dof: float


class Scales(NamedTuple):
    """The `slopes`, and room for each active term's features in sparse and in dense form."""

    slopes: Floats
    which: Ints
    amounts: Floats
    design: Floats
    log_variances: Floats
    starts: Ints
    affected: Ints


def slope_count(pool: Pool) -> int:
    """The number of slopes: the shared ones, then a block for each input."""
    return SHARED_FEATURES + pool.degrees.size + len(pool.top)


@in_place
def log_scale(pool: Pool, slopes: Floats, term: Ints, which: Ints, amounts: Floats) -> float:
    """A term's log squared scale. Its features go to `which` and `amounts`, zero-padded."""
    total, order, logs, factorials = 0.0, 0.0, 0.0, 0.0
    for slot in range(len(term)):
        j, index = term[slot] // CODE_BASE, term[slot] % CODE_BASE
        degree, present = float(pool.degrees[j, index]), 1.0 if index else 0.0
        block, at = (
            SHARED_FEATURES + j * (pool.degrees.shape[1] + 1),
            SHARED_FEATURES + OWN_FEATURES * slot,
        )
        which[at], which[at + 1], which[at + 2] = block, block + 1, block + 1 + index
        amounts[at], amounts[at + 1], amounts[at + 2] = present, degree - present, present
        total, order = total + degree, order + present
        logs, factorials = logs + _LOGS[int(degree)], factorials + _LOG_FACTORIALS[int(degree)]
    amounts[0], amounts[1], amounts[2] = 1.0, total - order, order - 1.0
    amounts[3], amounts[4], amounts[5] = logs, math.lgamma(total + 1) - factorials, factorials
    value = 0.0
    for feature in range(len(which)):
        if feature < SHARED_FEATURES:
            which[feature] = feature
        value += slopes[which[feature]] * amounts[feature]
    return value


@in_place
def squared_scale(log_variance: float) -> float:
    """The exponential, kept where floating point can work with it."""
    return math.exp(min(max(log_variance, _LOG_VARIANCE_RANGE[0]), _LOG_VARIANCE_RANGE[1]))


@inner
def _log_density(coefficient: float, log_variance: float, dof: float) -> float:
    log_variance = min(max(log_variance, _LOG_VARIANCE_RANGE[0]), _LOG_VARIANCE_RANGE[1])
    square = coefficient**2 * math.exp(-log_variance)
    kernel = square if math.isinf(dof) else (dof + 1) * math.log(1 + square / dof)
    return -0.5 * (log_variance + kernel)


@in_place
def update_scales(
    pool: Pool,
    prior: ScalePrior,
    scales: Scales,
    terms: Ints,
    coefficients: Floats,
    variances: Floats,
    rng: np.random.Generator,
) -> None:
    """Update the slopes given the non-constant terms' coefficients, then their `variances`."""
    for k in range(len(terms)):
        value = log_scale(pool, scales.slopes, terms[k], scales.which[k], scales.amounts[k])
        scales.log_variances[k] = value
    _group_by_slope(scales, len(terms))
    for slope in range(len(scales.slopes)):
        if prior.sds[slope] > 0:
            _update_slope(prior, scales, slope, coefficients, rng)
    for k in range(len(terms)):
        variances[k] = squared_scale(scales.log_variances[k])
        if not math.isinf(prior.dof):
            spread = prior.dof * variances[k] + coefficients[k] ** 2
            variances[k] = 0.5 * spread / rng.standard_gamma(0.5 * (prior.dof + 1))


@inner
def _group_by_slope(scales: Scales, count: int) -> None:
    """List the terms that each slope acts on in `affected`, and by how much in `design`."""
    starts = scales.starts
    for slope in range(len(starts)):
        starts[slope] = 0
    for k in range(count):
        for feature in range(scales.which.shape[1]):
            if scales.amounts[k, feature]:
                starts[scales.which[k, feature]] += 1
    for slope in range(1, len(starts)):
        starts[slope] += starts[slope - 1]
    for k in range(count):
        for feature in range(scales.which.shape[1]):
            if scales.amounts[k, feature]:
                slope = scales.which[k, feature]
                starts[slope] -= 1
                scales.affected[starts[slope]] = k
                scales.design[starts[slope]] = scales.amounts[k, feature]


@inner
def _update_slope(
    prior: ScalePrior, scales: Scales, slope: int, coefficients: Floats, rng: np.random.Generator
) -> None:
    """A random-walk step sized by the slope's Fisher information, which needs no tuning."""
    mean, sd, current = prior.means[slope], prior.sds[slope], scales.slopes[slope]
    affected = scales.affected[scales.starts[slope] : scales.starts[slope + 1]]
    design = scales.design[scales.starts[slope] : scales.starts[slope + 1]]
    if len(affected) == 0:
        scales.slopes[slope] = mean + sd * rng.standard_normal()
        return
    information = 1.0 / sd**2
    for amount in design:
        information += 0.25 * amount**2
    step = 2.4 * rng.standard_normal() / math.sqrt(information)
    log_ratio = 0.5 * ((current - mean) ** 2 - (current + step - mean) ** 2) / sd**2
    for i in range(len(affected)):
        coefficient, before = coefficients[affected[i]], scales.log_variances[affected[i]]
        log_ratio += _log_density(coefficient, before + step * design[i], prior.dof)
        log_ratio -= _log_density(coefficient, before, prior.dof)
    if math.log(rng.random()) < log_ratio:
        scales.slopes[slope] = current + step
        for i in range(len(affected)):
            scales.log_variances[affected[i]] += step * design[i]
