"""An emulator's predictive law at given points, in the form that `Prediction` reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul._numerics.chunking import chunks
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.outputs import OutputSpace
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.prediction import MixtureSource, Source

_MOST_JOINT_POINTS = 2_000  # past this a joint covariance is costly, and paths take over
_AVERAGED_DRAWS = 8
_PATHS_FOR_VARIANCE = 400


@dataclass(frozen=True, eq=False)
class EmulatorSource:
    """The law of the outputs at `x`, of a new run when `noise` is true.

    An output that has a surrogate of its own follows that surrogate's mixture. One that sums
    principal components is Gaussian, with their exact mean and covariance.
    """

    inputs: InputSpace
    outputs: OutputSpace
    surrogates: tuple[Surrogate, ...]
    nugget_correlation: Floats
    x: Floats
    noise: bool

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of points and of outputs."""
        return len(self.x), self.outputs.size

    @property
    def width(self) -> int:
        """About how many numbers the mixtures hold per point."""
        return self.outputs.size * (4 if self.outputs.reduced else 500)

    def mean(self, rows: slice) -> Floats:
        """The mean (m, outputs) at the m points in `rows`."""
        z = self._z(rows)
        latent = _stack([surrogate.mean(z) for surrogate in self.surrogates], len(z))
        return self.outputs.centre + latent @ self.outputs.loadings

    def variance(self, rows: slice) -> Floats:
        """The variance (m, outputs) at the m points in `rows`."""
        require_error_estimate(self.surrogates)
        z = self._z(rows)
        latent = _stack([surrogate.variance(z) for surrogate in self.surrogates], len(z))
        return latent @ self.outputs.loadings**2 + self.noise_variance(z)

    def covariance(self, output: int) -> Floats:
        """The covariance (points, points) of one output."""
        z = self._z(slice(None))
        total = np.diag(self.noise_variance(z)[:, output])
        for loading, surrogate in zip(
            self.outputs.loadings.T[output], self.surrogates, strict=True
        ):
            if loading:
                total += loading**2 * surrogate.covariance(z)
        return total

    def mixtures(self, rows: slice) -> Sequence[Mixture]:
        """The marginal laws of the outputs, in order."""
        require_error_estimate(self.surrogates)
        if self.outputs.reduced:
            return [Mixture.gaussian(self.mean(rows).ravel(), self.variance(rows).ravel())]
        z = self._z(rows)
        own = iter(self.surrogates)
        certain = Mixture.gaussian(np.zeros(len(z)), np.zeros(len(z)))
        return [
            (next(own).mixture(z, self.noise) if scale else certain).affine(centre, scale)
            for centre, scale in zip(self.outputs.centre, self.outputs.scales, strict=True)
        ]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws, (count, points, outputs)."""
        require_error_estimate(self.surrogates)
        z = self._z(slice(None))
        if len(self.surrogates) == 1 and not self.outputs.reduced and len(z) <= _MOST_JOINT_POINTS:
            latent = self.surrogates[0].sample(z, count, rng, self.noise)[..., None]
        else:
            latent = self._function_draws(z, count, rng)
            if self.noise and self.surrogates:
                latent += self._nugget_draws(z, count, rng)
        return self.outputs.draw(latent, rng)

    @cached_property
    def mean_noise_variance(self) -> Floats:
        """(outputs,) the variance of truncation and the nuggets, averaged over the inputs."""
        return self._scatter(np.sqrt([[surrogate.nugget for surrogate in self.surrogates]]))[0]

    def noise_variance(self, z: Floats) -> Floats:
        """(points, outputs) the variance of truncation and the nuggets at standardised points."""
        return self._scatter(self._noise_sds(z))

    def _scatter(self, sds: Floats) -> Floats:
        variance = np.tile(self.outputs.truncation_variance, (len(sds), 1))
        loadings = self.outputs.loadings
        for k, correlations in enumerate(self.nugget_correlation if self.noise else ()):
            variance += (sds[:, k, None] * sds * correlations) @ (loadings[k] * loadings)
        return variance

    def _noise_sds(self, z: Floats) -> Floats:
        return np.sqrt(_stack([surrogate.noise(z) for surrogate in self.surrogates], len(z)))

    def _z(self, rows: slice) -> Floats:
        return self.inputs.standardise(self.x[rows])

    def _function_draws(self, z: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(count, points, q) draws of the latent functions."""
        draw = _nearly_gaussian_draws if self.outputs.reduced else _joint_draws
        latent = np.empty((count, len(z), len(self.surrogates)))
        for k, surrogate in enumerate(self.surrogates):
            latent[..., k] = draw(surrogate, z, count, rng)
        return latent

    def _nugget_draws(self, z: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(count, points, q) errors of new runs, correlated across the latent outputs."""
        variances, axes = np.linalg.eigh(self.nugget_correlation)
        factor = axes * np.sqrt(np.maximum(variances, 0.0))
        errors = rng.standard_normal((count, len(z), len(factor))) @ factor.T
        if self.outputs.reduced:
            return errors * self._noise_sds(z)
        for k, surrogate in enumerate(self.surrogates):
            errors[..., k] *= _nugget_scales(surrogate, z, count, rng)
        return errors


def joined_source(parts: Sequence[tuple[Bools, EmulatorSource]]) -> Source:
    """One law from several, each for the points that its mask marks.

    Two or more are taken as independent, and as Gaussian at each point.
    """
    if len(parts) == 1:
        return parts[0][1]
    shape = len(parts[0][0]), parts[0][1].shape[1]
    mean, variance = np.empty((2, *shape))
    for own, source in parts:
        blocks = chunks(source.shape[0], source.width)
        mean[own] = np.concatenate([source.mean(rows) for rows in blocks])
        variance[own] = np.concatenate([source.variance(rows) for rows in blocks])

    def draw(count: int, rng: np.random.Generator) -> Floats:
        draws = np.empty((count, *shape))
        for own, source in parts:
            draws[:, own] = source.sample(count, rng)
        return draws

    return MixtureSource(Mixture.gaussian(mean.ravel(), variance.ravel()), shape, draw)


def require_error_estimate(surrogates: Sequence[Surrogate]) -> None:
    """Refuse to state an uncertainty that the method could not measure."""
    if any(surrogate.needs_test_runs for surrogate in surrogates):
        raise DataError(
            "This emulator has no estimate of its own error, so it gives only a mean. "
            "Make some further runs, and use emulator.with_test_runs(x, y)."
        )


def _joint_draws(surrogate: Surrogate, z: Floats, count: int, rng: np.random.Generator) -> Floats:
    if len(z) <= _MOST_JOINT_POINTS:
        return surrogate.sample(z, count, rng, False)
    draws = np.empty((count, len(z)))
    for member, own in surrogate.allocate(count, rng):
        draws[own] = _path_draws(member, z, len(own), rng)
    for rows in chunks(len(z)):
        draws[:, rows] = surrogate.widen(draws[:, rows], z[rows])
    return draws


def _path_draws(member: Member, z: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draws at many points. What a kernel's smooth paths leave out is added point by point."""
    exact = member.coefficient_draws(1, rng) is not None
    functions = member.paths(count if exact else max(count, _PATHS_FOR_VARIANCE), rng)
    draws = np.empty((count, len(z)))
    for rows in chunks(len(z)):
        values = functions(z[rows])
        draws[:, rows] = values[:count]
        if not exact:
            missing = np.maximum(member.variance(z[rows]) - values.var(axis=0, ddof=1), 0.0)
            draws[:, rows] += np.sqrt(missing) * rng.standard_normal((count, len(missing)))
    return draws


def _nearly_gaussian_draws(
    surrogate: Surrogate, z: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Averages of several draws, scaled back up: the same covariance, without heavy tails."""
    mean = np.concatenate([surrogate.mean(z[rows]) for rows in chunks(len(z))])
    deviations = np.zeros((count, len(z)))
    for _ in range(_AVERAGED_DRAWS):
        deviations += rng.permutation(_joint_draws(surrogate, z, count, rng)) - mean
    return mean + deviations / np.sqrt(_AVERAGED_DRAWS)


def _nugget_scales(surrogate: Surrogate, z: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, points) factors that turn standard normals into the nugget's own law."""
    noisy, latent = surrogate.mixture(z[:1], True), surrogate.mixture(z[:1], False)
    variances = np.maximum(noisy.component_variances - latent.component_variances, 0.0)[:, 0]
    chosen = rng.choice(len(variances), size=(count, 1), p=noisy.weights / noisy.weights.sum())
    dof = np.clip(noisy.dof[chosen], 2.01, 1e12)
    noise = surrogate.noise(z)
    variances = variances[chosen] * (noise / noise[0] if noise[0] else 1.0)
    return np.sqrt(variances * (dof - 2) / rng.chisquare(dof, size=(count, len(z))))


def _stack(columns: list[Floats], points: int) -> Floats:
    return np.column_stack(columns) if columns else np.zeros((points, 0))
