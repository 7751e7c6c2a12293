"""A posterior's mean and covariance at some points, in a form that sums and crosses cheaply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Protocol

import numpy as np

from bayes_emul._numerics.arrays import Floats


class Covariance(Protocol):
    """What moments need of a kernel. `Kernel` documents each method."""

    def matrices(self, a: Floats, b: Floats) -> Floats: ...

    def diagonal(self, z: Floats) -> Floats: ...

    def slope(self, a: Floats, b: Floats, j: int) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Moments:
    """The moments of the latent function at a batch of sets of points, `z` (B, S, inputs).

    Between these points and others, the covariance is the weighted sum of the `kernels`, and of
    each root (B, S, F) times the others' root transposed. A weight may be negative.

    Attributes:
        mean: (B, S).
        rounding: (B, S) added to each point's own variance, for what rounding leaves unknown.
        along: If not None, all of this is differentiated with respect to that input of `z`.
    """

    z: Floats
    mean: Floats
    roots: tuple[tuple[float, Floats], ...] = ()
    kernels: tuple[tuple[float, Covariance], ...] = ()
    rounding: Floats | float = 0.0
    along: int | None = None

    @classmethod
    def mixed(cls, parts: Sequence[Moments], weights: Floats, spread: float) -> Moments:
        """Those of a mixture, with each deviation from its mean multiplied by `spread`."""
        shares = spread**2 * weights
        pairs = list(zip(shares, parts, strict=True))
        means = np.stack([part.mean for part in parts], axis=-1)
        mean = means @ weights
        roots = [(share * weight, root) for share, part in pairs for weight, root in part.roots]
        if len(parts) > 1:
            roots.append((1.0, (means - mean[..., None]) * np.sqrt(shares)))
        return replace(
            parts[0],
            mean=mean,
            roots=tuple(roots),
            kernels=tuple((share * w, kernel) for share, p in pairs for w, kernel in p.kernels),
            rounding=sum(share * part.rounding for share, part in pairs),
        )

    @cached_property
    def variance(self) -> Floats:
        """Each point's own variance, (B, S)."""
        total = np.zeros(self.mean.shape) + self.rounding
        for weight, root in self.roots:
            total += weight * squares(root)
        for weight, kernel in self.kernels:
            total += weight * kernel.diagonal(flat(self.z)).reshape(total.shape)
        return np.maximum(total, 0.0)

    def covariance(self, other: Moments | None = None) -> Floats:
        """The covariance (B, S, S') with the same member's `other` points, or else with itself."""
        if other is None and self.mean.shape[1] == 1:
            return self.variance[:, :, None].copy()
        right = self if other is None else other
        batch = max(len(self.mean), len(right.mean))
        total = np.zeros((batch, self.mean.shape[1], right.mean.shape[1]))
        for weight, kernel in self.kernels:
            if self.along is None:
                total += weight * kernel.matrices(self.z, right.z)
            else:
                pairs = zip(self.z, cycle(right.z))
                total += weight * np.array([kernel.slope(a, b, self.along) for a, b in pairs])
        for (weight, root), (_, partner) in zip(self.roots, right.roots, strict=True):
            total += weight * (root @ partner.mT)
        if other is None:
            np.einsum("bii->bi", total)[:] += self.rounding
        return total


def flat(z: Floats) -> Floats:
    """A batch of sets of points, as one set (B * S, inputs)."""
    return z.reshape(-1, z.shape[-1])


def squares(root: Floats) -> Floats:
    """The variances (B, S) that a root (B, S, F) stands for."""
    return np.einsum("bsf,bsf->bs", root, root)
