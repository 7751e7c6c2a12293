"""The directions to which an orthogonal discrepancy is orthogonal: the simulator's gradient."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.design import Recoding
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.grid import Grid
from bayes_emul.calibration.statement.discrepancy import OrthogonalGPDiscrepancy
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.unknowns import Values
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Distribution, Named

_LINE_NODES = 24
_SPACE_NODES = 64
_MOST_ANCHORS = 400
_STEP = 1e-5
"""Of the differences that give the gradient, as a share of the prior's interquartile range."""


class GradientDirections:
    """A quadrature rule over the design and the outputs, times the gradient at its nodes.

    Attributes:
        anchors, weights: The rule; `weights` is (anchors,).
        steps: For each continuous parameter, its prior's median and a step.
    """

    def __init__(
        self,
        experiment: Experiment,
        laws: Mapping[str, Distribution],
        rule: tuple[Floats, Floats],
        grid: Grid,
        output_scales: Floats,
        respond: Callable[[Points], Any],
    ) -> None:
        quartiles = {
            name: laws[name].ppf([0.25, 0.5, 0.75])
            for name in experiment.parameters
            if not laws[name].discrete
        }
        self.steps = {
            name: (mid, _STEP * (high - low)) for name, (low, mid, high) in quartiles.items()
        }
        design, shares = rule
        wanted = min(grid.size, max(_MOST_ANCHORS // len(design), 8)) if grid.axes else grid.size
        outputs = np.linspace(0, grid.size - 1, wanted).round().astype(np.int64)
        self.anchors = Points.product(design, outputs)
        if not self.steps or len(self.anchors.setting) <= len(self.steps):
            raise DataError(
                "An orthogonal discrepancy needs a continuous parameter, and design variables or "
                "outputs that leave it room to vary. Use GPDiscrepancy() or None."
            )
        self.weights = np.outer(shares, output_scales[grid.groups[outputs]] ** -2.0).ravel()
        self.response = respond(self.anchors)

    def __call__(self, values: Values) -> tuple[Points, Floats]:
        here = self.response.mean(values, self.anchors)
        slopes = []
        for name, (median, step) in self.steps.items():
            # Towards the median, so as never to step out of the prior's support.
            nudged = values[name] + np.where(values[name] > median, -step, step)
            slopes.append(self.response.mean({**values, name: nudged}, self.anchors) - here)
        weighted = np.stack(slopes, axis=-1) * self.weights[:, None]
        return self.anchors, weighted / (np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-300)


def quadrature(experiment: Experiment, space: InputSpace, design: Floats) -> tuple[Floats, Floats]:
    """Nodes (A, P) and weights (A,) over the discrepancy's domain."""
    settings = experiment.discrepancy
    assert isinstance(settings, OrthogonalGPDiscrepancy)
    for name in (name for name in settings.domain if name not in space.names):
        hint = suggest(name, space.names)
        raise DataError(f"domain names {name!r}, which is not a design variable. {hint}")
    stated = {**experiment.observations.uncertain, **settings.domain}
    quantiles, weights = _unit_rule(space.size)
    nodes = np.empty(quantiles.shape)
    for j, name in enumerate(space.names):
        seen = np.unique(design[:, j])
        if name in stated:
            nodes[:, j] = Recoding.of(stated[name], space, name)(stated[name].ppf(quantiles[:, j]))
        elif space.laws[j].discrete or len(seen) <= 2:
            nodes[:, j] = seen[(quantiles[:, j] * len(seen)).astype(int)]
        else:
            nodes[:, j] = Named("uniform", (), seen[0], np.ptp(seen)).ppf(quantiles[:, j])
    distinct, position = np.unique(nodes, axis=0, return_inverse=True)
    return distinct, np.bincount(position.ravel(), weights).astype(float)


def _unit_rule(size: int) -> tuple[Floats, Floats]:
    if size <= 1:
        nodes, weights = np.polynomial.legendre.leggauss(_LINE_NODES)
        return (nodes[:, None][:, :size] + 1) / 2, weights / 2
    from scipy.stats import qmc

    centred = qmc.Sobol(size, scramble=False).random(_SPACE_NODES) + 0.5 / _SPACE_NODES
    return centred, np.full(_SPACE_NODES, 1 / _SPACE_NODES)
