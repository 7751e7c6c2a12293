"""A predictive law on the modelled scale, seen in the outputs' own units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.mixture import Mixture, crps_from_quantiles
from bayes_emul.data.transforms import Transform


@dataclass(frozen=True, eq=False)
class TransformedMixture:
    """The law of `transform.backward` of a mixture over (points, k outputs), flattened by rows.

    It answers as a `Mixture` does. A floor or a ceiling holds all the mass that lies beyond it.
    """

    mixture: Mixture
    transform: Transform

    def quantiles(self, probabilities: Floats) -> Floats:
        """The quantiles at each point, (P, n)."""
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
        """The mean at each point, (n,)."""
        return self._moments[0]

    @property
    def variance(self) -> Floats:
        """The variance at each point, (n,)."""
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
            means, variances = own.moments(mixture.means, mixture.component_variances)
            mean = np.clip(mixture.weights @ means, own.floors, own.ceilings)
            variance = mixture.weights @ (variances + (means - mean) ** 2)
        return mean, np.where(np.isfinite(mean), variance, np.inf)
