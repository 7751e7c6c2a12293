import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_emul as be
from bayes_emul.data.folds import assign_folds, find_groups

RNG = np.random.default_rng(0)
TIMES = np.linspace(0, 1, 12)


@given(st.lists(st.integers(-5, 30), min_size=1, max_size=80), st.integers(2, 10))
def test_folds_keep_groups_whole_and_none_is_empty(labels, count):
    groups = np.array(labels)
    folds = assign_folds(groups, count, np.random.default_rng(0))
    assert all(len(set(folds[groups == label])) == 1 for label in labels)
    assert set(folds) == set(range(min(count, len(set(labels)))))


@pytest.mark.parametrize("parameters", [1, 3])
def test_runs_that_report_at_several_times_are_found(parameters):
    x = np.array([[*run, time] for run in RNG.random((20, parameters)) for time in TIMES])
    np.testing.assert_array_equal(find_groups(x), np.repeat(np.arange(20), 12))


def test_runs_with_their_own_time_steps_are_found():
    x = np.column_stack([np.repeat(RNG.random((20, 2)), 6, axis=0), RNG.random(120)])
    np.testing.assert_array_equal(find_groups(x), np.repeat(np.arange(20), 6))


@pytest.mark.parametrize(
    "x",
    [
        RNG.random((50, 3)),
        RNG.random((50, 1)),
        np.column_stack([RNG.random(50), np.full(50, 2.0)]),
        np.array(list(itertools.product(TIMES, np.geomspace(1, 99, 10)))),
        np.array(list(itertools.product(np.polynomial.legendre.leggauss(9)[0], repeat=3))),
        np.array(list(itertools.product(TIMES, repeat=2)))[RNG.random(144) < 0.7],
        np.column_stack([RNG.random(100), RNG.integers(8, size=100)]),
        np.column_stack([RNG.random(200), RNG.poisson(4, (200, 2))]),
        be.design(dict.fromkeys("abc", (0, 1)), kind="sparse", degree=4).to_numpy(),
    ],
    ids=["scatter", "one", "constant", "grid", "gauss", "gappy", "factor", "counts", "sparse"],
)
def test_other_designs_have_a_group_per_row(x):
    assert len(set(find_groups(x))) == len(x)


def test_levels_of_a_factor_are_not_runs_but_replicates_stay_together():
    x = np.array(list(itertools.product(range(8), RNG.random(10), range(2))))[:, :2]
    groups = find_groups(x, np.array([True, False]))
    assert (groups[::2] == groups[1::2]).all()
    assert all(len(set(x[groups == label, 1])) == 1 for label in groups)


def test_shock_locations_are_validated_run_by_run(data_folder):
    table = be.read_table(data_folder / "crash_shock_location/RS12_SLwithUnnormalizedInputs.csv")
    table = table.drop_duplicates()
    x = table.drop(columns="FileNumber")
    method = be.AdaptiveChaos(draws=20, warmup=40, chains=2, max_terms=80)
    found = be.emulate(x, "ShockLocation", method=method, seed=1)
    assert (
        len(set(found.groups)) == len(set(zip(found.groups, table.FileNumber, strict=True))) == 128
    )
    assert "differ only in Time" in repr(found)
    by_row = be.emulate(x, "ShockLocation", method=method, groups=np.arange(len(x)), seed=1)
    assert be.validate(found, folds=3).rmse > 1.2 * be.validate(by_row, folds=3).rmse
