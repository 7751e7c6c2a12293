"""demo, calibrate, extend and report, as a user runs them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be

FUNCTION = "--simulator model.py:line"
COMMON = "--field field.csv --output y --sd error --discrepancy none --seed 1"


def test_from_two_tables_to_a_report(command, tables):
    line = f"calibrate --runs runs.csv {COMMON} --parameters a,b --method polynomial_chaos -o out"
    outcome = command(line)
    assert outcome.status == 0, outcome.err
    summary = be.read_table("out/summary.csv").set_index("parameter")
    # The priors are flat and wide, so the posterior is that of weighted least squares.
    fit, covariance = np.polyfit(*tables[1][["x", "y"]].T.to_numpy(), 1, w=[20] * 8, cov="unscaled")
    sd = np.sqrt(np.diag(covariance))
    assert np.all(np.abs(summary["mean"].to_numpy() - fit) < 4 * sd / np.sqrt(summary["ess_bulk"]))
    assert repr(be.load("out/posterior.nc")) in outcome.out
    assert "seed = 1" in Path("out/report.html").read_text(encoding="utf-8")
    assert "--force" in command(line).err
    assert command("sobol out/posterior.nc").out.startswith("input,first")


def test_a_function_is_asked_for_by_the_commands_that_need_it(command, tables):
    Path("model.py").write_text("def line(x, a, b):\n    return a * x + b\n")
    line = f"calibrate {FUNCTION} {COMMON} --parameters a=0:3 --fixed b=1 --draws 200 -o out"
    assert command(line).status == 0
    assert "--simulator" in command("predict out/posterior.nc field.csv").err
    predicted = pd.read_csv(
        io.StringIO(command(f"predict out/posterior.nc field.csv {FUNCTION}").out)
    )
    slope = be.load("out/posterior.nc").summary().loc["a", "mean"]
    assert list(predicted["mean"]) == pytest.approx(list(slope * predicted["x"] + 1), rel=1e-3)
    assert command("report out/posterior.nc -o without.html").status == 0
    assert command(f"extend out/posterior.nc --draws 50 {FUNCTION} -o longer").status == 0
    assert be.load("longer/posterior.nc").idata_groups["posterior"].sizes["draw"] == 250


def test_a_column_without_a_role_is_never_guessed(command, tables):
    status, _, err = command(f"calibrate --runs runs.csv {COMMON} --parameters a -o out")
    assert status == 1 and "'b'" in err and "--fixed" in err
    assert not Path("out").exists()


def test_the_demo_finds_the_true_values(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = command("demo")
    assert status == 0 and "warning" not in err, err
    rows = {row[0]: list(map(float, row[1:4])) for row in map(str.split, out.splitlines()[1:])}
    for name, most_sd in (("gravity", 0.3), ("drag", 0.005)):
        truth, mean, sd = rows[name]
        assert abs(mean - truth) < 3 * sd < 3 * most_sd
    assert Path("bayes-emul-demo.png").read_bytes().startswith(b"\x89PNG")
