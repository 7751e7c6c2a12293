"""A Cholesky factor that grows and shrinks one term at a time.

`upper` is R, with R'R = X'X + diag(ridge), and `projection` solves R' projection = X'y.
Both sit in the leading `size` rows of larger arrays.
"""

import math

from bayes_emul._numerics.arithmetic import dot, multiply_add
from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.compiling import in_place


@in_place
def solve_forward(upper: Floats, vector: Floats, first: int, size: int) -> None:
    """Replace `vector`, which is zero before `first`, by the solution of R' x = vector."""
    i = first
    # Four rows at a time, as this loop is bound by its writes to `vector`.
    while i + 4 <= size:
        a = vector[i] / upper[i, i]
        b = (vector[i + 1] - a * upper[i, i + 1]) / upper[i + 1, i + 1]
        c = (vector[i + 2] - a * upper[i, i + 2] - b * upper[i + 1, i + 2]) / upper[i + 2, i + 2]
        d = vector[i + 3] - a * upper[i, i + 3] - b * upper[i + 1, i + 3] - c * upper[i + 2, i + 3]
        d /= upper[i + 3, i + 3]
        vector[i], vector[i + 1], vector[i + 2], vector[i + 3] = a, b, c, d
        rest, row_a, row_b = vector[i + 4 : size], upper[i, i + 4 :], upper[i + 1, i + 4 :]
        row_c, row_d = upper[i + 2, i + 4 :], upper[i + 3, i + 4 :]
        for j in range(len(rest)):
            partial = multiply_add(-b, row_b[j], multiply_add(-a, row_a[j], rest[j]))
            rest[j] = multiply_add(-d, row_d[j], multiply_add(-c, row_c[j], partial))
        i += 4
    for row in range(i, size):
        vector[row] /= upper[row, row]
        for j in range(row + 1, size):
            vector[j] -= vector[row] * upper[row, j]


@in_place
def solve_backward(upper: Floats, vector: Floats, size: int) -> None:
    """Replace `vector` by the solution of R x = vector."""
    for i in range(size - 1, -1, -1):
        known = dot(upper[i, i + 1 :], vector[i + 1 :], size - i - 1)
        vector[i] = (vector[i] - known) / upper[i, i]


@in_place
def append(
    upper: Floats, projection: Floats, size: int, solved: Floats, pivot: float, score: float
) -> None:
    """Add a column c, given R' `solved` = X'c, its Schur complement `pivot` and its `score`.

    The score is c'y less what the present columns explain of it.
    """
    for i in range(size):
        upper[i, size] = solved[i]
    upper[size, size] = math.sqrt(pivot)
    projection[size] = score / upper[size, size]


@in_place
def delete(upper: Floats, projection: Floats, size: int, position: int) -> None:
    """Drop one column, and rotate the rows below it back to a triangle."""
    for i in range(size):
        row = upper[i, max(position, i - 1) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, size - 1):
        above, below = upper[i, i : size - 1], upper[i + 1, i : size - 1]
        radius = math.sqrt(above[0] ** 2 + below[0] ** 2)
        cosine, sine = above[0] / radius, below[0] / radius
        for j in range(len(above)):
            above[j], below[j] = (
                cosine * above[j] + sine * below[j],
                cosine * below[j] - sine * above[j],
            )
        first, second = projection[i], projection[i + 1]
        projection[i], projection[i + 1] = (
            cosine * first + sine * second,
            cosine * second - sine * first,
        )
