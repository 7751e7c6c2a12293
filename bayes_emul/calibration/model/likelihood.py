"""The likelihood of one experiment, or of all that share an emulator and so its error.

    y ~ N(mean(x, theta), cov(x, theta) + K_delta + Sigma_e)

The emulator's error and the discrepancy are integrated out. This is the exact form, whose work
grows as the cube of the number of cells. `low_rank` has the one for many cells.
"""

from collections.abc import Sequence

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.model.algebra import factorise, side_by_side, whiten
from bayes_emul.calibration.model.discrepancy import DiscrepancyProcess
from bayes_emul.calibration.model.emulator_inputs import Failures
from bayes_emul.calibration.model.error_laws import Tilted
from bayes_emul.calibration.model.experiment import ExperimentModel, Measured, Site, places_of
from bayes_emul.calibration.model.fits import Fit, IndependentFit, SeriesFit, SignalFit
from bayes_emul.calibration.model.noise import Noise
from bayes_emul.calibration.model.propagation import pseudo_observations
from bayes_emul.calibration.model.signal import REALITY, ROW_NOISE, Signal, SignalLaw
from bayes_emul.calibration.model.unknowns import Values, count_of
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, MAX_FIELD_VALUES, check_limit

ALL_PARTS = (*REALITY, ROW_NOISE)


class Likelihood:
    """Of the `experiments`' cells, end to end. It is `repeated` if a sampler is to call it."""

    def __init__(self, experiments: Sequence[ExperimentModel], repeated: bool = True) -> None:
        self.experiments, self.repeated = list(experiments), repeated
        self.sites = [Site(each, each.cells) for each in experiments]
        self.places = places_of(self.sites)
        self.size, self.is_latent = self.places[-1].stop, experiments[0].is_latent
        self.processes = {
            each.name: DiscrepancyProcess(each) for each in experiments if each.discrepancy
        }
        self.signal = Signal(self.sites, self.processes, repeated)
        """At the cells for which a fit's latent parts are worked out."""
        emulator = experiments[0].emulator
        self.failures = list(map(Failures, self.sites)) if emulator and len(emulator.failed) else []
        if self.obstacle:
            remedy = f"Average neighbouring values. Many more are taken without {self.obstacle}."
            check_limit(
                self.size * self.is_latent, MAX_CORRELATED_VALUES, "correlated values", remedy
            )
        remedy = "Average neighbouring values, or thin the curves."
        check_limit(self.size * self.is_latent, MAX_FIELD_VALUES, "correlated values", remedy)

    @property
    def obstacle(self) -> str:
        """What keeps it from having a form of low rank, if anything does."""
        for each in self.experiments:
            if each.inputs or each.weights:
                return "uncertain inputs or Student-t errors"
            if not each.is_gaussian:
                return "counts or detection limits"
            if each.field.covariance is not None:
                return "cov"
        return ""

    @property
    def is_independent(self) -> bool:
        """Whether the likelihood is a product over the measured values."""
        return not (self.is_latent or self.experiments[0].noise_length)

    @property
    def numbers(self) -> int:
        """About how many numbers each point of a batch holds at once."""
        first, values = self.experiments[0], sum(len(each.field.y) for each in self.experiments)
        varies = self.is_latent and (first.emulator or first.discrepancy or first.noise_sd)
        return self.signal.numbers + 4 * values + (2 * self.signal.size**2 if varies else 0)

    def for_prediction(self) -> Likelihood:
        """The same, with fits whose laws cross with those at new cells."""
        return Likelihood(self.experiments, repeated=False)

    def possible(self, values: Values) -> Bools:
        """(B,) whether the runs say that the simulator works at these parameters."""
        met = np.ones(count_of(values), dtype=bool)
        for each in self.failures:
            met &= each.possible(values)
        return met

    def measured(self, values: Values, white: Floats | None) -> Measured:
        """The experiments' cells as Gaussian numbers. Those of counts are only a first guess."""
        pairs = zip(self.experiments, self.places, strict=True)
        parts = [
            each.measured(values, None if white is None else white[:, place])
            for each, place in pairs
        ]
        y, noises, scatter = map(list, zip(*parts, strict=True))
        return Measured(side_by_side(y), Noise.joined(noises), side_by_side(scatter))

    def fit(self, values: Values) -> Fit:
        """For a batch of the unknowns."""
        law, first = SignalLaw(self.signal, values), self.experiments[0]
        if self.is_independent:
            return IndependentFit(law.mean, None, first, first.variances(values))
        white = law.white
        measured = self.measured(values, white)
        if not self.is_latent:
            return SeriesFit(law.mean, None, measured)
        if first.emulator or first.discrepancy:
            covariance = law.covariance(ALL_PARTS)
        else:  # one factor then serves the batch, unless an error is learned
            covariance = np.zeros((len(measured.noise.variance), self.size, self.size))
        for each, place in zip(self.experiments, self.places, strict=True):
            if each.field.covariance is not None:
                covariance[:, place, place] += each.field.covariance
        if not all(each.is_gaussian for each in self.experiments):
            measured = self._propagated(law, covariance, measured)
        measured.noise.add_to(covariance)
        factor = factorise(covariance)
        return SignalFit(
            law.mean, white, measured, law, factor, whiten(factor, measured.y - law.mean)
        )

    def _propagated(self, law: SignalLaw, covariance: Floats, measured: Measured) -> Measured:
        """With pseudo-observations for the cells that are not Gaussian, given those that are."""
        others = [
            (each, place)
            for each, place in zip(self.experiments, self.places, strict=True)
            if not each.is_gaussian
        ]
        is_other = np.zeros(self.size, dtype=bool)
        for _, place in others:
            is_other[place] = True
        mean, own = law.mean[:, is_other], covariance[:, is_other][:, :, is_other]
        if not is_other.all():
            total = covariance.copy()
            measured.noise.add_to(total)
            factor = factorise(np.ascontiguousarray(total[:, ~is_other][:, :, ~is_other]))
            explained = whiten(factor, total[:, ~is_other][:, :, is_other])
            surprises = whiten(factor, (measured.y - law.mean)[:, ~is_other])
            mean = mean + np.einsum("bnk,bn->bk", explained, surprises)
            own = own - explained.mT @ explained
        white = np.zeros(mean.shape) if law.white is None else law.white[:, is_other]
        variances = [each.variances(law.values) for each, _ in others]
        parts = list(
            zip(
                (each.law for each, _ in others),
                variances,
                places_of([Site(e, e.cells) for e, _ in others]),
                strict=True,
            )
        )

        def tilted(centre: Floats, spread: Floats) -> Tilted:
            found = [each.tilted(centre[:, at], spread[:, at], v) for each, v, at in parts]
            return tuple(map(np.hstack, zip(*found, strict=True)))  # type: ignore[return-value]

        precision = side_by_side([each.precision(v) for each, v, _ in parts])
        level = np.concatenate([each.field.y for each, _ in others])
        pseudo = pseudo_observations(mean, own, white, level, precision, tilted)
        y, variance, scatter = (
            np.array(np.broadcast_to(a, law.mean.shape))
            for a in (measured.y, measured.noise.variance, measured.scatter)
        )
        y[:, is_other], variance[:, is_other], scatter[:, is_other] = pseudo
        return Measured(y, measured.noise._replace(variance=variance), scatter)
