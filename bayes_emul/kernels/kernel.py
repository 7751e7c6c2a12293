"""Covariance kernels of the Gaussian process emulators, on standardised inputs.

Each input is first warped, ``w_j = warp_j(z_j)``, and its gap between two points is
``g_j = (w_j - w'_j) / length_j`` (for a category, ``1 / length_j`` if the levels differ; for a
periodic input, which has no warp or envelope, the difference is the chord of its circle). Then

    separable:  k = s(z) s(z') * product over j of (offset_j + (1 - offset_j) rho(|g_j|))
    radial:     k = s(z) s(z') * rho(|g|)

with the envelope ``s(z) = exp(sum of tilt_j w_j + arch_j w_j^2)``. With no warp, offsets or
envelope these are the textbook correlation functions.

A warp that fits the runs perfectly can still turn sharply just beyond them, where nothing tests
it. So a fitted kernel gains ``sum over j of u_j(z) u_j(z')``, where ``u_j`` is zero
throughout the range that the runs cover. It leaves the mean alone and widens extrapolations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, sin
from typing import Any, NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.compiling import compiled, in_place
from bayes_emul.data.laws.recurrences import RADIANS
from bayes_emul.kernels.profiles import FAMILIES, SQUARED_EXPONENTIAL, fill_profile

# Far outside the runs the envelope stops growing, so that predictions stay finite.
_LEAST_GROWTH, _MOST_GROWTH = -25.0, 10.0
# Smaller correlations would underflow in a factorisation, which slows it down.
_LEAST_CORRELATION = 1e-45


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
    def identity(cls, size: int) -> Warp:
        endless = np.full(size, np.inf)
        return cls(np.zeros(size), endless, np.ones(size), np.zeros(size), -endless, +endless)

    def apply(self, j: int | Ints, z: Floats) -> Floats:
        """The warped values of input ``j``, whose width must be finite."""
        return self.gains[j] * np.arcsinh((z - self.centres[j]) / self.widths[j]) - self.shifts[j]

    def slope(self, j: int, z: Floats) -> Floats:
        """The warp's derivative at values of input ``j``."""
        if np.isinf(self.widths[j]):
            return np.ones(len(z))
        return self.gains[j] / np.hypot(z - self.centres[j], self.widths[j])

    def beyond(self, j: int, z: Floats) -> tuple[Floats, Floats]:
        """``u_j`` before it is scaled, and its derivative.

        It is how far ``z`` lies beyond the runs, discounted while the warp's turn is far off.
        """
        edge = np.clip(z, self.lows[j], self.highs[j])
        nearness = (z - edge) ** 2 / ((edge - self.centres[j]) ** 2 + self.widths[j] ** 2)
        discount = np.minimum(nearness, 1.0) ** 2
        return (z - edge) * discount, np.where(nearness < 1, 5 * discount, 1.0)


class KernelArrays(NamedTuple):
    """A kernel in the form that compiled code takes."""

    family: int
    power: float
    radial: bool
    categorical: Bools
    periodic: Bools
    rates: Floats  # reciprocal lengths
    offsets: Floats
    tilts: Floats
    arches: Floats


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel as in the module's docstring. Arrays are (d,); an inert input has length inf.

    ``extrapolation_sd`` scales every ``u_j``.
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
    extrapolation_sd: float = 0.0
    periodic: Bools | None = None

    @classmethod
    def stationary(
        cls,
        family: str,
        lengths: Floats,
        categorical: Bools | None = None,
        *,
        radial: bool = False,
        power: float = 2.0,
    ) -> Kernel:
        """The textbook correlation function of a family."""
        size = len(lengths)
        flags = np.zeros(size, dtype=bool) if categorical is None else categorical
        zeros = np.zeros(size)
        return cls(family, radial, power, flags, lengths, zeros, zeros, zeros, Warp.identity(size))

    @property
    def separable(self) -> bool:
        """Whether the kernel is a product of one factor per input, but for the ``u_j``."""
        return not self.radial or self.family == "squared_exponential"

    @cached_property
    def active(self) -> Ints:
        """The inputs on which the kernel depends."""
        return np.flatnonzero(np.isfinite(self.lengths))

    @cached_property
    def _warped(self) -> Ints:
        return np.flatnonzero(np.isfinite(self.warp.widths))

    @property
    def extrapolated(self) -> list[int]:
        """The inputs that have a ``u_j``."""
        return self._warped.tolist() if self.extrapolation_sd else []

    def _beyond_runs(self, z: Floats) -> list[int]:
        """The inputs in which any of the points ``z`` has a ``u_j``."""
        if not self.extrapolation_sd:
            return []
        outside = ((z < self.warp.lows) | (z > self.warp.highs)).reshape(-1, z.shape[-1])
        return self._warped[outside[:, self._warped].any(axis=0)].tolist()

    @cached_property
    def arrays(self) -> KernelArrays:
        family = FAMILIES.index(self.family)
        # A product of squared exponentials is one exponential of a sum, which is cheaper.
        summed = self.radial or (family == SQUARED_EXPONENTIAL and not self.offsets.any())
        vectors = (1 / self.lengths, self.offsets, self.tilts, self.arches)
        fields: list[Any] = [family, float(self.power), bool(summed), np.array(self.categorical)]
        fields.append(np.full(len(self.lengths), False if self.periodic is None else self.periodic))
        return KernelArrays._make([*fields, *(np.array(each, dtype=float) for each in vectors)])

    def place(self, z: Floats) -> Floats:
        """Warped coordinates (..., d, n) of the points ``z`` (..., n, d)."""
        placed = np.array(z.mT, dtype=float, order="C")
        if len(warped := self._warped):
            placed[..., warped, :] = self.warp.apply(warped[:, None], placed[..., warped, :])
        return placed

    def matrix(self, a: Floats, b: Floats, inputs: Ints | None = None) -> Floats:
        """The kernel (m, n) between points ``a`` (m, d) and ``b`` (n, d), over some inputs."""
        return self.matrices(a[None], b[None], inputs=inputs)[0]

    def matrices(
        self, a: Floats, b: Floats, *, lengths: Floats | None = None, inputs: Ints | None = None
    ) -> Floats:
        """``matrix`` for batches (B or 1, m, d) and (B or 1, n, d), under ``lengths`` (B, d)."""
        listed = self.active if inputs is None else np.array(inputs, dtype=np.int64)
        rates = np.ascontiguousarray(1 / (self.lengths[None] if lengths is None else lengths))
        out = np.empty((max(len(a), len(b), len(rates)), a.shape[1], b.shape[1]))
        own = self.arrays._replace(rates=np.empty(len(self.lengths)))
        _fill_kernels(own, listed, rates, self.place(a), self.place(b), out)
        outside = self._beyond_runs(a)
        for j in (j for j in outside and self._beyond_runs(b) if j in outside and j in listed):
            left, right = (self.warp.beyond(j, each[..., j])[0] for each in (a, b))
            out += self.extrapolation_sd**2 * left[:, :, None] * right[:, None, :]
        return out

    def diagonal(self, z: Floats) -> Floats:
        """The kernel (n,) between each point and itself."""
        beyond = sum(self.warp.beyond(j, z[:, j])[0] ** 2 for j in self._beyond_runs(z))
        return (
            envelope(self.arrays, self.active, self.place(z)) ** 2
            + self.extrapolation_sd**2 * beyond
        )

    def slope(self, a: Floats, b: Floats, j: int) -> Floats:
        """The derivative (m, n) of ``matrix`` with respect to input ``j`` of ``a``."""
        if self.categorical[j] or j not in self.active:
            return np.zeros((len(a), len(b)))
        left, right = self.place(a), self.place(b)
        gaps, squares = left[j, :, None] - right[j], np.zeros((len(a), len(b)))
        if self.arrays.periodic[j]:
            gaps = np.sin(RADIANS * gaps) / RADIANS  # half the derivative of the squared chord
        gaps /= self.lengths[j]
        for k in self.active if self.arrays.radial else [j]:
            _add_squares(self.arrays, k, left[k], right[k], squares)
        values, decays = np.empty((2, squares.size))
        fill_profile(self.arrays.family, self.power, squares.ravel(), squares.size, values, decays)
        offset = 0.0 if self.arrays.radial else self.offsets[j]
        fall = ((1 - offset) * decays / (offset + (1 - offset) * values)).reshape(gaps.shape)
        growth = (self.tilts[j] + self.arches[j] * left[j]) * left[j]
        growing = (growth > _LEAST_GROWTH) & (growth < _MOST_GROWTH)
        rise = growing * (self.tilts[j] + 2 * self.arches[j] * left[j])
        logarithmic = rise[:, None] - fall * gaps / self.lengths[j]
        plain = replace(self, extrapolation_sd=0.0).matrix(a, b)
        out = plain * logarithmic * self.warp.slope(j, a[:, j])[:, None]
        if j in self.extrapolated:
            ends = self.warp.beyond(j, a[:, j])[1], self.warp.beyond(j, b[:, j])[0]
            out += self.extrapolation_sd**2 * np.outer(*ends)
        return out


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
def _fill_kernels(
    kernel: KernelArrays, inputs: Ints, rates: Floats, a: Floats, b: Floats, out: Floats
) -> None:
    """Write the kernels between batches of warped points to ``out``, overwriting its rates."""
    count = b.shape[2]
    row, squares = np.empty(count), np.empty(count)
    values, decays = np.empty(count), np.empty(count)
    for k in range(len(out)):
        for j in inputs:
            kernel.rates[j] = rates[k % len(rates), j]
        rows, columns = a[k % len(a)], b[k % len(b)]
        left, right = envelope(kernel, inputs, rows), envelope(kernel, inputs, columns)
        for i in range(len(left)):
            fill_correlations(kernel, inputs, rows, i, columns, count, row, squares, values, decays)
            for m in range(count):
                out[k, i, m] = max(row[m], _LEAST_CORRELATION) * (left[i] * right[m])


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
        add_squared_gaps(kernel, j, a[j, i], b[j], count, kept, squares)
        if not kernel.radial:
            fill_profile(kernel.family, kernel.power, squares, count, values, decays)
            offset = kernel.offsets[j]
            for m in range(count):
                row[m] *= offset + (1.0 - offset) * values[m]
    if kernel.radial:
        fill_profile(kernel.family, kernel.power, squares, count, row, decays)


@in_place
def add_squared_gaps(
    kernel: KernelArrays, j: int, here: float, there: Floats, count: int, kept: float, out: Floats
) -> None:
    """Write ``kept * out + g_j^2`` to ``out``, for ``count`` warped values of input ``j``."""
    weight, cap = kernel.rates[j] ** 2, square_cap(kernel.categorical[j])
    if kernel.periodic[j]:
        for m in range(count):
            chord = 2 * sin(RADIANS * (here - there[m]) / 2) / RADIANS
            out[m] = kept * out[m] + weight * chord**2
    else:
        for m in range(count):
            out[m] = kept * out[m] + weight * min((here - there[m]) ** 2, cap)


@compiled
def _add_squares(kernel: KernelArrays, j: int, a: Floats, b: Floats, out: Floats) -> None:
    for i in range(len(a)):
        add_squared_gaps(kernel, j, a[i], b, len(b), 1.0, out[i])


@compiled
def square_cap(categorical: bool) -> float:
    """The cap on a squared difference: any two levels of a category are 1 apart."""
    return 1.0 if categorical else 1e100
