"""Values that many runs share, or that stand apart: floors, ceilings and placeholders."""

import re
from numbers import Real
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.folds import find_repeats
from bayes_emul.data.inputs import InputSpace

_FEWEST_TIES = 3
_FEWEST_OTHERS = 5  # distinct values; fewer are the levels of a step, not a range
_CODE = re.compile(r"-1|-9|-?99+(\.9+)?")
_HUGE, _HUGE_GAP, _MOST_FILL_VALUES = 1e9, 1e4, 3
_SINGLE_PRECISION, _ROUNDED_FILL = 1e-6, 1e-3  # 9.97e36 is how people write netCDF's 9.96921e36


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
        for j in np.flatnonzero(
            (np.sum(y[inner] == ends, axis=0) >= _FEWEST_TIES) & (least < most)
        ):
            tied, between = y[:, j] == ends[j], (least[j] < y[:, j]) & (y[:, j] < most[j])
            others = np.unique(y[between, j], return_counts=True)[1]
            # Rounded outputs tie everywhere, but zero is a limit for counts however they tie.
            piled = ends[j] == 0 or tied.sum() > 2 * others.max(initial=0)
            if piled and len(np.unique(settings[tied & inner])) >= _FEWEST_TIES:
                limit[j] = ends[j]
        if shared and overall(ends) in limit:
            limit[np.isinf(limit)] = overall(ends)
    return limits


def stated_placeholders(failed: Any, y: Floats) -> Bools:
    """Which of the values `y` are among those that `failed=` names."""
    values = list(failed) if isinstance(failed, list | tuple | set | np.ndarray) else [failed]
    if any(isinstance(value, bool) or not isinstance(value, Real) for value in values):
        raise DataError(
            f"failed is {failed!r}. Give the number that marks a failed run, or a list of them."
        )
    found = np.zeros(y.shape, dtype=bool)
    for value in map(float, values):
        tolerance = _ROUNDED_FILL if abs(value) > 1e30 else _SINGLE_PRECISION
        found |= np.isclose(y, value, rtol=tolerance, atol=0.0, equal_nan=True)
    return found


def find_placeholders(y: Floats) -> Bools:
    """Which of the values (runs, outputs) are codes for failure, such as -1, -999 or 1e20."""
    found = np.zeros(y.shape, dtype=bool)
    for j, column in enumerate(y.T):
        usable = np.isfinite(column)
        usable[usable] = ~_fill_values(column[usable])
        while usable.any() and (code := _code(column[usable])) is not None:
            usable &= column != code
        found[:, j] = np.isfinite(column) & ~usable
    # A run that failed in one output holds the same code in another, even if it is in range there.
    return found | (found.any(axis=1, keepdims=True) & np.isin(y, y[found]))


def lone_plateau(values: Floats) -> float | None:
    """The least or greatest value, if many runs give it, further from the rest than they range."""
    distinct, counts = np.unique(values, return_counts=True)
    for end, beside, far in ((0, 1, -1), (-1, -2, 0)) if len(distinct) > _FEWEST_OTHERS else ():
        apart = abs(distinct[end] - distinct[beside]) > abs(distinct[beside] - distinct[far])
        if apart and counts[end] >= _FEWEST_TIES:
            return float(distinct[end])
    return None


def _fill_values(values: Floats) -> Bools:
    """The few huge values that lie further above the rest than the rest's own decades reach."""
    sizes = np.abs(values)
    if len(sizes) and sizes.max() >= _HUGE:
        distinct = np.unique(sizes[sizes > 0])
        for first in range(max(len(distinct) - _MOST_FILL_VALUES, _FEWEST_OTHERS), len(distinct)):
            top, middle = distinct[first - 1], distinct[first // 2]
            if distinct[first] >= _HUGE and distinct[first] / top > _HUGE_GAP * (top / middle):
                return sizes > top
    return np.zeros(len(values), dtype=bool)


def _code(values: Floats) -> float | None:
    """The least or greatest value, if it is a customary code that stands apart from the rest."""
    for end in (float(values.min()), float(values.max())):
        if not _CODE.fullmatch(np.format_float_positional(end, 6, False, False, "-")):
            continue
        rest = np.unique(values[values != end])
        if len(rest) < _FEWEST_OTHERS:
            continue
        repeated = np.sum(values == end) > 1 and (rest != rest.round()).any()
        wrong_sign = end < 0 <= rest[0] and (repeated or end < -9)
        if wrong_sign or np.abs(rest - end).min() > np.ptp(rest):
            return end
    return None
