"""Choosing the latent outputs, and fitting a surrogate to each."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.folds import assign_folds
from bayes_emul.data.gaps import fill_gaps
from bayes_emul.data.options import FitOptions
from bayes_emul.data.outputs import OutputSpace, column_centres, varying_columns
from bayes_emul.data.reduction import MOST_BASIS_RUNS, MOST_SEPARATE_OUTPUTS, Reduction
from bayes_emul.data.run_table import RunTable
from bayes_emul.data.ties import find_limits
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.protocol import Method, Runs
from bayes_emul.emulators.methods.treatments import choice
from bayes_emul.emulators.methods.treatments.noise import choose_noise
from bayes_emul.emulators.methods.treatments.pilot import (
    SCREENED_RUNS,
    Pilot,
    held_out,
    some_rows,
)
from bayes_emul.emulators.methods.treatments.scales import HeldOut, rival_transforms
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

MOST_COMPONENTS = 20
_BATCH = 4  # components fitted together; fixed, so that the result ignores the number of workers
_SMALL_SHARE = 0.1  # truncation variance, relative to the emulation's, at which more stop helping
_NEGLIGIBLE_SHARE = 1e-6  # and relative to the outputs' own
_SCREENED_COMPONENTS, _SCREENED_OUTPUTS = 8, 200
_LEAST_WILD = 0.3  # a wild run's error, relative to the variation of a whole curve
_UNPREDICTABLE = 0.7  # the share of a component's variance that its surrogate leaves unexplained


@dataclass(frozen=True, eq=False)
class LatentFit:
    """The outputs' description, a surrogate for each latent output, and the `runs` of each.

    `y` (runs, outputs) has any gaps filled, and `wild`, of that shape, marks what was left out.
    """

    outputs: OutputSpace
    surrogates: tuple[Surrogate, ...]
    runs: list[Runs]
    y: Floats
    wild: Bools


def fit_latents(
    table: RunTable,
    method: Method,
    execution: Execution,
    options: FitOptions,
    components: int | None,
    is_curve: bool,
) -> LatentFit:
    """Fit each output by itself, or many through their principal components."""
    known = np.where(np.isnan(table.y), np.nanmax(table.y, axis=0), table.y)
    varying = varying_columns(np.log(known) if options.transform == "log" else known)
    asked = is_curve or components is not None
    reduced = bool(varying.sum() > (1 if asked else MOST_SEPARATE_OUTPUTS))
    floors, ceilings = options.limits(len(varying))
    if options.transform == "auto":
        shown = find_limits(table.inputs, table.x, table.y, reduced)
        floors, ceilings = np.maximum(floors, shown[0]), np.minimum(ceilings, shown[1])
    plain = Transform.named("log" if options.transform == "log" else None, len(varying))
    plain = plain.between(floors, ceilings)
    with single_threaded_blas():
        if not reduced:
            return _fit_separately(table, plain, varying, options, method, execution)
        mapping, wild = _treat_components(table, plain, options, execution.child(2), is_curve)
        return _fit_components(
            table, mapping, wild, method, execution, options, components, is_curve
        )


def held_out_moments(outputs: OutputSpace, y: Floats, errors: Floats, sds: Floats) -> Floats:
    """(2, runs, outputs) modelled means and variances, from (runs, q) latent held-out errors."""
    mean = outputs.centre + (outputs.latent(y) - errors) @ outputs.loadings
    return np.array([mean, sds**2 @ outputs.loadings**2 + outputs.truncation_variance])


def _fit_separately(
    table: RunTable,
    plain: Transform,
    varying: Bools,
    options: FitOptions,
    method: Method,
    execution: Execution,
) -> LatentFit:
    y = plain.backward(fill_gaps(plain.forward(table.y))) if np.isnan(table.y).any() else table.y
    z, columns = table.inputs.standardise(table.x), np.flatnonzero(varying)
    parts = [plain.select([j]) for j in range(len(varying))]
    tasks = [
        (Runs(table.inputs, z, np.array(y[:, j]), 1.0, table.groups, table.stochastic), parts[j])
        for j in columns
    ]
    fits = execution.map(partial(_fit_output, options, method), tasks, "Outputs") if tasks else []
    centre, scales = column_centres(plain.forward(y)), np.zeros(len(varying))
    wild = np.zeros(y.shape, dtype=bool)
    for j, fit in zip(columns, fits, strict=True):
        parts[j], wild[:, j] = fit.treatment.transform, fit.treatment.wild
        centre[j], scales[j] = fit.centre, fit.runs.scale
    loadings, truncation = np.diag(scales)[columns], np.zeros((0, len(scales)))
    outputs = OutputSpace(
        table.names, centre, scales, loadings, truncation, Transform.joined(parts)
    )
    return LatentFit(outputs, tuple(f.surrogate for f in fits), [f.runs for f in fits], y, wild)


def _fit_output(
    options: FitOptions, method: Method, task: tuple[Runs, Transform], execution: Execution
) -> choice.OutputFit:
    return choice.fit_output(*task, options, method, execution)


def _treat_components(
    table: RunTable, plain: Transform, options: FitOptions, execution: Execution, is_curve: bool
) -> tuple[Transform, Bools]:
    """One transform for all the outputs, and the (runs,) that are wild, as pilots find them."""
    none, execution = np.zeros(len(table.y), dtype=bool), replace(execution, progress=False)
    if len(none) < choice.FEWEST_SCREENED:
        return plain, none

    def find_wild(mapping: Transform) -> Bools:
        if not options.robust:
            return none
        _, outputs, y = _reduce(table, mapping, none, _BATCH, execution.rng(), is_curve)
        treatment = choice.Treatment(Transform.named(None, 1), none)
        # No second fit checks these, so they must be wrong by much of a whole curve's variation.
        least = _LEAST_WILD * np.linalg.norm(outputs.latent_scales)
        found = [
            choice.pilot_wild(runs, treatment, execution, least / runs.scale)
            for runs in _latent_runs(table, outputs, y)
        ]
        return np.any([none, *found], axis=0)

    wild = find_wild(plain)
    if options.transform != "auto":
        return plain, wild
    tame = np.flatnonzero(~wild)
    some = table.subset(tame[some_rows(len(tame), SCREENED_RUNS, execution)])
    varying = np.flatnonzero(np.nanmax(some.y, axis=0) > np.nanmin(some.y, axis=0))
    columns = varying[:: 1 + len(varying) // _SCREENED_OUTPUTS]
    some = replace(some, names=tuple(table.names[j] for j in columns), y=some.y[:, columns])

    def judge(mapping: Transform) -> tuple[HeldOut, bool]:
        own, kept = mapping.select(columns), none[: len(some.y)]
        _, outputs, y = _reduce(
            some, own, kept, _SCREENED_COMPONENTS, execution.rng(), is_curve, True
        )
        runs = _latent_runs(some, outputs, y)
        errors, sds = np.transpose(
            [held_out(Pilot().fit(r, execution), r) for r in runs], (1, 2, 0)
        )
        means, variances = held_out_moments(outputs, y, errors, sds)
        return HeldOut(own, some.y, means, np.sqrt(variances)), table.stochastic

    values = table.y[tame][:, varying]
    rivals = rival_transforms(plain, values[~np.isnan(values)]) if len(varying) else []
    # A constant output, such as a curve's first point, must survive the transform too.
    rivals = [each for each in rivals if _keeps(each, table.y[tame[:1]])]
    best = choice.best_transform([plain, *rivals], judge)[0] if rivals else plain
    return best, wild if best is plain else find_wild(best)


def _keeps(mapping: Transform, y: Floats) -> bool:
    return np.allclose(mapping.backward(mapping.forward(y)), y, 1e-9, 1e-290, equal_nan=True)


def _reduce(
    table: RunTable,
    mapping: Transform,
    wild: Bools,
    most: int,
    rng: np.random.Generator,
    is_curve: bool,
    truncated: bool = False,
) -> tuple[Reduction, OutputSpace, Floats]:
    """The components of the runs that are not wild, up to `most` of them, and `y` without gaps."""
    values, y = mapping.forward(table.y), table.y
    if np.isnan(y).any():
        values[~wild] = fill_gaps(values[~wild])
        values = np.where(np.isnan(values), values[~wild].mean(axis=0), values)
        y = np.where(np.isnan(y), mapping.backward(values), y)
    values, groups = values[~wild], table.groups[~wild]
    rows = np.sort(rng.permutation(len(values))[:MOST_BASIS_RUNS])
    reduction = Reduction.of(values, rows, assign_folds(groups[rows], 10, rng), is_curve)
    most = min(most, len(reduction.axes))
    truncation = reduction.truncation(most) if truncated else reduction.axes[:0]
    parts = reduction.centre, reduction.scales, reduction.loadings(most), truncation
    return reduction, OutputSpace(table.names, *parts, mapping, reduced=True), y


def _fit_components(
    table: RunTable,
    mapping: Transform,
    wild: Bools,
    method: Method,
    execution: Execution,
    options: FitOptions,
    components: int | None,
    is_curve: bool,
) -> LatentFit:
    """Fit leading components in batches, until what is left out is small beside their error."""
    rng = execution.child(0).rng()
    most = components or MOST_COMPONENTS
    reduction, outputs, y = _reduce(table, mapping, wild, most, rng, is_curve)
    runs, fit = _latent_runs(table, outputs, y), partial(_fit_component, options, method, wild)
    points = table.inputs.standardise(table.inputs.from_unit(rng.random((200, table.inputs.size))))
    surrogates: tuple[Surrogate, ...] = ()
    while len(surrogates) < len(runs):
        done = len(surrogates)
        batch = runs[done : done + (components or _BATCH)]
        surrogates += tuple(execution.child(1, done).map(fit, batch, "Components"))
        errors = np.array([np.median(s.variance(points)) + s.nugget for s in surrogates])
        kept, left_out = np.split(reduction.variances, [len(surrogates)])
        unpredictable = errors[done:].min() > _UNPREDICTABLE
        enough = np.maximum(_SMALL_SHARE * (kept @ errors), _NEGLIGIBLE_SHARE * kept.sum())
        if unpredictable or left_out.sum() <= enough:
            break
    count = len(surrogates)
    loadings, truncation = reduction.loadings(count), reduction.truncation(count)
    outputs = replace(outputs, loadings=loadings, truncation=truncation)
    return LatentFit(
        outputs, surrogates, runs[:count], y, np.repeat(wild[:, None], outputs.size, 1)
    )


def _latent_runs(table: RunTable, outputs: OutputSpace, y: Floats) -> list[Runs]:
    z, latent = table.inputs.standardise(table.x), outputs.latent(y)
    return [
        Runs(table.inputs, z, np.array(column), float(scale), table.groups, table.stochastic)
        for column, scale in zip(latent.T, outputs.latent_scales, strict=True)
    ]


def _fit_component(
    options: FitOptions, method: Method, wild: Bools, runs: Runs, execution: Execution
) -> Surrogate:
    treatment = choice.Treatment(Transform.named(None, 1), wild)
    if options.varying_noise or (runs.stochastic and options.pools_replicates):
        noise = choose_noise(runs.subset(~wild), bool(options.varying_noise), execution)
        treatment = replace(treatment, noise=noise)
    return choice.fit_treated(runs, treatment, method, execution)
