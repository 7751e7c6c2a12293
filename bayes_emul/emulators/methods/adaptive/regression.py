"""Keeps the columns, the Gram matrix and its factor in step with the basis set."""

import numpy as np

from bayes_emul._numerics.arithmetic import dot, dots
from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place, variable
from bayes_emul.basis.polynomials import evaluate_points
from bayes_emul.basis.pool import CODE_BASE
from bayes_emul.emulators.methods.adaptive.factor import (
    append,
    delete,
    solve_backward,
    solve_forward,
)
from bayes_emul.emulators.methods.adaptive.state import Active, Cache, Linear, Rows

SMALLEST_PIVOT = 1e-11
"""Below this share of a column's squared length, its Schur complement is rounding error."""


@in_place
def whiten(whitener: Floats, vector: Floats) -> None:
    """Multiply the last rows of `vector` by the lower-triangular `whitener`."""
    tail = vector[len(vector) - len(whitener) :]
    for i in range(len(whitener) - 1, -1, -1):
        tail[i] = dot(whitener[i], tail, i + 1)


@in_place
def fill_column(rows: Rows, linear: Linear, term: Ints, column: Floats) -> None:
    """A term's weighted values on the rows."""
    for i in range(len(column)):
        column[i] = linear.root_weights[i]
    for code in term:
        if code == 0:
            break
        j, index = code // CODE_BASE, code % CODE_BASE
        if index < rows.values.shape[1]:
            factor = rows.values[j, index]
        else:
            evaluate_points(rows.basis, j, rows.z[j], linear.polynomials[: index + 1])
            factor = linear.polynomials[index]
        for i in range(len(column)):
            column[i] *= factor[i]
    whiten(rows.whitener, column)


@in_place
def fill_gram_row(linear: Linear, size: int, since: int, row: Floats) -> None:
    """Products of the column in the first free place with all that changed after `since`."""
    column = linear.columns[linear.places[size]]
    a = b = c = d = -1
    waiting = 0
    for position in range(size):
        place = linear.places[position]
        if linear.arrivals[place] > since:
            a, b, c, d = (place, a, b, c) if waiting else (place, place, place, place)
            waiting += 1
        if waiting == 4 or (waiting and position == size - 1):
            # Four at once, which reads `column` a quarter as often.
            others = (linear.columns[a], linear.columns[b], linear.columns[c], linear.columns[d])
            row[a], row[b], row[c], row[d] = dots(column, others, len(column))
            waiting = 0
    # The constant arrives anew whenever the rows or their weights change.
    if size == 0 or linear.arrivals[linear.places[0]] > since:
        row[-2], row[-1] = dots(column, (linear.target, column), len(column))


@in_place
def cached_gram_row(
    rows: Rows, linear: Linear, cache: Cache, size: int, term: Ints, term_hash: int
) -> int:
    """Bring a candidate's Gram row up to date, and give its slot in the cache.

    While the basis set stays the same, a repeated proposal never touches the runs.
    """
    slot = term_hash & (len(cache.hashes) - 1)
    since = cache.dates[slot] if cache.hashes[slot] == term_hash else -1
    newest = 0
    for position in range(size):
        newest = max(newest, linear.arrivals[linear.places[position]])
    if newest > since:
        fill_column(rows, linear, term, linear.columns[linear.places[size]])
        fill_gram_row(linear, size, since, cache.gram[slot])
        cache.hashes[slot], cache.dates[slot] = term_hash, linear.clock[0]
    return int(slot)


@in_place
def activate_column(linear: Linear, size: int, row: Floats) -> None:
    """Make the column in the first free place active, with its Gram `row`."""
    place = linear.places[size]
    for position in range(size):
        other = linear.places[position]
        linear.gram[place, other] = linear.gram[other, place] = row[other]
    linear.gram[place, -2], linear.gram[place, -1] = row[-2], row[-1]
    linear.clock[0] += 1
    linear.arrivals[place] = linear.clock[0]


@in_place
def project(
    linear: Linear, size: int, row: Floats, ridge: float, solved: Floats
) -> tuple[float, float]:
    """The `pivot` and `score` of `append` for a column with this Gram `row`; fills `solved`."""
    for position in range(size):
        solved[position] = row[linear.places[position]]
    solve_forward(linear.upper, solved, variable(0), size)
    square, explained = dots(solved, (solved, linear.projection), size)
    return row[-1] - square + ridge, row[-2] - explained


@in_place
def reload(rows: Rows, active: Active, linear: Linear) -> None:
    """Rebuild the columns and the Gram matrix, after the rows or their weights have changed."""
    for i in range(len(rows.y)):
        linear.target[i] = rows.y[i] * linear.root_weights[i]
    whiten(rows.whitener, linear.target)
    for position in range(active.size[0]):
        place = linear.places[position]
        fill_column(rows, linear, active.terms[position], linear.columns[place])
        fill_gram_row(linear, position, variable(-1), linear.gram[place])
        activate_column(linear, position, linear.gram[place])


@in_place
def extend_factor(active: Active, linear: Linear, position: int, solved: Floats) -> None:
    """Add the term at `position` to the factor of those before it."""
    row = linear.gram[linear.places[position]]
    ridge = active.noise_variance[0] / active.variances[position]
    pivot, score = project(linear, position, row, ridge, solved)
    pivot = max(pivot, SMALLEST_PIVOT * row[-1])
    append(linear.upper, linear.projection, position, solved, pivot, score)


@in_place
def refactor(active: Active, linear: Linear, solved: Floats) -> None:
    """Rebuild the factor from the Gram matrix, after any variance has changed."""
    for position in range(active.size[0]):
        extend_factor(active, linear, position, solved)


@in_place
def remove_term(active: Active, linear: Linear, position: int) -> None:
    """Take the term at `position` out of the basis set, and free its place."""
    size, place = active.size[0], linear.places[position]
    delete(linear.upper, linear.projection, size, position)
    for later in range(position, size - 1):
        active.hashes[later] = active.hashes[later + 1]
        active.variances[later] = active.variances[later + 1]
        linear.places[later] = linear.places[later + 1]
        for slot in range(active.terms.shape[1]):
            active.terms[later, slot] = active.terms[later + 1, slot]
    linear.places[size - 1] = place
    active.size[0] = size - 1


@in_place
def draw_coefficients(
    active: Active, linear: Linear, rng: np.random.Generator, means: Floats, draw: Floats
) -> None:
    """The coefficients' conditional `means`, and one `draw` of them."""
    size, noise_sd = active.size[0], np.sqrt(active.noise_variance[0])
    for position in range(size):
        means[position] = linear.projection[position]
        draw[position] = means[position] + noise_sd * rng.standard_normal()
    solve_backward(linear.upper, means, size)
    solve_backward(linear.upper, draw, size)


@in_place
def fill_residuals(linear: Linear, size: int, coefficients: Floats, residuals: Floats) -> None:
    """The weighted residuals, row by row: y'y - z'z would lose them to rounding."""
    for i in range(len(residuals)):
        residuals[i] = linear.target[i]
    for position in range(size):
        column, coefficient = linear.columns[linear.places[position]], coefficients[position]
        for i in range(len(residuals)):
            residuals[i] -= coefficient * column[i]
