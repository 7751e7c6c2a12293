import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import bayes_emul as be
from bayes_emul.campaigns.choosing.batches import choose_batch
from bayes_emul.cli import main

UNIT = {"a": (0, 1), "b": (0, 1)}
QUICK = {"method": be.GaussianProcess(kernel="matern52"), "seed": 1, "workers": 1}


def wave(x):
    return np.sin(5 * x["a"].to_numpy()) + np.cos(4 * x["b"].to_numpy())


@pytest.fixture(scope="module")
def half():
    """An emulator whose runs leave out the half of the square where a > 0.5."""
    x = be.design({"a": (0, 0.5), "b": (0, 1)}, 16, seed=1)
    return be.emulate(x, wave(x), inputs=UNIT, **QUICK)


@pytest.mark.parametrize("kind", ["latin_hypercube", "sobol", "random"])
def test_a_constrained_design_follows_the_laws_within_the_region(kind):
    x = be.design(UNIT, 64, kind=kind, constraints="a + b < 1", seed=1)
    assert len(x) == 64 and (x["a"] + x["b"] < 1).all()
    distance = stats.kstest(x["a"], stats.beta(1, 2).cdf).statistic
    assert distance < (0.2 if kind == "random" else 0.07)


def test_the_design_command_takes_constraints(capsys):
    assert main([*["design", "--inputs", "a=0:1,b=0:1", "-n", "9"], "--constraint", "a < b"]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).eval("a < b").sum() == 9


def test_constraints_see_levels_and_refuse_what_cannot_be_met():
    laws = {"metal": be.Categorical(["tin", "iron"]), "heat": (0, 9)}
    x = be.design(laws, 20, constraints=lambda metal, heat: metal == "iron" or heat < 3, seed=1)
    assert x.query("metal == 'tin'")["heat"].between(0, 3).all() and x["metal"].nunique() == 2
    with pytest.raises(be.DataError, match="needs all of its points"):
        be.design(UNIT, kind="gauss", degree=2, constraints="a < b")
    with pytest.raises(be.DataError, match="Only 0 of"):
        be.design(dict.fromkeys("abcdefgh", (0, 1)), 5, constraints="a > 2")


def test_each_choice_is_the_best_by_brute_force(half):
    """Conditioning the member itself is the independent form of the rank-one updates."""
    noisy = replace(half, stochastic=True)
    targets, candidates = np.random.default_rng(1).random((2, 30, 2))
    z, points = map(half.inputs.standardise, (targets, candidates))
    chosen = choose_batch(noisy, targets, np.ones((1, 30)), candidates, 4)[0]
    for k, row in enumerate(chosen):
        runs = (points[[*chosen[:k], other]] for other in range(30))
        left = [half.surrogates[0].conditioned(r, 0 * r[:, 0]).variance(z).sum() for r in runs]
        assert row == np.argmin(left)


def test_a_batch_fills_the_gap_and_is_repeatable(half):
    x = half.propose(6, seed=1)
    assert (x["a"] > 0.5).all() and pdist(x).min() > 0.1
    pd.testing.assert_frame_equal(x, half.propose(6, seed=1))
    assert (half.propose(5, seed=1, constraints="a < b").eval("a < b")).all()


def test_proposals_avoid_failures_which_an_update_adds_to():
    x = be.design(UNIT, 40, seed=2)
    y = np.where(x["a"] > 0.65, np.nan, wave(x))
    emulator = be.emulate(x[:20], y[:20], inputs=UNIT, drop_failed=True, **QUICK)
    emulator = emulator.update(x[20:], y[20:])
    assert len(emulator.failed) == np.isnan(y).sum() and len(emulator.x) == np.isfinite(y).sum()
    assert emulator.propose(8, seed=1)["a"].max() < 0.72


def test_an_update_remembers_the_placeholder_after_saving(tmp_path):
    x = be.design(UNIT, 24, seed=2)
    y = np.where(x["a"] > 0.8, 0.25, wave(x))
    be.emulate(x[:20], y[:20], inputs=UNIT, failed=0.25, **QUICK).save(tmp_path / "fit.nc")
    emulator = be.load(tmp_path / "fit.nc").update(x[20:], np.full(4, 0.25))
    assert len(emulator.failed) == np.sum(y[:20] == 0.25) + 4


def test_discrete_settings_are_repeated_only_for_a_noisy_simulator():
    laws = {"n": stats.randint(0, 4), "metal": be.Categorical(["tin", "iron"])}
    x = pd.DataFrame({"n": [0, 1, 2, 3, 0, 3], "metal": ["tin"] * 4 + ["iron"] * 2})
    y = np.array([1.0, 2.1, 2.9, 4.2, 2.0, 5.0])
    emulator = be.emulate(x, y, inputs=laws, **QUICK)
    assert sorted(emulator.propose(2).itertuples(index=False)) == [(1, "iron"), (2, "iron")]
    with pytest.raises(be.DataError, match="Only 2 useful settings"):
        emulator.propose(3)
    assert len(be.emulate(x, y, inputs=laws, stochastic=True, **QUICK).propose(12)) == 12


def test_an_update_keeps_the_laws_and_learns_from_the_runs(half, tmp_path):
    x, test = half.propose(12, seed=1), be.design(UNIT, 100, kind="random", seed=1)
    half.save(tmp_path / "half.nc")
    updated = be.load(tmp_path / "half.nc").update(x.assign(y=wave(x), status="ok"))
    assert [law.support for law in updated.inputs.laws] == [(0, 1), (0, 1)] and len(half.x) == 16
    assert np.abs(updated.predict(test).mean - wave(test)).mean() < 0.02
    with pytest.raises(be.DataError, match="'y' is missing"):
        half.update(x)


def test_a_curve_is_updated_as_a_curve():
    t, x = np.linspace(0, 1, 15), be.design(UNIT, 12, seed=1)

    def curves(x):
        return np.exp(-np.outer(x["a"], t)) + x[["b"]].to_numpy()

    emulator = be.emulate(x, curves(x), coordinate={"t": t}, components=2, **QUICK)
    more = emulator.propose(4, seed=1)
    updated = emulator.update(more, curves(more))
    assert updated.y.shape == (16, 15) and updated.outputs.coordinate_names == ("t",)
    assert updated.inputs.laws[0].support == emulator.inputs.laws[0].support


def test_the_command_writes_rows_to_append(half, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    half.save("half.nc")
    (tmp_path / "runs.csv").write_text("y,B,a\n1,2,3\n")
    assert (
        main(
            ["propose", "half.nc", "-n", "3", "--like", "runs.csv", "--seed", "1", "-o", "next.csv"]
        )
        == 0
    )
    table = pd.read_csv("next.csv")
    assert list(table) == ["y", "B", "a"] and table["y"].isna().all()
    np.testing.assert_allclose(table[["a", "B"]], half.propose(3, seed=1))
