"""Tensor-product polynomials of several inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_emul.arrays import Bools, Floats, Ints, Terms
from bayes_emul.basis.families import contrasts, recurrence
from bayes_emul.compiling import compiled
from bayes_emul.distributions import Categorical, Distribution


class BasisArrays(NamedTuple):
    """A `Basis`, in the form that compiled code takes."""

    shifts: Floats
    scales: Floats
    contrasts: Floats
    categorical: Bools
    top: Ints


@dataclass(frozen=True, eq=False)
class Basis:
    """Each input's orthonormal functions, indexed from 0 (the constant) to `top[j]`.

    A numeric input's index is the degree of its polynomial, whose recurrence is in `shifts`
    and `scales`, (inputs, P). A categorical input's index picks one of its `contrasts`,
    (inputs, index, code), all of which count as degree 1.
    """

    shifts: Floats
    scales: Floats
    contrasts: Floats
    categorical: Bools
    top: Ints

    @classmethod
    def from_laws(cls, laws: Sequence[Distribution], max_degree: int | Ints) -> "Basis":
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
            else:
                shift, scale = recurrence(law, int(degrees[j]))
                top[j] = len(shift)
                shifts[j, : top[j]], scales[j, : top[j]] = shift, scale
        categorical = np.array([isinstance(law, Categorical) for law in laws], dtype=bool)
        return cls(shifts, scales, table, categorical, top)

    @property
    def arrays(self) -> BasisArrays:
        """The argument of `evaluate_input`."""
        fields = (self.shifts, self.scales, self.contrasts, self.categorical, self.top)
        return BasisArrays._make(np.require(field, requirements=["C", "W"]) for field in fields)

    def degrees(self, terms: Terms) -> Ints:
        """Each term's degree in each input, (terms, inputs)."""
        return np.where(self.categorical, terms > 0, terms).astype(np.int64)

    def values(self, z: Floats) -> Floats:
        """Every function of every input at `z` (n, inputs), as (inputs, P + 1, n)."""
        values = np.zeros((len(self.top), self.shifts.shape[1] + 1, len(z)))
        arrays = self.arrays
        for j, top in enumerate(self.top):
            evaluate_points(arrays, j, np.array(z[:, j], dtype=float), values[j, : top + 1])
        return values

    def columns(self, z: Floats, terms: Terms) -> Floats:
        """The `terms` (K, inputs) at `z` (n, inputs), as (K, n)."""
        columns = np.empty((len(terms), len(z)))
        _fill_columns(
            self.arrays,
            np.array(z.T, float, order="C"),
            np.array(terms, np.uint8, order="C"),
            columns,
        )
        return columns


@compiled
def evaluate_input(basis: BasisArrays, j: int, z: float, out: Floats) -> None:
    """Write input `j`'s functions at one point into `out`, as far as both go."""
    out[0] = 1.0
    for p in range(min(basis.top[j], len(out) - 1)):
        if basis.categorical[j]:
            out[p + 1] = basis.contrasts[j, p + 1, int(z)]
        else:
            earlier = basis.scales[j, p - 1] * out[p - 1] if p else 0.0
            out[p + 1] = ((z - basis.shifts[j, p]) * out[p] - earlier) / basis.scales[j, p]


@compiled
def evaluate_points(basis: BasisArrays, j: int, z: Floats, out: Floats) -> None:
    """`evaluate_input` for many points, ordered so that it vectorises. `out` is (indices, n)."""
    for i in range(len(z)):
        out[0, i] = 1.0
    for p in range(min(basis.top[j], len(out) - 1)):
        following, current, earlier = out[p + 1], out[p], out[max(p - 1, 0)]
        if basis.categorical[j]:
            for i in range(len(z)):
                following[i] = basis.contrasts[j, p + 1, int(z[i])]
        else:
            shift, inverse = basis.shifts[j, p], 1.0 / basis.scales[j, p]
            back = basis.scales[j, p - 1] if p else 0.0
            for i in range(len(z)):
                following[i] = ((z[i] - shift) * current[i] - back * earlier[i]) * inverse


@compiled
def _fill_columns(basis: BasisArrays, z: Floats, terms: Terms, columns: Floats) -> None:
    columns.fill(1.0)
    for j in range(len(z)):
        highest = 0
        for k in range(len(terms)):
            highest = max(highest, int(terms[k, j]))
        if highest == 0:
            continue
        values = np.zeros((highest + 1, z.shape[1]))
        evaluate_points(basis, j, z[j], values)
        for k in range(len(terms)):
            if terms[k, j]:
                column, factor = columns[k], values[terms[k, j]]
                for i in range(len(column)):
                    column[i] *= factor[i]
