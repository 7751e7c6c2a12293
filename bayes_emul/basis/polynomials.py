"""Tensor-product polynomials of several inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, sin, sqrt
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints, Terms
from bayes_emul._numerics.compiling import compiled, inner
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Categorical, Distribution
from bayes_emul.data.laws.recurrences import RADIANS, contrasts, recurrence


class BasisArrays(NamedTuple):
    """A `Basis`, in the form that compiled code takes."""

    shifts: Floats
    scales: Floats
    contrasts: Floats
    categorical: Bools
    top: Ints
    periodic: Bools


@dataclass(frozen=True, eq=False)
class Basis:
    """Each input's orthonormal functions, indexed from 0 (the constant) to `top[j]`.

    A numeric input's index is the degree of its polynomial, whose recurrence is in `shifts`
    and `scales`, (inputs, P). A categorical input's index picks one of its `contrasts`,
    (inputs, index, code), all of which count as degree 1. A `periodic` input has the cosine
    of its angle, the sine, the cosine of twice the angle and so on, each a degree above the last.

    Beyond `bounds` (2, inputs), the polynomials above `free_degrees` keep their value at the
    bound. That changes nothing where the law has weight.
    """

    shifts: Floats
    scales: Floats
    contrasts: Floats
    categorical: Bools
    top: Ints
    bounds: Floats
    free_degrees: Ints
    periodic: Bools | None = None

    @classmethod
    def from_laws(cls, laws: Sequence[Distribution], max_degree: int | Ints) -> Basis:
        """The basis up to `max_degree`, which may differ between the inputs."""
        count, degrees = len(laws), np.broadcast_to(max_degree, len(laws))
        levels = max((len(law.levels) for law in laws if isinstance(law, Categorical)), default=1)
        width = max(int(degrees.max(initial=1)), levels - 1, 1)
        shifts, scales = np.zeros((count, width)), np.ones((count, width))
        table = np.zeros((count, levels, levels))
        top = np.zeros(count, dtype=np.int64)
        for j, law in enumerate(laws):
            if isinstance(law, Categorical):
                size = len(law.levels)
                table[j, :size, :size] = contrasts(law)
                top[j] = size - 1 if degrees[j] else 0
            elif law.period is not None:
                top[j] = degrees[j]
            else:
                shift, scale = recurrence(law, int(degrees[j]))
                top[j] = len(shift)
                shifts[j, : top[j]], scales[j, : top[j]] = shift, scale
        categorical = np.array([isinstance(law, Categorical) for law in laws], dtype=bool)
        unbounded = np.outer([-np.inf, np.inf], np.ones(count))
        periodic = np.array([law.period is not None for law in laws], dtype=bool)
        return cls(shifts, scales, table, categorical, top, unbounded, top, periodic)

    @classmethod
    def of_inputs(cls, inputs: InputSpace, max_degree: int) -> Basis:
        """The basis up to `max_degree`, or what each input's distinct values can resolve.

        The last of the parts of a whole has none, as the others' polynomials already span them.
        """
        degrees = np.minimum(max_degree, inputs.distinct - 1)
        wholes = (names for names, law in inputs.joints.items() if law.total is not None)
        degrees[inputs.positions(names[-1] for names in wholes)] = 0
        return cls.from_laws(inputs.laws, degrees)

    @property
    def arrays(self) -> BasisArrays:
        """The argument of `evaluate_points`."""
        periodic = np.zeros(len(self.top), bool) if self.periodic is None else self.periodic
        fields = (self.shifts, self.scales, self.contrasts, self.categorical, self.top, periodic)
        return BasisArrays._make(np.require(field, requirements=["C", "W"]) for field in fields)

    def degrees(self, terms: Terms) -> Ints:
        """Each term's degree in each input, (terms, inputs)."""
        return np.where(self.categorical, terms > 0, terms).astype(np.int64)

    def values(self, z: Floats) -> Floats:
        """Every function of every input at `z` (n, inputs), as (inputs, P + 1, n)."""
        values = np.zeros((len(self.top), self.shifts.shape[1] + 1, len(z)))
        arrays, (by_input, held) = self.arrays, self._by_input(z)
        for j, top in enumerate(self.top):
            free = self.free_degrees[j]
            _evaluate_held(arrays, j, by_input[j], held[j], free, values[j, : top + 1])
        return values

    def columns(self, z: Floats, terms: Terms) -> Floats:
        """The `terms` (K, inputs) at `z` (n, inputs), as (K, n)."""
        columns = np.empty((len(terms), len(z)))
        _fill_columns(*self._tabulated(z, terms), columns)
        return columns

    def slopes(self, z: Floats, terms: Terms, j: int) -> Floats:
        """The derivatives (K, n) of `columns` with respect to input `j`; 0 for a category."""
        if self.categorical[j]:
            return np.zeros((len(terms), len(z)))
        # Rows are degrees from -1, and the recurrence is differentiated term by term.
        values, rises = np.zeros((2, int(terms[:, j].max(initial=0)) + 2, len(z)))
        evaluate_points(self.arrays, j, np.array(z[:, j], dtype=float), values[1:])
        for p in range(len(values) - 2):
            centred, back = z[:, j] - self.shifts[j, p], self.scales[j, p - 1] * rises[p]
            rises[p + 2] = (values[p + 1] + centred * rises[p + 1] - back) / self.scales[j, p]
        if self.periodic is not None and self.periodic[j]:
            harmonics, is_sine = np.divmod(np.arange(len(values) - 2)[:, None], 2)
            rates = RADIANS * (harmonics + 1)
            rises[2:] = -sqrt(2.0) * rates * np.sin(rates * z[:, j] - np.pi / 2 * is_sine)
        held = (z[:, j] < self.bounds[0, j]) | (z[:, j] > self.bounds[1, j])
        rises[self.free_degrees[j] + 2 :, held] = 0.0
        others = terms * (np.arange(terms.shape[1]) != j)
        return self.columns(z, others) * rises[1:][terms[:, j]]

    def combination(self, z: Floats, terms: Terms, coefficients: Floats) -> Floats:
        """`coefficients @ columns(z, terms)`, without ever holding the columns."""
        return _sum_columns(*self._tabulated(z, terms), np.array(coefficients, dtype=float))

    def _tabulated(self, z: Floats, terms: Terms) -> tuple[Terms, Ints, Floats]:
        indices, free = np.array(terms, np.uint8, order="C"), np.array(self.free_degrees)
        return indices, *_tabulate(self.arrays, *self._by_input(z), free, indices)

    def _by_input(self, z: Floats) -> tuple[Floats, Floats]:
        """`z` as (inputs, n), and the same held within the bounds."""
        by_input = np.array(z.T, dtype=float, order="C")
        return by_input, np.clip(by_input, self.bounds[0, :, None], self.bounds[1, :, None])


def merge_terms(sets: Sequence[Terms]) -> tuple[Terms, list[Ints]]:
    """The distinct terms of several sets, and the positions of each set's terms among them."""
    terms, positions = np.unique(np.concatenate(sets), axis=0, return_inverse=True)
    return terms, np.split(positions.ravel(), np.cumsum([len(each) for each in sets])[:-1])


@compiled
def evaluate_points(basis: BasisArrays, j: int, z: Floats, out: Floats) -> None:
    """Write input `j`'s functions at `z` (n,) into `out` (indices, n), as far as both go."""
    for i in range(len(z)):
        out[0, i] = 1.0
    for p in range(min(basis.top[j], len(out) - 1)):
        following, current, earlier = out[p + 1], out[p], out[max(p - 1, 0)]
        if basis.categorical[j]:
            for i in range(len(z)):
                following[i] = basis.contrasts[j, p + 1, int(z[i])]
        elif basis.periodic[j]:
            rate = RADIANS * (p // 2 + 1)
            for i in range(len(z)):
                following[i] = sqrt(2.0) * (sin(rate * z[i]) if p % 2 else cos(rate * z[i]))
        else:
            shift, inverse = basis.shifts[j, p], 1.0 / basis.scales[j, p]
            back = basis.scales[j, p - 1] if p else 0.0
            for i in range(len(z)):
                following[i] = ((z[i] - shift) * current[i] - back * earlier[i]) * inverse


@compiled
def _evaluate_held(
    basis: BasisArrays, j: int, z: Floats, held: Floats, free_degree: int, out: Floats
) -> None:
    evaluate_points(basis, j, held, out)
    for i in range(len(z)):
        if z[i] != held[i]:
            evaluate_points(basis, j, z, out[: free_degree + 1])
            return


@compiled
def _tabulate(
    basis: BasisArrays, z: Floats, held: Floats, free_degrees: Ints, terms: Terms
) -> tuple[Ints, Floats]:
    """Each input's first row in a table (rows, n) of the functions that `terms` need."""
    starts = np.zeros(len(z) + 1, dtype=np.int64)
    for j in range(len(z)):
        highest = 0
        for k in range(len(terms)):
            highest = max(highest, int(terms[k, j]))
        starts[j + 1] = starts[j] + highest + (highest > 0)
    table = np.zeros((starts[-1], z.shape[1]))
    for j in range(len(z)):
        if starts[j + 1] > starts[j]:
            own = table[starts[j] : starts[j + 1]]
            _evaluate_held(basis, j, z[j], held[j], free_degrees[j], own)
    return starts, table


@inner
def _fill_column(term: Terms, starts: Ints, table: Floats, column: Floats) -> None:
    for i in range(len(column)):
        column[i] = 1.0
    for j in range(len(term)):
        if term[j]:
            factor = table[starts[j] + term[j]]
            for i in range(len(column)):
                column[i] *= factor[i]


@compiled
def _fill_columns(terms: Terms, starts: Ints, table: Floats, columns: Floats) -> None:
    for k in range(len(terms)):
        _fill_column(terms[k], starts, table, columns[k])


@compiled
def _sum_columns(terms: Terms, starts: Ints, table: Floats, coefficients: Floats) -> Floats:
    total, column = np.zeros(table.shape[1]), np.empty(table.shape[1])
    for k in range(len(terms)):
        _fill_column(terms[k], starts, table, column)
        coefficient = coefficients[k]
        for i in range(len(total)):
            total[i] += coefficient * column[i]
    return total
