"""A kernel that sees, besides the inputs, where each point lies relative to a few fronts."""

from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.kernels.kernel import Kernel

_SAME_POINT = 0.05  # so that rounding leaves no error at a run


@dataclass(frozen=True, eq=False)
class Band:
    """A rough error beside one front, where the runs are too sparse to show its place and profile.

    Its sd is `height` on the front, and falls to zero where the front's polynomial reaches `width`
    and at each of the `runs` (k, d + 1) within that. Its correlation is `kernel`. Points are their
    d inputs followed by that polynomial.
    """

    front: int
    height: float
    width: float
    runs: Floats
    kernel: Kernel

    def points(self, coordinates: Floats) -> Floats:
        """Pick the band's points (..., d + 1) from all the coordinates (..., d + 2F)."""
        size = self.runs.shape[1] - 1
        return coordinates[..., np.append(np.arange(size), size + 2 * self.front)]

    def sd(self, coordinates: Floats) -> Floats:
        """Return the error's sd (...) at some coordinates (..., d + 2F)."""
        points = self.points(coordinates)
        sd = self.height * np.maximum(1 - (points[..., -1] / self.width) ** 2, 0.0) ** 2
        nearness = self.kernel.matrix(points[sd > 0], self.runs).max(axis=1, initial=0.0)
        sd[sd > 0] *= np.sqrt(np.maximum(1 - nearness**2 - _SAME_POINT, 0.0))
        return sd

    def add_to(self, out: Floats, a: Floats, b: Floats) -> None:
        """Add its covariance to `out` (B, m, n), for batches of coordinates (B or 1, m or n, :)."""
        if (right := self.sd(b)).any() and (left := self.sd(a)).any():
            correlation = self.kernel.matrices(self.points(a), self.points(b))
            out += left[:, :, None] * correlation * right[:, None]


@dataclass(frozen=True, eq=False)
class FrontKernel:
    """The kernel `inner` of d + 2F coordinates: the d inputs, then two for each of F fronts.

    A front is where a polynomial `u(z)` is zero, whose `terms` (K, d) have a row of `coefficients`
    (F, K). Its coordinates are `u` and `side(sharpness * u)`. A step, a kink and a narrow ridge
    along the front are all smooth functions of those two. The `bands` are added; they vanish at
    the runs, so they change no mean.
    """

    inner: Kernel
    basis: Basis
    terms: Terms
    coefficients: Floats
    sharpness: Floats
    bands: tuple[Band, ...] = ()

    @property
    def categorical(self) -> Bools:
        """Which of the d inputs are categories."""
        return self.basis.categorical

    def coordinates(self, z: Floats) -> Floats:
        """Return the coordinates (..., d + 2F) of the points `z` (..., d)."""
        points = z.reshape(-1, z.shape[-1])
        levels = self.coefficients @ self.basis.columns(points, self.terms)
        return with_fronts(points, levels, self.sharpness).reshape(*z.shape[:-1], -1)

    def matrix(self, a: Floats, b: Floats) -> Floats:
        """Return the kernel (m, n) between points `a` (m, d) and `b` (n, d)."""
        return self.matrices(a[None], b[None])[0]

    def matrices(self, a: Floats, b: Floats) -> Floats:
        """Return `matrix` for batches (B or 1, m, d) and (B or 1, n, d)."""
        left, right = self.coordinates(a), self.coordinates(b)
        total = self.inner.matrices(left, right)
        for band in self.bands:
            band.add_to(total, left, right)
        return total

    def diagonal(self, z: Floats) -> Floats:
        """Return the kernel (n,) between each point and itself."""
        coordinates = self.coordinates(z)
        return self.inner.diagonal(coordinates) + sum(b.sd(coordinates) ** 2 for b in self.bands)

    def slope(self, a: Floats, b: Floats, j: int) -> Floats:
        """Return the derivative (m, n) of `matrix` with respect to input `j` of `a`.

        The bands have no derivative, and are left out.
        """
        left, right = self.coordinates(a), self.coordinates(b)
        total = self.inner.slope(left, right, j)
        for f, rise in enumerate(self.coefficients @ self.basis.slopes(a, self.terms, j)):
            at, sharpness = a.shape[1] + 2 * f, self.sharpness[f]
            steepness = sharpness * side_slope(sharpness * left[:, at])
            total += rise[:, None] * self.inner.slope(left, right, at)
            total += (rise * steepness)[:, None] * self.inner.slope(left, right, at + 1)
        return total


def with_fronts(z: Floats, levels: Floats, sharpness: Floats) -> Floats:
    """Append to `z` (n, d) the coordinates of fronts whose polynomials are `levels` (F, n)."""
    pairs = np.stack([levels, side(sharpness[:, None] * levels)], axis=1)
    return np.hstack([z, pairs.reshape(-1, len(z)).T])


def side(x: Floats) -> Floats:
    """Go smoothly from -1 to 1. The tails are heavy, so a run on the wrong side still pulls."""
    return x / np.hypot(1.0, x)


def side_slope(x: Floats) -> Floats:
    """Return the derivative of `side`."""
    return np.hypot(1.0, x) ** -3
