"""The outputs that an experiment measured: their names, positions and units."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.outputs import OutputSpace
from bayes_emul.data.reduction import output_scales
from bayes_emul.emulators.results.fitted import FittedEmulator

_MOST_SEPARATE = 12
"""More outputs than this, if they have no names, are taken to be a curve."""
INDEX_AXIS = "position"
"""Stands in for the coordinate of a curve that was given none."""


@dataclass(frozen=True, eq=False)
class MeasuredOutputs:
    """The K outputs that are measured or predicted, and where the simulator gives them.

    Attributes:
        positions: (K, axes) along a curve or in a field; there are no axes for separate outputs.
        groups: (K,) outputs of one group share a unit, and so a noise and a discrepancy.
        columns: (K,) the outputs' places in the simulator's result, or the nearest ones.
        basis: (1 + q + r, K) an emulator's centre, loadings and truncation factor there.
    """

    names: tuple[str, ...]
    axes: tuple[str, ...]
    positions: Floats
    groups: Ints
    columns: Ints
    basis: Floats

    @classmethod
    def of(cls, experiment: Experiment) -> MeasuredOutputs:
        """Match the columns of `y` to an emulator's outputs by coordinate, by name or in order.

        A function is taken to give whatever was measured.
        """
        observations, emulator = experiment.observations, experiment.emulator
        count, stated = observations.y.shape[1], observations.output_groups
        if emulator is None:
            whole = cls.separate(
                observations.outputs or _default_names(count), np.empty((0, count))
            )
        else:
            whole = cls.of_emulator(emulator)
        if stated is not None and (observations.coordinate or whole.axes or len(stated) != count):
            raise DataError(
                f"output_groups takes a label for each of the {count} outputs, and only if they "
                "have no coordinate. Correct it, or leave it out."
            )
        if observations.coordinate:
            return whole.moved(
                observations.coordinate, emulator.outputs if emulator else None, count
            )
        own = whole.take(_match_names(observations.outputs, whole.names, count))
        if own.axes:
            return own
        groups = _default_groups(observations, emulator)[own.columns] if stated is None else stated
        groups = np.unique(groups, return_inverse=True)[1]
        if groups.max() == count - 1:
            return replace(own, groups=np.arange(count))
        return replace(
            own, axes=(INDEX_AXIS,), positions=own.columns[:, None].astype(float), groups=groups
        )

    @classmethod
    def of_emulator(cls, emulator: FittedEmulator) -> MeasuredOutputs:
        """All of an emulator's outputs, at its own positions."""
        outputs = emulator.outputs
        basis = np.vstack([outputs.centre, outputs.loadings, outputs.truncation])
        whole = cls.separate(outputs.names, basis)
        if outputs.coordinate is None:
            return whole
        positions = outputs.coordinate.reshape(outputs.size, -1)
        axes = outputs.coordinate_names
        return replace(whole, axes=axes, positions=positions, groups=0 * whole.groups)

    @classmethod
    def separate(cls, names: tuple[str, ...], basis: Floats) -> MeasuredOutputs:
        """Outputs that each have their own unit."""
        order = np.arange(len(names))
        return cls(names, (), np.empty((len(names), 0)), order, order, basis)

    @property
    def size(self) -> int:
        """The number of outputs."""
        return len(self.names)

    @property
    def group_names(self) -> list[str]:
        """Each group is named after its first output."""
        return [self.names[k] for k in np.unique(self.groups, return_index=True)[1]]

    def take(self, outputs: Ints) -> MeasuredOutputs:
        """Some of the outputs."""
        names = tuple(self.names[k] for k in outputs)
        arrays = self.positions[outputs], self.groups[outputs], self.columns[outputs]
        return MeasuredOutputs(names, self.axes, *arrays, self.basis[:, outputs])

    def moved(
        self, coordinate: dict[str, Floats], outputs: OutputSpace | None, count: int | None = None
    ) -> MeasuredOutputs:
        """A curve at other positions. An emulator's `outputs` are interpolated there."""
        on_curve = outputs is not None and outputs.coordinate is not None
        known = self.axes if on_curve or count is None else ()
        axes = known or tuple(f"coordinate{n}" if n.isdigit() else n for n in coordinate)
        axes = ("coordinate",) if axes == ("coordinate0",) else axes
        by_name = set(coordinate) == set(axes)
        if len(coordinate) != len(axes) or (
            len(axes) > 1 and not by_name and "0" not in coordinate
        ):
            raise DataError(
                f"The coordinate's axes must be {', '.join(axes)}. Give those, by name."
            )
        positions = np.column_stack(
            [coordinate[name] for name in (axes if by_name else coordinate)]
        )
        size = len(positions)
        if count not in (None, size):
            raise DataError(
                f"The coordinate has {size:,} positions, but each observation has {count:,} "
                "values. Give one position for each column of y."
            )
        if outputs is not None and not on_curve and size != self.size:
            raise DataError(
                "The emulator has no coordinate, so it cannot be read at other positions. "
                "Fit it with emulate(..., coordinate=)."
            )
        columns, basis = np.arange(size), np.resize(self.basis, (len(self.basis), size))
        if on_curve:
            columns, basis = (
                KDTree(self.positions).query(positions)[1],
                _interpolate(self, positions),
            )
        names = self.names if not on_curve and count == self.size else _position_names(positions)
        return MeasuredOutputs(names, axes, positions, 0 * columns, columns, basis)


def _interpolate(curve: MeasuredOutputs, positions: Floats) -> Floats:
    """The basis at `positions`: by a cubic spline along a curve, and linearly in a field."""
    from scipy.interpolate import CubicSpline, LinearNDInterpolator

    if np.array_equal(curve.positions, positions):
        return curve.basis
    low, high = curve.positions.min(axis=0), curve.positions.max(axis=0)
    inside = np.clip(positions, low, high)
    beyond = np.any(np.abs(inside - positions) > 1e-9 * (high - low), axis=1)
    if len(curve.axes) == 1:
        order = np.argsort(curve.positions[:, 0])
        basis = CubicSpline(curve.positions[order, 0], curve.basis[:, order], axis=1)(inside[:, 0])
    else:
        basis = LinearNDInterpolator(curve.positions, curve.basis.T, rescale=True)(inside).T
    beyond |= np.isnan(basis).any(axis=0)
    if beyond.any():
        spans = ", ".join(
            f"{a} {b:g} to {c:g}" for a, b, c in zip(curve.axes, low, high, strict=True)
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


def _default_groups(observations: Observations, emulator: FittedEmulator | None) -> Ints:
    """The group of each of the simulator's outputs. Named outputs are separate quantities."""
    if emulator is not None:
        outputs = emulator.outputs
        is_curve = outputs.reduced and outputs.names == _default_names(outputs.size)
        return _shared_units(emulator) if is_curve else np.arange(outputs.size)
    count = observations.y.shape[1]
    is_curve = not observations.outputs and (count > _MOST_SEPARATE or len(observations) == 1)
    return np.arange(count) * (not is_curve)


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
