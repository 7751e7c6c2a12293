"""For each posterior draw: each unit's log likelihood, and a replicate of the measurements."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.algebra import diagonal, factorise
from bayes_emul.calibration.field import LOG_TWO_PI, Collapsed, Field
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.unknowns import Values, count_of


def pointwise(
    likelihood: Likelihood,
    values: Values,
    rng: np.random.Generator,
    solved: tuple[Floats, Floats] | None = None,
) -> tuple[Floats, Floats]:
    """Log densities (B, units) and replicated values (B, N), both in the user's units.

    A unit's density is conditional on all the other units, which is what leave-one-out
    cross-validation needs when a discrepancy or an emulator's error links them. `solved` stands
    in for the likelihood's own when other experiments are linked to it.
    """
    field = likelihood.field
    shape = (count_of(values), len(field.y))
    fresh = likelihood.squared_scales(values) * student_weights(likelihood, shape, rng)
    if likelihood.independent:
        densities, mean = likelihood.by_unit(values), likelihood.signal(values).mean
        replicates = mean[:, field.cell] + np.sqrt(fresh) * rng.standard_normal(shape)
    else:
        collapsed, (precision, pulls) = (
            likelihood.collapse(values),
            solved or likelihood.solved(values),
        )
        densities = _conditional_densities(field, precision, pulls) + field.per_unit(
            collapsed.scatter
        )
        replicates = _replicate(likelihood, collapsed, precision, pulls, fresh, rng)
    densities = densities + field.per_unit(field.per_cell(field.log_jacobian))
    return densities, np.exp(replicates) if likelihood.log else replicates


def student_weights(
    likelihood: Likelihood, shape: tuple[int, ...], rng: np.random.Generator
) -> Floats:
    """Factors of new errors' variances that make them Student-t; ones if they are Gaussian."""
    dof = likelihood.experiment.observations.dof
    return np.ones(shape) if dof is None else dof / rng.chisquare(dof, shape)


def _conditional_densities(field: Field, precision: Floats, pulls: Floats) -> Floats:
    """Given the rest, a block's residual is N(0, P^-1) at P^-1 a, with P its block of C^-1."""
    starts = field.unit_starts
    sizes = np.diff(starts, append=field.cells)
    densities = np.empty((len(pulls), len(starts)))
    for size in np.unique(sizes):
        cells = starts[sizes == size, None] + np.arange(size)
        blocks, own = precision[:, cells[:, :, None], cells[:, None, :]], pulls[:, cells]
        squares = np.sum(own * np.linalg.solve(blocks, own[..., None])[..., 0], axis=-1)
        volumes = np.linalg.slogdet(blocks)[1]
        densities[:, sizes == size] = 0.5 * (volumes - squares - size * LOG_TWO_PI)
    return densities


def _replicate(
    likelihood: Likelihood,
    collapsed: Collapsed,
    precision: Floats,
    pulls: Floats,
    fresh: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Reality given the data is N(y - S a, S - S C^-1 S), with S the noise. New errors add."""
    field, variance = likelihood.field, collapsed.variance
    if field.covariance is None:
        fitted = collapsed.mean - variance * pulls
        covariance = -variance[:, :, None] * precision * variance[:, None, :]
    else:
        noise = likelihood.with_noise(None, collapsed)
        fitted = collapsed.mean - (noise @ pulls[:, :, None])[:, :, 0]
        covariance = (
            np.repeat(2 * field.covariance[None], len(pulls), 0) - noise @ precision @ noise
        )
    diagonal(covariance)[:] += variance + field.collapse(fresh).variance
    errors = np.tril(factorise(covariance)) @ rng.standard_normal((*pulls.shape, 1))
    return field.expand(fitted + errors[:, :, 0], fresh, rng)
