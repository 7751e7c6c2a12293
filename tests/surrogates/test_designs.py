import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import bayes_emul as be

LAWS = {
    "load": (3.8, 5.5),
    "rate": scipy.stats.lognorm(0.5),
    "count": scipy.stats.poisson(4),
    "metal": be.Categorical(["steel", "brass"]),
}


def cube(size):
    return {f"x{j}": (0, 1) for j in range(size)}


@given(runs=st.integers(1, 40), size=st.integers(1, 5), seed=st.integers(0, 1000))
def test_latin_hypercube_has_one_run_in_each_slice(runs, size, seed):
    slices = np.sort(np.floor(runs * be.design(cube(size), runs, seed=seed).to_numpy()), axis=0)
    assert (slices == np.arange(runs)[:, None]).all()


@pytest.mark.parametrize(("runs", "size"), [(20, 2), (100, 5)])
def test_maximin_beats_the_best_of_many_random_hypercubes(runs, size):
    sampler = scipy.stats.qmc.LatinHypercube(size, rng=0)
    best = max(pdist(sampler.random(runs)).min() for _ in range(200))
    assert pdist(be.design(cube(size), runs, seed=1)).min() > best


@pytest.mark.parametrize("kind", ["latin_hypercube", "sobol", "random"])
def test_designs_follow_the_laws_and_the_seed(kind):
    table = be.design(LAWS, 200, kind=kind, seed=1)
    assert table.equals(be.design(LAWS, 200, kind=kind, seed=1))
    assert not table.equals(be.design(LAWS, 200, kind=kind, seed=2))
    assert list(table) == list(LAWS) and table["load"].between(3.8, 5.5).all()
    assert scipy.stats.kstest(table["rate"], LAWS["rate"].cdf).pvalue > 0.001
    assert table["count"].mean() == pytest.approx(4, abs=4 * np.sqrt(4 / 200))
    assert set(table["metal"]) == {"steel", "brass"}


def test_grids_hold_only_values_that_the_simulator_can_take():
    table = be.design(LAWS, kind="gauss", degree=3)
    assert table.nunique().tolist() == [4, 4, 4, 2] and len(table) == 128
    assert (table["count"] % 1 == 0).all()
    legendre = np.polynomial.legendre.leggauss(4)[0]
    np.testing.assert_allclose(np.unique(table["load"]), 4.65 + 0.85 * legendre)


def test_sparse_grids_grow_slowly():
    assert len(be.design(cube(10), kind="sparse", degree=2)) == 221
    assert len(be.design(cube(100), kind="sparse", degree=1)) == 201


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": 10, "kind": "halton"}, "sobol"),
        ({"runs": 10, "kind": "gauss"}, "Give degree"),
        ({}, "Give runs"),
        ({"runs": 2.5}, "whole number"),
        ({"kind": "gauss", "degree": 9}, "Lower the degree"),
    ],
)
def test_bad_requests_are_explained(arguments, message):
    with pytest.raises(be.DataError, match=message):
        be.design(cube(20), **arguments)
