"""Evenly spread draws from the inputs' laws, within constraints."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.statement.constraints import Constraint
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace

_MOST_TRIED_NUMBERS = 2**25  # a few seconds' work
_BLOCK_NUMBERS = 2**20


def read_constraints(constraints: Any, names: Sequence[str]) -> tuple[Constraint, ...]:
    """Read one inequality or function of the inputs in `names`, or a list of them."""
    listed = [constraints] if isinstance(constraints, str) or callable(constraints) else constraints
    return tuple(Constraint.read(spec, tuple(names)) for spec in listed or ())


def meets(constraints: Sequence[Constraint], space: InputSpace, x: Floats) -> Bools:
    """Which rows of `x` meet every constraint."""
    met = np.ones(len(x), dtype=bool)
    if constraints and len(x):
        values = {name: column.to_numpy() for name, column in space.decode(x).items()}
        for constraint in constraints:
            met &= constraint.holds(values)  # type: ignore[arg-type]
    return met


def feasible_quantiles(
    space: InputSpace,
    constraints: Sequence[Constraint],
    least: int,
    wanted: int,
    rng: np.random.Generator,
    independent: bool = False,
) -> Floats:
    """The first points of a Sobol sequence that meet the constraints: `wanted`, or at `least`."""
    from scipy.stats import qmc

    sequence = None if independent else qmc.Sobol(space.size, rng=rng)
    found: list[Floats] = []
    tried = 0
    while (count := sum(map(len, found))) < wanted:
        if tried * space.size > _MOST_TRIED_NUMBERS + 10 * wanted * space.size:
            if count >= least:
                break
            raise DataError(
                f"Only {count:,} of {tried:,} draws meet the constraints. Narrow the inputs' "
                "ranges, or replace an equality by computing one input from the others."
            )
        size = max(wanted, min(tried, _BLOCK_NUMBERS // space.size))
        with warnings.catch_warnings():  # Any length will do for an emulator.
            warnings.filterwarnings("ignore", "The balance properties")
            unit = rng.random((size, space.size)) if sequence is None else sequence.random(size)
        found.append(
            unit[meets(constraints, space, space.from_unit(unit))] if constraints else unit
        )
        tried += size
    return np.concatenate(found)[:wanted]


def representative_rows(points: Floats, count: int) -> list[int]:
    """Rows that together are distributed most like all of `points`, by kernel herding.

    Each in turn is the one that most lowers the discrepancy under an exponential kernel, whose
    product form keeps each input's own values well spread too.
    """
    from scipy.spatial.distance import cdist

    scaled = points / np.maximum(points.std(axis=0), 1e-300) / np.sqrt(points.shape[1])

    def kernel(rows: Floats) -> Floats:
        return np.exp(-cdist(rows, scaled, "cityblock"))

    blocks = np.array_split(scaled, 1 + len(scaled) ** 2 // _BLOCK_NUMBERS)
    density = np.concatenate([kernel(block).mean(axis=1) for block in blocks])
    crowding, chosen = np.zeros(len(points)), []
    for k in range(count):
        chosen.append(row := int(np.argmin(crowding - (k + 1) * density)))
        crowding += kernel(scaled[row : row + 1])[0]
        crowding[row] = np.inf
    return chosen
