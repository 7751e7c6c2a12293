"""The laws that inputs take from their runs when none is stated."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.dependence import dependent_groups
from bayes_emul.data.derived import compositions
from bayes_emul.data.folds import find_swept_inputs
from bayes_emul.data.laws import Categorical, Distribution, JointLaw
from bayes_emul.data.laws.from_rows import combinations_of, joint_law_of
from bayes_emul.data.laws.from_values import (
    continuous_law,
    has_levels,
    is_constant,
    level_probabilities,
)
from bayes_emul.data.limits import MAX_JOINT_INPUTS

_FEWEST_STEPS = 4
"""Fewer evenly spaced values than this may well be the only ones possible."""


def infer_laws(
    x: Floats, known: Sequence[Distribution | None], declared: Bools
) -> tuple[tuple[Distribution, ...], dict[tuple[int, ...], JointLaw]]:
    """Every input's law, and the joint laws by their columns, as `InputSpace` holds them.

    `known` has the stated laws, and the levels of each column of text.
    """
    laws = list(known)
    categorical = np.array([isinstance(law, Categorical) for law in laws])
    joints: dict[tuple[int, ...], JointLaw] = {}
    swept = find_swept_inputs(x, categorical) if not declared.all() else declared
    # A run counts once, however many replicates or times it has.
    runs = x[~pd.DataFrame(x[:, ~swept]).duplicated().to_numpy()] if (~swept).any() else x
    for j in np.flatnonzero(~declared).tolist():
        values, law = x[:, j] if swept[j] or _are_codes(x[:, j]) else runs[:, j], laws[j]
        if isinstance(law, Categorical):
            shares = level_probabilities(np.bincount(values.astype(np.int64)))
            laws[j] = Categorical(law.levels, shares.tolist() if np.ptp(shares) else None)
            continue
        laws[j] = continuous_law(values, len(laws))
        if has_levels(values) and not is_constant(values) and not _is_grid(values):
            joints[j,] = combinations_of(values[:, None])
    for group in _dependent_sets(runs, np.flatnonzero(~declared & ~swept), categorical):
        joint = joints[tuple(group.tolist())] = joint_law_of(runs[:, group], categorical[group])
        for j, margin in zip(group.tolist(), joint.margins, strict=True):
            joints.pop((j,), None)
            laws[j] = laws[j] if margin.discrete else margin
    return tuple(law for law in laws if law is not None), joints


def _dependent_sets(runs: Floats, free: Ints, categorical: Bools) -> list[Ints]:
    """The sets of dependent inputs among the `free` ones: parts of a whole, and then any others."""
    free = free[[not is_constant(runs[:, j]) for j in free]]
    if len(free) < 2:
        return []
    numeric = free[~categorical[free]]
    wholes = [numeric[group] for group in compositions(runs[:, numeric])]
    rest = np.array([j for j in free if not any(j in group for group in wholes)], dtype=np.int64)
    others = [rest[group] for group in dependent_groups(runs[:, rest], categorical[rest])]
    return [group for group in (*wholes, *others) if len(group) <= MAX_JOINT_INPUTS]


def _are_codes(values: Floats) -> bool:
    """Whether the values repeat a few consecutive whole numbers."""
    steps = np.diff(np.unique(values)) if has_levels(values) else np.zeros(1)
    return bool(values[0] % 1 == 0 and np.all(steps == 1))


def _is_grid(values: Floats) -> bool:
    """Whether the levels are equal steps through a range, as of a continuous quantity."""
    levels, counts = np.unique(values, return_counts=True)
    steps = np.diff(levels)
    even = len(levels) >= _FEWEST_STEPS and np.ptp(steps) <= 0.05 * steps.mean()
    return bool(even and np.any(levels % 1) and np.ptp(level_probabilities(counts)) == 0)
