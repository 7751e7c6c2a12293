"""Columns of the runs that follow exactly from other columns, as a unit's conversion does."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.columns import describe_rows, numbers
from bayes_emul.data.dependence import dependent_groups
from bayes_emul.data.errors import ExtrapolationWarning, warn
from bayes_emul.data.laws.from_rows import common_total
from bayes_emul.data.laws.from_values import is_constant

_MOST_ROWS = 2_000
_SPARE_ROWS = 5
_MOST_RESIDUAL = 0.05
"""In sds of a column. However coarsely a table is rounded, more than this is no exact relation."""
_ROUNDING_SLACK = 1.5
_TYPING_ERROR = 0.01
"""In sds of a column: how far a new point's value may be from what follows, if typed by hand."""


@dataclass(frozen=True, eq=False)
class Derived:
    """The column `names[0]`, which follows from the other `names`.

    `weights` times the columns, of which those in `logged` are logarithms, add up to `total`.
    """

    names: tuple[str, ...]
    logged: Bools
    weights: Floats
    total: float
    tolerance: float

    def check(self, frame: pd.DataFrame, what: str) -> None:
        """Warn if the table gives the column values that do not follow, since they are not used."""
        if self.names[0] not in frame.columns:
            return
        values = np.column_stack([numbers(frame[name], what) for name in self.names])
        with np.errstate(all="ignore"):
            misses = np.abs(_with_logs(values, self.logged) @ self.weights - self.total)
        if (wrong := ~(misses <= self.tolerance) & ~np.isnan(values[:, 0])).any():
            warn(
                f"Column {self.names[0]!r} of {what} is not used. It follows from "
                f"{', '.join(map(repr, self.names[1:]))} in every run, but does not in "
                f"{describe_rows(frame.index[wrong])}. Add runs in which it varies by itself.",
                ExtrapolationWarning,
            )


def find_derived(frame: pd.DataFrame, stated: Collection[str]) -> list[Derived]:
    """The columns to leave out. One with a stated law stays, and so do the parts of a whole."""
    numeric = frame.select_dtypes("number", ["timedelta", "complex"]).astype(float)
    numeric = numeric.replace([-np.inf, np.inf], np.nan).dropna(axis="columns")
    names = [str(name) for name, column in numeric.items() if not is_constant(column.to_numpy())]
    if len(names) < 2 or set(names) <= set(stated):
        return []
    x = numeric[names].drop_duplicates().to_numpy()
    some = x[np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS]]
    spent = {j for group in compositions(some) for j in group}
    found: dict[int, Derived] = {}
    sources: set[int] = set()
    for logs in product((False, True), repeat=2):
        left = np.array([j for j in range(len(names)) if j not in spent | found.keys()], dtype=int)
        for related, logged in _relations(some[:, left], *logs):
            related = left[related]
            if found.keys() & set(related):
                continue
            # Of a, b and a + b, only the last leaves independent inputs behind.
            k = _most_dependent(
                _with_logs(some[:, related], logged),
                [k for k, j in enumerate(related) if names[j] not in stated and j not in sources],
            )
            if k is None or dependent_groups(some[:, np.delete(related, k)]):
                continue
            order = [k, *np.delete(np.arange(len(related)), k)]
            own = related[order].tolist()
            if relation := _exact(x[:, own], logged[order], tuple(names[j] for j in own)):
                found[own[0]] = relation
                sources.update(own[1:])
    return [found[j] for j in sorted(found)]


def compositions(x: Floats) -> list[Ints]:
    """Sets of three or more columns that add up to a constant, as fractions do."""
    usable = np.flatnonzero((x.min(axis=0) >= 0) & (np.ptp(x, axis=0) > 0))
    found: list[Ints] = []
    for related, _ in _relations(x[:_MOST_ROWS, usable], False, False):
        group = usable[related]
        apart = not any(np.isin(group, other).any() for other in found)
        if len(group) > 2 and apart and common_total(x[:, group]):
            found.append(group)
    return found


def _relations(x: Floats, log_last: bool, log_earlier: bool) -> Iterator[tuple[Ints, Bools]]:
    """Columns of which the last is all but linear in the earlier, and which are logarithms."""
    positive = x.min(axis=0, initial=np.inf) > 0
    if x.shape[1] < 2 or ((log_last or log_earlier) and not positive.any()):
        return
    targets, features = (_unit(_with_logs(x, positive & logs)) for logs in (log_last, log_earlier))
    kept: list[int] = []
    axes = np.empty((min(x.shape), len(x)))
    for j, (target, feature) in enumerate(zip(targets.T, features.T, strict=True)):
        known = axes[: len(kept)]
        miss = np.linalg.norm(target - (known @ target) @ known)
        if miss < _MOST_RESIDUAL:
            directions, triangle = np.linalg.qr(features[:, kept])
            inverse = np.linalg.inv(triangle)
            losses = np.abs(inverse @ (target @ directions)) / np.linalg.norm(inverse, axis=1)
            # A column belongs if it explains clearly more than a random one would.
            by_chance = 6 * miss / np.sqrt(len(x) - len(kept) - 1) + 1e-7
            if len(related := np.append(np.array(kept)[losses > by_chance], j)) > 1:
                logs = np.append(np.full(len(related) - 1, log_earlier), log_last)
                yield related, logs & positive[related]
            continue
        fresh = feature - (known @ feature) @ known
        if len(kept) + _SPARE_ROWS < len(x) - 1 and np.linalg.norm(fresh) > 1e-6:
            axes[len(kept)] = fresh / np.linalg.norm(fresh)
            kept.append(j)


def _most_dependent(x: Floats, candidates: list[int]) -> int | None:
    """The candidate without which the columns are least correlated; of equals, the last."""
    unit = _unit(x)
    rests = (np.delete(unit, k, axis=1) for k in candidates)
    volumes = [round(np.linalg.det(rest.T @ rest), 9) for rest in rests]
    return max(zip(volumes, candidates, strict=True))[1] if candidates else None


def _exact(x: Floats, logged: Bools, names: tuple[str, ...]) -> Derived | None:
    """The first column's relation to the rest, if only their rounding keeps it from holding."""
    values = _with_logs(x, logged)
    centred, sds = values - values.mean(axis=0), values.std(axis=0)
    weights = np.append(1.0, -np.linalg.lstsq(centred[:, 1:] / sds[1:], centred[:, 0])[0] / sds[1:])
    misses = centred @ weights
    steps = np.column_stack([_resolution(column) for column in x.T]) / np.where(logged, x, 1.0)
    rounding = np.sqrt(np.mean(steps**2 @ weights**2) / 12) + 1e-9 * sds[0]
    # So few distinct rows lie on some plane whatever they are.
    by_chance = len(np.unique(x[:_MOST_ROWS], axis=0)) <= len(names)
    if by_chance or misses.std() > min(_ROUNDING_SLACK * rounding, _MOST_RESIDUAL * sds[0]):
        return None
    tolerance = float(3 * np.abs(misses).max() + _TYPING_ERROR * sds[0])
    return Derived(names, logged, weights, float(values.mean(axis=0) @ weights), tolerance)


def _resolution(values: Floats) -> Floats:
    """The step to which each value was rounded, in decimals, digits or single precision."""
    sizes = np.abs(values)
    if np.all(values == np.round(values)):
        return 1e-15 * sizes  # Whole numbers are more often counts than rounded.
    leading = 10.0 ** np.floor(np.log10(np.where(sizes > 0, sizes, sizes.max())))
    with np.errstate(over="ignore"):
        steps = sizes * (2.0**-23 if np.all(values.astype(np.float32) == values) else 1e-15)
    for unit in (np.full(len(values), leading.max()), leading):
        for digits in range(12):
            multiples = values / unit * 10.0**digits
            if np.all(np.abs(multiples - np.round(multiples)) <= 1e-15 * 10.0 ** (digits + 1)):
                steps = np.maximum(steps, (sizes > 0) * unit / 10.0**digits)
                break
    return steps


def _with_logs(x: Floats, logged: Bools) -> Floats:
    return np.log(x, out=x.copy(), where=logged)


def _unit(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
