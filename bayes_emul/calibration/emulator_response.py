"""An emulator's mean and covariance at the field cells, for a batch of parameters."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.algebra import add_product, correlations
from bayes_emul.calibration.design import Recoding
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.grid import Grid
from bayes_emul.calibration.members import MemberMoments, member_moments
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.unknowns import Values, count_of
from bayes_emul.data.laws import Distribution
from bayes_emul.emulators.members.ensemble import Ensemble
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.fitted import FittedEmulator

DRAW = "emulator draw"
"""The key, among the values of a joint posterior, of each draw's number."""

_SPACING_EFFORT = 1_000_000


class EmulatorResponse:
    """The moments of the whole emulator, with the spread between its members.

    A deterministic simulator's nugget, and what principal components leave out, are errors of
    approximation, which repeat at nearby settings rather than average away. They are correlated
    as `exp(-distance / spacing of the runs)`.

    With `steady`, the response is only ever asked for at `points`, which allows short cuts.
    """

    def __init__(
        self,
        experiment: Experiment,
        laws: Mapping[str, Distribution],
        grid: Grid,
        points: Points,
        steady: bool,
        compress: bool = False,
    ) -> None:
        emulator = experiment.simulator
        assert isinstance(emulator, FittedEmulator)
        self.emulator = emulator
        self.recodings = {
            n: Recoding.of(laws[n], emulator.inputs, n) for n in experiment.parameters
        }
        self.points, self.steady = points, steady
        latents, space = len(emulator.surrogates), emulator.inputs
        self.centre, self.loadings = grid.basis[0], np.array(grid.basis[1 : 1 + latents])
        self.basis, self.spacing = grid.basis, run_spacing(emulator)
        self.design_inputs = [
            space.names.index(name) for name in experiment.observations.design_names
        ]
        self.held = np.zeros(space.size)
        for name, value in experiment.fixed.items():
            j = space.names.index(name)
            self.held[j] = space.standardise_column(j, space.encode_column(j, value, "fixed="))[0]
        self.settings = self.standardise_design(points.design)
        varying = np.isin(space.names, experiment.parameters) if steady else None
        self.parts = [
            (q, surrogate, self._members(surrogate, varying, compress))
            for q, surrogate in enumerate(emulator.surrogates)
            if self.loadings[q].any()
        ]
        members = [member for *_, own in self.parts for member in own]
        cells = len(points.setting) ** 2
        self.point_cost = sum(m.point_cost for m in members) + (len(self.parts) + 1) * cells / 700
        self.mean_cost = sum(member.point_cost for member in members) / 3
        self.call_cost = 30 + sum(member.call_cost + 15 for member in members)
        self.numbers = cells + max((member.numbers for member in members), default=0)

    def mean(self, parameters: Values, points: Points) -> Floats:
        """(B, m)"""
        z = self.standardise(parameters, points)
        total = np.tile(self.centre[points.output], (len(z), 1))
        for q, surrogate, members in self.parts:
            latent = np.tensordot(surrogate.weights, [member.mean(z) for member in members], 1)
            total += latent[:, points.setting] * self.loadings[q, points.output]
        return total

    def moments(self, parameters: Values, points: Points) -> tuple[Floats, Floats]:
        """The mean (B, m) and covariance (B, m, m)."""
        return self.moments_at(self.standardise(parameters, points), points)

    def moments_at(self, z: Floats, points: Points) -> tuple[Floats, Floats]:
        """The same, from all the standardised inputs (B, S, inputs)."""
        mean = np.tile(self.centre[points.output], (len(z), 1))
        covariance = np.empty((*mean.shape, mean.shape[1]))
        covariance[:] = self._steady_error if self.steady else self.approximation_error(z, points)
        for q, surrogate, members in self.parts:
            latent, spread = _mixture_moments(surrogate, members, z)
            mean += latent[:, points.setting] * self.loadings[q, points.output]
            add_product(covariance, spread, None, self.loadings[q : q + 1], points, points)
        return mean, covariance

    def standardise(self, parameters: Values, points: Points) -> Floats:
        """All the emulator's inputs, (B, S, inputs)."""
        space = self.emulator.inputs
        settings = self.settings if self.steady else self.standardise_design(points.design)
        z = np.empty((count_of(parameters), *settings.shape[1:]))
        z[:] = settings
        for name, recode in self.recodings.items():
            j = space.names.index(name)
            z[:, :, j] = space.standardise_column(j, recode(parameters[name]))[:, None]
        return z

    def standardise_design(self, design: Floats) -> Floats:
        """(B, S, inputs), with the fixed inputs filled in and the parameters at zero."""
        z = np.tile(self.held, (*design.shape[:2], 1))
        for column, j in enumerate(self.design_inputs):
            z[:, :, j] = self.emulator.inputs.standardise_column(j, design[:, :, column])
        return z

    def approximation_error(self, z: Floats, points: Points) -> Floats:
        """The covariance (B, m, m) of the nuggets and of the truncation error."""
        differing = np.flatnonzero(np.any(z != z[:, :1], axis=(0, 1)))
        design, categorical = z[:, :, differing], self.emulator.inputs.categorical[differing]
        rates = np.full((1, len(differing)), self.spacing**-2)
        correlation = correlations("exponential", design, design, rates, categorical)
        out = np.zeros((len(z), len(points.setting), len(points.setting)))
        scales = np.ones((1, len(self.centre)))
        add_product(
            out, correlation, output_error(self.emulator, self.basis)[None], scales, points, points
        )
        return out

    def given(self, member: Member) -> "EmulatorResponse":
        """The response of an emulator of one output, with `member` as all of its posterior."""
        other, surrogate = copy.copy(self), Surrogate((member,), np.ones(1))
        other.emulator = replace(self.emulator, surrogates=(surrogate,))
        other.parts = [(0, surrogate, self._members(surrogate, None, False))]
        vars(other).pop("_steady_error", None)
        return other

    @cached_property
    def _steady_error(self) -> Floats:
        return self.approximation_error(self.settings, self.points)

    def _members(
        self, surrogate: Surrogate, varying: np.ndarray | None, compress: bool
    ) -> list[MemberMoments]:
        return [member_moments(m, self.settings[0], varying, compress) for m in surrogate.members]


class DrawnResponse(EmulatorResponse):
    """After joint coupling, each posterior draw has its own polynomial and nugget, in `drawn`."""

    def __init__(
        self,
        experiment: Experiment,
        laws: Mapping[str, Distribution],
        grid: Grid,
        points: Points,
        drawn: Ensemble,
    ) -> None:
        super().__init__(experiment, laws, grid, points, steady=False)
        self.emulator, self.drawn = self.given(drawn).emulator, drawn

    def moments(self, parameters: Values, points: Points) -> tuple[Floats, Floats]:
        """The mean (B, m) and covariance (B, m, m) of the draws numbered `parameters[DRAW]`."""
        z, drawn = self.standardise(parameters, points), self.drawn
        numbers, latent = parameters[DRAW].astype(np.int64), np.empty(z.shape[:2])
        for b, number in enumerate(numbers):
            own = slice(*drawn.pointers[number : number + 2])
            terms = drawn.terms[drawn.positions[own]]
            latent[b] = drawn.values[own] @ drawn.basis.columns(z[b], terms)
        shares = drawn.nuggets[numbers, None, None] / drawn.nuggets.mean()
        mean = self.centre[0] + self.loadings[0, 0] * latent[:, points.setting]
        return mean, shares * self.approximation_error(z, points)


def output_error(emulator: FittedEmulator, basis: Floats) -> Floats:
    """The covariance (K, K) of the nuggets and the truncation error, given a grid's `basis`."""
    loadings, truncation = np.split(basis[1:], [len(emulator.surrogates)])
    if emulator.stochastic or not emulator.surrogates:
        return truncation.T @ truncation
    effects = np.sqrt([[surrogate.nugget] for surrogate in emulator.surrogates]) * loadings
    return truncation.T @ truncation + effects.T @ emulator.nugget_correlation @ effects


def _mixture_moments(
    surrogate: Surrogate, members: list[MemberMoments], z: Floats
) -> tuple[Floats, Floats]:
    means, covariances = zip(*(member.moments(z) for member in members), strict=True)
    weights, stretch = surrogate.weights, surrogate.spread**2
    if len(members) == 1:
        return means[0], covariances[0] if stretch == 1 else stretch * covariances[0]
    stacked = np.stack(means, axis=-1)
    mean = stacked @ weights
    apart = (stacked - mean[..., None]) * np.sqrt(stretch * weights)
    total = apart @ apart.mT
    for weight, covariance in zip(weights, covariances, strict=True):
        covariance *= stretch * weight
        total += covariance
    return mean, total


def run_spacing(emulator: FittedEmulator) -> float:
    """The typical distance from a run to the nearest other one, in standardised inputs."""
    z = emulator.inputs.standardise(emulator.x)
    count = min(len(z), int(np.clip(_SPACING_EFFORT // z.size, 9, 200)))
    nearest = []
    for row in np.linspace(0, len(z) - 1, count).astype(int):
        distances = np.linalg.norm(z - z[row], axis=1)
        others = (emulator.groups != emulator.groups[row]) & (distances > 1e-6)
        nearest.append(distances[others].min(initial=np.inf))
    typical = float(np.median(nearest))
    return typical if np.isfinite(typical) else 1.0
