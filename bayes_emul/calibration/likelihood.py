"""The likelihood of one experiment, with the emulator and the discrepancy integrated out.

    y ~ N(mean(x, theta), cov(x, theta) + K_delta + Sigma_e)

Student-t errors are Gaussian ones with an unknown weight each, unless nothing else correlates
the values, when their own density serves.
"""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.mixture import student_log_density
from bayes_emul.calibration.algebra import diagonal, invert, log_densities
from bayes_emul.calibration.bias import Bias
from bayes_emul.calibration.design import (
    Recoding,
    design_bounds,
    design_space,
    input_unknowns,
    recorded_design,
)
from bayes_emul.calibration.emulator_response import DrawnResponse, EmulatorResponse
from bayes_emul.calibration.field import LOG_TWO_PI, Collapsed, Field, Points
from bayes_emul.calibration.function_response import FunctionResponse
from bayes_emul.calibration.grid import Grid, emulator_grid, function_grid
from bayes_emul.calibration.members import factorisation_cost
from bayes_emul.calibration.orthogonal import GradientDirections, quadrature
from bayes_emul.calibration.statement.discrepancy import (
    GPDiscrepancy,
    OrthogonalGPDiscrepancy,
    ScaledGPDiscrepancy,
)
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.priors import SCALE_PRIOR
from bayes_emul.calibration.unknowns import (
    Unknown,
    Values,
    count_of,
    qualified,
    scale_unknown,
)
from bayes_emul.data.laws import Distribution, Named
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit
from bayes_emul.emulators.members.ensemble import Ensemble
from bayes_emul.emulators.results.fitted import FittedEmulator

Response = EmulatorResponse | FunctionResponse


class Signal(NamedTuple):
    """Reality at some cells: its `mean` (B, m), and each source's covariance (B, m, m), if any."""

    mean: Floats
    emulator: Floats | None
    discrepancy: Floats | None

    def total(self) -> Floats | None:
        """The sum of the covariances, which may be made in the place of one of them."""
        if self.emulator is None or self.discrepancy is None:
            return self.discrepancy if self.emulator is None else self.emulator
        return np.add(self.emulator, self.discrepancy, out=self.emulator)


class Likelihood:
    """Of the matched `experiment` called `name`, given a law for each of its parameters."""

    drawn: Ensemble | None = None

    def __init__(
        self, name: str, experiment: Experiment, priors: Mapping[str, Distribution]
    ) -> None:
        self.name, self.experiment = name, experiment
        observations, simulator = experiment.observations, experiment.simulator
        self.emulator = simulator if isinstance(simulator, FittedEmulator) else None
        self.log = self.emulator is not None and self.emulator.outputs.log
        self.space = design_space(experiment)
        self.laws = {**priors, **dict(zip(self.space.names, self.space.laws, strict=True))}
        self.design = recorded_design(experiment, self.space)
        self.grid = (
            emulator_grid(self.emulator, observations)
            if self.emulator
            else function_grid(observations)
        )
        self.field = Field.of(observations, self.design, self.log)
        self._value_groups = self.grid.groups[self.field.columns]
        self.independent = not (
            self.emulator or experiment.discrepancy or observations.cov is not None
        )
        if not self.independent:
            remedy = "Average neighbouring values, or split the data into several experiments."
            check_limit(self.field.cells, MAX_CORRELATED_VALUES, "distinct measured values", remedy)
        self.inputs = input_unknowns(experiment, name, self.space, self.field)
        self.recodings = {
            variable: Recoding.of(prior, self.space, variable)
            for variable, prior in observations.uncertain.items()
        }
        self.response = self.respond(self.grid, self.field.points, not self.inputs, compress=True)
        self.noise, self.weights = self._noise_unknown(), self._weight_unknown()
        self.bias = self._bias(experiment.discrepancy) if experiment.discrepancy else None

    @property
    def unknowns(self) -> list[Unknown]:
        """Those that belong to this experiment alone."""
        own = [self.noise, *(self.bias.unknowns if self.bias else ()), *self.inputs.values()]
        return [unknown for unknown in (*own, self.weights) if unknown is not None]

    def respond(self, grid: Grid, points: Points, steady: bool, compress: bool = False) -> Response:
        """The simulator on `grid`; with `steady`, at exactly these `points`."""
        if self.emulator is None:
            return FunctionResponse(self.experiment, self.laws, grid, points)
        if self.drawn is not None:
            return DrawnResponse(self.experiment, self.laws, grid, points, self.drawn)
        return EmulatorResponse(self.experiment, self.laws, grid, points, steady, compress)

    def given_draws(self, drawn: Ensemble) -> "Likelihood":
        """The likelihood given the polynomials that a joint posterior drew."""
        other = copy.copy(self)
        other.drawn = drawn
        other.response = other.respond(self.grid, self.field.points, steady=False)
        return other

    def points(self, values: Values) -> Points:
        """The measured cells, with the uncertain inputs at their `values`."""
        points = self.field.points
        if not self.inputs:
            return points
        design = np.repeat(points.design, count_of(values), axis=0)
        for variable, unknown in self.inputs.items():
            coded = self.recodings.get(variable, Recoding())(values[unknown.name])
            design[:, :, self.space.names.index(variable)] = coded[:, self.field.unit]
        return points._replace(design=design)

    def signal(
        self,
        values: Values,
        points: Points | None = None,
        response: Response | None = None,
        grid: Grid | None = None,
    ) -> Signal:
        """Reality before the measurements are seen; by default at the measured cells."""
        measured = self.points(values)
        points, grid = measured if points is None else points, grid or self.grid
        mean, emulator = (response or self.response).moments(values, points)
        bias = self.bias.covariance(values, grid, points, measured) if self.bias else None
        return Signal(mean, emulator, bias)

    def squared_scales(self, values: Values) -> Floats:
        """(B or 1, N) each value's known and learned error variance, before any weight."""
        known = self.field.known_variance[None]
        if self.noise is None:
            return known
        learned = values[self.noise.name]
        return known + learned.reshape(len(learned), -1)[:, self._value_groups] ** 2

    def variances(self, values: Values) -> Floats:
        """(B or 1, N) with the weights."""
        squares = self.squared_scales(values)
        return squares if self.weights is None else squares * values[self.weights.name]

    def collapse(self, values: Values) -> Collapsed:
        """The measurements as one number per cell."""
        return self.field.collapse(self.variances(values))

    def with_noise(self, covariance: Floats | None, collapsed: Collapsed) -> Floats:
        """The cells' covariance (B or 1, m, m), made in the place of the signal's."""
        if covariance is None:
            covariance = np.zeros((len(collapsed.variance), self.field.cells, self.field.cells))
        if self.field.covariance is not None:
            covariance += self.field.covariance
        diagonal(covariance)[:] += collapsed.variance
        return covariance

    def __call__(self, values: Values) -> Floats:
        """The log likelihood (B,) on the modelled scale; NaN where the simulator failed."""
        if self.independent:
            return self._by_value(values).sum(axis=1)
        signal, collapsed = self.signal(values), self.collapse(values)
        covariance = self.with_noise(signal.total(), collapsed)
        return log_densities(collapsed.mean - signal.mean, covariance) + collapsed.scatter.sum(
            axis=1
        )

    def solved(self, values: Values) -> tuple[Floats, Floats]:
        """The cells' inverse covariance (B or 1, m, m), and that times the residuals (B, m)."""
        signal, collapsed = self.signal(values), self.collapse(values)
        precision = invert(self.with_noise(signal.total(), collapsed))
        return precision, (precision @ (collapsed.mean - signal.mean)[:, :, None])[:, :, 0]

    def by_unit(self, values: Values) -> Floats:
        """(B, units) the factors of an `independent` likelihood."""
        return self.field.per_unit(self.field.per_cell(self._by_value(values)))

    @cached_property
    def output_scales(self) -> Floats:
        """(groups,) the spread of the measurements, which sets the default priors' scale."""
        field, scales = self.field, []
        simulated = np.linalg.norm(self.grid.basis[1:], axis=0)
        for group in range(self.grid.groups.max() + 1):
            y = field.y[self._value_groups == group]
            spread = max(
                y.std() if len(y) else 0.0, 0.1 * simulated[self.grid.groups == group].mean()
            )
            size = np.abs(y).max(initial=0.0)
            scales.append(spread if spread > 1e-12 * size else 0.1 * size or 1.0)
        return np.array(scales)

    @property
    def point_cost(self) -> float:
        """Rough microseconds for each point of a batch."""
        cells, cost = self.field.cells, self.response.point_cost + len(self.field.y) / 100
        if self.independent:
            return cost
        algebra = factorisation_cost(cells)
        if self.bias is None:
            return cost + algebra
        if isinstance(self.bias.directions, GradientDirections):
            anchors, rule = len(self.bias.directions.weights), self.bias.directions
            cost += anchors / 10 + (len(rule.steps) + 1) * rule.response.mean_cost
        rounds = 6 if isinstance(self.bias.settings, ScaledGPDiscrepancy) else 1
        return cost + rounds * algebra + cells**2 / 200

    @property
    def call_cost(self) -> float:
        """Rough microseconds for each batch."""
        return self.response.call_cost + (15 if self.independent else 50) + (50 if self.bias else 0)

    @property
    def numbers(self) -> int:
        """About how many numbers each point of a batch holds at once."""
        anchors = getattr(self.bias and self.bias.directions, "weights", ())
        dense = 0 if self.independent else 2 * self.field.cells**2 + 100 * len(anchors)
        return self.response.numbers + dense + 2 * len(self.field.y)

    def _by_value(self, values: Values) -> Floats:
        mean = self.response.mean(values, self.points(values))
        errors, squares = self.field.y - mean[:, self.field.cell], self.squared_scales(values)
        if (dof := self.experiment.observations.dof) is not None:
            return student_log_density(errors, np.sqrt(squares), dof)
        return -0.5 * (errors**2 / squares + (np.log(squares) + LOG_TWO_PI))

    def _noise_unknown(self) -> Unknown | None:
        prior, groups = self.experiment.observations.noise_sd, self.grid.group_names
        if isinstance(prior, Distribution):
            return scale_unknown(self.name, "noise_sd", groups, (prior,), 1.0)
        default = scale_unknown(self.name, "noise_sd", groups, (SCALE_PRIOR,), self.output_scales)
        return default if prior else None

    def _weight_unknown(self) -> Unknown | None:
        dof, field = self.experiment.observations.dof, self.field
        if dof is None or self.independent:
            return None
        return Unknown(
            qualified(self.name, "noise_weight"),
            "weight",
            (Named("invgamma", (dof / 2,), 0.0, dof / 2),),
            qualified(self.name, "measured_value"),
            np.arange(len(field.y)),
            owners=field.cell_unit[field.cell],
        )

    def _bias(self, settings: GPDiscrepancy | str) -> Bias:
        assert isinstance(settings, GPDiscrepancy)
        space, directions = self.space, None
        ranges = np.ptp(design_bounds(self.experiment, space, self.design), axis=0)
        if self.emulator is not None:
            # Field settings that huddle together say nothing of the discrepancy's scale.
            ranges = np.maximum(ranges, 0.25 * (space.highs - space.lows))
        ranges = np.where(space.categorical, 2.5, ranges)
        if isinstance(settings, OrthogonalGPDiscrepancy):
            directions = GradientDirections(
                self.experiment,
                self.laws,
                quadrature(self.experiment, space, self.design),
                self.grid,
                self.output_scales,
                lambda anchors: self.respond(self.grid, anchors, steady=True),
            )
        return Bias(settings, self.name, space, ranges, self.grid, self.output_scales, directions)
