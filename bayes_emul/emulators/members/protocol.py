"""What every kind of fit offers. Prediction, calibration and PyMC use nothing else of it.

All of it concerns one standardised output, at standardised inputs `z`. Those are
(points, inputs), except where they are called a batch, which is (B, S, inputs).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Terms
from bayes_emul._numerics.mixture import Mixture
from bayes_emul._numerics.triangular import pivoted_root, whiten_rows
from bayes_emul.emulators.members.moments import Moments, flat

_CHUNK_POINTS = 512


class Member(ABC):
    """A posterior over functions, with independent errors about them.

    A new kind must give `nugget`, `at`, `slopes` and `paths`. The rest then treats it as Gaussian.
    """

    nugget: float
    """The variance of a new run about the latent function, averaged over the inputs."""

    @abstractmethod
    def at(self, z: Floats) -> Moments:
        """The latent function's moments at a batch."""

    @abstractmethod
    def slopes(self, z: Floats, j: int) -> Moments:
        """The derivatives of those moments with respect to input `j` of the batch."""

    @abstractmethod
    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """`count` posterior functions, as one callable from `z` to (count, points)."""

    def restricted(self, z: Floats, varying: Bools) -> Callable[[Floats], Moments]:
        """`at`, for batches that are `z` but for the `varying` inputs, which a set shares.

        It pays where it is called thousands of times. Its moments cross only with their own kind.
        """
        return self.at

    def noise(self, z: Floats) -> Floats:
        """The variance of a new run about the latent function, (points,)."""
        return np.full(len(z), self.nugget)

    def mean(self, z: Floats) -> Floats:
        """The posterior mean, (points,)."""
        return np.concatenate([self.at(some[None]).mean[0] for some in _chunks(z)])

    def variance(self, z: Floats) -> Floats:
        """The latent function's posterior variance, (points,)."""
        return np.concatenate([self.at(some[None]).variance[0] for some in _chunks(z)])

    def covariance(self, z: Floats, other: Floats | None = None) -> Floats:
        """The latent function's posterior covariance between `z` and `other`, or else itself."""
        return self.at(z[None]).covariance(None if other is None else self.at(other[None]))[0]

    def mixture(self, z: Floats, noise: bool) -> Mixture:
        """The predictive law at each point, of a new run when `noise` is true."""
        return Mixture.gaussian(self.mean(z), self.variance(z) + (self.noise(z) if noise else 0.0))

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        """Joint draws, (count, points)."""
        root, _ = pivoted_root(self.covariance(z), 0.0)
        draws = self.mean(z) + rng.standard_normal((count, root.shape[1])) @ root.T
        return draws + np.sqrt(self.noise(z)) * rng.standard_normal(draws.shape) if noise else draws

    def coefficient_draws(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Terms, Floats] | None:
        """Terms (K, inputs) and draws of their coefficients (count, K), if it is a polynomial."""
        return None

    def sampled_laws(self, z: Floats, draws: np.ndarray) -> tuple[Floats, Floats, float] | None:
        """If it is a Markov chain's output, the Student-t law of new runs given each of `draws`.

        That is the centres (draws, points), the scales (draws, 1) and the degrees of freedom.
        """
        return None

    @property
    def joint_dof(self) -> float | None:
        """The degrees of freedom, if its predictions are exactly multivariate Student-t."""
        return None

    def conditioned(self, z: Floats, y: Floats) -> Member:
        """Itself given further runs, as the Gaussian process with its moments would be."""
        covariance = self.covariance(z) + np.diag(self.noise(z))
        root, kept = pivoted_root(covariance, 0.0)
        surprises = whiten_rows(root[kept], (y - self.mean(z))[None, kept].copy())[0]
        return Conditioned(self, self.nugget, self.at(z[None, kept]), root[kept], surprises)


@dataclass(frozen=True, eq=False)
class Conditioned(Member):
    """`prior` given some runs, at which it had the moments `seen`.

    `cholesky` is the factor of the runs' covariance, and `surprises` their whitened errors.
    """

    prior: Member
    nugget: float
    seen: Moments
    cholesky: Floats
    surprises: Floats

    def at(self, z: Floats) -> Moments:
        return self._corrected(self.prior.at(z))

    def slopes(self, z: Floats, j: int) -> Moments:
        return self._corrected(self.prior.slopes(z, j))

    def noise(self, z: Floats) -> Floats:
        return self.prior.noise(z)

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """Each of the prior's paths, moved by what it missed of the runs (Matheron's rule)."""
        functions, runs = self.prior.paths(count, rng), flat(self.seen.z)
        errors = np.sqrt(self.noise(runs)) * rng.standard_normal((count, len(runs)))
        drawn = np.ascontiguousarray(functions(runs) + errors - self.seen.mean)
        misses = self.surprises - whiten_rows(self.cholesky, drawn)
        return lambda z: functions(z) + misses @ self._explained(self.prior.at(z[None]))[0].T

    def _explained(self, moments: Moments) -> Floats:
        return whiten_rows(self.cholesky, moments.covariance(self.seen))

    def _corrected(self, moments: Moments) -> Moments:
        explained = self._explained(moments)
        mean = moments.mean + explained @ self.surprises
        return replace(moments, mean=mean, roots=(*moments.roots, (-1.0, explained)))


def _chunks(z: Floats) -> list[Floats]:
    return np.array_split(z, 1 + len(z) // _CHUNK_POINTS)
