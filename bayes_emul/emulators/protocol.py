"""What every emulation method takes and gives.

A `Method` turns `Runs` into a `Surrogate`, which is a weighted set of `Member`s. All of them
work on the standardised inputs `z`, (points, inputs), and on one standardised output.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from bayes_emul.arrays import Bools, Floats, Ints, Terms
from bayes_emul.inputs import InputSpace
from bayes_emul.mcmc.execution import Execution

if TYPE_CHECKING:
    from bayes_emul.emulators.surrogate import Surrogate
    from bayes_emul.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Runs:
    """Simulator runs of one output.

    `scale` is the output's unit in the user's units, for settings such as a fixed nugget.
    Rows with the same `groups` label come from one run, and stay together in a fold.
    """

    inputs: InputSpace
    z: Floats
    y: Floats
    scale: float
    groups: Ints
    stochastic: bool

    def subset(self, rows: Ints | Bools) -> "Runs":
        """Some of the rows, on the same scales."""
        return replace(self, z=self.z[rows], y=self.y[rows], groups=self.groups[rows])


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

    def mixture(self, z: Floats, noise: bool) -> "Mixture":
        """The predictive law at each point, of a new run when `noise` is true."""

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        """Joint draws, (count, points)."""

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """`count` posterior functions, as one callable from `z` to (count, points)."""

    def coefficient_draws(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Terms, Floats] | None:
        """Terms (K, inputs) and draws of their coefficients (count, K), if it is a polynomial."""


@runtime_checkable
class Method(Protocol):
    """Frozen settings that know how to fit."""

    def fit(self, runs: Runs, execution: Execution) -> "Surrogate":
        """The posterior given `runs`."""
