"""Main effects: the output's mean when one input is held at a value."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.analysis.sensitivity.assumptions import state_assumptions
from bayes_emul.analysis.sensitivity.integration import (
    Functions,
    Values,
    integrate,
    member_draws,
    transformed_functions,
    values_at,
)
from bayes_emul.analysis.sensitivity.sampling import Sample
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Finite, named_in
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.emulators.results.prediction import interval_levels
from bayes_emul.mcmc.running.execution import single_threaded_blas

_DRAWS = 400
_GRID_POINTS = 25

Grids = dict[int, Floats]
"""The values at which each chosen input is held, in the user's units."""


def main_effects(
    emulator: FittedEmulator, probability: float, output: str | int, inputs: Sequence[str] | None
) -> pd.DataFrame:
    """See `Emulator.main_effects`."""
    space, column = emulator.inputs, emulator.outputs.index(output)
    levels = [0.5, *interval_levels(probability)]
    grids = {j: _grid(space, j) for j in _positions(space, inputs)}
    with single_threaded_blas():
        figures = np.quantile(_effect_draws(emulator, column, grids), levels, axis=0)
    rows = [(space.names[j], v) for j, grid in grids.items() for v in space.decode_column(j, grid)]
    table = pd.DataFrame(rows, columns=["input", "value"])
    table[["estimate", "lower", "upper"]] = figures.T
    return state_assumptions(table, emulator, [column])


def _effect_draws(emulator: FittedEmulator, column: int, grids: Grids) -> Floats:
    """(draws, all grid points), in the user's units."""
    outputs, rng = emulator.outputs, np.random.default_rng(emulator.seed)
    space, size = emulator.inputs, sum(map(len, grids.values()))
    exact = None if space.joints else partial(_exact, space, grids)

    def sampled(functions: Functions, count: int) -> Floats:
        statistic, hybrids = partial(_held_means, space, grids), not space.dependent
        return integrate(
            statistic, functions, emulator, count, rng, per_input=_GRID_POINTS, hybrids=hybrids
        )

    if not outputs.mapping.linear[column] and not outputs.constant[column]:
        return sampled(transformed_functions(emulator, [column], rng), _DRAWS)
    draws = np.full((_DRAWS, size), outputs.backward(outputs.centre)[column])
    for loading, surrogate in zip(outputs.loadings[:, column], emulator.surrogates, strict=True):
        if loading:
            draws += loading * member_draws(surrogate, exact, sampled, _DRAWS, rng)
    return draws


def _exact(
    space: InputSpace, grids: Grids, member: Any, terms: Terms, coefficients: Floats
) -> Floats:
    """Terms that hold any other input average to zero."""
    effects = []
    for j, grid in grids.items():
        alone = np.count_nonzero(terms, axis=1) == (terms[:, j] > 0)
        z = np.zeros((len(grid), terms.shape[1]))
        z[:, j] = space.standardise_column(j, grid)
        effects.append(coefficients[:, alone] @ member.basis.columns(z, terms[alone]))
    return np.hstack(effects)


def _held_means(
    space: InputSpace, grids: Grids, functions: Values, used: Ints, sample: Sample
) -> Floats:
    """The means (draws, all grid points) over the sample, given one input at a time."""
    z, tied = sample.a, space.positions(named_in(sample.space.dependent))
    overall = functions(z, z, used[:0])[0].mean(axis=-1)
    means = {j: np.repeat(overall, len(grid), axis=1) for j, grid in grids.items()}
    free = {j: space.standardise_column(j, grids[j]) for j in used if j in grids and j not in tied}
    for step in range(max(map(len, free.values()), default=0)):
        varied = np.array([j for j, grid in free.items() if step < len(grid)], dtype=np.int64)
        held = z.copy()
        held[:, varied] = [free[j][step] for j in varied]
        for j, values in zip(varied, functions(z, held, varied)[1:], strict=True):
            means[j][:, step] = values[:, 0].mean(axis=-1)
    for k, j in enumerate(sample.varied):
        if j in tied and j in grids:
            points = sample.at(k, grids[j])
            means[j] = values_at(functions, points)[:, :, 0].mean(axis=-1).T
    return np.hstack(list(means.values()))


def _positions(space: InputSpace, names: Sequence[str] | None) -> list[int]:
    chosen = [names] if isinstance(names, str) else list(names or space.names)
    for name in set(chosen) - set(space.names):
        raise DataError(f"There is no input {name!r}. {suggest(name, space.names)}")
    return [space.names.index(name) for name in chosen]


def _grid(space: InputSpace, j: int) -> Floats:
    law = space.margin(j)
    if space.categorical[j] or (isinstance(law, Finite) and len(law.values) <= _GRID_POINTS):
        return law.nodes()[0]
    return np.unique(law.ppf(np.linspace(0.005, 0.995, _GRID_POINTS)))
