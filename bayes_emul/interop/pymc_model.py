"""A `Calibration` as a PyMC model, in which every measured value is observed, uncollapsed."""

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_emul._numerics.arrays import Ints
from bayes_emul.calibration.bias import RIDGE, Bias
from bayes_emul.calibration.design import Recoding
from bayes_emul.calibration.emulator_response import EmulatorResponse
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.function_response import FunctionResponse
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.linking import Linked
from bayes_emul.calibration.model import Model
from bayes_emul.calibration.orthogonal import GradientDirections
from bayes_emul.calibration.statement.discrepancy import ScaledGPDiscrepancy
from bayes_emul.calibration.unknowns import qualified
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit
from bayes_emul.interop.pymc import SymbolicPoints, Tensor, among, moments, squared_gaps
from bayes_emul.interop.pymc_priors import declare_unknowns
from bayes_emul.kernels.profiles import profile

if TYPE_CHECKING:
    from bayes_emul.calibration import Calibration

Symbols = dict[str, Tensor]
_Cells = tuple[list[Any], Points]
"""The design's columns, each an array or symbolic, and the cells that lie on them."""


def to_pymc(calibration: "Calibration") -> pm.Model:
    """A model whose posterior is that of `calibration.sample()` with modular coupling."""
    model = calibration.model
    with pm.Model() as exported:
        values = declare_unknowns(model)
        own = {each: values | _own_members(model, each, values) for each in model.likelihoods}
        for each in model.alone:
            _observe(each, own[each])
        for group in model.links:
            _observe_together(group, own)
    return exported


def _own_members(model: Model, likelihood: Likelihood, values: Symbols) -> Symbols:
    return {
        name: values[name][members.index(likelihood.name)]
        for name, members in model.members.items()
        if likelihood.name in members
    }


def _observe(likelihood: Likelihood, values: Symbols) -> None:
    field, grid = likelihood.field, likelihood.grid
    output = "log_" * likelihood.log + (grid.names[0] if grid.size == 1 else "y")
    name, cells = qualified(likelihood.name, output), (_design(likelihood, values), field.points)
    mean, covariance = _simulator(likelihood, values, cells)
    if likelihood.independent:
        shape = {} if (dof := likelihood.experiment.observations.dof) is None else {"nu": dof}
        family, sd = pm.StudentT if shape else pm.Normal, pt.sqrt(_variances(likelihood, values))
        family(name, mu=mean[field.cell], sigma=sd, observed=field.y, **shape)
    else:
        total = among(covariance, field.cell) + _own_covariance(likelihood, values, cells)
        pm.MvNormal(name, mean[field.cell], cov=total, observed=field.y)


def _observe_together(group: Linked, own: dict[Likelihood, Symbols]) -> None:
    """Experiments that share an emulator's error are one observed variable."""
    emulator, points, inputs, blocks = group.response.emulator, group.points, [], []
    for each in group.members:
        cells = _design(each, own[each]), each.field.points
        inputs.append(
            [np.zeros(cells[1].design.shape[1]) + c for c in _inputs(each, own[each], cells)]
        )
        blocks.append(_own_covariance(each, own[each], cells))
    z = SymbolicPoints(
        emulator.inputs, [pt.concatenate(parts) for parts in zip(*inputs, strict=True)]
    )
    mean, covariance = moments(emulator, z, group.grid.basis, points.setting, points.output)
    pairs = zip(group.members, group.places, strict=True)
    cell = np.concatenate([place.start + each.field.cell for each, place in pairs])
    total = among(covariance, cell) + reduce(pt.linalg.block_diag, blocks)
    name = "_".join([*(each.name for each in group.members), "y"])
    pm.MvNormal(
        name, mean[cell], cov=total, observed=np.concatenate([m.field.y for m in group.members])
    )


def _variances(likelihood: Likelihood, values: Symbols) -> Tensor:
    field, variances = likelihood.field, pt.as_tensor(likelihood.field.known_variance)
    if likelihood.noise is not None:
        learned = pt.atleast_1d(values[likelihood.noise.name])
        variances += learned[likelihood.grid.groups[field.columns]] ** 2
    return variances * values[likelihood.weights.name] if likelihood.weights else variances


def _own_covariance(likelihood: Likelihood, values: Symbols, cells: _Cells) -> Tensor:
    """Of the measured values' errors and discrepancy."""
    field, remedy = likelihood.field, "Average the replicates before exporting the model."
    check_limit(len(field.y), MAX_CORRELATED_VALUES, "measured values", remedy)
    total = pt.diag(_variances(likelihood, values))
    if likelihood.bias is not None:
        total += among(_discrepancy(likelihood, likelihood.bias, values, cells), field.cell)
    return total if field.covariance is None else total + field.covariance


def _design(likelihood: Likelihood, values: Symbols) -> list[Any]:
    columns: list[Any] = list(likelihood.field.points.design[0].T)
    for name, unknown in likelihood.inputs.items():
        coded = _recoded(likelihood.recodings.get(name, Recoding()), values[unknown.name])
        columns[likelihood.space.names.index(name)] = coded[likelihood.field.unit]
    return columns


def _recoded(recoding: Recoding, value: Tensor) -> Tensor:
    if recoding.atoms is None:
        return value
    return pt.dot(pt.eq(value[..., None], recoding.atoms), recoding.codes)


def _simulator(likelihood: Likelihood, values: Symbols, cells: _Cells) -> tuple[Tensor, Tensor]:
    points, response = cells[1], likelihood.response
    if isinstance(response, FunctionResponse):
        return _traced(likelihood, response, values, cells), pt.zeros((len(points.setting),) * 2)
    z = SymbolicPoints(
        response.emulator.inputs, _inputs(likelihood, values, cells), points.design.shape[1]
    )
    return moments(response.emulator, z, likelihood.grid.basis, points.setting, points.output)


def _inputs(likelihood: Likelihood, values: Symbols, cells: _Cells) -> list[Any]:
    """Each of an emulator's inputs, coded."""
    response = likelihood.response
    assert isinstance(response, EmulatorResponse)
    space, given = (
        response.emulator.inputs,
        dict(zip(likelihood.space.names, cells[0], strict=True)),
    )
    for name, recoding in response.recodings.items():
        given[name] = _recoded(recoding, values[name])
    for name, value in likelihood.experiment.fixed.items():
        given[name] = space.encode_column(space.names.index(name), value)
    return [given[name] for name in space.names]


def _traced(
    likelihood: Likelihood, response: FunctionResponse, values: Symbols, cells: _Cells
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


def _discrepancy(likelihood: Likelihood, bias: Bias, values: Symbols, cells: _Cells) -> Tensor:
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
    likelihood: Likelihood, rule: GradientDirections, values: Symbols, anchors: _Cells
) -> Tensor:
    here, slopes = _simulator(likelihood, values, anchors)[0], []
    for name, (median, step) in rule.steps.items():
        nudged = values[name] + pt.switch(values[name] > median, -step, step)
        slopes.append(_simulator(likelihood, values | {name: nudged}, anchors)[0] - here)
    weighted = pt.stack(slopes, axis=1) * rule.weights[:, None]
    return weighted / pt.sqrt(pt.sum(weighted**2, axis=0) + 1e-300)


def _kernel(likelihood: Likelihood, bias: Bias, values: Symbols, a: _Cells, b: _Cells) -> Tensor:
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
