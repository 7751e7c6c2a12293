from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_reference import formula

from bayes_emul.emulators.methods.gaussian_process.hyperparameters import KINDS, OFFSET, Structure
from bayes_emul.emulators.methods.gaussian_process.likelihood import Data, condition
from bayes_emul.kernels.kernel import Kernel
from bayes_emul.kernels.profiles import FAMILIES

CATEGORICAL = np.array([False, False, True])
seeds = st.integers(0, 2**32 - 1)


def points(rng, count):
    return np.column_stack([rng.uniform(-1.7, 1.7, (count, 2)), rng.integers(4, size=count)])


def random_structure(family, radial, rng):
    """Every kind of hyperparameter is free, with two numeric inputs and a category."""
    free = np.tile(~CATEGORICAL, (KINDS, 1))
    free[0], free[OFFSET] = True, not radial
    ends = np.full(3, 1.8)
    z, fixed = points(rng, 25), np.full(3, np.inf)
    structure = Structure(
        family, radial, 1.6, CATEGORICAL, z, -ends, ends, free, fixed, (-5.0, 3.0)
    )
    return structure, np.append(rng.normal(0, 0.4, free.size), -3.0)


@pytest.mark.parametrize("radial", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
@given(seed=seeds)
def test_compiled_kernel_is_the_formula_and_a_covariance(family, radial, seed):
    rng = np.random.default_rng(seed)
    structure, vector = random_structure(family, radial, rng)
    kernel, z = structure.kernel(vector), points(rng, 13)
    matrix = kernel.matrix(z, z)
    np.testing.assert_allclose(matrix, formula(kernel, z.T, z.T), rtol=1e-12, atol=1e-30)
    np.testing.assert_allclose(matrix.diagonal(), kernel.diagonal(z), rtol=1e-14)
    assert np.linalg.eigvalsh(matrix).min() > -1e-13 * matrix.max()
    if kernel.separable:
        product = kernel.matrix(z, z, np.array([0, 2])) * kernel.matrix(z, z, np.array([1]))
        np.testing.assert_allclose(product, matrix, rtol=1e-12, atol=1e-30)


@pytest.mark.parametrize(
    ("family", "radial", "expected"),
    [
        ("squared_exponential", False, np.exp(-12.5)),
        ("cauchy", False, 1 / 5.5 / 9),
        ("matern52", True, (1 + 5**1.5 + 125 / 3) * np.exp(-(5**1.5))),
        ("matern32", False, (1 + 27**0.5) * (1 + 48**0.5) * np.exp(-7 * 3**0.5)),
        ("exponential", False, np.exp(-7)),
        ("exponential", True, np.exp(-5)),
        ("power_exponential", False, np.exp(-(3**1.5) - 8)),
    ],
)
def test_textbook_values_at_gaps_of_three_and_four_lengths(family, radial, expected):
    kernel = Kernel.stationary(family, np.array([0.5, 2.0]), radial=radial, power=1.5)
    value = kernel.matrix(np.zeros((1, 2)), np.array([[1.5, -8.0]]))
    assert value.item() == pytest.approx(expected, rel=1e-13)


@given(seed=seeds)
def test_warp_rises_on_the_whole_line_and_the_kernel_stays_finite(seed):
    structure, vector = random_structure("matern52", False, np.random.default_rng(seed))
    kernel = structure.kernel(4 * vector)
    line = np.sinh(np.linspace(-12, 12, 200))
    z = np.column_stack([line, line, np.zeros(200)])
    warped = kernel.place(z)[0]
    assert (np.diff(warped) > 0).all()
    assert np.isfinite(kernel.matrix(z, z)).all()


@pytest.mark.parametrize("nugget", [None, 0.05])
@pytest.mark.parametrize("radial", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_gradient_matches_differences(family, radial, nugget):
    structure, vector = random_structure(family, radial, np.random.default_rng(1))
    z = structure.z
    data = Data(z, np.sin(z.sum(axis=1)), np.column_stack([np.ones(len(z)), z[:, 0]]), nugget)
    data = replace(data, relative_noise=np.exp(z[:, 1]))
    gradient, hessian = condition(data, structure, vector).curvature
    differences = [
        (
            condition(data, structure, vector + step).cost
            - condition(data, structure, vector - step).cost
        )
        for step in 1e-5 * np.eye(len(vector))[structure.positions]
    ]
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-5, rtol=1e-5, atol=1e-5)
    assert np.linalg.eigvalsh(hessian).min() > 0


@given(seed=seeds)
def test_extrapolation_adds_covariance_only_beyond_the_runs(seed):
    rng = np.random.default_rng(seed)
    structure, vector = random_structure("matern32", False, rng)
    plain, far = structure.kernel(vector), points(rng, 9) * [4, 4, 1]
    far[0, 0], kernel = 6.0, replace(plain, extrapolation_sd=0.7)
    np.testing.assert_array_equal(kernel.matrix(far, structure.z), plain.matrix(far, structure.z))
    np.testing.assert_allclose(
        kernel.matrix(far, far), formula(kernel, far.T, far.T), rtol=1e-8, atol=1e-10
    )
    np.testing.assert_allclose(kernel.matrix(far, far).diagonal(), kernel.diagonal(far), rtol=1e-8)
    assert kernel.warp.beyond(0, far[:1, 0])[0] > 0


def test_an_inert_input_has_no_effect():
    structure, vector = random_structure("cauchy", False, np.random.default_rng(2))
    kernel = structure.without(np.array([1])).kernel(vector)
    moved = structure.z + np.array([0, 5, 0])
    np.testing.assert_array_equal(
        kernel.matrix(moved, structure.z), kernel.matrix(structure.z, structure.z)
    )
