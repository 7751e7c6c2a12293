"""How far the data lie from an emulator's prediction, in sds of all that could separate them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.experiment import ExperimentModel, Site
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values, batches
from bayes_emul.calibration.statement.error_model import COUNTS
from bayes_emul.calibration.statement.statement import Statement

USUAL_CUTOFF = 3.0
_RISK = 0.05  # of ruling out the true parameters; what three sds guarantee for one unimodal output


@dataclass(frozen=True, eq=False)
class MatchWave:
    """One emulator against the measurements.

    Attributes:
        discrepancy_sd: (outputs,) on the scale of the errors' link.
        nth: Which of the measurements' implausibilities counts, from the largest.
    """

    statement: Statement
    discrepancy_sd: Floats
    cutoff: float
    nth: int

    @cached_property
    def model(self) -> Model:
        """Gives the parameters from their normal scores, and knows the constraints."""
        return Model.of(self.statement)

    @property
    def experiment(self) -> ExperimentModel:
        """The measurements, cell by cell."""
        return self.model.experiments[0]

    @cached_property
    def allowance(self) -> float:
        """Divides the implausibility, once the measurements are so many that one would often be
        three sds out by chance. It is Sidak's correction, extended to the nth largest."""
        count = len(self.experiment.cells)
        tail = special.betaincinv(self.nth, count - self.nth + 1, _RISK)
        return max(-special.ndtri(tail / 2) / USUAL_CUTOFF, 1.0)

    def overall(self, values: Values) -> Floats:
        """(B,) the implausibility of a batch of parameters."""
        pieces = batches(values, self._response.numbers)
        each = [
            np.partition(self.by_cell(some), -self.nth, axis=1)[:, -self.nth] for some in pieces
        ]
        return np.concatenate(each) / self.allowance

    def by_cell(self, values: Values) -> Floats:
        """The implausibility (B, m) of each measured output at each setting.

        Under a transform, the emulator's sd is a third of the way to its quantile at three sds on
        the data's side, so that the cut falls where it would on the modelled scale.
        """
        law, model = self._response(values), self.experiment
        noise = 0.0 if law.noise_variance is None else law.noise_variance
        reach = USUAL_CUTOFF * np.sqrt(law.variance + noise)
        with np.errstate(all="ignore"):
            low, middle, high = self._response.to_link(
                law.mean + np.multiply.outer([-1, 0, 1], reach)
            )
            level, variance = self._measured
            sd = np.where(level > middle, high - middle, middle - low) / USUAL_CUTOFF
            sd = np.hypot(sd, self.discrepancy_sd[model.cells.output])
            if model.observations.error in COUNTS:
                return np.nan_to_num(self._of_counts(middle, sd), nan=np.inf, posinf=np.inf)
            sides = model.observations.sides[model.field.rows, model.field.columns][
                model.field.starts
            ]
            gaps = np.where(sides * (middle - level) > 0, 0.0, np.abs(level - middle))
            return np.nan_to_num(gaps / np.sqrt(sd**2 + variance), nan=np.inf, posinf=np.inf)

    def labels(self) -> list[str]:
        """A name for each cell."""
        cells, space = self.experiment.cells, self.experiment.space
        places = [
            ", ".join(f"{name} = {space.show(j, row[j])}" for j, name in enumerate(space.names))
            for row in cells.design
        ]
        names = (cells.outputs.names[k] for k in cells.output)
        return [
            f"{n} at {places[s]}" if space.size else n
            for n, s in zip(names, cells.setting, strict=True)
        ]

    def _of_counts(self, signal: Floats, sd: Floats) -> Floats:
        """A count's distance is its deviance residual, and `sd` is carried to that scale."""
        law, variance = self.experiment.law, self._measured[1]
        distance = law.residuals(signal, variance)
        nearer = law.residuals(signal + USUAL_CUTOFF * sd * np.sign(distance), variance)
        return np.abs(distance) / np.hypot(1.0, (nearer - distance) / USUAL_CUTOFF)

    @cached_property
    def _measured(self) -> tuple[Floats, Floats]:
        """Each cell's mean measurement and its variance, (1, m)."""
        model, field = self.experiment, self.experiment.field
        variance = model.squared_scales(self.model.values(np.zeros((1, self.model.size))))
        variance = variance + (0.0 if field.covariance is None else field.covariance.diagonal())
        if dof := model.observations.dof:  # as likely to be three of these out as a normal error is
            variance = (
                variance * (special.stdtrit(dof, special.ndtr(USUAL_CUTOFF)) / USUAL_CUTOFF) ** 2
            )
        return field.collapse(np.maximum(variance, 1e-200))[:2]

    @cached_property
    def _response(self) -> EmulatorResponse:
        site = Site(self.experiment, self.experiment.cells)
        return EmulatorResponse([site], repeated=True, modelled=True)
