"""Which rows belong together, and cross-validation folds that keep them together."""

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints

_FEWEST_RUNS = 5  # fewer groups than this are levels of a factor, not runs
_SAME_SETTING = 1e-8  # in standard deviations of an input


def assign_folds(groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """(n,) fold of each row, from 0 to min(count, groups) - 1, with each group in one fold."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = rng.permutation(len(sizes))
    largest_first = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    fold_of = np.empty(len(sizes), dtype=np.int64)
    fold_of[largest_first] = np.arange(len(sizes)) % count
    return fold_of[group_of]


def find_repeats(z: Floats) -> Ints:
    """(n,) labels shared by rows whose standardised inputs are equal, or all but equal."""
    # Along a generic direction, near-equal rows are neighbours.
    direction = np.random.default_rng(0).uniform(1.0, 2.0, z.shape[1])
    order = np.argsort(z @ direction, kind="stable")
    apart = np.zeros(len(z) - 1, dtype=bool)
    for column in z.T:
        apart |= np.abs(np.diff(column[order])) > _SAME_SETTING
    labels = np.empty(len(z), dtype=np.int64)
    labels[order] = np.concatenate([[0], np.cumsum(apart)])
    return _labels(labels)


def find_groups(x: Floats, categorical: Bools | None = None) -> Ints:
    """(n,) labels shared by the rows that seem to come from one run of the simulator.

    A run that reports at several times or places gives rows that differ in that input alone.
    Otherwise only rows with identical inputs share a label.
    """
    swept = find_swept_inputs(x, categorical)
    return _labels(_hashes(x)[:, ~swept].sum(axis=1))


def find_swept_inputs(x: Floats, categorical: Bools | None = None) -> Bools:
    """(d,) the inputs that vary within a run, such as time.

    The other inputs must form a scattered design. In a grid, or a table of one continuous input
    beside a few factors, rows also differ in one input only, yet each is a run of its own.
    """
    hashes = _hashes(x)
    whole = hashes.sum(axis=1)
    settings = _distinct(whole)
    values = np.array([_distinct(column) for column in hashes.T])
    swept = np.array([_distinct(whole - column) <= 0.75 * settings for column in hashes.T])
    if swept[values > 1].all():
        swept &= [not _irregular(column) for column in x.T]
    runs = _distinct(hashes[:, ~swept].sum(axis=1))
    scattered = ~swept & (values >= max(runs / 2, _FEWEST_RUNS))
    if categorical is not None:
        scattered &= ~categorical
    steps_are_shared = (values[swept] <= settings / 2).all()
    return swept & (scattered.sum() >= (1 if steps_are_shared else 2))


def _hashes(x: Floats) -> np.ndarray:
    """(n, d) hashes whose sum over any columns identifies a row's values in those columns."""
    salts = pd.util.hash_array(np.arange(1, x.shape[1] + 1)) | 1
    hashes = np.empty(x.shape, dtype=np.uint64, order="F")
    for j in range(x.shape[1]):
        hashes[:, j] = pd.util.hash_array(x[:, j] + 0.0) * salts[j]  # adding 0 turns -0 into 0
    return hashes


def _irregular(column: Floats) -> bool:
    """Whether the distinct values look drawn at random; a grid's gaps change gradually."""
    gaps = np.diff(np.unique(column))
    return len(gaps) >= 7 and bool(np.median(np.abs(np.diff(np.log(gaps), 2))) > 0.7)


def _labels(keys: np.ndarray) -> Ints:
    return pd.factorize(keys)[0].astype(np.int64)


def _distinct(keys: np.ndarray) -> int:
    return len(pd.unique(keys))
