"""Which columns of the runs plainly depend on each other."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc, ndtri, xlogy

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.laws.from_values import has_levels

_MOST_ROWS = 5_000
_FALSE_ALARM_RATE = 1e-3
"""How often a table of independent columns is taken for dependent, by each family of tests."""
_NOTABLE_CORRELATION = 0.2
"""Less than this hardly changes a result, and is not worth the loss of exact Sobol indices."""
_FEWEST_ROWS = 8


def dependent_groups(x: Floats, categorical: Bools | None = None) -> list[Ints]:
    """Sets of two or more columns of the distinct runs `x`, each independent of all the rest.

    Columns of levels are compared with each other, and so are continuous ones.
    """
    x = x[np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS]]
    varying = (np.ptp(x, axis=0) > 0) & (len(x) >= _FEWEST_ROWS)
    levelled = np.array([has_levels(column) for column in x.T], dtype=bool)
    if categorical is not None:
        levelled |= categorical
    groups = []
    for kind, ties in ((levelled, _tied_levels), (~levelled, _tied_ranks)):
        if len(columns := np.flatnonzero(kind & varying)) > 1:
            count, group_of = connected_components(ties(x[:, columns]), directed=False)
            groups += [columns[group_of == group] for group in range(count)]
    return [group for group in groups if len(group) > 1]


def _tied_ranks(x: Floats) -> Bools:
    """The pairs whose ranks show a slope, a bend or a common spread, or a slope given the rest."""
    size = x.shape[1]
    ranks = _unit(pd.DataFrame(x).rank().to_numpy())
    both = np.hstack([ranks, _unit(ranks**2)])
    distinct = np.array([len(np.unique(column)) for column in x.T])
    # Rows that share a run's values are not further evidence.
    spare = np.minimum.outer(distinct, distinct) - 3
    score = -ndtri(_FALSE_ALARM_RATE / (5 * size * (size - 1)))

    def plain(correlations: Floats, spare: Ints) -> Bools:
        by_chance = np.tanh(score / np.sqrt(np.maximum(spare, 1e-9)))
        return np.abs(correlations) > np.maximum(by_chance, _NOTABLE_CORRELATION)

    tied = plain(np.abs(both.T @ both).reshape(2, size, 2, size).max(axis=(0, 2)), spare)
    if distinct.min() > 2 * size:
        precision = np.linalg.inv(ranks.T @ ranks + 1e-9 * np.eye(size))
        scales = np.sqrt(precision.diagonal())
        tied |= plain(precision / np.outer(scales, scales), spare - size + 2)
    return tied


def _tied_levels(x: Floats) -> Bools:
    """The pairs whose table of counts fails the G test, with a notable mutual information."""
    count, size = x.shape
    codes = [np.unique(column, return_inverse=True)[1] for column in x.T]
    widths = np.array([own.max() + 1 for own in codes])
    starts = np.cumsum(widths) - widths
    present = np.hstack([np.eye(width)[own] for width, own in zip(widths, codes, strict=True)])
    counts, totals = present.T @ present, present.sum(axis=0)

    def by_pair(cells: Floats) -> Floats:
        return np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)

    expected = np.outer(totals, totals) / count
    statistics = 2 * by_pair(xlogy(counts, counts / expected))
    freedom = np.outer(widths - 1, widths - 1)
    # Williams's correction, without which sparse tables fail too often.
    rarity = count * np.add.reduceat(1 / totals, starts) - 1
    corrected = statistics / (1 + np.outer(rarity, rarity) / (6 * count * freedom))
    unlikely = chdtrc(freedom, np.maximum(corrected, 0)) < _FALSE_ALARM_RATE / (size * (size - 1))
    cells = by_pair((counts > 0).astype(float))
    determined = (cells == np.maximum.outer(widths, widths)) & (count >= 3 * cells)
    # Two columns of two levels agree by chance once in 2^(rows - 1) tables.
    determined &= (count - cells) * np.log(2) > np.log(size**2 / _FALSE_ALARM_RATE)
    return determined | (unlikely & (statistics / count > _NOTABLE_CORRELATION**2))


def _unit(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)


def among_runs(z: Floats, points: Floats, rng: np.random.Generator) -> Floats:
    """`points`, with each set of dependent columns moved between two neighbouring runs `z`."""
    from scipy.spatial import KDTree

    moved = points.copy()
    for group in dependent_groups(z):
        runs = z[:, group]
        starts = runs[rng.integers(len(runs), size=len(points))]
        ends = runs[KDTree(runs).query(starts, k=2)[1][:, 1]]
        moved[:, group] = starts + rng.random((len(points), 1)) * (ends - starts)
    return moved
