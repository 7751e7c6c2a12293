"""Members that are another member with one thing changed: its noise, or what it has seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Terms
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.emulators.members.moments import Moments
from bayes_emul.emulators.members.protocol import Conditioned, Member


@dataclass(frozen=True, eq=False)
class NoiseLaw:
    """A variance of `floor + level * exp(g(z))`.

    g is the mean of `log_variance`, held between `lowest` and `highest`; or 0 if that is None.
    """

    level: float
    floor: float = 0.0
    log_variance: Member | None = None
    lowest: float = 0.0
    highest: float = 0.0

    def __call__(self, z: Floats) -> Floats:
        """The variance at each point, (points,)."""
        exponent = np.zeros(len(z)) if self.log_variance is None else self.log_variance.mean(z)
        return self.floor + self.level * np.exp(np.clip(exponent, self.lowest, self.highest))

    def times(self, factor: float) -> NoiseLaw:
        """The law with `factor` times this variance."""
        return replace(self, level=factor * self.level, floor=factor * self.floor)


@dataclass(frozen=True, eq=False)
class Noisy(Member):
    """The function of `member`, with noise of the variance `law(z)`, whose average is `nugget`."""

    member: Member
    law: Callable[[Floats], Floats]
    nugget: float

    def noise(self, z: Floats) -> Floats:
        return self.law(z)

    def mean(self, z: Floats) -> Floats:
        return self.member.mean(z)

    def at(self, z: Floats) -> Moments:
        return self.member.at(z)

    def slopes(self, z: Floats, j: int) -> Moments:
        return self.member.slopes(z, j)

    def restricted(self, z: Floats, varying: Bools) -> Callable[[Floats], Moments]:
        return self.member.restricted(z, varying)

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        return self.member.paths(count, rng)

    def mixture(self, z: Floats, noise: bool) -> Mixture:
        return super().mixture(z, True) if noise else self.member.mixture(z, False)

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        draws = self.member.sample(z, count, rng, False)
        return draws + np.sqrt(self.noise(z)) * rng.standard_normal(draws.shape) if noise else draws

    def coefficient_draws(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Terms, Floats] | None:
        return self.member.coefficient_draws(count, rng)

    def sampled_laws(self, z: Floats, draws: np.ndarray) -> tuple[Floats, Floats, float] | None:
        laws = self.member.sampled_laws(z, draws)
        if laws is None:
            return None
        centres, scales, dof = laws
        return centres, scales * np.sqrt(self.noise(z) / self.member.nugget), dof


@dataclass(frozen=True, eq=False)
class Censored(Member):
    """`member`, given that the runs at `points` (m, inputs) lay at a floor or a ceiling.

    Each of those stands as a measurement of the function, with `values` and `variances` (m,).
    """

    member: Member
    points: Floats
    values: Floats
    variances: Floats

    @property
    def nugget(self) -> float:  # type: ignore[override]
        """The variance of a new run about the latent function."""
        return self.member.nugget

    def noise(self, z: Floats) -> Floats:
        return self.member.noise(z)

    def at(self, z: Floats) -> Moments:
        return self._posterior.at(z)

    def slopes(self, z: Floats, j: int) -> Moments:
        return self._posterior.slopes(z, j)

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        return self._posterior.paths(count, rng)

    def _own_variances(self, points: Floats) -> Floats:
        """A method, not a closure, so that a member that has been used can go to a worker."""
        return self.variances

    @cached_property
    def _posterior(self) -> Member:
        seen = self.member.at(self.points[None])
        cholesky = np.linalg.cholesky(seen.covariance()[0] + np.diag(self.variances))
        surprises = np.linalg.solve(cholesky, self.values - seen.mean[0])
        measured = Noisy(self.member, self._own_variances, self.nugget)
        return Conditioned(measured, self.nugget, seen, cholesky, surprises)
