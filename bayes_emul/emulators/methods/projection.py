"""Non-intrusive spectral projection, on a tensor Gauss grid or a Smolyak sparse grid.

On p + 1 Gauss nodes, projecting onto degrees 0 to p is the same as interpolating. Written that
way it also holds for categories, and for a discrete law whose nodes were moved onto its values.
A sparse grid combines the projections of its tensor grids, not their quadrature weights, which
would alias high terms onto low ones.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.basis.polynomials import evaluate_points
from bayes_emul.basis.quadrature import Grid, tensor_product
from bayes_emul.basis.truncation import TRUNCATIONS
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.limits import MAX_DEGREE
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.methods.classical import FEWEST_DOF, NOISE_FLOOR
from bayes_emul.emulators.methods.protocol import Runs

# A run this near a node, in standard deviations, is at it: files round their numbers.
_AT_NODE = 1e-3
_FEWEST_TEST_RUNS = 3


def project(
    runs: Runs, degree: int | None, truncation: str | None
) -> tuple[Process, dict[str, Any]]:
    """The expansion on the largest grid that the runs fill. Runs off it measure the error."""
    filled = list(_filled_grids(runs, degree, truncation))
    if not filled:
        kind = {"tensor": '"gauss"', "total": '"sparse"', None: '"gauss" or "sparse"'}[truncation]
        raise DataError(
            "Projection needs a run at every node of a quadrature grid, and these runs do not "
            f"fill one. Take them from design(inputs, kind={kind}, degree={degree or '...'}) and "
            'pass the same inputs=, or use estimator="regression".'
        )
    grid, nodes, positions, found = max(filled, key=lambda match: len(match[0].terms))
    on_grid = nodes >= 0
    values = np.bincount(nodes[on_grid], runs.y[on_grid]) / np.bincount(nodes[on_grid])
    coefficients = _combine(grid, runs.inputs, values[positions])
    errors = runs.y[~on_grid] - coefficients @ grid.basis.columns(runs.z[~on_grid], grid.terms)
    tested = len(errors) >= _FEWEST_TEST_RUNS
    nugget = float(np.mean(errors**2)) + NOISE_FLOOR if tested else np.nan
    dof = max(float(len(errors)), FEWEST_DOF) if tested else np.inf
    exact = np.zeros((len(coefficients), 1))
    return Process(grid.basis, grid.terms, coefficients, exact, 0.0, nugget, dof), {"degree": found}


def _filled_grids(
    runs: Runs, degree: int | None, truncation: str | None
) -> Iterator[tuple[Grid, Ints, Ints, int]]:
    """Each grid with a run at every node: each run's node or -1, its positions, and its degree."""
    for name in [truncation] if truncation else TRUNCATIONS:
        terms = 0
        for trial in range(1, MAX_DEGREE + 1) if degree is None else [degree]:
            try:
                grid = Grid.create(runs.inputs.laws, trial, name)
            except DataError:  # It is larger than any table of runs.
                break
            if not terms < len(grid.terms) <= len(runs.y):
                break
            terms, (points, positions) = len(grid.terms), grid.points()
            if len(points) > len(runs.y):
                break
            tree = KDTree(runs.inputs.standardise(points))
            gaps, nodes = tree.query(runs.z, p=np.inf, distance_upper_bound=_AT_NODE)
            nodes = np.where(np.isfinite(gaps), nodes, -1)
            if len(np.unique(nodes[nodes >= 0])) == len(points):
                yield grid, nodes, positions, trial


def _combine(grid: Grid, inputs: InputSpace, values: Floats) -> Floats:
    """The coefficients, from the outputs at each tensor grid's points in turn."""
    projectors = [
        [_projector(grid, inputs, j, nodes) for nodes in rules]
        for j, rules in enumerate(grid.nodes)
    ]
    places = {term.tobytes(): k for k, term in enumerate(grid.terms)}
    coefficients = np.zeros(len(grid.terms))
    for degrees, multiple in zip(grid.degrees, grid.multiples, strict=True):
        indices = [np.arange(float(len(axis))) for axis in grid.axes(degrees)]
        terms = tensor_product(indices).astype(np.uint8)
        block, values = np.split(values, [len(terms)])
        for j in np.flatnonzero(degrees):  # Transform the leading axis, and rotate it to the end.
            block = (projectors[j][degrees[j]] @ block.reshape(len(indices[j]), -1)).T.ravel()
        coefficients[[places[term.tobytes()] for term in terms]] += multiple * block
    return coefficients


def _projector(grid: Grid, inputs: InputSpace, j: int, nodes: Floats) -> Floats:
    """The matrix from the outputs at input j's `nodes` to the coefficients that interpolate."""
    functions = np.zeros((len(nodes), len(nodes)))
    z = np.array(inputs.standardise_column(j, nodes), dtype=float)
    evaluate_points(grid.basis.arrays, j, z, functions)
    # At Gauss nodes these are the roots of the weights, and make the matrix orthogonal.
    roots = 1 / np.linalg.norm(functions, axis=0)
    return np.linalg.inv((functions * roots).T) * roots
