"""One experiment's measurements and unknowns, as the likelihood needs them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.algebra import factorise, whiten
from bayes_emul.calibration.model.error_laws import draw_counts, error_law
from bayes_emul.calibration.model.field import Cells, Field
from bayes_emul.calibration.model.noise import Noise
from bayes_emul.calibration.model.uncertain_inputs import input_unknowns
from bayes_emul.calibration.model.unknowns import (
    Unknown,
    Values,
    count_of,
    qualified,
    scale_unknown,
)
from bayes_emul.calibration.statement.design import Recoding, design_space, recorded_design
from bayes_emul.calibration.statement.discrepancy import GPDiscrepancy
from bayes_emul.calibration.statement.error_model import COUNTS
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.outputs import MeasuredOutputs
from bayes_emul.calibration.statement.series import Series
from bayes_emul.data.laws import Distribution, Named


class Measured(NamedTuple):
    """Each cell's value `y` (B or 1, m), its `noise`, and the log density of its `scatter`."""

    y: Floats
    noise: Noise
    scatter: Floats


class ExperimentModel:
    """Of the resolved `experiment` called `name`, which is the `number`th.

    Attributes:
        laws: Of each parameter.
        places: For each parameter that has a population, this experiment's place in it.
        design: (rows, P) the coded design variables, which `space` describes.
        is_latent: Whether anything beside the errors themselves has to be integrated out.
        inputs: The unknown of each uncertain design variable.
        noise_sd, noise_length, weights, discrepancy_sd, discrepancy_length: Its other unknowns,
            or None. Student-t errors among latent terms are Gaussian ones with a weight each.
    """

    def __init__(
        self,
        name: str,
        number: int,
        experiment: Experiment,
        laws: Mapping[str, Distribution],
        places: Mapping[str, int],
    ) -> None:
        self.name, self.experiment, self.laws, self.places = name, experiment, laws, places
        self.number = number
        observations = self.observations = experiment.observations
        self.emulator, self.outputs = experiment.emulator, MeasuredOutputs.of(experiment)
        discrepancy = experiment.discrepancy
        self.discrepancy = discrepancy if isinstance(discrepancy, GPDiscrepancy) else None
        self.space = design_space(experiment)
        self.design = recorded_design(experiment, self.space)
        self.is_latent = bool(self.emulator or discrepancy or observations.cov is not None)
        self.has_row_noise = experiment.is_noisy and self.outputs.size > 1
        linked = observations.autocorrelation or observations.cov is not None or self.has_row_noise
        self.is_gaussian = observations.is_gaussian
        field = Field.of(observations, self.outputs, self.design, self.is_gaussian and not linked)
        self.field, self.cells = field, field.cells
        dof = None if self.is_latent else observations.dof
        self.law = error_law(observations, field.rows, field.columns, field.y, dof)
        self.inputs = input_unknowns(experiment, name, self.space, field)
        self.recodings = {
            variable: Recoding.of(prior, self.space, variable)
            for variable, prior in observations.uncertain.items()
        }
        self.series = Series.of(observations, self.outputs, self.space, self.design)
        self.previous, self.gaps = np.arange(len(self.cells)), np.empty(0)
        self.noise_sd = self.noise_length = self.discrepancy_sd = self.discrepancy_length = None
        if observations.noise_sd:
            self.noise_sd = scale_unknown(name, "noise_sd", "output_group", observations.noise_sd)
        if self.series and observations.autocorrelation:
            lengths = {self.series.axis: observations.autocorrelation}
            self.noise_length = scale_unknown(name, "noise_length", "", lengths)
            self.previous, self.gaps = self.series.neighbours(field.rows, field.columns)
        if stated := self.discrepancy:
            size = (stated.sd, None) if stated.sd else (stated.variance, "sqrt")
            self.discrepancy_sd = scale_unknown(name, "discrepancy_sd", "output_group", *size)
            if stated.length:
                axes = "discrepancy_length", "discrepancy_axis"
                self.discrepancy_length = scale_unknown(name, *axes, stated.length)
        self.weights = self._weights(observations.dof) if self.is_latent else None
        self.last_failure = ""

    @property
    def unknowns(self) -> list[Unknown]:
        """Those that it adds to the parameters."""
        scales = self.noise_sd, self.noise_length, self.discrepancy_sd, self.discrepancy_length
        return [each for each in (*scales, *self.inputs.values(), self.weights) if each]

    def parameter(self, values: Values, name: str) -> Floats:
        """(B,) a parameter as this experiment has it."""
        return values[name][:, self.places[name]] if name in self.places else values[name]

    def design_at(self, values: Values, cells: Cells) -> Floats:
        """The cells' settings (B or 1, S, P), with the sampled variables at their values."""
        if not cells.sampled:
            return cells.design[None]
        design = np.repeat(cells.design[None], count_of(values), axis=0)
        for name in cells.sampled:
            coded = self.recodings.get(name, Recoding())(values[self.inputs[name].name])
            design[:, :, self.space.names.index(name)] = coded[:, cells.unit]
        return design

    def learned_variances(self, values: Values) -> Floats:
        """(B or 1, groups)"""
        if self.noise_sd is None:
            return np.zeros((1, self.outputs.groups.max() + 1))
        return values[self.noise_sd.name].reshape(count_of(values), -1) ** 2

    def squared_scales(self, values: Values) -> Floats:
        """(B or 1, N) each value's known and learned error variance, before any weight."""
        learned = self.learned_variances(values)
        if learned.shape[1] > 1:
            learned = learned[:, self.outputs.groups[self.field.columns]]
        return self.field.known_variance + learned

    def variances(self, values: Values, white: Floats | None = None) -> Floats:
        """(B or 1, N) with the weights, and the simulator's `white` noise (B, m) if it has any."""
        squares = self.squared_scales(values)
        squares = squares if self.weights is None else squares * values[self.weights.name]
        return squares if white is None else squares + self.field.per_value(white)

    def measured(self, values: Values, white: Floats | None) -> Measured:
        """The measurements as one Gaussian number per cell."""
        y, variance, scatter = self.field.collapse(self.variances(values, white))
        return Measured(y, self._noise(values, variance), scatter)

    def scores(
        self, values: Values, signal: Floats, white: Floats | None, rng: np.random.Generator
    ) -> Floats:
        """(B, N) errors that are independent and standard normal, if the model is right."""
        signal, variance = self.field.per_value(signal), self.variances(values, white)
        if self.field.covariance is not None:
            total = self.field.covariance + variance[:, :, None] * np.eye(len(self.field.y))
            return whiten(factorise(total), self.field.y - signal)
        if self.is_gaussian and (self.is_latent or not self.observations.dof):
            return self._noise(values, variance).whiten(self.field.y - signal)
        return self.law.scores(signal, variance, rng)

    def replicate(
        self, values: Values, signal: Floats, white: Floats | None, rng: np.random.Generator
    ) -> Floats:
        """New measurements (B, N) in the user's units, given the `signal` (B, m)."""
        observations, field = self.observations, self.field
        signal, variance = field.per_value(signal), self.squared_scales(values)
        if white is not None:
            signal = signal + np.sqrt(field.per_value(white)) * rng.standard_normal(signal.shape)
        places = field.rows, field.columns
        if observations.error in COUNTS:
            trials = None if observations.trials is None else observations.trials[places]
            return draw_counts(observations.error, signal, variance, trials, rng)
        if observations.dof:
            variance = variance * observations.dof / rng.chisquare(observations.dof, signal.shape)
        drawn = signal + self._noise(values, variance).colour(rng.standard_normal(signal.shape))
        if field.covariance is not None:
            drawn += rng.standard_normal(signal.shape) @ np.linalg.cholesky(field.covariance).T
        drawn = observations.link.backward(drawn[..., None])[..., 0]
        for limit, beyond in ((observations.below, np.less), (observations.above, np.greater)):
            drawn = (
                drawn
                if limit is None
                else np.where(beyond(drawn, limit[places]), limit[places], drawn)
            )
        return drawn

    def _noise(self, values: Values, variance: Floats) -> Noise:
        if self.noise_length is None:
            return Noise(variance, None, self.previous)
        gaps = self.gaps / values[self.noise_length.name][:, None]
        return Noise.in_series(variance, gaps, self.previous)

    def _weights(self, dof: float | None) -> Unknown | None:
        if dof is None:
            return None
        return Unknown(
            qualified(self.name, "noise_weight"),
            "weight",
            (Named("invgamma", (dof / 2,), 0.0, dof / 2),),
            qualified(self.name, "measured_value"),
            np.arange(len(self.field.y)),
            owners=self.field.cell_unit[self.field.cell],
        )


class Site(NamedTuple):
    """Some `cells` of an `experiment`."""

    experiment: ExperimentModel
    cells: Cells


def places_of(sites: Sequence[Site]) -> list[slice]:
    """Where each site's cells stand, end to end."""
    ends = np.cumsum([len(site.cells) for site in sites]).tolist()
    return [slice(end - len(site.cells), end) for site, end in zip(sites, ends, strict=True)]
