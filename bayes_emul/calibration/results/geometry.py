"""The shape of a cloud of draws: its separate modes, and the directions in which it is thin."""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints

_VALLEY = 0.04
"""Modes are separate where the density between them falls to this share of the lower peak."""
_LEAST_MASS, _NEIGHBOURS = 0.02, 20
_THIN = 0.03
"""An eigenvalue of the correlation matrix. For two parameters, that is a correlation of 0.97."""
_LOOSE = 0.25
"""A parameter that keeps this share of its prior's spread owes its interval to the prior."""
_MOST_COMBINATIONS, _LEAST_LOADING = 3, 0.2


class Combination(NamedTuple):
    """A sum or product of the parameters in `names`, as `text`, with its posterior mean and sd."""

    names: list[str]
    text: str
    mean: float
    sd: float


def separate_modes(draws: dict[str, Floats]) -> list[Ints]:
    """The draws in each mode, heaviest first, by cutting at valleys along one axis at a time."""
    if not draws:
        return [np.arange(0)]
    table = np.column_stack(list(draws.values()))
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    waiting, modes, least = (
        [np.arange(len(table))],
        [],
        max(_LEAST_MASS * len(table), 2 * _NEIGHBOURS),
    )
    while waiting:
        own = waiting.pop()
        centred = table[own] - table[own].mean(axis=0)
        axes = np.hstack([centred, centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T])
        depth, below = min((_valley(axis, least) for axis in axes.T), key=lambda each: each[0])
        if depth < _VALLEY:
            waiting += [own[below], own[~below]]
        else:
            modes.append(own)
    return sorted(modes, key=len, reverse=True)


def _valley(values: Floats, least: float) -> tuple[float, np.ndarray]:
    """Find the deepest valley of the density that has `least` draws on each side.

    The result is its density as a share of the lower peak's, and which draws lie below it.
    """
    # A chain that stays put repeats its draw, which says nothing of the density.
    distinct, counts = np.unique(values, return_counts=True)
    reach = max(_NEIGHBOURS, len(distinct) // 100)
    if len(distinct) < 4 * reach:
        return 1.0, values < 0
    density = 1 / (distinct[reach:] - distinct[:-reach])
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    mass = np.cumsum(counts)[reach // 2 :][: len(density)]
    depths = np.where((mass >= least) & (mass <= len(values) - least), density / peaks, 1.0)
    window = distinct[(k := int(depths.argmin())) : k + reach + 1]
    return float(depths[k]), values <= window[np.diff(window).argmax()]


def combinations(draws: dict[str, Floats], prior: dict[str, Floats]) -> list[Combination]:
    """Sums, or products of powers, that are fixed although their parameters are not."""
    names = [name for name, own in draws.items() if _spread(own) > _LOOSE * _spread(prior[name])]
    found: list[tuple[float, Combination]] = []
    for log in (False, True):
        usable = [name for name in names if not log or draws[name].min() > 0]
        if len(usable) > 1 and len(draws[usable[0]]) > 20 * len(usable):
            table = np.column_stack([draws[name] for name in usable])
            table = np.log(table) if log else table
            sizes, axes = np.linalg.eigh(np.corrcoef(table.T))
            # A constraint or a joint prior may tie the parameters before any data do.
            before = np.column_stack([prior[name] for name in usable])
            before = np.log(np.maximum(before, 1e-300)) if log else before
            for size, axis in zip(sizes[sizes < _THIN], axes.T, strict=False):
                weights = axis / table.std(axis=0)
                if (table @ weights).std() < 0.5 * (before @ weights).std():
                    kept = np.abs(axis) > _LEAST_LOADING * np.abs(axis).max()
                    own = [name for name, flag in zip(usable, kept, strict=True) if flag]
                    # A sum is easier to read, so a product must be clearly thinner.
                    found.append(
                        (size * (1 + log), _written(own, table[:, kept], weights[kept], log))
                    )
    best: dict[frozenset[str], Combination] = {}
    for _, each in sorted(found, key=lambda pair: pair[0]):
        if not any(set(each.names) >= names for names in best):
            best[frozenset(each.names)] = each
    return list(best.values())[:_MOST_COMBINATIONS]


def _written(names: list[str], table: Floats, weights: Floats, log: bool) -> Combination:
    rounded = [float(f"{weight:.2g}") for weight in weights / weights[0]]
    value = np.exp(table @ rounded) if log else table @ rounded
    text = names[0]
    for name, weight in zip(names[1:], rounded[1:], strict=True):
        size = abs(weight)
        if log:
            text += f" {'*' if weight > 0 else '/'} {name}" + f"^{size:g}" * (size != 1)
        else:
            text += f" {'+' if weight > 0 else '-'} " + f"{size:g} " * (size != 1) + name
    return Combination(names, text, float(value.mean()), float(value.std()))


def _spread(draws: Floats) -> float:
    return float(np.diff(np.quantile(draws, [0.1, 0.9]))[0]) if len(draws) else np.inf
