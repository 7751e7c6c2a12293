"""What every kind of fit offers, at standardised inputs `z` (points, inputs)."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul._numerics.mixture import Mixture


class Member(Protocol):
    """A posterior over functions, with independent errors about them."""

    @property
    def nugget(self) -> float:
        """The variance of a new run about the latent function."""

    def mean(self, z: Floats) -> Floats:
        """The posterior mean, (points,)."""

    def variance(self, z: Floats) -> Floats:
        """The latent function's posterior variance, (points,)."""

    def covariance(self, z: Floats) -> Floats:
        """The latent function's posterior covariance, (points, points)."""

    def mixture(self, z: Floats, noise: bool) -> Mixture:
        """The predictive law at each point, of a new run when `noise` is true."""

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        """Joint draws, (count, points)."""

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """`count` posterior functions, as one callable from `z` to (count, points)."""

    def coefficient_draws(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Terms, Floats] | None:
        """Terms (K, inputs) and draws of their coefficients (count, K), if it is a polynomial."""
