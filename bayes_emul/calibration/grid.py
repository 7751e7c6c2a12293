"""The outputs that an experiment measured: their names, positions and units."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.outputs import OutputSpace
from bayes_emul.data.reduction import output_scales
from bayes_emul.emulators.results.fitted import FittedEmulator

_MOST_SEPARATE = 12
INDEX_AXIS = "position"
"""Stands in for the coordinate of a curve that was given none."""


@dataclass(frozen=True, eq=False)
class Grid:
    """K outputs.

    Attributes:
        positions: (K, axes) along a curve or in a field; there are no axes for separate outputs.
        groups: (K,) outputs of one group share a unit, and so a noise and a discrepancy.
        columns: (K,) the outputs' places in a function's result.
        basis: (1 + q + r, K) an emulator's centre, loadings and truncation factor there.
    """

    names: tuple[str, ...]
    axes: tuple[str, ...]
    positions: Floats
    groups: Ints
    columns: Ints
    basis: Floats

    @classmethod
    def separate(cls, names: tuple[str, ...], basis: Floats) -> "Grid":
        """Outputs that each have their own unit."""
        order = np.arange(len(names))
        return cls(names, (), np.empty((len(names), 0)), order, order, basis)

    @property
    def size(self) -> int:
        """K"""
        return len(self.names)

    @property
    def group_names(self) -> list[str]:
        """Each group is named after its first output."""
        return [self.names[k] for k in np.unique(self.groups, return_index=True)[1]]

    def take(self, outputs: slice) -> "Grid":
        """Some of the outputs."""
        arrays = self.positions[outputs], self.groups[outputs], self.columns[outputs]
        return Grid(self.names[outputs], self.axes, *arrays, self.basis[:, outputs])

    def joined(self, other: "Grid") -> "Grid":
        """These outputs, then the other's."""
        return Grid(
            self.names + other.names,
            self.axes,
            np.vstack([self.positions, other.positions]),
            np.concatenate([self.groups, other.groups]),
            np.concatenate([self.columns, other.columns]),
            np.hstack([self.basis, other.basis]),
        )


def function_grid(observations: Observations) -> Grid:
    """For a function, which gives whatever was measured."""
    count = observations.y.shape[1]
    names = observations.outputs or _default_names(count)
    grid = Grid.separate(names, np.empty((0, count)))
    if observations.coordinate:
        return moved_grid(grid, observations.coordinate, None, count)
    lone_row = len(observations) == 1 and not observations.outputs
    if count > _MOST_SEPARATE or (lone_row and count > 1):
        return moved_grid(grid, {INDEX_AXIS: np.arange(float(count))}, None, count)
    return grid


def emulator_grid(emulator: FittedEmulator, observations: Observations) -> Grid:
    """For an emulator, whose outputs are matched by coordinate, by name or in order."""
    whole, count = whole_grid(emulator), observations.y.shape[1]
    if observations.coordinate:
        return moved_grid(whole, observations.coordinate, emulator.outputs, count)
    columns = _match_names(observations.outputs, whole.names, count)
    names = tuple(whole.names[k] for k in columns)
    groups = np.unique(whole.groups[columns], return_inverse=True)[1]
    return Grid(
        names, whole.axes, whole.positions[columns], groups, columns, whole.basis[:, columns]
    )


def whole_grid(emulator: FittedEmulator) -> Grid:
    """All of an emulator's own outputs."""
    outputs, count = emulator.outputs, emulator.outputs.size
    basis = np.vstack([outputs.centre, outputs.loadings, outputs.truncation])
    grid = Grid.separate(outputs.names, basis)
    if outputs.coordinate is not None:
        positions = outputs.coordinate.reshape(count, -1)
        return replace(
            grid, axes=outputs.coordinate_names, positions=positions, groups=0 * grid.groups
        )
    groups = _shared_units(emulator) if outputs.reduced else grid.groups
    if groups[-1] == count - 1:
        return grid
    return replace(
        grid, axes=(INDEX_AXIS,), positions=np.arange(float(count))[:, None], groups=groups
    )


def moved_grid(
    grid: Grid, coordinate: dict[str, Floats], outputs: OutputSpace | None, count: int | None = None
) -> Grid:
    """A curve at other positions. An emulator's `outputs` are interpolated there."""
    on_curve = outputs is not None and outputs.coordinate is not None
    known = grid.axes if on_curve or count is None else ()
    axes = known or tuple(f"coordinate{n}" if n.isdigit() else n for n in coordinate)
    axes = ("coordinate",) if axes == ("coordinate0",) else axes
    by_name = set(coordinate) == set(axes)
    if len(coordinate) != len(axes) or (len(axes) > 1 and not by_name and "0" not in coordinate):
        raise DataError(f"The coordinate's axes must be {', '.join(axes)}. Give those, by name.")
    positions = np.column_stack([coordinate[name] for name in (axes if by_name else coordinate)])
    size = len(positions)
    if count not in (None, size):
        raise DataError(
            f"The coordinate has {size:,} positions, but each observation has {count:,} values. "
            "Give one position for each column of y."
        )
    if outputs is not None and not on_curve and size != grid.size:
        raise DataError(
            "The emulator has no coordinate, so it cannot be read at other positions. "
            "Fit it with emulate(..., coordinate=)."
        )
    basis = (
        _interpolate(grid, positions)
        if on_curve
        else np.resize(grid.basis, (len(grid.basis), size))
    )
    names = grid.names if not on_curve and count == grid.size else _position_names(positions)
    return Grid(names, axes, positions, np.zeros(size, dtype=np.int64), np.arange(size), basis)


def _interpolate(grid: Grid, positions: Floats) -> Floats:
    """The basis at `positions`: by a cubic spline along a curve, and linearly in a field."""
    from scipy.interpolate import CubicSpline, LinearNDInterpolator

    if np.array_equal(grid.positions, positions):
        return grid.basis
    low, high = grid.positions.min(axis=0), grid.positions.max(axis=0)
    inside = np.clip(positions, low, high)
    beyond = np.any(np.abs(inside - positions) > 1e-9 * (high - low), axis=1)
    if len(grid.axes) == 1:
        order = np.argsort(grid.positions[:, 0])
        basis = CubicSpline(grid.positions[order, 0], grid.basis[:, order], axis=1)(inside[:, 0])
    else:
        basis = LinearNDInterpolator(grid.positions, grid.basis.T, rescale=True)(inside).T
    beyond |= np.isnan(basis).any(axis=0)
    if beyond.any():
        spans = ", ".join(
            f"{a} {b:g} to {c:g}" for a, b, c in zip(grid.axes, low, high, strict=True)
        )
        raise DataError(
            f"The position {_position_names(positions[beyond])[0]} lies outside the simulator's "
            f"grid ({spans}). Leave out the {beyond.sum()} that do, or extend the runs."
        )
    return basis


def _match_names(names: tuple[str, ...], known: tuple[str, ...], count: int) -> Ints:
    if len(known) == count == 1 or (len(known) == count and not set(names) & set(known)):
        if names and count > 1 and known != _default_names(count):
            raise _unknown_output(names[0], known)
        return np.arange(count)
    if not names:
        raise DataError(
            f"Each observation has {count:,} values, but the emulator has {len(known):,} outputs. "
            "Name the columns of y, give their coordinate=, or fill the gaps with NaN."
        )
    places = {name: k for k, name in enumerate(known)}
    for name in (name for name in names if name not in places):
        raise _unknown_output(name, known)
    return np.array([places[name] for name in names])


def _unknown_output(name: str, known: tuple[str, ...]) -> DataError:
    hint = suggest(name, known)
    return DataError(f"Column {name!r} of the field data is not an output of the emulator. {hint}")


def _shared_units(emulator: FittedEmulator) -> Ints:
    """Stretches of neighbouring outputs that the emulator scaled together."""
    scales = output_scales(emulator.outputs.forward(emulator.y), False)
    varying = np.flatnonzero(scales)
    starts = np.zeros(len(scales), dtype=np.int64)
    starts[varying[1:]] = np.diff(scales[varying]) != 0
    return np.cumsum(starts)


def _default_names(count: int) -> tuple[str, ...]:
    return ("y",) if count == 1 else tuple(f"y{k + 1}" for k in range(count))


def _position_names(positions: Floats) -> tuple[str, ...]:
    return tuple(", ".join(f"{value:.10g}" for value in row) for row in positions)
