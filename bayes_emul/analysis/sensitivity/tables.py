"""Moments, Sobol indices and Shapley effects, as tables with intervals."""

from itertools import combinations
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.analysis.sensitivity.assumptions import (
    dependence_notes,
    state_assumptions,
    unexplained_variance,
)
from bayes_emul.analysis.sensitivity.decomposition import Decomposition
from bayes_emul.analysis.sensitivity.estimators import Shares
from bayes_emul.data.errors import DataError
from bayes_emul.data.outputs import divide
from bayes_emul.emulators.results.fitted import FittedEmulator, Outputs
from bayes_emul.emulators.results.prediction import interval_levels
from bayes_emul.mcmc.running.execution import single_threaded_blas

_KNOWN_INDICES: WeakKeyDictionary[FittedEmulator, dict[tuple[Any, ...], Floats]] = (
    WeakKeyDictionary()
)
"""A table and its plots all ask for the same indices, which can take seconds."""


def moments(emulator: FittedEmulator, probability: float, outputs: Outputs) -> pd.DataFrame:
    """See `Emulator.moments`. The estimate is the posterior median."""
    levels, columns = [0.5, *interval_levels(probability)], _columns(emulator, outputs)
    decomposition = Decomposition(emulator, "none", np.random.default_rng(emulator.seed))
    with single_threaded_blas():
        blocks = [np.quantile(draws, levels, axis=0) for draws in decomposition.blocks(columns)]
    figures = np.concatenate(blocks, axis=-1)
    figures[:, 1] = np.maximum(figures[:, 1], 0.0)
    if not emulator.stochastic:
        # What the emulator cannot resolve may be the simulator's own fine structure.
        stretch = np.exp(-2 * emulator.outputs.mapping.log_slope(emulator.y))
        stretch = stretch.mean(axis=0, where=~emulator.set_aside)
        figures[2, 1] += (unexplained_variance(emulator) * stretch)[columns]
    rows = pd.Index(["mean", "variance"], name="moment")
    table = _table(emulator, columns, rows, ["estimate", "lower", "upper"], figures)
    return state_assumptions(table, emulator, columns)


def sobol(
    emulator: FittedEmulator, probability: float, outputs: Outputs, pairs: bool
) -> pd.DataFrame:
    """See `Emulator.sobol`. The estimate is the posterior mean."""
    columns, names = _columns(emulator, outputs), emulator.inputs.names
    if pairs and len(names) < 2:
        raise DataError("There is one input, so there are no pairs. Leave out pairs=True.")
    notes = dependence_notes(emulator.inputs, pairs)
    figures = _all_indices(emulator, probability, columns, "pairs" if pairs else "inputs")
    rows: pd.Index = pd.Index(names, name="input")
    if pairs:
        rows = pd.MultiIndex.from_tuples(combinations(names, 2), names=["input", "other"])
    else:
        first, total = np.split(figures, 2, axis=1)
        figures = np.concatenate([first if notes else np.minimum(first, total), total])
    kinds = ["second"] if pairs else ["first", "total"]
    headings = [kind + end for kind in kinds for end in ("", "_lower", "_upper")]
    table = _table(emulator, columns, rows, headings, figures)
    return state_assumptions(table, emulator, columns, notes)


def shapley(emulator: FittedEmulator, probability: float, outputs: Outputs) -> pd.DataFrame:
    """See `Emulator.shapley`. The estimate is the posterior mean."""
    columns = _columns(emulator, outputs)
    figures = _all_indices(emulator, probability, columns, "shapley")
    # Sampling error can leave an idle input just under 0, and raising it adds to the sum.
    figures = np.minimum(figures * divide(np.ones(len(columns)), figures[0].sum(axis=0)), 1.0)
    rows = pd.Index(emulator.inputs.names, name="input")
    table = _table(emulator, columns, rows, ["estimate", "lower", "upper"], figures)
    return state_assumptions(table, emulator, columns)


def _all_indices(
    emulator: FittedEmulator, probability: float, columns: list[int], shares: Shares
) -> Floats:
    levels, key = interval_levels(probability), (probability, shares, *columns)
    known = _KNOWN_INDICES.setdefault(emulator, {})
    if key not in known:
        decomposition = Decomposition(emulator, shares, np.random.default_rng(emulator.seed))
        with single_threaded_blas():
            blocks = [_indices(draws, levels) for draws in decomposition.blocks(columns)]
        known[key] = np.concatenate(blocks, axis=-1)
        known[key][..., emulator.outputs.constant[columns]] = np.nan
    return known[key].copy()


def _indices(draws: Floats, levels: Floats) -> Floats:
    """(3, shares, outputs): the estimate and the ends of an interval that holds it."""
    variance = draws[:, 1:2]
    shares = draws[:, 2:] / np.where(variance > 0, variance, np.inf)
    estimate, (lower, upper) = shares.mean(axis=0), np.quantile(shares, levels, axis=0)
    return np.clip([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)], 0.0, 1.0)


def _columns(emulator: FittedEmulator, outputs: Outputs) -> list[int]:
    if outputs is None:
        return list(range(emulator.outputs.size))
    chosen = [outputs] if isinstance(outputs, str | int | np.integer) else list(outputs)
    if not chosen:
        raise DataError("outputs= is empty. Name some, or leave it out for all.")
    return [emulator.outputs.index(output) for output in chosen]


def _table(
    emulator: FittedEmulator,
    columns: list[int],
    rows: pd.Index,
    headings: list[str],
    figures: Floats,
) -> pd.DataFrame:
    """From (headings, rows, outputs); the index starts with the output if there are several."""
    if len(columns) > 1:
        names = np.array(emulator.outputs.names, dtype=object)[columns]
        inner = [np.tile(rows.get_level_values(k), len(columns)) for k in range(rows.nlevels)]
        levels = [np.repeat(names, len(rows)), *inner]
        rows = pd.MultiIndex.from_arrays(levels, names=["output", *rows.names])
    return pd.DataFrame(figures.T.reshape(len(rows), -1), index=rows, columns=headings)
