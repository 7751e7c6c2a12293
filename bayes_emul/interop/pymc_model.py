"""A `Calibration` as a PyMC model, in which every measured value is observed, uncollapsed."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_emul.arrays import Ints
from bayes_emul.calibration.bias import RIDGE, Bias
from bayes_emul.calibration.design import Recoding
from bayes_emul.calibration.discrepancy import ScaledGPDiscrepancy
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.function_response import FunctionResponse
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.orthogonal import GradientDirections
from bayes_emul.calibration.unknowns import qualified
from bayes_emul.emulators.profiles import profile
from bayes_emul.errors import DataError
from bayes_emul.interop.pymc import SymbolicPoints, Tensor, among, moments, squared_gaps
from bayes_emul.interop.pymc_priors import declare_unknowns
from bayes_emul.limits import MAX_CORRELATED_VALUES, check_limit

if TYPE_CHECKING:
    from bayes_emul.calibration import Calibration

_Cells = tuple[list[Any], Points]
"""The design's columns, each an array or symbolic, and the cells that lie on them."""


def to_pymc(calibration: "Calibration") -> pm.Model:
    """A model whose posterior is that of `calibration.sample()` with modular coupling."""
    model = calibration.model
    with pm.Model() as exported:
        values = declare_unknowns(model)
        for likelihood in model.likelihoods:
            own = {
                name: values[name][members.index(likelihood.name)]
                for name, members in model.members.items()
                if likelihood.name in members
            }
            _observe(likelihood, values | own)
    return exported


def _observe(likelihood: Likelihood, values: dict[str, Tensor]) -> None:
    field, grid = likelihood.field, likelihood.grid
    name = qualified(
        likelihood.name, "log_" * likelihood.log + (grid.names[0] if grid.size == 1 else "y")
    )
    cells = _design(likelihood, values), field.points
    mean, covariance = _simulator(likelihood, values, cells)
    variances = pt.as_tensor(field.known_variance)
    if likelihood.noise is not None:
        variances += pt.atleast_1d(values[likelihood.noise.name])[grid.groups[field.columns]] ** 2
    if likelihood.independent:
        shape = {} if (dof := likelihood.experiment.observations.dof) is None else {"nu": dof}
        family = pm.StudentT if shape else pm.Normal
        family(name, mu=mean[field.cell], sigma=pt.sqrt(variances), observed=field.y, **shape)
        return
    remedy = "Average the replicates before exporting the model."
    check_limit(len(field.y), MAX_CORRELATED_VALUES, "measured values", remedy)
    if likelihood.weights is not None:
        variances *= values[likelihood.weights.name]
    if likelihood.bias is not None:
        covariance += _discrepancy(likelihood, likelihood.bias, values, cells)
    total = among(covariance, field.cell) + pt.diag(variances)
    total = total if field.covariance is None else total + field.covariance
    pm.MvNormal(name, mean[field.cell], cov=total, observed=field.y)


def _design(likelihood: Likelihood, values: dict[str, Tensor]) -> list[Any]:
    columns: list[Any] = list(likelihood.field.points.design[0].T)
    for name, unknown in likelihood.inputs.items():
        coded = _recoded(likelihood.recodings.get(name, Recoding()), values[unknown.name])
        columns[likelihood.space.names.index(name)] = coded[likelihood.field.unit]
    return columns


def _recoded(recoding: Recoding, value: Tensor) -> Tensor:
    if recoding.atoms is None:
        return value
    return pt.dot(pt.eq(value[..., None], recoding.atoms), recoding.codes)


def _simulator(
    likelihood: Likelihood, values: dict[str, Tensor], cells: _Cells
) -> tuple[Tensor, Tensor]:
    (columns, points), response = cells, likelihood.response
    if isinstance(response, FunctionResponse):
        return _traced(likelihood, response, values, cells), pt.zeros((len(points.setting),) * 2)
    space, given = response.emulator.inputs, dict(zip(likelihood.space.names, columns, strict=True))
    given |= {
        name: _recoded(recoding, values[name]) for name, recoding in response.recodings.items()
    }
    for name, value in likelihood.experiment.fixed.items():
        given[name] = space.encode_column(space.names.index(name), value)
    z = SymbolicPoints(space, [given[name] for name in space.names], points.design.shape[1])
    return moments(response.emulator, z, likelihood.grid.basis, points.setting, points.output)


def _traced(
    likelihood: Likelihood, response: FunctionResponse, values: dict[str, Tensor], cells: _Cells
) -> Tensor:
    """The user's function, called on symbolic parameters. It works if it is plain arithmetic."""
    (columns, points), names = cells, likelihood.experiment.parameters
    design = {
        name: response.design_column(name, column) if isinstance(column, np.ndarray) else column
        for name, column in zip(likelihood.space.names, columns, strict=True)
    }
    symbols = {name: values[name] for name in names}
    try:
        result = response.simulator.function(**design, **symbols, **response.constants)
        if isinstance(result, dict):
            parts = pt.broadcast_arrays(*(result[name] for name in response.outputs or result))
            result = pt.stack(parts, axis=-1)
        table = pt.as_tensor(result)
        table = table.reshape((-1, 1)) if response.width == 1 else table
        table = pt.broadcast_to(table, (points.design.shape[1], response.width))
    except DataError:
        raise
    except Exception as error:
        raise DataError(
            f"The function {response.simulator.name} cannot take PyTensor variables "
            f"({type(error).__name__}: {error}). Write it with arithmetic and pymc.math, or "
            "export an emulator of it."
        ) from error
    return table[points.setting, response.columns[points.output]]


def _discrepancy(
    likelihood: Likelihood, bias: Bias, values: dict[str, Tensor], cells: _Cells
) -> Tensor:
    plain = _kernel(likelihood, bias, values, cells, cells)
    if isinstance(bias.settings, ScaledGPDiscrepancy):
        across, inner = plain, plain + pt.diag(pt.diag(plain)) * bias.slack(likelihood.field.cells)
    elif isinstance(bias.directions, GradientDirections):
        anchors = list(bias.directions.anchors.design[0].T), bias.directions.anchors
        weights = _gradient(likelihood, bias.directions, values, anchors)
        across = weights.T @ _kernel(likelihood, bias, values, anchors, cells)
        inner = weights.T @ _kernel(likelihood, bias, values, anchors, anchors) @ weights
        inner += (RIDGE * pt.trace(inner) + 1e-300) * np.eye(len(bias.directions.steps))
    else:
        return plain
    explained = pt.linalg.solve_triangular(pt.linalg.cholesky(inner), across, lower=True)
    return plain - explained.T @ explained


def _gradient(
    likelihood: Likelihood, rule: GradientDirections, values: dict[str, Tensor], anchors: _Cells
) -> Tensor:
    here, slopes = _simulator(likelihood, values, anchors)[0], []
    for name, (median, step) in rule.steps.items():
        nudged = values[name] + pt.switch(values[name] > median, -step, step)
        slopes.append(_simulator(likelihood, values | {name: nudged}, anchors)[0] - here)
    weighted = pt.stack(slopes, axis=1) * rule.weights[:, None]
    return weighted / pt.sqrt(pt.sum(weighted**2, axis=0) + 1e-300)


def _kernel(
    likelihood: Likelihood, bias: Bias, values: dict[str, Tensor], a: _Cells, b: _Cells
) -> Tensor:
    grid, split = likelihood.grid, len(bias.columns)
    lengths = pt.atleast_1d(values[bias.length.name]) if bias.length else ()

    def correlation(gaps: list[Tensor], first: int, rows: Ints, columns: Ints) -> Tensor:
        if not gaps:
            return 1.0
        squares = sum(gap / lengths[first + k] ** 2 for k, gap in enumerate(gaps))
        return among(profile(bias.settings.kernel, 2.0, squares, pt), rows, columns)

    left, right = ([columns[j] for j in bias.columns] for columns, _ in (a, b))
    along = squared_gaps(grid.positions.T, grid.positions.T, [False] * len(grid.axes))
    groups, sd = (
        (grid.groups[a[1].output], grid.groups[b[1].output]),
        pt.atleast_1d(values[bias.sd.name]),
    )
    return (
        pt.outer(sd[groups[0]], sd[groups[1]])
        * np.equal.outer(*groups)
        * correlation(squared_gaps(left, right, bias.categorical), 0, a[1].setting, b[1].setting)
        * correlation(along, split, a[1].output, b[1].output)
    )
