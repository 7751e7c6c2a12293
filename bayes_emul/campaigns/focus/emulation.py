"""From a campaign's calls to the emulators that stand in for its simulator."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import qr

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.outputs import INDEX_AXIS, MeasuredOutputs
from bayes_emul.campaigns.feasible import representative_rows
from bayes_emul.campaigns.focus.across_settings import AcrossSettings
from bayes_emul.campaigns.focus.calls import Calls
from bayes_emul.campaigns.focus.processes import JointProcesses, first_scores
from bayes_emul.data.outputs import OutputSpace, column_centres, divide, varying_columns
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.surrogate import LEAST_NUGGET, Surrogate
from bayes_emul.emulators.methods.failures import fit_failures
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running.execution import Execution

# Principal components mix smooth outputs with rough ones, and took over twice the runs in trials.
# So outputs are emulated one by one, or else those from which the rest best follow.
_MOST_LATENTS, _FEWEST_EACH = 48, 4
_NEGLIGIBLE = 1e-7
_FIRST_STEPS, _LATER_STEPS = 30, 10
_GROWTH_TO_RECONSIDER = 1.3
_MOST_TYPICAL_SETTINGS = 200
# Where a mean count reaches 0, its logarithm is taken after adding this, which no count can show.
_FAINT_COUNT = 0.01


@dataclass(eq=False)
class Fitter:
    """Fits each wave's emulator from the hyperparameters of the one before.

    `scores` has the shared row of hyperparameters, then a row for each entry of a result.
    """

    calls: Calls
    stochastic: bool
    execution: Execution
    scores: dict[str, Floats] = field(default_factory=dict)
    scale: str = ""
    reconsidered_at: int = 0

    def fit(self, x: Floats, y: Floats, remoteness: Floats, failed: Floats) -> FittedEmulator:
        """The emulator of a call's whole result, given the calls that gave one."""
        scales = self._scales(y)
        if self.scale in scales and len(x) < _GROWTH_TO_RECONSIDER * self.reconsidered_at:
            scales = [self.scale]
        else:
            self.reconsidered_at = len(x)
        fits = {scale: self._fit_on(scale, x, y, remoteness) for scale in scales}
        self.scale = min(fits, key=lambda scale: fits[scale][0])
        _, outputs, surrogates = fits[self.scale]
        space = self.calls.space
        return FittedEmulator(
            inputs=space,
            outputs=outputs,
            surrogates=surrogates,
            method=GaussianProcess(),
            x=x,
            y=y,
            groups=np.arange(len(x)),
            stochastic=self.stochastic,
            seed=self.execution.recorded_seed,
            nugget_correlation=np.eye(len(surrogates)),
            failed=failed,
            failure_model=fit_failures(space, x, failed, self.execution),
            remarks=("Its runs were chosen for one posterior, and it is accurate only near that.",),
        )

    def _scales(self, y: Floats) -> list[str]:
        error = self.calls.experiment.observations.error
        if error == "normal":
            return ["none", "log"] if np.all(y > 0) else ["none"]
        own = "logit" if error == "binomial" else "log"
        return ["none"] if self.stochastic else [own]

    def _fit_on(
        self, scale: str, x: Floats, y: Floats, remoteness: Floats
    ) -> tuple[float, OutputSpace, tuple[Surrogate, ...]]:
        """Minus the log probability of the results on this scale, and the fit."""
        transform = _transform(scale, y, self.calls.experiment.observations)
        values = transform.forward(np.clip(y, transform.floors, transform.ceilings))
        outputs, pivots = self._latents(values, transform, remoteness)
        if len(pivots) == 0:
            return 0.0, outputs, ()
        latents = divide(values - outputs.centre, outputs.scales)[:, pivots].T.copy()
        z = self.calls.space.standardise(x)
        processes = JointProcesses(self.calls.space, z, latents, remoteness, self.stochastic)
        steps = _LATER_STEPS if scale == self.scale else _FIRST_STEPS
        table = self.scores.setdefault(scale, first_scores(y.shape[1], z.shape[1]))
        rows = np.append(0, 1 + pivots)
        table[rows], cost = processes.optimised(table[rows], steps)
        log_slopes = transform.log_slope(transform.backward(values))[:, pivots] - np.log(
            outputs.scales[pivots]
        )
        # Integrating out the level takes the worth of one run, on which the nearest has most say.
        cost -= log_slopes.sum() - log_slopes[np.argmin(remoteness)].sum()
        return cost / len(pivots), outputs, tuple(processes.surrogates(table[rows]))

    def _latents(
        self, values: Floats, transform: Transform, remoteness: Floats
    ) -> tuple[OutputSpace, Ints]:
        """The outputs in terms of some of themselves, and which those are."""
        calls, varying = self.calls, varying_columns(values)
        centre, scales = column_centres(values), np.where(varying, values.std(axis=0), 0.0)
        pivots, truncation = np.flatnonzero(varying), np.zeros((0, len(scales)))
        loadings = scales * (pivots[:, None] == np.arange(len(scales)))
        if reduced := len(pivots) > _MOST_LATENTS:
            weights = 1 / remoteness / np.sum(1 / remoteness)
            centre = np.where(varying, weights @ values, centre)
            weighted = np.sqrt(weights)[:, None] * divide(values - centre, scales)
            blocks = calls.experiment.outputs.size if calls.settings > 1 else 1
            pivots, loadings = _skeleton(weighted, blocks)
            truncation = (weighted - weighted[:, pivots] @ loadings) * scales
            loadings = loadings * scales
        parts = centre, scales, loadings, truncation, transform
        return OutputSpace(calls.names, *parts, reduced=reduced), pivots


def with_nuggets(emulator: FittedEmulator, more: Floats) -> FittedEmulator:
    """The emulator with `more` variance in the nugget of each latent output."""
    surrogates = tuple(
        replace(each, members=(replace(_process(each), nugget=each.nugget + extra),))
        for each, extra in zip(emulator.surrogates, more, strict=True)
    )
    return replace(emulator, surrogates=surrogates)


def across_settings(flat: FittedEmulator, calls: Calls, typical: int) -> FittedEmulator:
    """The emulator over the design variables too. Call `typical` shows how to interpolate."""
    model = calls.experiment
    if calls.chooses_settings or not model.space.size:
        return replace(flat, outputs=_along_curve(flat.outputs, model.outputs))
    design, width = model.cells.design, model.outputs.size
    parameters = np.repeat(flat.x[:, design.shape[1] :], len(design), axis=0)
    x, y = np.hstack([np.tile(design, (len(flat.x), 1)), parameters]), flat.y.reshape(-1, width)
    transform = flat.outputs.mapping.select(np.arange(width))
    values = transform.forward(np.clip(y, transform.floors, transform.ceilings))
    centre, scales = values.mean(axis=0), np.where(varying_columns(values), values.std(axis=0), 1.0)
    rows = slice(typical * len(design), (typical + 1) * len(design))
    z = flat.inputs.standardise(x[rows])
    is_design = np.arange(z.shape[1]) < design.shape[1]
    surrogates = []
    for k, process in enumerate(_interpolators(flat, z, (values[rows] - centre) / scales)):
        own = slice(k, None, width)
        loadings = flat.outputs.loadings[:, own]
        used = np.flatnonzero(loadings.any(axis=1))
        parts = tuple(_process(flat.surrogates[q]) for q in used)
        profiles = np.vstack([flat.outputs.centre[own] - centre[k], loadings[used]]).T / scales[k]
        nugget = flat.outputs.truncation_variance[own].mean() / scales[k] ** 2 + LEAST_NUGGET
        nugget += flat.stochastic * np.mean(profiles[:, 1:] ** 2 @ [part.nugget for part in parts])
        grid = is_design, z[:, is_design], profiles
        member = AcrossSettings(parts, *grid, process, flat.stochastic, nugget)
        surrogates.append(Surrogate((member,), np.ones(1), labels=("focused",)))
    outputs = OutputSpace(
        model.outputs.names, centre, scales, np.diag(scales), np.zeros((0, width)), transform
    )
    return replace(
        flat,
        outputs=_along_curve(outputs, model.outputs),
        surrogates=tuple(surrogates),
        x=x,
        y=y,
        groups=np.repeat(flat.groups, len(design)),
        nugget_correlation=np.eye(width),
    )


def _interpolators(flat: FittedEmulator, z: Floats, values: Floats) -> list[Process]:
    """A process over the design variables for each column of one call's `values`."""
    if len(z) > _MOST_TYPICAL_SETTINGS:
        pool = np.arange(0, len(z), 1 + len(z) // (20 * _MOST_TYPICAL_SETTINGS))
        rows = pool[representative_rows(z[pool], _MOST_TYPICAL_SETTINGS)]
        z, values = z[rows], values[rows]
    processes = JointProcesses(flat.inputs, z, values.T.copy(), np.ones(len(z)), flat.stochastic)
    scores, _ = processes.optimised(first_scores(values.shape[1], z.shape[1]), _FIRST_STEPS)
    return list(map(_process, processes.surrogates(scores)))


def _along_curve(outputs: OutputSpace, measured: MeasuredOutputs) -> OutputSpace:
    """With the measurements' coordinate, if they have one whose positions all differ."""
    axes, positions = measured.axes, measured.positions
    if axes in ((), (INDEX_AXIS,)) or len(np.unique(positions, axis=0)) < len(positions):
        return outputs
    coordinate = positions[:, 0] if len(axes) == 1 else positions
    return replace(outputs, coordinate=coordinate, coordinate_names=axes)


def _transform(scale: str, y: Floats, observations: Observations) -> Transform:
    """A value that a solver leaves at a bound, or a hair beyond, is kept just inside the scale."""
    size, top = y.shape[1], 1.0 if scale == "logit" else np.inf
    if scale == "none" or np.all((y > 0) & (y < top)):
        return Transform.named(scale, size)
    unit = np.nanmin(observations.levels) if observations.error == "lognormal" else 1.0
    margin = _FAINT_COUNT * unit / (1 if observations.trials is None else observations.trials.max())
    width = 1 + 2 * margin if scale == "logit" else 1.0
    return Transform.named(scale, size, -margin, width).between(np.zeros(size), np.full(size, top))


def _skeleton(weighted: Floats, blocks: int) -> tuple[Ints, Floats]:
    """Columns that span the rest, and the loadings on those. Every `blocks`-th is of one output."""
    pivots, loadings = [], []
    for first in range(blocks):
        own = np.arange(first, weighted.shape[1], blocks)
        triangle, order = qr(weighted[:, own], mode="r", pivoting=True)
        sizes = np.abs(triangle.diagonal())[: len(weighted) - 1]
        count = min(
            np.sum(sizes > _NEGLIGIBLE * sizes[0]), max(_MOST_LATENTS // blocks, _FEWEST_EACH)
        )
        pivots.append(own[order[:count]])
        loadings.append(np.zeros((count, weighted.shape[1])))
        loadings[-1][:, own[order]] = np.linalg.solve(triangle[:count, :count], triangle[:count])
    return np.concatenate(pivots), np.vstack(loadings)


def _process(surrogate: Surrogate) -> Process:
    (member,) = surrogate.members
    assert isinstance(member, Process)
    return member
