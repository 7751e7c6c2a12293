import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.columns import as_frame
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Categorical

RUNS = pd.DataFrame(
    {"a": [0.0, 1.0, 2.0, 4.0, 3.0], "kind": list("xyxyx"), "n": [1, 2, 3, 2, 0], "c": 7.0}
)


@pytest.fixture
def space():
    return InputSpace.from_runs(RUNS, {"n": stats.poisson(2)})


def test_laws_are_inferred_and_padded_by_one_gap_but_not_across_zero(space):
    assert space.laws[0].support == (0, 5)
    assert space.laws[1] == Categorical(["x", "y"])
    assert Basis.of_inputs(space, 10).top.tolist() == [4, 1, 3, 0]


def test_columns_match_by_name_and_round_trip(space):
    x = space.encode(RUNS[["c", "n", "kind", "a"]].assign(note="spare"))
    pd.testing.assert_frame_equal(space.decode(x), RUNS, check_dtype=False)
    np.testing.assert_allclose(space.unstandardise(space.standardise(x)), x, atol=1e-12)


def test_only_values_beyond_the_runs_are_outside(space):
    x = space.encode({"a": [4.5, 9.0], "kind": "x", "n": 1, "c": [7.0, 7.5]})
    assert space.outside(x).tolist() == [[False] * 4, [True, False, False, True]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": [0, 1, "2,o", 4, 3]}, "'a'.*'2,o' in row 2"),
        ({"a": [0, 1, 2, np.nan, 3]}, "'a'.*row 3"),
        ({"kind": list("xyxyz")}, "'kind'.*'z' in row 4"),
        ({"n": [1, 2.5, 3, 2, 0]}, "'n'.*2.5 in row 1"),
    ],
)
def test_a_bad_cell_is_named(space, change, message):
    with pytest.raises(DataError, match=message):
        space.encode(RUNS.assign(**change))


def test_a_mistyped_number_does_not_make_a_category():
    with pytest.raises(DataError, match="'2,o' in row 2"):
        InputSpace.from_runs(RUNS.assign(a=[0, 1, "2,o", 4, 3]))


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(DataError, match="Did you mean 'kind'"):
        InputSpace.from_runs(RUNS, {"Kind": Categorical(["x", "y"])})


@pytest.mark.parametrize(
    "table",
    [{"a": [1, 2], "b": [1]}, np.zeros((2, 2, 2)), pd.DataFrame([[1, 2]], columns=["a"] * 2)],
)
def test_misshapen_tables_are_refused(table):
    with pytest.raises(DataError, match="the runs"):
        as_frame(table, "the runs")
