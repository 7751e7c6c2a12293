"""Compiled sums have one fixed order, so a seed's results do not depend on the cache's state."""

import importlib
import pkgutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher

import bayes_emul
from bayes_emul._numerics.arithmetic import dot


@given(size=st.integers(0, 70), offset=st.integers(0, 7), seed=st.integers(0, 1000))
def test_dot_is_right_at_any_length_and_alignment(size, offset, seed):
    left, right = np.random.default_rng(seed).normal(size=(2, 80))
    shifted = dot(left[offset:], right[offset:], size)
    assert shifted == pytest.approx(left[offset:][:size] @ right[offset:][:size], abs=1e-12)
    assert shifted == dot(left[offset:].copy(), right[offset:].copy(), size)


def test_no_compiled_function_lets_the_compiler_reorder_sums():
    found = pkgutil.walk_packages(bayes_emul.__path__, "bayes_emul.")
    modules = [importlib.import_module(each.name) for each in found if "interop" not in each.name]
    functions = {f for module in modules for f in vars(module).values() if type(f) is type(dot)}
    assert isinstance(dot, Dispatcher)
    assert len(functions) > 40
    assert not [f for f in functions if f.targetoptions["fastmath"]]
