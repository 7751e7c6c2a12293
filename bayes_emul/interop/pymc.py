"""Any fitted emulator as differentiable PyTensor expressions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.calibration.emulator_response import output_error, run_spacing
from bayes_emul.calibration.grid import whole_grid
from bayes_emul.calibration.members import GroupedMoments, can_group
from bayes_emul.calibration.statement.priors import score_map
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws.recurrences import standardisation
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit
from bayes_emul.emulators.members.ensemble import Ensemble
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.kernels.profiles import profile

Tensor = Any


def to_pytensor(
    emulator: FittedEmulator, inputs: Mapping[str, Any], *, noise: bool = True
) -> tuple[Tensor, Tensor]:
    """The emulator's mean and covariance at n points, as `Calibration` uses them.

    Args:
        emulator: Any fitted emulator. Under a log transform, the results are for the logarithm.
        inputs: Every input by name: numbers, arrays of length n, or PyTensor scalars or vectors.
            A symbolic category is the position of its level.
        noise: Whether to add a deterministic simulator's nugget and the truncation error of
            principal components, both correlated over about the spacing of the runs.

    Returns:
        The mean, (n,) or (n, outputs), and the covariance of its values taken row by row.
    """
    emulator.require_error_estimate()
    space, outputs = emulator.inputs, emulator.outputs.size
    for name in (name for name in space.names if name not in inputs):
        raise DataError(f"Input {name!r} is missing. Add it. {suggest(name, map(str, inputs))}")
    coded = [
        inputs[name] if isinstance(inputs[name], Variable) else space.encode_column(j, inputs[name])
        for j, name in enumerate(space.names)
    ]
    lengths = {len(column) for column in coded if isinstance(column, np.ndarray)} - {1}
    if len(lengths) > 1:
        raise DataError(f"The inputs differ in length: {sorted(lengths)}. Make them equal.")
    check_limit(max(lengths, default=1) * outputs, MAX_CORRELATED_VALUES, "values", "Use fewer.")
    points = SymbolicPoints(space, coded)
    cells = pt.arange(points.count * outputs)
    basis = whole_grid(emulator).basis
    mean, covariance = moments(emulator, points, basis, cells // outputs, cells % outputs, noise)
    return (mean if outputs == 1 else mean.reshape((-1, outputs))), covariance


class SymbolicPoints:
    """Standardised inputs, from coded columns that are arrays, or symbolic scalars or vectors.

    Attributes:
        columns: A vector of length `count` for each input.
        known: (n, inputs) the numeric columns, if all the symbolic ones are scalars; else None.
        symbolic: Which inputs are symbolic.
    """

    def __init__(self, space: InputSpace, coded: Sequence[Any], count: int | None = None) -> None:
        self.symbolic = np.array([isinstance(column, Variable) for column in coded])
        z = [
            _standardise(space, j, column)
            if symbolic
            else space.standardise_column(j, np.ravel(column))
            for j, (column, symbolic) in enumerate(zip(coded, self.symbolic, strict=True))
        ]
        vectors: list[Tensor] = [
            column for column in z if not isinstance(column, np.ndarray) and column.ndim
        ]
        size = count or max(
            (len(column) for column in z if isinstance(column, np.ndarray)), default=1
        )
        self.count = vectors[0].shape[0] if vectors and size == 1 else size
        self.columns = [pt.zeros((self.count,), dtype="float64") + column for column in z]
        self.known = None if vectors else np.zeros((size, space.size))
        if self.known is not None:
            for j in np.flatnonzero(~self.symbolic):
                self.known[:, j] = z[j]


def moments(
    emulator: FittedEmulator,
    points: SymbolicPoints,
    basis: Floats,
    setting: Ints | Tensor,
    output: Ints | Tensor,
    noise: bool = True,
) -> tuple[Tensor, Tensor]:
    """The mean and covariance of cells, each a `setting` of `points` and a column of `basis`."""
    mean = pt.as_tensor(basis[0])[output]
    covariance = pt.zeros((mean.shape[0], mean.shape[0]), dtype="float64")
    for surrogate, loadings in zip(emulator.surrogates, basis[1:], strict=False):
        latent, spread = _mixture(surrogate, points)
        scales = pt.as_tensor(loadings)[output]
        mean += latent[setting] * scales
        covariance += among(spread, setting) * pt.outer(scales, scales)
    if noise:
        gaps = squared_gaps(points.columns, points.columns, emulator.inputs.categorical)
        correlation = pt.exp(-pt.sqrt(sum(gaps) + 1e-60) / run_spacing(emulator))
        covariance += among(correlation, setting) * among(output_error(emulator, basis), output)
    return mean, covariance


def among(matrix: Any, rows: Any, columns: Any = None) -> Tensor:
    """The entries of a matrix at these rows and columns; by default the same ones."""
    return pt.as_tensor(matrix)[rows][:, rows if columns is None else columns]


def squared_gaps(a: Iterable[Any], b: Iterable[Any], categorical: Iterable[Any]) -> list[Tensor]:
    """A matrix for each pair of columns. Any two levels of a category are 1 apart."""
    squares = [(left[:, None] - right[None, :]) ** 2 for left, right in zip(a, b, strict=True)]
    return [pt.minimum(s, 1.0) if flag else s for s, flag in zip(squares, categorical, strict=True)]


def interpolate(at: Tensor, knots: Floats, values: Floats) -> Tensor:
    """The broken line through rising `knots`, continued beyond both ends."""
    slopes, fixed = np.diff(values) / np.diff(knots), pt.as_tensor
    piece = pt.searchsorted(fixed(knots[1:-1]), pt.atleast_1d(at)).reshape(at.shape, ndim=at.ndim)
    return fixed(values)[piece] + fixed(slopes)[piece] * (at - fixed(knots)[piece])


def _standardise(space: InputSpace, j: int, x: Tensor) -> Tensor:
    form = standardisation(space.laws[j])
    if not form.to_normal:
        return (x - np.float64(form.centre)) / np.float64(form.width)
    table = score_map(space.laws[j])
    knots, first = np.unique(table.values, return_index=True)
    return interpolate(x, knots, table.scores[first])


def _mixture(surrogate: Surrogate, points: SymbolicPoints) -> tuple[Tensor, Tensor]:
    parts = [
        _process(member, points.columns)
        if isinstance(member, Process)
        else _ensemble(member, points)
        for member in surrogate.members
    ]
    weighted = list(zip(surrogate.weights, parts, strict=True))
    mean = sum(weight * own for weight, (own, _) in weighted)
    covariance = sum(
        w * (within + pt.outer(own - mean, own - mean)) for w, (own, within) in weighted
    )
    return mean, np.float64(surrogate.spread**2) * covariance


def _process(process: Process, z: list[Tensor]) -> tuple[Tensor, Tensor]:
    trend, local = _columns(process.basis, process.terms, z), process.local
    mean, covariance = pt.dot(process.coefficients, trend), 0.0
    if local is not None:
        cross = formula(local.kernel, [pt.as_tensor(column) for column in local.points.T], z, pt)
        whitened = pt.linalg.solve_triangular(pt.as_tensor(local.cholesky), cross, lower=True)
        mean += pt.dot(local.weights, cross)
        trend -= pt.dot(local.whitened_trend.T, whitened)
        prior = formula(local.kernel, z, z, pt)
        covariance = prior * (1 + local.jitter * pt.eye(prior.shape[0], dtype="float64"))
        covariance -= whitened.T @ whitened
    root = pt.dot(process.factor.T, trend)
    return mean, np.float64(process.scale_variance) * (covariance + root.T @ root)


def _ensemble(ensemble: Any, points: SymbolicPoints) -> tuple[Tensor, Tensor]:
    assert isinstance(ensemble, Ensemble)
    if points.known is not None and can_group(ensemble, points.symbolic, len(points.known)):
        grouped = GroupedMoments(ensemble, points.known, points.symbolic, compress=True)
        columns = _columns(ensemble.basis, grouped.terms, [z[:1] for z in points.columns])[:, 0]
        root = pt.dot(columns, grouped.root).reshape((len(points.known), -1))
        return pt.dot(columns, grouped.centre), root @ root.T
    columns = _columns(ensemble.basis, ensemble.terms, points.columns)
    apart = (ensemble.matrix.toarray() - ensemble.centre) / np.sqrt(len(ensemble.nuggets))
    root = pt.dot(np.linalg.qr(apart, "r") if len(apart) > apart.shape[1] else apart, columns)
    return pt.dot(ensemble.centre, columns), root.T @ root


def _columns(basis: Basis, terms: Terms | Ints, z: list[Tensor]) -> Tensor:
    """The terms' values (K, n), by each input's recurrence."""
    product = pt.ones((len(terms), z[0].shape[0]), dtype="float64")
    for j in np.flatnonzero(terms.any(axis=0)).tolist():
        if basis.categorical[j]:
            table = pt.as_tensor(basis.contrasts[j])[:, pt.round(z[j]).astype("int64")]
        else:
            highest = int(terms[:, j].max())
            values = _polynomials(basis, j, z[j], min(highest, int(basis.free_degrees[j])))
            if len(values) <= highest:
                held = pt.clip(z[j], *basis.bounds[:, j])
                values += _polynomials(basis, j, held, highest)[len(values) :]
            table = pt.stack(values)
        product *= table[terms[:, j].astype(np.int64)]
    return product


def _polynomials(basis: Basis, j: int, z: Tensor, degree: int) -> list[Tensor]:
    values = [pt.zeros_like(z), pt.ones_like(z)]
    for p in range(degree):
        earlier = basis.scales[j, p - 1] * values[-2]
        values.append(((z - basis.shifts[j, p]) * values[-1] - earlier) / basis.scales[j, p])
    return values[1:]


def _warped(warp: Any, j: int, z: Any, xp: Any) -> Any:
    if np.isinf(warp.widths[j]):
        return z
    return warp.gains[j] * xp.arcsinh((z - warp.centres[j]) / warp.widths[j]) - warp.shifts[j]


def _beyond(warp: Any, j: int, z: Any, xp: Any) -> Any:
    edge = xp.clip(z, warp.lows[j], warp.highs[j])
    nearness = (z - edge) ** 2 / ((edge - warp.centres[j]) ** 2 + warp.widths[j] ** 2)
    return (z - edge) * xp.minimum(nearness, 1.0) ** 2


def formula(kernel: Any, a: Any, b: Any, xp: Any) -> Any:
    value = xp.ones_like(a[0][:, None] + b[0][None, :])
    squares = xp.zeros_like(value)
    for j in kernel.active:
        left = _warped(kernel.warp, j, a[j], xp)[:, None]
        right = _warped(kernel.warp, j, b[j], xp)[None, :]
        square = (left - right) ** 2
        if kernel.categorical[j]:
            square = xp.minimum(square, 1.0)
        square = square / kernel.lengths[j] ** 2
        if kernel.arrays.radial:
            squares = squares + square
        else:
            shape = profile(kernel.family, kernel.power, square, xp)
            value = value * (kernel.offsets[j] + (1 - kernel.offsets[j]) * shape)
        for side in (left, right) if kernel.tilts[j] or kernel.arches[j] else ():
            growth = (kernel.tilts[j] + kernel.arches[j] * side) * side
            value = value * xp.exp(xp.clip(growth, -25.0, 10.0))
    if kernel.arrays.radial:
        value = value * profile(kernel.family, kernel.power, squares, xp)
    for j in kernel._doubted:
        left, right = _beyond(kernel.warp, j, a[j], xp), _beyond(kernel.warp, j, b[j], xp)
        value = value + kernel.doubt**2 * left[:, None] * right[None, :]
    return value
