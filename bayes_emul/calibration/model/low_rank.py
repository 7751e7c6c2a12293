"""The likelihood of many cells, whose signal is interpolated from a few of them, the knots.

With the signal `W c`, the least-squares estimate of `c` is sufficient, and its errors have the
inverse of `G = W' P W` as their covariance, where P is the noise's precision. So a fit takes the
cube of the number of knots, plus one pass over the cells. `inference.refinement` chooses the knots
and checks them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.algebra import factorise, invert, log_volumes, times, whiten
from bayes_emul.calibration.model.discrepancy import Anchors, DiscrepancyProcess
from bayes_emul.calibration.model.experiment import ExperimentModel, Site
from bayes_emul.calibration.model.fits import Fit, SignalFit
from bayes_emul.calibration.model.interpolation import Interpolation, Reference, sites_at
from bayes_emul.calibration.model.likelihood import ALL_PARTS, Likelihood
from bayes_emul.calibration.model.noise_classes import NoiseClasses, exact_gram
from bayes_emul.calibration.model.signal import Signal, SignalLaw
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.calibration.statement.discrepancy import ScaledGPDiscrepancy


class LowRankLikelihood(Likelihood):
    """Without `classes`, G is worked out in full for each point, which is slow but exact."""

    def __init__(
        self,
        experiments: Sequence[ExperimentModel],
        interpolation: Interpolation,
        classes: NoiseClasses | None,
        repeated: bool = True,
    ) -> None:
        super().__init__(experiments, repeated=False)
        self.interpolation, self.classes, self.whole = interpolation, classes, self.signal
        for site, place in zip(self.sites, self.places, strict=True):
            if isinstance(site.experiment.discrepancy, ScaledGPDiscrepancy):
                anchors = self._anchors(site, place)
                self.processes[site.experiment.name] = DiscrepancyProcess(site.experiment, anchors)
        self.signal = Signal(sites_at(self.sites, interpolation.knots), self.processes, repeated)

    @classmethod
    def of(cls, reference: Reference, rank: int, exact_noise: bool = False) -> LowRankLikelihood:
        """With at most `rank` knots. One with `exact_noise` is for a few points only."""
        interpolation = reference.interpolation(min(rank, reference.most))
        classes = NoiseClasses(reference.noise, interpolation.weights, lone=exact_noise)
        shared = classes if classes.is_exact or not exact_noise else None
        return cls(reference.likelihood.experiments, interpolation, shared, not exact_noise)

    @property
    def numbers(self) -> int:
        # The passes over the cells gain nothing from a small batch, and the rest loses by it.
        exact = 0 if self.classes else self.interpolation.weights.size
        return self.signal.numbers + 2 * self.signal.size**2 + self.size // 2 + exact

    def for_prediction(self) -> Likelihood:
        return LowRankLikelihood(self.experiments, self.interpolation, self.classes, repeated=False)

    def fit(self, values: Values) -> Fit:
        law, weights = SignalLaw(self.signal, values), self.interpolation.weights
        if law.emulator is None:
            mean, white = SignalLaw(self.whole, values).mean, None
        else:
            mean, white = self.interpolation.spread(law.mean, law.white)
        measured = self.measured(values, white)
        if self.classes is None:
            spread, volume = exact_gram(measured.noise, weights)
        else:
            noise, spread, volume = self.classes.gram(measured.noise)
            measured = measured._replace(noise=noise)
        pulls = measured.noise.solve(measured.y - mean)
        projected = pulls @ weights.T
        estimate, covariance = times(spread, projected), law.covariance(ALL_PARTS)
        covariance += spread
        factor = factorise(covariance)
        outside = np.einsum("bm,bm->b", pulls, measured.y - mean) - np.sum(
            projected * estimate, axis=1
        )
        parts = weights, spread, volume, estimate, outside
        return LowRankFit(mean, white, measured, law, factor, whiten(factor, estimate), *parts)

    def _anchors(self, site: Site, place: slice) -> Anchors:
        """Zeros seen at all of a site's cells, as their least-squares estimate at its knots."""
        knots, cells = self.interpolation.knots, site.cells
        own = (knots >= place.start) & (knots < place.stop)
        anchors = cells.take(knots[own] - place.start)
        weights = self.interpolation.weights[own, place] * (anchors.group[:, None] == cells.group)
        gram = (weights / np.bincount(cells.place)[cells.place]) @ weights.T
        return Anchors(anchors, invert(factorise(gram[None]))[0])


@dataclass(frozen=True, eq=False)
class LowRankFit(SignalFit):
    """`law`, `factor` and `surprises` are those of the `estimate` (B, R) at the knots.

    Attributes:
        weights: (R, m) the transpose of W.
        estimate_covariance, gram_volume: The inverse of G, and half its log determinant.
        outside: (B,) the squared length of the errors that the estimate leaves.
    """

    weights: Floats
    estimate_covariance: Floats
    gram_volume: Floats
    estimate: Floats
    outside: Floats

    @property
    def log_volume(self) -> Floats:
        noise = 0.5 * np.log(self.measured.noise.variance).sum(axis=1)
        return log_volumes(self.factor) + self.gram_volume + noise

    @property
    def squares(self) -> Floats:
        return self.outside + np.sum(self.surprises**2, axis=1)

    @property
    def residuals(self) -> Floats:
        return np.hstack([self.surprises, self.measured.noise.whiten(self._left)])

    @cached_property
    def pulls(self) -> Floats:
        held_back = times(self.estimate_covariance, times(self.precision, self.estimate))
        return self.measured.noise.solve(self._left + self.spread(held_back))

    def precision_blocks(self, cells: Ints) -> Floats:
        spread = self.estimate_covariance
        pulled = self.measured.noise.solve(self.weights[None])
        weighted = (spread - spread @ self.precision @ spread) @ pulled
        left, right = (np.moveaxis(each[:, :, cells], 1, -1) for each in (pulled, weighted))
        return self.measured.noise.precision_blocks(cells) - left @ right.mT

    def spread(self, deviations: Floats) -> Floats:
        return deviations @ self.weights

    @property
    def _left(self) -> Floats:
        return self.errors - self.spread(self.estimate)
