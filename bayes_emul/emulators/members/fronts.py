"""A kernel that sees, besides the inputs, where each point lies relative to a few fronts."""

from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.kernels.kernel import Kernel


@dataclass(frozen=True, eq=False)
class FrontKernel:
    """The kernel `inner` of d + 2F coordinates: the d inputs, then two for each of F fronts.

    A front is where a polynomial `u(z)` is zero, whose `terms` (K, d) have a row of `coefficients`
    (F, K). Its coordinates are `u` and `side(sharpness * u)`. A step, a kink and a narrow ridge
    along the front are all smooth functions of those two.
    """

    inner: Kernel
    basis: Basis
    terms: Terms
    coefficients: Floats
    sharpness: Floats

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
        return self.inner.matrix(self.coordinates(a), self.coordinates(b))

    def matrices(self, a: Floats, b: Floats) -> Floats:
        """Return `matrix` for batches (B or 1, m, d) and (B or 1, n, d)."""
        return self.inner.matrices(self.coordinates(a), self.coordinates(b))

    def diagonal(self, z: Floats) -> Floats:
        """Return the kernel (n,) between each point and itself."""
        return self.inner.diagonal(self.coordinates(z))

    def slope(self, a: Floats, b: Floats, j: int) -> Floats:
        """Return the derivative (m, n) of `matrix` with respect to input `j` of `a`."""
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
