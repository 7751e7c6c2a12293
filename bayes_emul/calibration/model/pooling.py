"""Scores for a population's values, chosen so that the posterior has no funnel.

Scores measured from the population's mean lie on a thin sheet when the data are strong, and scores
that ignore it lie in a funnel when the experiments agree. So a pilot run first sums up each
experiment as a Gaussian likelihood, and the scores are then those of the conditional law that this
would give. The ratio of the true prior to that law joins the likelihood, so the result is exact
however poor the summary is.
"""

from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.calibration.statement.priors import Population

_CAUTION = 1.3
"""Widens the pilot's summary, as too narrow a one would hide the tails from the warm-up."""


@dataclass(frozen=True, eq=False)
class Pooling:
    """The population of the parameter `name`.

    `summary` (2, experiments) holds the pilot's means and sds. Without it this is the pilot, in
    which each experiment has its own wide prior.
    """

    name: str
    population: Population
    summary: Floats | None = None

    def place(self, values: Values) -> Floats:
        """The parameter's values (B, experiments), from the scores that stand under its name."""
        scores = values[self.name]
        if self.summary is None:
            centre, width = self.population.extent
            return self._natural(centre + _CAUTION * width * scores)
        (seen, error), (mean, sd) = self.summary, self._moments(values)
        pull = error**2 / (error**2 + sd**2)
        return self._natural(seen + pull * (mean - seen) + sd * np.sqrt(pull) * scores)

    def log_ratio(self, values: Values) -> Floats | float:
        """(B,) the population's log density over that of the law that `place` draws from."""
        if self.summary is None:
            return 0.0
        (seen, error), (mean, sd) = self.summary, self._moments(values)
        total, own = error**2 + sd**2, self._normal(values[self.name])
        terms = ((own - seen) / error) ** 2 - (seen - mean) ** 2 / total - np.log(total)
        return 0.5 * terms.sum(axis=1)

    def summarise(self, pilot: Values) -> Floats:
        """The `summary` of draws from the pilot's posterior."""
        own = self._normal(pilot[self.name])
        return np.stack([own.mean(axis=0), _CAUTION * own.std(axis=0)])

    def from_prior(self, values: Values, rng: np.random.Generator) -> Floats:
        """Draws given the population's mean and sd."""
        mean, sd = self._moments(values)
        return self._natural(mean + sd * rng.standard_normal(values[self.name].shape))

    def _moments(self, values: Values) -> tuple[Floats, Floats]:
        return values[f"{self.name}_mean"][:, None], values[f"{self.name}_sd"][:, None]

    def _natural(self, normal: Floats) -> Floats:
        return np.exp(np.minimum(normal, 700.0)) if self.population.log else normal

    def _normal(self, natural: Floats) -> Floats:
        return np.log(natural) if self.population.log else natural
