"""Where to run the simulator: space-filling designs and quadrature grids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arithmetic import dot
from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import compiled, in_place
from bayes_emul.basis.quadrature import Grid
from bayes_emul.campaigns.feasible import feasible_quantiles, read_constraints, representative_rows
from bayes_emul.data.checks import check_choice, check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.limits import MAX_DEGREE, MAX_RUNS, check_limit
from bayes_emul.mcmc.running.execution import Execution

DESIGN_KINDS = ("latin_hypercube", "sobol", "random", "gauss", "sparse")
_GRID_TRUNCATIONS = {"gauss": "tensor", "sparse": "total"}
_MOST_NUMBERS = 100_000_000
# Swaps tried per number in the design, and the most arithmetic that all of them may take.
_SWAPS, _MOST_WORK = 100, 5e8
# Constrained runs are picked from a pool, which must be several times larger to gain anything.
_POOL, _MOST_HERDED = 4096, 512


def design(
    inputs: Mapping[str, Any],
    runs: int | None = None,
    *,
    kind: str = "latin_hypercube",
    degree: int | None = None,
    constraints: Any = (),
    seed: int | np.random.Generator | None = None,
) -> pd.DataFrame:
    """A table of input settings, a row per run, in the inputs' own units and laws.

    Args:
        inputs: The law of each input, by name.
        runs: The number of rows, for the first three kinds.
        kind: "latin_hypercube" (maximin), "sobol" (scrambled), "random", "gauss" (a tensor grid)
            or "sparse" (a Smolyak grid).
        degree: For a grid, the degree of the expansion that it determines: in each input for
            "gauss", in total for "sparse".
        constraints: Inequalities that every run must meet, as text such as "a + b < 1" or as
            functions of the inputs.
        seed: Makes a random design repeatable.

    Example:
        >>> design({"load": (3.8, 5.5), "gap": (0, 1)}, 20, seed=1).shape
        (20, 2)
    """
    check_choice("kind", kind, DESIGN_KINDS)
    if not isinstance(inputs, Mapping):
        raise DataError("inputs takes a dict from names to laws, as in {'a': (0, 1)}.")
    space = InputSpace.from_laws(inputs)
    conditions = read_constraints(constraints, space.names)
    if kind in _GRID_TRUNCATIONS:
        if conditions:
            raise DataError(f"A {kind} grid needs all of its points. Leave out the constraints.")
        if runs is not None or degree is None:
            raise DataError(f"A {kind} grid's size follows from its degree. Give degree, not runs.")
        if space.dependent:
            raise DataError(f"A {kind} grid is for independent inputs. Use another kind.")
        check_whole("degree", degree, 0, MAX_DEGREE)
        return space.decode(Grid.create(space.laws, degree, _GRID_TRUNCATIONS[kind]).points()[0])
    if runs is None or degree is not None:
        raise DataError(f"A {kind} design needs the number of runs. Give runs, not degree.")
    check_whole("runs", runs, 1, MAX_RUNS)
    check_limit(runs * space.size, _MOST_NUMBERS, "numbers in the design", "Ask for fewer runs.")
    rng = Execution.create(seed).rng()
    if kind == "latin_hypercube" and not conditions:
        unit = _latin_hypercube(runs, space.size, rng)
    elif kind == "latin_hypercube" and runs <= _MOST_HERDED:
        pool = feasible_quantiles(space, conditions, runs, _POOL, rng)
        unit = pool[representative_rows(pool, runs)]
    else:
        unit = feasible_quantiles(space, conditions, runs, runs, rng, kind == "random")
    return space.decode(space.from_unit(unit))


def _latin_hypercube(runs: int, size: int, rng: np.random.Generator) -> Floats:
    from scipy.stats import qmc

    columns = np.ascontiguousarray(qmc.LatinHypercube(size, rng=rng).random(runs).T)
    swaps = int(min(_SWAPS * runs * size, _MOST_WORK / (runs * (size + 8)))) if size > 1 else 0
    _spread_out(columns, rng.integers((size, runs, runs), size=(swaps, 3)))
    return columns.T


@compiled
def _spread_out(columns: Floats, swaps: Ints) -> None:
    """Make each swap (input, row, row) that lowers Morris and Mitchell's sum of distance^-16.

    The closest pairs dominate that sum, so it is a smooth stand-in for the least distance.
    """
    first, second = np.empty(columns.shape[1]), np.empty(columns.shape[1])
    for swap in range(len(swaps)):
        j, a, b = swaps[swap, 0], swaps[swap, 1], swaps[swap, 2]
        _fill_squares(columns, a, b, first)
        _fill_squares(columns, b, a, second)
        if _crowding_change(columns[j], a, b, first, second) < 0:
            columns[j, a], columns[j, b] = columns[j, b], columns[j, a]


@in_place
def _fill_squares(columns: Floats, row: int, partner: int, squares: Floats) -> None:
    """Squared distances from `row`; a swap with `partner` leaves those two out of the sum."""
    for i in range(len(squares)):
        squares[i] = 0.0
    for j in range(len(columns)):
        column = columns[j]
        here = column[row]
        for i in range(len(squares)):
            squares[i] += (column[i] - here) ** 2
    squares[row] = squares[partner] = np.inf


@in_place
def _crowding_change(column: Floats, a: int, b: int, first: Floats, second: Floats) -> float:
    """What the swap adds to the sum. The squared distances are overwritten."""
    at_a, at_b = column[a], column[b]
    for i in range(len(column)):
        shift = (column[i] - at_b) ** 2 - (column[i] - at_a) ** 2
        after = _crowding(first[i] + shift) + _crowding(second[i] - shift)
        first[i], second[i] = after - (_crowding(first[i]) + _crowding(second[i])), 1.0
    return dot(first, second, len(column))


@in_place
def _crowding(square: float) -> float:
    return (1.0 / square) ** 8
