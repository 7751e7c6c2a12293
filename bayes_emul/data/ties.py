"""Floors and ceilings: the least or greatest value of an output, where many runs tie at it."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.folds import find_repeats
from bayes_emul.data.inputs import InputSpace

FEWEST_TIES = 3


def find_limits(inputs: InputSpace, x: Floats, y: Floats, shared: bool) -> Floats:
    """(2, outputs) the floor and ceiling at which runs pile up, or infinite where they do not.

    If the outputs are `shared` points of a curve, a limit of them all holds for each.
    """
    # On a face of the design, as at time 0, an output can be constant without being held there.
    ranged = inputs.continuous & (inputs.distinct > 2)
    inner = ((x > x.min(axis=0)) & (x < x.max(axis=0)))[:, ranged].all(axis=1)
    settings = find_repeats(inputs.standardise(x))
    limits = np.repeat([[-np.inf], [np.inf]], y.shape[1], axis=1)
    least, most = np.nanmin(y, axis=0), np.nanmax(y, axis=0)
    for limit, ends, overall in zip(limits, (least, most), (np.min, np.max), strict=True):
        for j in np.flatnonzero((np.sum(y[inner] == ends, axis=0) >= FEWEST_TIES) & (least < most)):
            tied, between = y[:, j] == ends[j], (least[j] < y[:, j]) & (y[:, j] < most[j])
            others = np.unique(y[between, j], return_counts=True)[1]
            # Rounded outputs tie everywhere, but zero is a limit for counts however they tie.
            piled = ends[j] == 0 or tied.sum() > 2 * others.max(initial=0)
            if piled and len(np.unique(settings[tied & inner])) >= FEWEST_TIES:
                limit[j] = ends[j]
        if shared and overall(ends) in limit:
            limit[np.isinf(limit)] = overall(ends)
    return limits
