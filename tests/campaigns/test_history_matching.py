"""Sets whose size and shape are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_emul as be
from bayes_emul.api.history_matching import history_match
from bayes_emul.campaigns.matching.subsets import find_subset
from bayes_emul.cli import main
from bayes_emul.plots.campaigns import plot_match

EXACT = {"method": be.PolynomialChaos(2), "transform": None, "seed": 1, "workers": 1}


def emulator_of(function, names="ab", x=None, **options):
    laws = dict.fromkeys(names, (0, 1))
    stated = {"inputs": laws} if x is None else {}
    x = be.design(laws, 30, seed=1) if x is None else x
    return be.emulate(x, pd.DataFrame(function(**x)), **EXACT | stated | options)


def measured(sd, **values):
    return be.Observations(None, {name: [value] for name, value in values.items()}, sd=sd)


@pytest.fixture(scope="module")
def plain():
    return emulator_of(lambda a, b: {"u": a, "v": b})


def test_implausibility_is_the_largest_standardised_distance():
    def rough(a, b):
        return {"u": np.sin(7 * a) + b, "v": a * b}

    emulator = emulator_of(rough, method=be.GaussianProcess(kernel="matern32"))
    match = history_match(emulator, measured(0.05, u=0.9, v=0.2), discrepancy_sd={"v": 0.1}, seed=1)
    x = be.design({"a": (0, 1), "b": (0, 1)}, 4000, kind="sobol", seed=2)
    predicted = emulator.predict(x)
    each = np.abs(predicted.mean - [0.9, 0.2]) / np.sqrt(
        predicted.sd**2 + 0.05**2 + np.array([0, 0.1**2])
    )
    np.testing.assert_allclose(match.implausibility(x), each.max(axis=1), rtol=1e-5)
    np.testing.assert_allclose(match.by_output(x), each, rtol=1e-5, atol=1e-8)
    assert match.fraction == pytest.approx(np.mean(each.max(axis=1) <= 3), abs=0.01)


def test_one_part_in_a_million_is_measured_and_sampled_evenly():
    emulator = emulator_of(lambda a, b, c: {"u": (a - 0.5) ** 2, "v": b, "w": c}, "abc")
    match = history_match(
        emulator, measured([[5e-4, 1e-3 * 5 / 3, 1e-3 * 5 / 3]], u=0.09, v=0.2, w=0.7), seed=1
    )
    assert match.fraction == pytest.approx(1e-6, rel=0.35)
    x = match.sample(2000, seed=1)
    assert np.mean(x["a"] > 0.5) == pytest.approx(0.5, abs=0.1)
    assert stats.kstest(x["b"], stats.uniform(0.195, 0.01).cdf).statistic < 0.05
    assert (match.implausibility(match.propose(40)) <= 3).all()


@pytest.mark.slow
def test_rare_shares_are_as_accurate_as_the_manual_says():
    exact = stats.chi2(6).cdf(0.04)
    shares = [
        find_subset(lambda u: np.sum(u**2, axis=1), 6, 0.04, np.random.default_rng(seed)).share
        for seed in range(100)
    ]
    assert np.sqrt(np.mean((np.array(shares) / exact - 1) ** 2)) < 0.15


def test_a_wave_builds_on_the_last_and_counts_the_whole_space(plain, tmp_path):
    first = history_match(plain.select("u"), measured(0.05, u=0.5), seed=1)
    first.save(tmp_path / "first.nc")
    later = emulator_of(lambda a, b: {"v": b}, x=first.propose(20))
    second = history_match(
        later, measured(0.02, v=0.5), previous=be.load(tmp_path / "first.nc"), seed=1
    )
    assert second.fractions == pytest.approx((0.3, 0.3 * 0.12), rel=0.05)
    assert second.implausibility({"a": 0.9, "b": 0.5}) == pytest.approx(8)
    with pytest.raises(be.DataError, match="another law"):
        history_match(later, measured(0.02, v=0.5), {"a": (0, 2), "b": None}, previous=first)


def test_an_empty_set_names_the_outputs_that_conflict():
    emulator = emulator_of(lambda a, b: {"up": a, "down": 1 - a, "free": b})
    match = history_match(emulator, measured(0.02, up=0.8, down=0.8, free=0.5), seed=1)
    assert match.fraction == 0 and match.conflicts == ("up", "down")
    assert "least implausibility is 15" in repr(match)
    with pytest.warns(be.ModelWarning, match="up, down"):
        assert match.propose(5).empty
    assert history_match(emulator, measured(0.02, up=0.8, down=0.8, free=0.5), nth=2).fraction > 0
    plot_match(match).canvas.draw()


def test_many_measurements_seldom_rule_out_the_truth():
    emulator, t = emulator_of(lambda t, a: {"y": a * t}, "ta"), np.linspace(0, 1, 300)
    match = history_match(emulator, be.Observations({"t": t}, 0.5 * t, sd=0.1), seed=1)
    worst = np.abs(np.random.default_rng(1).normal(size=(4000, 300))).max(axis=1)
    assert np.mean(worst > 3 * match.waves[0].allowance) == pytest.approx(0.05, abs=0.015)
    x = match.propose(12)
    assert list(x) == ["t", "a"] and np.isin(x["t"], t).all()


@pytest.mark.parametrize(
    ("settings", "share"),
    [
        ({"y": [0.5], "sd": 0.1, "error": "lognormal"}, np.sinh(0.3)),
        ({"y": [0.2], "sd": 0.1, "below": 0.2}, 0.5),
        ({"y": [0.4, 0.6, 0.5, 0.5], "sd": 0.1}, 0.3),
        ({"y": [0], "error": "binomial", "trials": 10}, 1 - np.exp(-0.45)),
    ],
)
def test_kinds_of_error(plain, settings, share):
    field = be.Observations(None, **settings)
    assert history_match(plain.select("u"), field, seed=1).fraction == pytest.approx(
        share, abs=0.005
    )


def test_constraints_and_unknown_errors(plain):
    match = history_match(plain, measured(0.05, u=0.5, v=0.5), constraints="a < b", seed=1)
    assert (
        match.fraction == pytest.approx(0.045, abs=0.003) and match.propose(9).eval("a < b").all()
    )
    with pytest.raises(be.DataError, match="cannot learn"):
        history_match(plain, measured(None, u=0.5))
    match = history_match(plain, measured(None, u=0.5), discrepancy_sd=0.1, seed=1)
    assert match.fraction == pytest.approx(0.6, abs=0.003)


def test_waves_from_the_command_line(plain, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plain.save("plain.nc")
    (tmp_path / "field.csv").write_text("u,v\n0.5,0.5\n")
    common = [
        "match",
        "--emulator",
        "plain.nc",
        "--field",
        "field.csv",
        "--parameters",
        "a,b",
        "--seed",
        "1",
    ]
    assert main([*common, *["--output", "u", "--sd", "0.05", "--no-report", "-o", "one"]]) == 0
    assert (
        main(
            [
                *common,
                *[
                    "--output",
                    "v",
                    "--sd",
                    "0.1",
                    "--previous",
                    "one/match.nc",
                    "--propose",
                    "7",
                    "-o",
                    "two",
                ],
            ]
        )
        == 0
    )
    assert be.load("two/match.nc").fraction == pytest.approx(0.18, abs=0.005)
    assert pd.read_csv("two/next.csv")["a"].between(0.35, 0.65).sum() == 7
    assert "of the space is not ruled out" in (tmp_path / "two/report.html").read_text()


def test_a_negative_binomial_takes_a_known_spread():
    x = be.design({"rate": (1, 200)}, 12, seed=1)
    emulator = be.emulate(x, x["rate"].rename("count"), method=be.GaussianProcess(), seed=1)
    shares = []
    for spread in (0.01, 0.15):
        field = be.Observations(None, [60], error="negative_binomial", sd=spread)
        shares.append(be.history_match(emulator, field, {"rate": (1, 200)}, seed=1).fraction)
    assert 0.1 < shares[0] < shares[1] < 0.8
