"""What the sampler samples: a likelihood times a standard normal prior.

Any prior, a discrete one too, is a function of a standard normal score, so the sampler needs to
know only one. Likelihoods take a batch of points, which turns their work into matrix products.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints


class Curvature(NamedTuple):
    """The log likelihood's `slopes` (points, k) and `information` (points, k, k) in k scores.

    The information stands for minus the Hessian, and is never negative definite.
    """

    slopes: Floats
    information: Floats


class Target(ABC):
    """A posterior over `size` scores `u`, whose prior is N(0, I).

    The first scores are shared by all the data. Any others fall into `blocks`, each of which
    concerns a single observation. Slopes only steer proposals, so approximate ones cost speed but
    never accuracy.
    """

    size: int
    blocks: tuple[Ints, ...] = ()
    independent_blocks: bool = False
    """Whether `block_log_likelihoods` is available."""

    @abstractmethod
    def log_likelihood(self, u: Floats) -> Floats:
        """(points,) from (points, size). Where the model is impossible it is -inf, never NaN."""

    def block_log_likelihoods(self, u: Floats) -> Floats:
        """(points, blocks): the factors of a likelihood that is a product over the blocks."""
        raise NotImplementedError

    @property
    def shared(self) -> int:
        """How many scores are in no block."""
        return self.size - sum(len(block) for block in self.blocks)

    @property
    def thresholds(self) -> dict[int, Floats]:
        """For each score that stands for a discrete unknown, where its value changes."""
        return {}

    @property
    def gradient_points(self) -> int:
        """How many evaluations of the likelihood `gradient` makes for one point."""
        return self.size + 1

    def gradient(self, u: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The log likelihood (points,) and its slopes (points, size), by differences of `steps`."""
        return self.differences(u, steps, self.size)

    def differences(self, u: Floats, steps: Floats, count: int) -> tuple[Floats, Floats]:
        """`gradient` for the first `count` scores only."""
        nudges = np.eye(count + 1, self.size, k=-1) * steps
        nudged = (u[:, None, :] + nudges).reshape(-1, self.size)
        values = self.log_likelihood(nudged).reshape(len(u), count + 1)
        with np.errstate(invalid="ignore", over="ignore"):
            return values[:, 0], (values[:, 1:] - values[:, :1]) / steps[:count]

    def curvature(self, u: Floats, steps: Floats) -> Curvature:
        """At each point, in the first k scores, by differences of its own `steps` (points, k)."""
        count, size = steps.shape
        first, second = np.triu_indices(size)
        axes = np.eye(size, self.size)
        pattern = np.vstack([0 * axes[:1], axes, axes[first] + axes[second]])
        reach = np.hstack([steps, np.zeros((count, self.size - size))])
        nudged = (u[:, None] + pattern * reach[:, None]).reshape(-1, self.size)
        values = self.log_likelihood(nudged).reshape(count, -1)
        with np.errstate(invalid="ignore", over="ignore"):
            rises = values[:, 1:] - values[:, :1]
            bends = finite(rises[:, size:] - rises[:, first] - rises[:, second])
        hessian = np.zeros((count, size, size))
        hessian[:, first, second] = hessian[:, second, first] = bends
        slopes = finite(rises[:, :size] - np.diagonal(hessian, axis1=1, axis2=2) / 2) / steps
        sizes, directions = np.linalg.eigh(hessian / (steps[:, :, None] * steps[:, None]))
        return Curvature(slopes, directions * np.abs(sizes)[:, None] @ directions.mT)

    def variations(self, u: Floats) -> Floats:
        """Points (any, size) from which a mode may be reached that the one at `u` would hide."""
        return np.empty((0, self.size))

    def describe_failure(self) -> str:
        """What to tell the user when no draw from the prior has a positive likelihood."""
        return "The likelihood is zero at every point tried. Check the model and its priors."


def log_prior(u: Floats) -> Floats:
    """The prior's log density (points,), up to a constant."""
    return -0.5 * np.einsum("pd,pd->p", u, u)


def finite(values: Floats) -> Floats:
    """With 0 for what is not finite, and a bound that keeps squares finite too."""
    return np.clip(np.where(np.isfinite(values), values, 0.0), -1e100, 1e100)
