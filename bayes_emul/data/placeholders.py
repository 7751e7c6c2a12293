"""Placeholders: numbers, such as -999 or 1e20, that are written for a run that failed."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.columns import describe_rows, shortened
from bayes_emul.data.errors import DataError
from bayes_emul.data.reduction import MOST_SEPARATE_OUTPUTS
from bayes_emul.data.ties import FEWEST_TIES

_FEWEST_OTHERS = 5  # distinct values; fewer are the levels of a step, not a range
_CODE = re.compile(r"-1|-9|-?99+(\.9+)?")
_HUGE, _HUGE_GAP, _MOST_FILL_VALUES = 1e9, 1e4, 3
_SINGLE_PRECISION, _ROUNDED_FILL = 1e-6, 1e-3  # 9.97e36 is how people write netCDF's 9.96921e36


def read_placeholders(y: Floats, failed: Any, rows: pd.Index) -> tuple[Bools, tuple[str, ...]]:
    """Which values mark a failure, and a note if the user did not say so."""
    if (stated := stated_placeholders(failed)) is not None:
        return _among(y, stated), ()
    if not (found := _find_placeholders(y)).any():
        return found, ()
    codes = shortened([f"{code:g}" for code in np.unique(y[found])], 3)
    note = (
        f"The output {codes} in {describe_rows(rows[np.flatnonzero(found.any(axis=1))])} was "
        "taken as a placeholder for a failed run, and not fitted. Name your placeholders in "
        "failed= to confirm that, or give failed=[] if there are none."
    )
    return found, (note,)


def describe_plateau(y: Floats, names: Sequence[str], settings: Ints) -> list[str]:
    """A remark on a value that many runs share, far from the rest.

    It could be a placeholder, but one that is no customary code is likelier a step, and is fitted.
    """
    once = np.unique(settings, return_index=True)[1]  # replicates make no plateau
    for name, column in zip(names[:MOST_SEPARATE_OUTPUTS], y.T, strict=False):
        if (value := _lone_plateau(column[once][~np.isnan(column[once])])) is not None:
            return [
                f"{name} is exactly {value:g} in {np.sum(column == value):,} runs, far from the "
                f"rest. That was fitted as a step; if those runs failed, give failed={value:g}."
            ]
    return []


def stated_placeholders(failed: Any) -> tuple[float, ...] | None:
    """The numbers that `failed=` names, or None if it was left out."""
    if failed is None:
        return None
    values = list(failed) if isinstance(failed, list | tuple | set | np.ndarray) else [failed]
    if any(isinstance(value, bool) or not isinstance(value, Real) for value in values):
        raise DataError(
            f"failed is {failed!r}. Give the number that marks a failed run, or a list of them."
        )
    return tuple(map(float, values))


def _among(y: Floats, placeholders: tuple[float, ...]) -> Bools:
    found = np.zeros(y.shape, dtype=bool)
    for value in placeholders:
        tolerance = _ROUNDED_FILL if abs(value) > 1e30 else _SINGLE_PRECISION
        found |= np.isclose(y, value, rtol=tolerance, atol=0.0, equal_nan=True)
    return found


def _find_placeholders(y: Floats) -> Bools:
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


def _lone_plateau(values: Floats) -> float | None:
    """The least or greatest value, if many runs give it, further from the rest than they range."""
    distinct, counts = np.unique(values, return_counts=True)
    for end, beside, far in ((0, 1, -1), (-1, -2, 0)) if len(distinct) > _FEWEST_OTHERS else ():
        apart = abs(distinct[end] - distinct[beside]) > abs(distinct[beside] - distinct[far])
        if apart and counts[end] >= FEWEST_TIES:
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
