"""The directions to which an orthogonal discrepancy is orthogonal: the simulator's gradient."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.experiment import ExperimentModel, Site
from bayes_emul.calibration.model.field import Cells
from bayes_emul.calibration.model.function_response import FunctionResponse
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.calibration.statement.defaults import output_spreads
from bayes_emul.calibration.statement.design import Recoding
from bayes_emul.calibration.statement.discrepancy import OrthogonalGPDiscrepancy
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Named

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

    def __init__(self, model: ExperimentModel) -> None:
        experiment, outputs = model.experiment, model.outputs
        smooth = [name for name in experiment.parameters if not model.laws[name].discrete]
        quartiles = {name: model.laws[name].ppf([0.25, 0.5, 0.75]) for name in smooth}
        self.steps = {
            name: (mid, _STEP * (high - low)) for name, (low, mid, high) in quartiles.items()
        }
        design, shares = quadrature(experiment, model.space, model.design)
        most = max(_MOST_ANCHORS // len(design), 8) if outputs.axes else outputs.size
        kept = np.linspace(0, outputs.size - 1, min(outputs.size, most)).round().astype(np.int64)
        self.anchors = Cells.product(design, outputs.take(kept))
        if not self.steps or len(self.anchors) <= len(self.steps):
            raise DataError(
                "An orthogonal discrepancy needs a continuous parameter, and design variables or "
                "outputs that leave it room to vary. Use GPDiscrepancy() or None."
            )
        spreads = output_spreads(experiment, outputs)[outputs.groups[kept]]
        self.weights, site = np.outer(shares, spreads**-2.0).ravel(), Site(model, self.anchors)
        self.response = (
            EmulatorResponse([site], False) if model.emulator else FunctionResponse(site)
        )

    def __call__(self, values: Values) -> Floats:
        """(B, anchors, parameters) the weights of the sums that must be zero."""
        here, slopes = self._mean(values), []
        for name, (median, step) in self.steps.items():
            # Towards the median, so as never to step out of the prior's support.
            nudged = values[name] + np.where(values[name] > median, -step, step)
            slopes.append(self._mean({**values, name: nudged}) - here)
        weighted = np.stack(slopes, axis=-1) * self.weights[:, None]
        return weighted / (np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-300)

    def _mean(self, values: Values) -> Floats:
        response = self.response
        return (
            response(values)
            if isinstance(response, FunctionResponse)
            else response.rough(values).mean
        )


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
