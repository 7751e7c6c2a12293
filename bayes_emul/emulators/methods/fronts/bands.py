"""The error that remains beside each front, whose place and profile few runs have shown."""

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.emulators.members.fronts import Band, side
from bayes_emul.emulators.methods.fronts.likelihood import FrontFit
from bayes_emul.kernels.kernel import Kernel

_MARGIN = 3.0
"""A band's sd over its front's abruptness, which for a step is about a third of its height."""
_FEWEST_WITHIN, _OPTIMISM = 3, 30.0
"""On a cusp, the error is some tens of times that of the runs beside it when each is left out."""
_ROUGHNESS = 0.3
"""The power in the correlation. A misplaced step leaves an error that itself has steps."""
_OUTSIDE, _INSIDE = np.array([-1.0, -0.5, 0.5, 1.0]), np.array([-0.125, 0.125])
"""Places across a band, in units of its width."""


def bands(fit: FrontFit, variance: float) -> tuple[Band, ...]:
    """Return a band for each front, in the units of a kernel that `variance` will multiply.

    It is as high as the front is abrupt, unless the runs within the front are foreseen far better.
    """
    z, found = fit.problem.data.z, []
    categorical = np.append(fit.process.kernel.categorical[: z.shape[1]], False)
    for front in fit.dividing:
        near, levels = fit.nearest(front), fit.levels[front]
        if (width := float(np.abs(levels[near]).max(initial=0.0))) == 0:
            continue
        size = np.mean(_abruptness(fit, front, near, width) ** 2)
        if fit.within[front] >= _FEWEST_WITHIN:
            size = min(size, np.mean((_OPTIMISM * fit.process.leave_one_out()[0][near]) ** 2))
        height = _MARGIN * float(np.sqrt(size / variance))
        lengths = np.append(np.full(z.shape[1], np.sqrt(z.shape[1])), width)
        kernel = Kernel.stationary(
            "power_exponential", lengths, categorical, radial=True, power=_ROUGHNESS
        )
        found.append(Band(front, height, width, np.column_stack([z, levels])[near], kernel))
    return tuple(found)


def _abruptness(fit: FrontFit, front: int, near: Ints, width: float) -> Floats:
    """How far the mean beside a front departs from a cubic through that farther out."""
    at, sharpness = fit.level_coordinate(front), np.exp(fit.placement.log_sharpness[front])

    def mean(place: float) -> Floats:
        moved = fit.process.data.z[near]
        moved[:, at : at + 2] = width * place, side(sharpness * width * place)
        return fit.mean(moved)

    inside, outside = (np.array([mean(place) for place in own]) for own in (_INSIDE, _OUTSIDE))
    return inside - np.vander(_INSIDE, 4) @ np.linalg.solve(np.vander(_OUTSIDE), outside)
