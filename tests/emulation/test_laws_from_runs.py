"""With no law stated, results follow the runs."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_emul as be
from bayes_emul.cli import main

UNIT = {"a": (0, 1), "b": (0, 1)}


def error(emulator, new, truth):
    return np.sqrt(np.mean((emulator.predict(new).mean - truth) ** 2))


def test_an_input_over_decades():
    x = be.design({"k": stats.loguniform(1e-6, 1e-2), "b": (0, 1)}, 50, seed=1)
    emulator = be.emulate(x, np.log10(x.k) + 2 * x.b, method=be.GaussianProcess(), seed=1)
    assert emulator.moments().loc["mean", "estimate"] == pytest.approx(-3, abs=0.06)
    assert emulator.sobol().loc["k", "first"] == pytest.approx(0.8, abs=0.02)
    assert "k ~ loguniform" in repr(emulator)
    assert emulator.inputs.laws[0].support[0] > 0


def test_an_input_that_is_a_code(tmp_path):
    x = be.design({"soil": stats.randint(1, 6), "load": (0, 1)}, 60, seed=1)
    y = x.soil.map({1: 4, 2: 0, 3: 1, 4: 0.5, 5: 3}) + 4 * x.load**2
    be.emulate(x, y.rename("y"), method=be.AdaptiveChaos(), seed=1).save(tmp_path / "fit.nc")
    emulator = be.load(tmp_path / "fit.nc")
    assert emulator.moments().loc["mean", "estimate"] == pytest.approx(3.033, abs=0.03)
    assert emulator.sobol().loc["soil", "first"] == pytest.approx(0.62, abs=0.02)
    assert emulator.main_effects(inputs=["soil"])["value"].tolist() == [1, 2, 3, 4, 5]
    assert "soil ~ its 5 levels" in repr(emulator)
    assert emulator.predict({"soil": 2.5, "load": 0.5}).sd[0] > 0.01


@pytest.mark.parametrize("stated", [False, True])
def test_a_redundant_column_costs_no_accuracy(stated):
    x, new = (be.design(UNIT, n, seed=n).eval("c = 2 * a") for n in (40, 100))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        laws = UNIT | {"c": (0, 2)} if stated else None
        emulator = be.emulate(x, np.sin(3 * x.a) + x.b, inputs=laws, seed=1)
        assert error(emulator, new, np.sin(3 * new.a) + new.b) < 1e-5
    assert emulator.summary()["held_out_rmse"].item() < 1e-5
    assert ("'c' follows from 'a'" in repr(emulator)) == (not stated) == len(caught)


def test_columns_that_the_fit_left_out_are_passed_over(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x = be.design(UNIT, 20, seed=1).eval("c = 2 * a").assign(run=range(20), status="ok")
    with pytest.warns(be.ModelWarning, match="'c' follows"):
        emulator = be.emulate(x, x.a + x.b, method=be.PolynomialChaos(1), seed=1)
    assert emulator.inputs.names == ("a", "b")
    with warnings.catch_warnings(action="error"):
        assert error(emulator, x, x.a + x.b) < 1e-9
    emulator.save("fit.nc")
    for c, warned in ((x.c, False), (x.b, True)):
        x.assign(c=c).to_csv("new.csv", index=False)
        assert main(["predict", "fit.nc", "new.csv"]) == 0
        assert ("not used" in capsys.readouterr().err) == warned


@pytest.mark.parametrize("stated", [False, True])
def test_fractions_that_sum_to_one(stated):
    names, rng = tuple("abcdef"), np.random.default_rng(0)
    x = pd.DataFrame(rng.dirichlet(np.ones(6), 100), columns=list(names))
    y = x @ np.array([10, 12, 15, 11, 18, 14])
    laws = {names: stats.dirichlet(np.ones(6))} if stated else None
    emulator = be.emulate(x, y, inputs=laws, seed=1)
    mean, variance = emulator.moments()["estimate"]
    # 100 runs tell the mean to 0.1, and the variance to 14%.
    assert mean == pytest.approx(13.333, abs=0.002 if stated else 0.25)
    assert variance == pytest.approx(1.032, abs=0.002 if stated else 0.3)
    assert ("are dependent" in repr(emulator)) != stated
    assert error(emulator, x[:20] / 2 + 1 / 12, y[:20] / 2 + 80 / 12) < 1e-6
    with pytest.warns(be.ExtrapolationWarning, match="add up to 1.2, not 1"):
        emulator.predict(dict.fromkeys(names, 0.2))
