"""An input with no stated law takes one from its runs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes_emul as be
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Named
from bayes_emul.data.laws.from_values import continuous_law
from bayes_emul.data.reading import read_inputs

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.ModelWarning")


def stratified(law, count):
    return law.ppf((np.arange(count) + np.random.default_rng(0).random(count)) / count)


def uniform_runs(count, names="ab", seed=0):
    values = np.random.default_rng(seed).uniform(1, 2, (count, len(names)))
    return pd.DataFrame(values, columns=list(names))


def read(frame, inputs=None):
    return read_inputs(frame, np.random.default_rng(0).random((len(frame), 1)), inputs, frame[:0])


def draws(space, count=4096):
    unit = stats.qmc.Sobol(space.size, rng=np.random.default_rng(0)).random(count)
    return space.decode(space.from_unit(unit))


@pytest.mark.parametrize(
    ("law", "count", "family"),
    [
        (stats.uniform(300, 20), 30, "uniform"),
        (stats.uniform(1, 9), 30, "uniform"),
        (stats.loguniform(1e-6, 1e-2), 12, "loguniform"),
        (stats.loguniform(1, 10), 40, "loguniform"),
        (stats.norm(5, 1), 60, None),
        (stats.lognorm(0.5), 100, None),
        (stats.beta(0.5, 0.5), 100, None),
        (stats.expon(), 100, None),
    ],
)
def test_the_law_follows_the_values(law, count, family):
    found = continuous_law(stratified(law, count))
    assert getattr(found, "family", None) == family
    levels = np.linspace(0.01, 0.99, 99)
    assert np.abs(law.cdf(found.ppf(levels)) - levels).max() < 0.02 + 1 / count


@pytest.mark.parametrize("count", [80, 2000])
def test_a_gap_between_clusters_stays_empty(count):
    rng = np.random.default_rng(0)
    values = continuous_law(rng.random(count) + 10 * (rng.random(count) < 0.4)).sample(9999, rng)
    assert np.mean((values > 1.5) & (values < 9.5)) < 0.5 / np.sqrt(count)


def test_random_uniform_values_are_seldom_taken_for_another_law():
    rng = np.random.default_rng(0)
    laws = [continuous_law(rng.uniform(1, 5, count)) for count in (10, 30, 100, 1000) * 100]
    assert np.mean([isinstance(law, Named) and law.family == "uniform" for law in laws]) > 0.97


@given(st.integers(3, 200), st.sampled_from([0.1, 1.0, 8.0]), st.sampled_from([1, -1, 50]))
def test_a_law_holds_its_runs_and_crosses_no_natural_bound(count, power, scale):
    values = scale * np.random.default_rng(count).random(count) ** power
    low, high = continuous_law(values).support
    assert low <= values.min() and values.max() <= high and low * high >= 0
    assert high <= 1 or values.max() > 1


@pytest.mark.parametrize(
    ("levels", "on_levels"),
    [([1, 2, 3, 4, 5], True), ([0, 1], True), ([0.1, 0.2, 0.5], True), ([0, 0.5, 1, 1.5], False)],
)
def test_repeated_levels_are_the_law_unless_they_step_through_a_range(levels, on_levels):
    space, remarks = read(uniform_runs(60).assign(k=np.resize(levels, 60)))
    assert draws(space)["k"].isin(levels).all() == on_levels == bool(remarks)
    assert space.encode({"a": 1.5, "b": 1.5, "k": np.mean(levels[:2])}).shape == (1, 3)


def test_unequal_levels_keep_their_shares():
    rare = np.arange(100) < 15
    frame = uniform_runs(100).assign(k=np.random.default_rng(1).permutation(rare) * 3.0)
    space, remarks = read(frame.assign(kind=np.where(rare, "rare", "usual")))
    assert (draws(space)["kind"] == "rare").mean() == pytest.approx(0.15, abs=0.01)
    assert draws(space)["k"].mean() == pytest.approx(0.45, abs=0.01)
    assert "rare 15%" in remarks[0] and "inputs=" in remarks[0]


def test_replicates_and_times_do_not_make_levels_of_a_scattered_design():
    runs = uniform_runs(12)
    times = pd.DataFrame({"t": np.linspace(0, 1, 30)})
    for frame in (pd.concat([runs] * 5), runs.merge(times, how="cross")):
        space, remarks = read(frame)
        assert not space.joints and not remarks


@pytest.mark.parametrize(("count", "size"), [(10, 3), (30, 8), (60, 40), (500, 5)])
def test_independent_runs_are_seldom_taken_for_dependent(count, size):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        values = np.hstack([rng.random((count, size)), rng.integers(0, 4, (count, 3)) ** 2])
        space, _ = read(pd.DataFrame(values).add_prefix("x"))
        alarms += bool(space.dependent or space.derived)
    assert alarms <= 1


DERIVED = {
    "double": lambda x: 2 * x.a,
    "another unit, rounded": lambda x: (1.8 * x.a + 32).round(3),
    "four digits": lambda x: x.a.map(lambda a: float(f"{7 / a:.4g}")),
    "single precision": lambda x: (x.a / 3).astype("float32"),
    "logarithm": lambda x: np.log10(x.a),
    "exponential": lambda x: np.exp(-3 * x.a),
    "sum": lambda x: x.a - 2 * x.b,
    "product": lambda x: x.a**2 * x.b / x.d,
}


@pytest.mark.parametrize("kind", DERIVED)
def test_a_column_that_follows_from_others_is_left_out(kind):
    runs, new = uniform_runs(60, "abd"), uniform_runs(5, "abd", seed=1)
    runs.insert(0 if kind in ("sum", "product") else 3, "c", DERIVED[kind](runs))
    with pytest.warns(be.ModelWarning, match="'c' follows from 'a'"):
        space, _ = read(runs)
    assert space.names == ("a", "b", "d") and not space.dependent
    new["c"] = DERIVED[kind](new)
    assert np.array_equal(space.encode(new[runs.columns].to_numpy()), new[["a", "b", "d"]])
    with pytest.warns(be.ExtrapolationWarning, match="'c'.*is not used.*rows 0, 1"):
        space.encode(new.assign(c=new["c"] * 1.2))
    assert "c" in read(runs, {"c": (-100, 100)})[0].names


def test_a_column_that_nearly_follows_is_kept_with_its_dependence():
    runs = uniform_runs(60)
    runs["c"] = runs["a"] + 0.01 * runs.pop("b")
    space, remarks = read(runs)
    assert list(space.dependent) == [("a", "c")] and "dependent" in remarks[0]
    assert (draws(space)["c"] - draws(space)["a"]).std() < 0.01


@pytest.mark.parametrize("decimals", [15, 3])
@pytest.mark.parametrize("total", [1, 100])
@pytest.mark.parametrize("flat", [True, False])
def test_parts_of_a_whole_keep_their_sum(flat, total, decimals):
    rng = np.random.default_rng(0)
    parts = (
        rng.exponential(size=(200, 4)) if flat else rng.lognormal(0, [0.1, 0.2, 0.6, 1], (200, 4))
    )
    parts = (total * parts / parts.sum(axis=1, keepdims=True)).round(decimals)
    space = InputSpace.from_runs(uniform_runs(200).join(pd.DataFrame(parts, columns=list("pqrs"))))
    assert list(space.dependent) == [tuple("pqrs")]
    drawn = draws(space)[list("pqrs")].to_numpy()
    assert drawn.min() >= 0 and np.allclose(drawn.sum(axis=1), total)
    np.testing.assert_allclose(drawn.std(axis=0), parts.std(axis=0), rtol=0.15)
    np.testing.assert_allclose(np.corrcoef(drawn.T), np.corrcoef(parts.T), atol=0.2)


def test_levels_that_go_together_are_drawn_together():
    metal = np.resize(["steel", "brass", "tin"], 45)
    density = pd.Series(metal).map({"steel": 7.8, "brass": 8.5, "tin": 7.3})
    for columns in ({"metal": metal, "density": density}, pd.get_dummies(metal, dtype=float)):
        frame = pd.DataFrame(columns)
        drawn = draws(read(uniform_runs(45).join(frame))[0])[frame.columns]
        assert set(drawn.itertuples(index=False)) == set(frame.itertuples(index=False))


def test_failures_in_a_corner_do_not_make_inputs_dependent():
    runs = uniform_runs(400)
    finished, failed = runs.query("a + b < 3.2"), runs.query("a + b >= 3.2")
    assert read(finished)[0].dependent
    assert not read_inputs(finished, finished[["a"]].to_numpy(), None, failed)[0].dependent
