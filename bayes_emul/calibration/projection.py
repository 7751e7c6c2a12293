"""Long curves, collapsed to their coordinates in the emulator's basis.

Without a discrepancy, a curve differs from the emulator's centre only within the span of its
components and its truncation error. Its projection there is sufficient, as the mean of replicates
is, so the likelihood's cost stops growing with the curve's length.
"""

import copy
from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.field import LOG_TWO_PI, Collapsed, Field
from bayes_emul.calibration.grid import Grid
from bayes_emul.calibration.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class ProjectedField(Field):
    """A field whose cells are coordinates, and whose variances keep the proportions of `sd`.

    Attributes:
        axes: (N, m) with orthonormal columns, in which `(y - centre) / sd` has the `coordinates`.
        leftover: (3, m) at each setting's first cell: the sum of squares outside those axes, its
            degrees of freedom, and the sum of the log variances.
    """

    axes: sparse.csr_array
    centre: Floats
    sd: Floats
    coordinates: Floats
    leftover: Floats

    def collapse(self, variance: Floats) -> Collapsed:
        factor = variance[:, :1] / self.sd[0] ** 2
        squares, freedom, volume = self.leftover
        scatter = -0.5 * (squares / factor + freedom * (np.log(factor) + LOG_TWO_PI) + volume)
        return Collapsed(self.coordinates[None], np.repeat(factor, self.cells, axis=1), scatter)

    def expand(self, cells: Floats, variance: Floats, rng: np.random.Generator) -> Floats:
        errors = np.sqrt(variance) / self.sd * rng.standard_normal(variance.shape)
        return self.centre + self.sd * (errors + (cells - errors @ self.axes) @ self.axes.T)


def can_project(likelihood: Likelihood) -> bool:
    """Whether the errors keep their proportions, and the cells would be far fewer."""
    field, observations = likelihood.field, likelihood.experiment.observations
    plain = not (likelihood.bias or likelihood.weights) and field.covariance is None
    one_scale = likelihood.noise is None or (likelihood.noise.size == 1 and observations.sd is None)
    rank = len(likelihood.grid.basis) - 1
    return plain and one_scale and 0 < 2 * rank * len(field.unit) < field.cells


def project(likelihood: Likelihood) -> Likelihood:
    """The same likelihood, in terms of the coordinates."""
    field, grid = likelihood.field, likelihood.grid
    sd = np.sqrt(field.known_variance) if likelihood.noise is None else np.ones(len(field.y))
    centre, setting = grid.basis[0, field.columns], field.points.setting[field.cell]
    scaled, firsts = (field.y - centre) / sd, np.flatnonzero(np.diff(setting, prepend=-1))
    axes, loadings, starts, leftover = [], [], [], []
    for own in np.split(np.arange(len(sd)), firsts[1:]):
        span, upper = np.linalg.qr((grid.basis[1:, field.columns[own]] / sd[own]).T)
        outside, rank = scaled[own] - span @ (scaled[own] @ span), len(upper)
        totals = [outside @ outside, len(own) - rank, 2 * np.log(sd[own]).sum()]
        axes.append(span)
        loadings.append(upper.T)
        starts.append(own[:rank])
        leftover.append(np.outer(totals, np.arange(rank) == 0))
    first, matrix = np.concatenate(starts), sparse.csr_array(sparse.block_diag(axes))
    order, basis = np.arange(len(first)), np.vstack([np.zeros(len(first)), np.hstack(loadings)])
    kept = {each.name: getattr(field, each.name) for each in fields(field)}
    kept |= {"starts": first, "points": field.points._replace(setting=setting[first], output=order)}

    other = copy.copy(likelihood)
    other.field = ProjectedField(
        **kept,
        axes=matrix,
        centre=centre,
        sd=sd,
        coordinates=scaled @ matrix,
        leftover=np.hstack(leftover),
    )
    positions = np.zeros((len(order), len(grid.axes)))
    other.grid = Grid(tuple(map(str, order)), grid.axes, positions, 0 * order, order, basis)
    other.response = other.respond(other.grid, other.field.points, not other.inputs, compress=True)
    return other
