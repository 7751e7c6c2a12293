"""Quadrature under the inputs' laws: Gauss rules, their tensor and sparse grids, and fine rules."""

from dataclasses import dataclass
from math import comb, prod

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal
from scipy.special import roots_legendre

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.truncation import list_terms
from bayes_emul.data.laws import Categorical, Distribution
from bayes_emul.data.laws.recurrences import recurrence, standardisation
from bayes_emul.data.limits import MAX_RUNS, check_limit

_MOST_GRID_NUMBERS = 50_000_000
_PANEL_WIDTH, _PANEL_POINTS = 0.25, 6
_MOST_ATOMS = 3000


def gauss_nodes(law: Distribution, degree: int) -> Floats:
    """The values, in the user's units, through which a polynomial of `degree` is passed.

    They are the law's Gauss nodes. A simulator cannot be run between the values of a discrete
    law, so there each node moves to the nearest value not yet taken. A category needs all of its
    levels for degree 1, and an angle takes equal steps.
    """
    if isinstance(law, Categorical):
        return np.arange(len(law.levels) if degree else 1, dtype=float)
    if law.period is not None:
        return np.sort(law.ppf((2 * np.arange(degree + 1) + degree + 1) / (2 * degree + 2) % 1))
    if law.discrete and len(law.nodes()[0]) <= degree + 1:
        return law.nodes()[0]
    shifts, scales = recurrence(law, degree + 1)
    z, form = eigvalsh_tridiagonal(shifts, scales[:-1]), standardisation(law)
    # The middle node of a symmetric law is shared by all rules of odd size, so it must be equal.
    z[np.abs(z) < 1e-12] = 0.0
    nodes = law.from_normal(z) if form.to_normal else form.centre + form.width * z
    if law.discrete:
        atoms = law.nodes()[0]
        for i, node in enumerate(nodes):
            nearest = np.argmin(np.abs(atoms - node))
            nodes[i], atoms = atoms[nearest], np.delete(atoms, nearest)
    return np.sort(nodes)


@dataclass(frozen=True, eq=False)
class Grid:
    """A signed sum of tensor grids: one for the "tensor" truncation, Smolyak's for "total".

    Tensor grid g has degree `degrees[g, j]` in input j and counts `multiples[g]` times.
    `nodes[j][p]` are input j's nodes for degree p, in the user's units.
    """

    basis: Basis
    terms: Terms
    degrees: Ints
    multiples: Ints
    nodes: tuple[tuple[Floats, ...], ...]

    @classmethod
    def create(cls, laws: tuple[Distribution, ...], degree: int, truncation: str) -> Grid:
        """The grid that determines the expansion of that degree and truncation exactly."""
        basis = Basis.from_laws(laws, degree)
        limit = min(MAX_RUNS, _MOST_GRID_NUMBERS // len(laws))
        terms = list_terms(basis, degree, truncation, limit)
        degrees = basis.degrees(terms)
        highest = degrees.max(axis=0)
        if truncation == "tensor":
            degrees, multiples = highest[None], np.ones(1, dtype=np.int64)
        else:
            degrees = np.unique(degrees, axis=0)
            multiples = np.array([_smolyak_multiple(row, highest, degree) for row in degrees])
        nodes = tuple(
            tuple(gauss_nodes(law, p) for p in range(top + 1))
            for law, top in zip(laws, highest, strict=True)
        )
        grid = cls(basis, terms, degrees[multiples != 0], multiples[multiples != 0], nodes)
        size = sum(prod(map(len, grid.axes(row))) for row in grid.degrees)
        check_limit(size, limit, "points in the grid", "Lower the degree.")
        return grid

    def axes(self, degrees: Ints) -> list[Floats]:
        """Each input's nodes in one of the tensor grids."""
        return [nodes[p] for nodes, p in zip(self.nodes, degrees, strict=True)]

    def points(self) -> tuple[Floats, Ints]:
        """The distinct points (n, inputs), and which one each tensor grid's points are, in turn."""
        stacked = np.concatenate([tensor_product(self.axes(row)) for row in self.degrees])
        points, positions = np.unique(stacked, axis=0, return_inverse=True)
        return points, positions.ravel()


def _smolyak_multiple(degrees: Ints, highest: Ints, total: int) -> int:
    """The signed count of the ways to raise some inputs by one degree within the truncation."""
    can_rise, room = int(np.sum(degrees < highest)), total - int(degrees.sum())
    return sum((-1) ** raised * comb(can_rise, raised) for raised in range(room + 1))


def tensor_product(axes: list[Floats]) -> Floats:
    """Every combination (n, inputs) of the axes' values, the last varying fastest."""
    count = block = prod(map(len, axes))
    points = np.empty((count, len(axes)))
    for j, axis in enumerate(axes):
        block //= len(axis)
        points[:, j] = axis[np.arange(count) // block % len(axis)]
    return points


def fine_rule(law: Distribution, degree: int, kinks: Floats) -> tuple[Floats, Floats]:
    """Values and weights that integrate a polynomial of `degree` times a kernel.

    A continuous law gets Gauss-Legendre panels in its normal score, which end at the `kinks`,
    where a rough kernel is not smooth. A discrete one gets its atoms, merged if they are many.
    """
    if law.discrete:
        values, weights = law.nodes()
        starts = np.arange(0, len(values), -(-len(values) // _MOST_ATOMS))
        totals = np.add.reduceat(weights, starts)
        merged = np.add.reduceat(weights * values, starts) / totals
        return values if len(starts) == len(values) else merged, totals
    reach = min(8.5 + np.sqrt(3.0 * degree), 20.0)
    edges = np.linspace(-reach, reach, int(2 * reach / _PANEL_WIDTH) + 1)
    edges = np.union1d(edges, np.clip(law.to_normal(kinks), -reach, reach))
    points, shares = roots_legendre(_PANEL_POINTS)
    halves = np.diff(edges)[:, None] / 2
    scores = (edges[:-1, None] + halves * (1 + points)).ravel()
    weights = (halves * shares).ravel() * np.exp(-(scores**2) / 2)
    with np.errstate(all="ignore"):
        values = law.from_normal(scores)
    usable = np.isfinite(values)
    return values[usable], weights[usable] / weights[usable].sum()
