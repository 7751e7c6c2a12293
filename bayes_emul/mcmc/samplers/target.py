"""What the tempered sampler samples: a likelihood times a standard normal prior.

Any prior, a discrete one too, is a function of a standard normal score, so the sampler needs to
know only one. Likelihoods take a batch of points, which turns their work into matrix products.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints


class Target(ABC):
    """A posterior over `size` scores `u`, whose prior is N(0, I).

    The first scores are shared by all the data. Any others fall into `blocks`, each of which
    concerns a single observation. Costs are rough microseconds, worked out from the problem's
    sizes and never timed, so that a seed's results do not depend on the machine's load.
    """

    size: int
    blocks: tuple[Ints, ...] = ()
    independent_blocks: bool = False
    """Whether `block_log_likelihoods` is available."""
    call_cost: float = 5.0
    point_cost: float = 50.0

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
    def gradient_points(self) -> float:
        """What `gradient` costs, in evaluations of the likelihood."""
        return self.size + 1

    def gradient(self, u: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The log likelihood (points,) and its slopes (points, size), by differences of `steps`.

        The slopes only steer proposals, so an approximation costs speed but never accuracy.
        """
        return self.differences(u, steps, self.size)

    def differences(self, u: Floats, steps: Floats, count: int) -> tuple[Floats, Floats]:
        """`gradient` for the first `count` scores only."""
        nudges = np.eye(count + 1, self.size, k=-1) * steps
        nudged = (u[:, None, :] + nudges).reshape(-1, self.size)
        values = self.log_likelihood(nudged).reshape(len(u), count + 1)
        with np.errstate(invalid="ignore", over="ignore"):
            return values[:, 0], (values[:, 1:] - values[:, :1]) / steps[:count]

    def describe_failure(self) -> str:
        """What to tell the user when no draw from the prior has a positive likelihood."""
        return "The likelihood is zero at every point tried. Check the model and its priors."


class FunctionTarget(Target):
    """A target from a Python function of one point (size,)."""

    def __init__(
        self, function: Callable[[Floats], float], size: int, point_cost: float = 50.0
    ) -> None:
        self.function, self.size, self.point_cost = function, size, point_cost

    def log_likelihood(self, u: Floats) -> Floats:
        values = np.array([self.function(point) for point in u], dtype=float)
        return np.where(np.isfinite(values), values, -np.inf)


def log_prior(u: Floats) -> Floats:
    """The prior's log density (points,), up to a constant."""
    return -0.5 * np.einsum("pd,pd->p", u, u)
