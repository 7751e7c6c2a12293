"""A predictive law on the modelled scale, seen in the outputs' own units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.mixture import Mixture, crps_from_quantiles
from bayes_emul.data.transforms import Transform

_REACH = 7.0  # in sds; the mass beyond is 1e-12
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)


@dataclass(frozen=True, eq=False)
class TransformedMixture:
    """The law of `transform.backward` of a mixture over (points, k outputs), flattened by rows.

    It answers as a `Mixture` does. A floor or a ceiling holds all the mass that lies beyond it.
    """

    mixture: Mixture
    transform: Transform

    def quantiles(self, probabilities: Floats) -> Floats:
        """(P, n)"""
        return self._own.backward(self.mixture.quantiles(probabilities))

    def cdf(self, values: Floats) -> Floats:
        """(n,) probability of lying at or below each point's value."""
        own = self._own
        inside = self.mixture.cdf(own.forward(values))
        return np.where(values < own.floors, 0.0, np.where(values >= own.ceilings, 1.0, inside))

    def log_density(self, values: Floats) -> Floats:
        """(n,) log density; at a floor or a ceiling, the log probability of being there."""
        own, modelled = self._own, self._own.forward(values)
        density = self.mixture.log_density(modelled) + own.log_slope(values)
        if not own.limited.any():
            return density
        sides = own.sides(values)
        mirrored = self.mixture.affine(0.0, -sides)  # an upper tail keeps its digits as a lower one
        with np.errstate(divide="ignore"):
            density = np.where(sides == 0, density, np.log(mirrored.cdf(-sides * modelled)))
        return np.where((values < own.floors) | (values > own.ceilings), -np.inf, density)

    def crps(self, values: Floats) -> Floats:
        """(n,) continuous ranked probability score of each point's value."""
        return crps_from_quantiles(self.quantiles, values)

    @property
    def mean(self) -> Floats:
        """(n,)"""
        return self._moments[0]

    @property
    def variance(self) -> Floats:
        """(n,)"""
        return self._moments[1]

    @cached_property
    def _own(self) -> Transform:
        """A transform for each of the n points."""
        return self.transform.select(np.arange(len(self.mixture.mean)) % len(self.transform.kinds))

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """exp of a Student-t has no moments, so each component counts as a Gaussian."""
        mixture, own = self.mixture, self._own
        with np.errstate(over="ignore", invalid="ignore"):
            means, variances = gaussian_moments(own, mixture.means, mixture.component_variances)
            mean = np.clip(mixture.weights @ means, own.floors, own.ceilings)
            variance = mixture.weights @ (variances + (means - mean) ** 2)
        return mean, np.where(np.isfinite(mean), variance, np.inf)


def gaussian_moments(
    transform: Transform, means: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """The mean and variance of `transform.backward` of Gaussians whose moments are (..., p)."""
    if set(transform.kinds) == {"log"} and not transform.limited.any():
        above = transform.widths * np.exp(means + variances / 2)
        return transform.origins + above, above**2 * np.expm1(variances)
    sds, centre = np.sqrt(variances), transform.backward(means)
    ends = transform.forward(np.array([transform.floors, transform.ceilings]))
    with np.errstate(divide="ignore", invalid="ignore"):
        # Under an exponential, the second moment's mass lies two variances from the mean.
        reach = _REACH + 2 * np.minimum(sds, _REACH) * transform.curved
        low, high = (
            np.clip(
                np.where(np.isfinite(limit) & (sds > 0), (end - means) / sds, far), -reach, reach
            )
            for limit, end, far in zip(
                (transform.floors, transform.ceilings), ends, (-np.inf, np.inf), strict=True
            )
        )
    first, second = np.zeros((2, *np.shape(centre)))

    def add(scores: Floats, mass: Floats) -> None:
        apart = transform.backward(means + sds * scores) - centre
        first[...] += mass * apart
        second[...] += mass * apart**2

    add(low, special.ndtr(low))
    add(high, special.ndtr(-high))
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        scores = (high + low + (high - low) * node) / 2
        add(scores, weight * (high - low) * np.exp(-0.5 * scores**2) / np.sqrt(8 * np.pi))
    return centre + first, np.maximum(second - first**2, 0.0)
