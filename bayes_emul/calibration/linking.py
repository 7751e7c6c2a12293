"""Experiments that use one emulator share its error, which must not average away between them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.algebra import diagonal, invert, log_densities
from bayes_emul.calibration.emulator_response import EmulatorResponse
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.grid import Grid
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.members import factorisation_cost
from bayes_emul.calibration.unknowns import Values
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit

_NEGLIGIBLE = 0.02
"""An emulator whose variance, summed over all cells in units of their noise, is below this can
widen no posterior by more than about 1%."""


class Linked:
    """The joint likelihood of `members`. Each method takes each member's own values.

    Attributes:
        grid, points: The members' outputs and cells, end to end.
        places: Each member's cells among those.
    """

    def __init__(self, members: Sequence[Likelihood]) -> None:
        self.members, first = list(members), members[0]
        ends = np.cumsum([each.field.cells for each in members])
        remedy = "Average neighbouring values, or calibrate on fewer experiments."
        check_limit(ends[-1], MAX_CORRELATED_VALUES, "measured values of one emulator", remedy)
        self.places = [
            slice(end - each.field.cells, end) for each, end in zip(members, ends, strict=True)
        ]
        self.grid = reduce(Grid.joined, (each.grid for each in members))
        settings, outputs, parts = 0, 0, []
        for each in members:
            own = each.field.points
            parts.append((own.setting + settings, own.output + outputs))
            settings, outputs = settings + own.design.shape[1], outputs + each.grid.size
        # The members standardise their own inputs, so of this design only the length is used.
        design = np.repeat(first.field.points.design[:, :1], settings, axis=1)
        self.points = Points(design, *map(np.concatenate, zip(*parts, strict=True)))
        self.response = EmulatorResponse(
            first.experiment, first.laws, self.grid, self.points, False
        )
        cells, rest = int(ends[-1]), [m.point_cost - m.response.point_cost for m in members]
        self.point_cost = self.response.point_cost + sum(rest) + factorisation_cost(cells)
        self.call_cost = self.response.call_cost + 100 * len(members)
        self.numbers = self.response.numbers + 2 * cells**2

    def __call__(self, own: Sequence[Values]) -> Floats:
        """The log likelihood (B,)."""
        residuals, covariance, scatter = self._system(own)
        return log_densities(residuals, covariance) + scatter

    def solved(self, own: Sequence[Values], member: Likelihood) -> tuple[Floats, Floats]:
        """One member's block of the inverse covariance, and of that times the residuals."""
        residuals, covariance, _ = self._system(own)
        place, precision = self.places[self.members.index(member)], invert(covariance)
        return precision[:, place, place], (precision[:, place] @ residuals[:, :, None])[:, :, 0]

    def _system(self, own: Sequence[Values]) -> tuple[Floats, Floats, Floats]:
        points, z = [], []
        for each, values in zip(self.members, own, strict=True):
            assert isinstance(each.response, EmulatorResponse)
            points.append(each.points(values))
            z.append(each.response.standardise(values, points[-1]))
        mean, covariance = self.response.moments_at(np.concatenate(z, axis=1), self.points)
        residuals, scatter = -mean, np.zeros(len(mean))
        for each, values, measured, place in zip(
            self.members, own, points, self.places, strict=True
        ):
            collapsed, block = each.collapse(values), covariance[:, place, place]
            if each.bias is not None:
                block += each.bias.covariance(values, each.grid, measured, measured)
            each.with_noise(block, collapsed)
            residuals[:, place] += collapsed.mean
            scatter += collapsed.scatter.sum(axis=1)
        return residuals, covariance, scatter


def link(likelihoods: Sequence[Likelihood], probes: Sequence[Values]) -> list[Linked]:
    """The sets of experiments with one emulator whose error matters at their `probes`."""
    users: dict[int, list[tuple[Likelihood, Values]]] = {}
    for each, values in zip(likelihoods, probes, strict=True):
        if each.emulator is not None:
            users.setdefault(id(each.emulator), []).append((each, values))
    return [
        Linked([each for each, _ in group])
        for group in users.values()
        if len(group) > 1 and not sum(_error_share(*user) for user in group) < _NEGLIGIBLE
    ]


def _error_share(likelihood: Likelihood, values: Values) -> float:
    """The emulator's variance over the noise's, summed over cells, at the worst of `values`."""
    with np.errstate(all="ignore"):
        _, covariance = likelihood.response.moments(values, likelihood.points(values))
        noise = likelihood.with_noise(None, likelihood.collapse(values))
        assert covariance is not None
        return float(np.max(diagonal(covariance).max(axis=0) @ diagonal(invert(noise)).T))
