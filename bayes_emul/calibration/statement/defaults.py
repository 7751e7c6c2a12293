"""Writes every default into an experiment, so that the model and a saved fit depend on none."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.statement.design import design_bounds, design_space, recorded_design
from bayes_emul.calibration.statement.discrepancy import GPDiscrepancy
from bayes_emul.calibration.statement.error_model import Scales
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.outputs import MeasuredOutputs
from bayes_emul.calibration.statement.series import Series
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import changed
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Distribution, Named

_TYPICAL_SD, _LEAST_SD = 0.3, 1e-7
"""The scale and start of an sd's half-Cauchy prior, in units of the measurements' spread."""
_TYPICAL_LENGTH, _LENGTH_SPREAD = 0.4, 0.9
"""The median of a length's lognormal prior, as a share of the variable's range, and its log-sd."""
_BESIDE_DRIFT = 1 / 6
"""Shrinks a discrepancy's prior where the errors may drift. The two describe the same misfit, and
allowing both in full doubles the intervals. The prior's heavy tail still lets a large one show."""
_SHORTEST_SERIES = 10
"""Fewer values than this cannot tell correlated errors from independent ones."""


def resolved(experiment: Experiment) -> Experiment:
    """A matched experiment, with its groups of outputs and the prior of every scale stated."""
    observations, outputs = experiment.observations, MeasuredOutputs.of(experiment)
    space = design_space(experiment)
    design, names = recorded_design(experiment, space), outputs.group_names
    spreads = dict(zip(names, output_spreads(experiment, outputs), strict=True))
    sds = {name: _sd_prior(spread) for name, spread in spreads.items()}
    noise = observations.noise_sd
    if noise is not False:
        # A negative binomial's sd is relative to its mean, and so has no unit.
        relative = observations.error == "negative_binomial"
        usual = dict.fromkeys(names, _sd_prior(1.0)) if relative else sds
        noise = _completed(None if noise is True else noise, usual, "noise_sd")
    emulated = experiment.emulator and experiment.emulator.outputs.coordinate_names
    has_coordinate = bool(observations.coordinate or emulated)
    observations = changed(
        observations,
        noise_sd=noise,
        autocorrelation=_autocorrelation(
            experiment, Series.of(observations, outputs, space, design)
        ),
        output_groups=None if has_coordinate else outputs.groups,
    )
    discrepancy = experiment.discrepancy
    if isinstance(discrepancy, GPDiscrepancy):
        spans = dict(zip(space.names, _ranges(experiment, space, design), strict=True))
        spans |= zip(outputs.axes, np.ptp(outputs.positions, axis=0), strict=True)
        discrepancy = changed(discrepancy, length=_lengths(discrepancy, spans, outputs.axes))
        if discrepancy.variance is None:
            share = _BESIDE_DRIFT if observations.autocorrelation else 1.0
            usual = {name: _sd_prior(share * spread) for name, spread in spreads.items()}
            sd = _completed(discrepancy.sd, usual, "The discrepancy's sd")
            discrepancy = changed(discrepancy, sd=sd)
        else:
            stated = discrepancy.variance
            for name in (name for name in names if isinstance(stated, dict) and name not in stated):
                raise DataError(f"The discrepancy's variance has no entry for {name!r}. Add one.")
            variance = _completed(stated, sds, "The discrepancy's variance")
            discrepancy = changed(discrepancy, variance=variance)
    return changed(experiment, observations=observations, discrepancy=discrepancy)


def output_spreads(experiment: Experiment, outputs: MeasuredOutputs) -> Floats:
    """(groups,) the spread of the measurements on the link's scale, or a tenth of the runs'."""
    observations, emulator = experiment.observations, experiment.emulator
    link, levels = observations.link, observations.levels
    linked = link.forward(levels[..., None])[..., 0]
    simulated = np.linalg.norm(outputs.basis[1:], axis=0) * np.ones(levels.shape)
    if emulator is not None:
        own = emulator.outputs.mapping.select(outputs.columns)
        within = np.clip(levels, *np.nanquantile(emulator.y, [0, 1], axis=0)[:, outputs.columns])
        simulated *= np.exp(link.log_slope(levels[..., None])[..., 0] - own.log_slope(within))
    spreads = []
    for group in range(outputs.groups.max() + 1):
        kept = ~np.isnan(levels) & (outputs.groups == group)
        spread = max(linked[kept].std(), 0.1 * simulated[kept].mean()) if kept.any() else 0.0
        size = np.abs(linked[kept]).max(initial=0.0)
        spreads.append(spread if spread > 1e-12 * size else 0.1 * size or 1.0)
    return np.array(spreads)


def _sd_prior(spread: float) -> Distribution:
    return Named("halfcauchy", (), float(_LEAST_SD * spread), float(_TYPICAL_SD * spread))


def _completed(
    stated: Scales | None, defaults: dict[str, Distribution], what: str
) -> dict[str, Distribution]:
    """A prior for each name, in the order of the `defaults`."""
    if isinstance(stated, Distribution):
        return dict.fromkeys(defaults, stated)
    for name in (name for name in stated or () if name not in defaults):
        raise DataError(f"{what} names {name!r}. {suggest(name, defaults)}")
    return defaults | (stated or {})


def _ranges(experiment: Experiment, space: InputSpace, design: Floats) -> Floats:
    ranges = np.ptp(design_bounds(experiment, space, design), axis=0)
    if experiment.emulator is not None:
        # Field settings that huddle together say nothing of the discrepancy's scale.
        ranges = np.maximum(ranges, 0.25 * (space.highs - space.lows))
    # Levels are 1 apart, and that is then the typical length.
    return np.where(space.categorical, 1 / _TYPICAL_LENGTH, ranges)


def _lengths(
    discrepancy: GPDiscrepancy, spans: dict[str, float], coordinate: tuple[str, ...]
) -> dict[str, Distribution]:
    """The prior of the length in each variable along which the discrepancy varies."""
    stated = discrepancy.length
    is_lone = isinstance(stated, Distribution) and len(spans) == 1
    named = [*coordinate, *(stated if isinstance(stated, dict) else spans if is_lone else ())]
    defaults: dict[str, Distribution] = {
        name: Named("lognorm", (_LENGTH_SPREAD,), 0.0, float(_TYPICAL_LENGTH * (span or 1.0)))
        for name, span in spans.items()
        if span > 0 or name in named
    }
    if isinstance(stated, Distribution) and len(defaults) > 1:
        raise DataError(
            f"The discrepancy varies along {', '.join(defaults)}, each in its own unit. "
            f"Give length as a dict, as in {{{next(iter(defaults))!r}: ...}}."
        )
    return _completed(stated, defaults, "The discrepancy's length")


def _autocorrelation(experiment: Experiment, series: Series | None) -> Distribution | bool:
    """The prior of the errors' correlation length, or False if they are independent.

    The default prior reaches down to lengths at which even the closest errors are independent.
    """
    observations = experiment.observations
    stated = observations.autocorrelation
    if stated is False:
        return False
    rows, columns = np.nonzero(~np.isnan(observations.y))
    gaps = np.full(1, np.inf) if series is None else series.neighbours(rows, columns)[1]
    steps = gaps[np.isfinite(gaps)]
    if experiment.is_noisy:
        obstacle = "the simulator's own noise is part of them. Give realisations=inf"
    elif series is None or len(steps) == 0:
        obstacle = "no measurements differ in just one ordered variable. Give a coordinate"
    elif steps.min() == 0:
        obstacle = f"some have the same {series.axis!r}. Label each series with groups="
    else:
        obstacle = ""
    if stated and obstacle:
        raise DataError(f"The errors cannot be autocorrelated, as {obstacle}, or leave it out.")
    if stated is None:
        known = observations.sd is not None or observations.cov is not None
        plain = observations.is_gaussian and not (known or observations.dof)
        exact = not (observations.x_sd or observations.uncertain)
        long = len(gaps) >= _SHORTEST_SERIES * (len(gaps) - len(steps))
        if obstacle or not (plain and exact and long):
            return False
    if isinstance(stated, Distribution):
        return stated
    reach = steps.sum() / (len(gaps) - len(steps))
    return Named("loguniform", (float(steps.min() / 10), float(max(reach / 4, steps.min()))))
