"""design, emulate, predict, validate and sobol, as a user runs them."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be
from bayes_emul.cli.flags import names

EMULATE = "emulate runs.csv --output y --method polynomial_chaos --seed 1 -o fit.nc"


def csv(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from bayes_emul.cli import main; main(['--help']); main(['calibrate', '-h'])\n"
        "sys.exit(' '.join({'numpy', 'pandas', 'numba', 'scipy'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--parameters" in done.stdout


def test_every_public_name_exists():
    assert all(getattr(be, name) for name in be.__all__)


def test_design(command, tables):
    design = csv(command("design --inputs a=0:1,b=-2:-1 --runs 10 --seed 1"))
    assert sorted((design["a"] * 10).astype(int)) == list(range(10))
    assert design["b"].between(-2, -1).all()
    Path("laws.toml").write_text('[inputs]\nsteel = {levels = ["=A1", "mild"]}\n')
    assert set(csv(command("design laws.toml -n 4"))["steel"]) == {"'=A1", "mild"}


def test_emulate_then_predict_validate_and_sobol(command, tables):
    assert "Emulator of y" in command(EMULATE).out
    Path("new.csv").write_text("B ;note;A;X\n1;any text;2;1,5\n")
    predicted = csv(command("predict fit.nc new.csv"))
    assert list(predicted) == ["x", "a", "b", "mean", "sd", "lower", "upper"]
    assert predicted["mean"].item() == pytest.approx(4.0)
    assert csv(command("validate fit.nc"))["rmse"].item() < 1e-6
    assert "were also fitted" in command("validate fit.nc runs.csv").err
    indices = csv(command("sobol fit.nc")).set_index("input")
    pd.testing.assert_frame_equal(indices, be.load("fit.nc").sobol(), check_names=False)


def test_inputs_and_outputs_in_separate_files(command, tables):
    runs = tables[0].assign(run=range(30), z=lambda frame: frame["a"] - frame["b"])
    runs[["run", "x", "a", "b"]].to_csv("in.csv", index=False)
    runs[["run", "y", "z"]].to_excel("out.xlsx", index=False)
    line = "emulate in.csv out.xlsx --ignore run --method polynomial_chaos -o fit.nc --force"
    assert command(line).status == 0
    predicted = csv(command("predict fit.nc in.csv"))
    assert list(predicted["output"][:3]) == ["y", "z", "y"]
    np.testing.assert_allclose(predicted["mean"], runs[["y", "z"]].to_numpy().ravel(), atol=1e-6)
    runs[["run", "y"]][::-1].to_excel("out.xlsx", index=False)
    assert "sort them alike" in command(line).err


def test_names_that_differ_only_in_case_stay_apart(command, tables):
    tables[0].rename(columns={"a": "T", "x": "t"}).to_csv("runs.csv", index=False)
    assert command(EMULATE).status == 0
    Path("new.csv").write_text("t,b\n1,1\n")
    assert "'T' needs a column other than 't'" in command("predict fit.nc new.csv").err


def test_failed_runs_are_listed_and_dropped_only_on_request(command, tables):
    tables[0].assign(y=lambda runs: runs["y"].drop([3, 7])).to_csv("runs.csv", index=False)
    refused = command(EMULATE)
    assert "rows 5, 9" in refused.err and "--drop-failed" in refused.err
    assert "dropped: rows 5, 9" in command(f"{EMULATE} --drop-failed").out


def test_overwriting_is_refused_before_anything_is_read(command, tables):
    Path("fit.nc").write_text("precious")
    assert "--force" in command(EMULATE.replace("runs.csv", "absent.csv")).err
    assert Path("fit.nc").read_text() == "precious"
    assert command(f"{EMULATE} --force").status == 0


def test_a_checkpoint_keeps_a_finished_emulator(command, tables, monkeypatch):
    line = f"{EMULATE} --force --checkpoint kept"
    first = command(line)
    monkeypatch.setattr(be.PolynomialChaos, "fit", None)
    assert command(line) == first
    tables[0].assign(y=1 + tables[0]["y"]).to_csv("runs.csv", index=False)
    assert command(line).status == 1  # other runs are fitted anew


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("emulate absent.csv --output y -o f.nc", "absent.csv: No such file"),
        ("emulate runs.csv --output yy -o f.nc", "Did you mean 'y'?"),
        ("emulate runs.csv -o f.nc", "--output"),
        ("emulate runs.csv --output y --method stak -o f.nc", "Did you mean 'stack'?"),
        ("emulate runs.csv --output y --inputs a=1 -o f.nc", "name=low:high"),
        ("emulate runs.csv --output y -o runs.csv/f.nc", "cannot be written"),
        ("emulate runs.csv --outptu y -o f.nc", "--output"),
        ("predict runs.csv runs.csv", "not a fit saved by bayes_emul"),
        ("design --runs 5", "No input is named"),
    ],
)
def test_a_failure_is_one_line(command, tables, line, message):
    status, out, err = command(line)
    assert status != 0 and not out
    assert err.startswith("error: ") and err.count("\n") == 1 and message in err


def test_commas_in_brackets_belong_to_a_name():
    assert names(["u(1,2), v", "w[0,1"]) == ["u(1,2)", "v", "w[0,1"]
