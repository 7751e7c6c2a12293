"""Covariance kernels of the Gaussian process emulators, on standardised inputs.

Each input is first warped, ``w_j = warp_j(z_j)``, and its gap between two points is
``g_j = (w_j - w'_j) / length_j`` (for a category, ``1 / length_j`` if the levels differ). Then

    separable:  k = s(z) s(z') * product over j of (offset_j + (1 - offset_j) rho(|g_j|))
    radial:     k = s(z) s(z') * rho(|g|)

with the envelope ``s(z) = exp(sum of tilt_j w_j + arch_j w_j^2)``. With no warp, offsets or
envelope these are the textbook correlation functions.

A warp that fits the runs perfectly can still turn sharply just beyond them, where nothing tests
it. So a fitted kernel gains ``sum over j of u_j(z) u_j(z')``, where the doubt ``u_j`` is zero
throughout the range that the runs cover. It leaves the mean alone and widens extrapolations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import asinh, exp, sinh
from typing import Any, NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.compiling import compiled, in_place
from bayes_emul.kernels.profiles import FAMILIES, SQUARED_EXPONENTIAL, fill_profile, profile

# Far outside the runs the envelope stops growing, so that predictions stay finite.
_LEAST_GROWTH, _MOST_GROWTH = -25.0, 10.0


@dataclass(frozen=True, eq=False)
class Warp:
    """``gain * asinh((z - centre) / width) - shift`` per input; an infinite width leaves z as is.

    It is increasing on the whole line. A centre just beyond the runs makes it a logarithm; one
    among them stretches the neighbourhood of a step, kink or peak. The runs cover ``lows`` to
    ``highs``.
    """

    centres: Floats
    widths: Floats
    gains: Floats
    shifts: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def identity(cls, size: int) -> "Warp":
        endless = np.full(size, np.inf)
        return cls(np.zeros(size), endless, np.ones(size), np.zeros(size), -endless, +endless)

    def formula(self, j: int, z: Any, xp: Any = np) -> Any:
        """Warp values of input ``j`` with the array module ``xp``."""
        if np.isinf(self.widths[j]):
            return z
        return self.gains[j] * xp.arcsinh((z - self.centres[j]) / self.widths[j]) - self.shifts[j]

    def doubt(self, j: int, z: Any, xp: Any = np) -> Any:
        """How far ``z`` lies beyond the runs, discounted while the warp's turn is far off."""
        edge = xp.clip(z, self.lows[j], self.highs[j])
        nearness = (z - edge) ** 2 / ((edge - self.centres[j]) ** 2 + self.widths[j] ** 2)
        return (z - edge) * xp.minimum(nearness, 1.0) ** 2


class KernelArrays(NamedTuple):
    """A kernel in the form that compiled code takes."""

    family: int
    power: float
    radial: bool
    categorical: Bools
    rates: Floats  # reciprocal lengths
    offsets: Floats
    tilts: Floats
    arches: Floats
    centres: Floats
    widths: Floats
    gains: Floats
    shifts: Floats
    lows: Floats
    highs: Floats
    warped_lows: Floats
    warped_highs: Floats
    doubt: float


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel as in the module's docstring. Arrays are (d,); an inert input has length inf.

    ``doubt`` scales every ``u_j``.
    """

    family: str
    radial: bool
    power: float
    categorical: Bools
    lengths: Floats
    offsets: Floats
    tilts: Floats
    arches: Floats
    warp: Warp
    doubt: float = 0.0

    @classmethod
    def stationary(
        cls,
        family: str,
        lengths: Floats,
        categorical: Bools | None = None,
        *,
        radial: bool = False,
        power: float = 2.0,
    ) -> "Kernel":
        """The textbook correlation function of a family."""
        size = len(lengths)
        flags = np.zeros(size, dtype=bool) if categorical is None else categorical
        zeros = np.zeros(size)
        return cls(family, radial, power, flags, lengths, zeros, zeros, zeros, Warp.identity(size))

    @property
    def separable(self) -> bool:
        """Whether the kernel is a product of one factor per input, its doubt aside."""
        return not self.radial or self.family == "squared_exponential"

    @cached_property
    def active(self) -> Ints:
        """The inputs on which the kernel depends."""
        return np.flatnonzero(np.isfinite(self.lengths))

    @property
    def _doubted(self) -> list[int]:
        return np.flatnonzero(np.isfinite(self.warp.widths)).tolist() if self.doubt else []

    @cached_property
    def arrays(self) -> KernelArrays:
        family, warp = FAMILIES.index(self.family), self.warp
        # A product of squared exponentials is one exponential of a sum, which is cheaper.
        summed = self.radial or (family == SQUARED_EXPONENTIAL and not self.offsets.any())
        vectors = (1 / self.lengths, self.offsets, self.tilts, self.arches)
        warping = (warp.centres, warp.widths, warp.gains, warp.shifts, warp.lows, warp.highs)
        ends = self.place(np.array(warping[-2:])).T if self.doubt else warping[-2:]
        fields: list[Any] = [family, float(self.power), bool(summed), np.array(self.categorical)]
        fields += [np.array(vector, dtype=float) for vector in (*vectors, *warping, *ends)]
        return KernelArrays._make([*fields, float(self.doubt)])

    def place(self, z: Floats) -> Floats:
        """Warped coordinates (d, n) of the points ``z`` (n, d)."""
        placed = np.array(z.T, dtype=float, order="C")
        for j in np.flatnonzero(np.isfinite(self.warp.widths)).tolist():
            placed[j] = self.warp.formula(j, placed[j])
        return placed

    def matrix(self, a: Floats, b: Floats, inputs: Ints | None = None) -> Floats:
        """The kernel (m, n) between points ``a`` (m, d) and ``b`` (n, d), over some inputs."""
        listed = self.active if inputs is None else np.array(inputs, dtype=np.int64)
        out = np.empty((len(a), len(b)))
        fill_kernel(self.arrays, listed, self.place(a), self.place(b), out)
        return out

    def diagonal(self, z: Floats) -> Floats:
        """The kernel (n,) between each point and itself."""
        doubts = sum(self.warp.doubt(j, z[:, j]) ** 2 for j in self._doubted)
        return envelope(self.arrays, self.active, self.place(z)) ** 2 + self.doubt**2 * doubts

    def formula(self, a: Sequence[Any], b: Sequence[Any], xp: Any = np) -> Any:
        """``matrix`` in plain array operations of ``xp``, numpy or pytensor.tensor.

        ``a`` and ``b`` hold a vector of standardised values for each input.
        """
        value = xp.ones_like(a[0][:, None] + b[0][None, :])
        squares = xp.zeros_like(value)
        for j in self.active:
            left = self.warp.formula(j, a[j], xp)[:, None]
            right = self.warp.formula(j, b[j], xp)[None, :]
            square = (left - right) ** 2
            if self.categorical[j]:
                square = xp.minimum(square, 1.0)
            square = square / self.lengths[j] ** 2
            if self.arrays.radial:
                squares = squares + square
            else:
                shape = profile(self.family, self.power, square, xp)
                value = value * (self.offsets[j] + (1 - self.offsets[j]) * shape)
            for side in (left, right) if self.tilts[j] or self.arches[j] else ():
                growth = (self.tilts[j] + self.arches[j] * side) * side
                value = value * xp.exp(xp.clip(growth, _LEAST_GROWTH, _MOST_GROWTH))
        if self.arrays.radial:
            value = value * profile(self.family, self.power, squares, xp)
        for j in self._doubted:
            left, right = self.warp.doubt(j, a[j], xp), self.warp.doubt(j, b[j], xp)
            value = value + self.doubt**2 * left[:, None] * right[None, :]
        return value


@in_place
def warp_input(kernel: KernelArrays, j: int, z: float) -> float:
    """The warped value of input ``j`` at the standardised value ``z``."""
    if np.isinf(kernel.widths[j]):
        return z
    return kernel.gains[j] * asinh((z - kernel.centres[j]) / kernel.widths[j]) - kernel.shifts[j]


@compiled
def envelope(kernel: KernelArrays, inputs: Ints, placed: Floats) -> Floats:
    """The envelope's factor (n,) for the listed inputs, at warped points (d, n)."""
    out = np.empty(placed.shape[1])
    for i in range(len(out)):
        total = 0.0
        for j in inputs:
            growth = (kernel.tilts[j] + kernel.arches[j] * placed[j, i]) * placed[j, i]
            total += min(max(growth, _LEAST_GROWTH), _MOST_GROWTH)
        out[i] = exp(total)
    return out


@compiled
def fill_kernel(kernel: KernelArrays, inputs: Ints, a: Floats, b: Floats, out: Floats) -> None:
    """Write the kernel over ``inputs`` between warped ``a`` (d, m) and ``b`` (d, n) to (m, n)."""
    count = b.shape[1]
    left, right = envelope(kernel, inputs, a), envelope(kernel, inputs, b)
    row, squares, values, decays = (
        np.empty(count),
        np.empty(count),
        np.empty(count),
        np.empty(count),
    )
    for i in range(a.shape[1]):
        fill_correlations(kernel, inputs, a, i, b, count, row, squares, values, decays)
        for m in range(count):
            out[i, m] = row[m] * (left[i] * right[m])
        for j in inputs:
            here = _doubt(kernel, j, a[j, i])
            for m in range(count if here else 0):
                out[i, m] += here * _doubt(kernel, j, b[j, m])


@in_place
def _doubt(kernel: KernelArrays, j: int, warped: float) -> float:
    """``u_j`` at a warped value."""
    if kernel.doubt == 0 or kernel.warped_lows[j] <= warped <= kernel.warped_highs[j]:
        return 0.0
    z = kernel.centres[j] + kernel.widths[j] * sinh((warped + kernel.shifts[j]) / kernel.gains[j])
    edge = min(max(z, kernel.lows[j]), kernel.highs[j])
    nearness = (z - edge) ** 2 / ((edge - kernel.centres[j]) ** 2 + kernel.widths[j] ** 2)
    return kernel.doubt * (z - edge) * min(nearness, 1.0) ** 2


@in_place
def fill_correlations(
    kernel: KernelArrays,
    inputs: Ints,
    a: Floats,
    i: int,
    b: Floats,
    count: int,
    row: Floats,
    squares: Floats,
    values: Floats,
    decays: Floats,
) -> None:
    """Correlations of point ``i`` of ``a`` with the first ``count`` of ``b``, into ``row``.

    The last three arrays are scratch; a radial kernel leaves its profile's decay in ``decays``.
    """
    for m in range(count):
        row[m] = 1.0
        squares[m] = 0.0
    kept = 1.0 if kernel.radial else 0.0
    for j in inputs:
        here, weight, cap = a[j, i], kernel.rates[j] ** 2, square_cap(kernel.categorical[j])
        for m in range(count):
            squares[m] = kept * squares[m] + weight * min((here - b[j, m]) ** 2, cap)
        if not kernel.radial:
            fill_profile(kernel.family, kernel.power, squares, count, values, decays)
            offset = kernel.offsets[j]
            for m in range(count):
                row[m] *= offset + (1.0 - offset) * values[m]
    if kernel.radial:
        fill_profile(kernel.family, kernel.power, squares, count, row, decays)


@compiled
def square_cap(categorical: bool) -> float:
    """The cap on a squared difference: any two levels of a category are 1 apart."""
    return 1.0 if categorical else 1e100
