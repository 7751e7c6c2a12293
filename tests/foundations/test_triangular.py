"""The LAPACK calls that release the GIL agree with numpy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayes_emul._numerics.triangular import (
    factorise_in_place,
    invert_in_place,
    whiten_columns,
    whiten_rows,
)


@given(st.integers(1, 3), st.integers(1, 40), st.integers(0, 5), st.booleans())
def test_factors_solutions_and_inverses(batch, size, count, shared):
    rng = np.random.default_rng(size)
    roots = rng.normal(size=(1 if shared else batch, size, size))
    matrices = roots @ roots.mT + np.eye(size)
    columns, expected = rng.normal(size=(batch, size, count)), np.linalg.cholesky(matrices)
    factors = factorise_in_place(matrices.copy())
    np.testing.assert_allclose(np.tril(factors), expected, atol=1e-10)
    solved = np.linalg.solve(expected, columns)
    np.testing.assert_allclose(whiten_columns(factors, columns.copy()), solved, atol=1e-10)
    np.testing.assert_allclose(whiten_rows(factors, columns.mT.copy()), solved.mT, atol=1e-10)
    inverses = np.tril(invert_in_place(factors))
    np.testing.assert_allclose(inverses, np.tril(np.linalg.inv(matrices)), atol=1e-10)


def test_only_the_matrix_without_a_factor_is_lost():
    factors = factorise_in_place(np.array([[[1.0, 2.0], [2.0, 1.0]], 4 * np.eye(2)]))
    assert np.isnan(factors[0]).all()
    np.testing.assert_array_equal(factors[1], 2 * np.eye(2))
