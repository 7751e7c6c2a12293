"""Fitting a table of several fidelities, whose levels share their latent outputs."""

from dataclasses import replace

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.fidelity import CheaperRuns
from bayes_emul.data.gaps import fill_gaps
from bayes_emul.data.options import FitOptions
from bayes_emul.data.outputs import OutputSpace
from bayes_emul.data.reduction import MOST_SEPARATE_OUTPUTS
from bayes_emul.data.run_table import RunTable
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.methods.fidelities import UNLIKE, Levels
from bayes_emul.emulators.methods.latents import LatentFit, fit_latents
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.mcmc.running.execution import Execution


def fit_levels(
    table: RunTable,
    cheaper: CheaperRuns,
    method: Method,
    execution: Execution,
    options: FitOptions,
    components: int | None,
    is_curve: bool,
) -> tuple[LatentFit, Floats]:
    """The fit of the top level, and the `matching` of each level below it, for `lower_outputs`.

    Each level is first matched to the top's mean, and to its sd if they seem to differ in unit.
    """
    size, top = len(table.names), len(cheaper.values) - 1
    mapping = Transform.named("log" if options.transform == "log" else None, size)
    mapping = mapping.between(*options.limits(size))
    pooled, levels = pool_levels(table, cheaper)
    values = mapping.forward(pooled.y)
    means = np.array([np.nanmean(values[levels == level], axis=0) for level in range(top + 1)])
    sds = np.array([np.nanstd(values[levels == level], axis=0) for level in range(top + 1)])
    if is_curve or components is not None or size > MOST_SEPARATE_OUTPUTS:
        sds[:] = np.linalg.norm(sds, axis=1, keepdims=True)  # one factor keeps a curve's shape
    varies = (sds > 1e-14 * np.abs(means)) & (sds[-1] > 1e-14 * np.abs(means[-1]))
    factors = np.where(varies, sds, 1.0) / np.where(varies, sds[-1], 1.0)
    factors[(factors > 1 / UNLIKE) & (factors < UNLIKE)] = 1.0
    offsets = means - factors * means[-1]
    matched = fill_gaps((values - offsets[levels]) / factors[levels])
    pooled = replace(pooled, y=matched)
    fit = fit_latents(pooled, Levels(method, levels), execution, FitOptions(), components, is_curve)
    own = levels == top
    y = np.where(np.isnan(table.y), mapping.backward(matched[own]), table.y)
    outputs, runs = replace(fit.outputs, mapping=mapping), [each.subset(own) for each in fit.runs]
    matching = np.stack([offsets, factors], axis=1)[:-1]
    return LatentFit(outputs, fit.surrogates, runs, y, fit.wild[own]), matching


def pool_levels(table: RunTable, cheaper: CheaperRuns) -> tuple[RunTable, Ints]:
    """The top level's runs and then the cheaper ones as one table, and the level of each."""
    x, y = np.vstack([table.x, cheaper.x]), np.vstack([table.y, cheaper.y])
    groups = np.append(table.groups, cheaper.groups)
    levels = np.append(np.full(len(table.y), len(cheaper.values) - 1), cheaper.levels)
    return replace(table, x=x, y=y, groups=groups, rows=None, cheaper=None), levels


def lower_outputs(top: OutputSpace, matching: Floats) -> OutputSpace:
    """A cheaper level's outputs, whose modelled values are `offsets + factors` times the top's."""
    offsets, factors = matching
    scaled = {name: factors * getattr(top, name) for name in ("scales", "loadings", "truncation")}
    return replace(top, centre=offsets + factors * top.centre, **scaled)
