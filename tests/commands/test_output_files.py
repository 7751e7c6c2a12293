"""A command never replaces what it reads, and writes the format that the extension names."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_emul as be
from bayes_emul.data.atomic import atomic_file
from bayes_emul.io.tables.writing import write_table

EMULATE = "emulate runs.csv --output y --method polynomial_chaos --seed 1"
PROBLEM = """
outputs = "y"
parameters = ["a", "b"]
coordinate = "axis.csv"
inputs = { a = { uniform = [0, 3] } }
[experiments.one]
runs = ["runs.csv", { file = "book.xlsx:Sheet1" }]
field = "field.csv"
observations = { cov = { file = "cov.csv" }, coordinate = "places.csv" }
[experiments.two]
emulator = "fit.nc"
[experiments.three]
simulator = "model.py:line"
"""
NAMED = ["problem.toml", "runs.csv", "book.xlsx", "field.csv", "cov.csv", "axis.csv", "places.csv"]
NAMED += ["fit.nc", "model.py"]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files(tables):
    for name in NAMED:
        Path(name).write_text(PROBLEM if name == "problem.toml" else f"precious {name}")


@pytest.mark.parametrize(
    "line",
    [
        "emulate runs.csv --output y -o runs.csv",
        "emulate runs.csv field.csv -o absent/../field.csv",
        "predict fit.nc field.csv -o field.csv",
        "predict fit.nc book.xlsx:Sheet1 -o book.xlsx",
        "predict fit.nc field.csv --simulator model.py:line -o model.py",
        "validate fit.nc runs.csv field.csv -o field.csv",
        "sobol fit.nc -o fit.nc",
        "report fit.nc -o fit.nc",
        *(f"design problem.toml -n 5 -o {name}" for name in NAMED),
    ],
)
def test_an_input_is_never_overwritten(command, files, line):
    before = contents()
    status, _, err = command(f"{line} --force")
    assert status == 1 and "is never overwritten" in err
    assert contents() == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", NAMED)
def test_nor_is_it_through_a_link(command, files, link, name):
    Path("out").mkdir()
    link(Path(name).absolute(), "out/summary.csv")
    before = contents()
    assert "is never overwritten" in command("calibrate problem.toml -o out --force").err
    assert contents() == before


def test_a_posterior_is_not_extended_over_itself(command, files):
    Path("fit.nc").rename("posterior.nc")
    assert "is never overwritten" in command("extend posterior.nc --draws 9 -o . --force").err


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.csv", pd.read_csv),
        ("p", pd.read_csv),
        ("p.TSV", pd.read_table),
        ("p.txt", pd.read_table),
        ("p.csv.gz", lambda path: pd.read_csv(gzip.open(path))),  # noqa: SIM115
        ("p.tsv.gz", lambda path: pd.read_table(gzip.open(path))),  # noqa: SIM115
        ("p.xlsx", lambda path: pd.read_excel(path, engine="openpyxl")),
        ("p.parquet", pd.read_parquet),
    ],
)
def test_the_format_follows_the_extension(command, tables, name, read):
    assert command(f"{EMULATE} -o fit.nc").status == 0
    assert command(f"predict fit.nc runs.csv -o new/{name}") == (0, "", "")
    assert os.listdir("new") == [name]
    written = read(f"new/{name}")
    assert list(written) == ["x", "a", "b", "mean", "sd", "lower", "upper"]
    np.testing.assert_allclose(written["mean"], tables[0]["y"], rtol=1e-6)


@pytest.mark.parametrize(
    "line",
    [
        "predict absent.nc new.csv -o new/p.json",
        "validate absent.nc -o p.xls",
        "sobol absent.nc -o p.xlsx.gz",
        "design --inputs a=0:1 -n 5 -o p.nc",
        "emulate absent.csv -o fit.csv",
        "report absent.nc -o page.pdf",
        "demo -o figure.csv",
    ],
)
def test_an_unknown_format_is_refused_before_any_work(command, tables, line):
    assert "cannot be written as" in command(line).err
    assert sorted(os.listdir()) == ["field.csv", "runs.csv"]


@given(st.text(st.sampled_from("=+-@#'\" aµ1(;"), min_size=1) | st.sampled_from(["#N/A", "007"]))
def test_text_stays_text_in_a_workbook(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("book") / "table.xlsx"
    write_table(pd.DataFrame({text: [text]}), path)
    cells = [row[0] for row in openpyxl.load_workbook(path).active.rows]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s")] * 2


def test_awkward_values_are_written(tmp_path):
    day = pd.Timestamp("2024-03-01 12:00")
    columns = {"v": [np.inf, np.nan], "level": ["a\x1b", 2], "day": [day, pd.NaT]}
    for name in ("t.xlsx", "t.parquet", "t.csv"):
        write_table(pd.DataFrame(columns), tmp_path / name)
    rows = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)
    assert rows[1:] == [("inf", "a_x001B_", day), (None, 2, None)]
    assert list(pd.read_parquet(tmp_path / "t.parquet")["level"]) == ["a\x1b", "2"]
    assert (tmp_path / "t.csv").read_text().endswith("NA,2,NA\n")


@pytest.mark.skipif(not Path("/dev/stdout").exists(), reason="There is no /dev/stdout.")
def test_a_pipe_is_written_to():
    code = (
        "from bayes_emul.data.atomic import *\nwith atomic_file('/dev/stdout') as f: f.write(b'a')"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout == b"a"


def test_a_result_is_kept_when_windows_will_not_replace_an_open_file(tmp_path, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Access is denied", str(source), None, str(target))

    (path := tmp_path / "p.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError, match="is open in") as caught, atomic_file(path) as file:
        file.write(b"new")
    (kept,) = set(tmp_path.iterdir()) - {path}
    assert (path.read_text(), kept.read_text()) == ("old", "new")
    assert kept.name in str(caught.value) and kept.suffix == ".csv"


def test_a_report_is_only_html(tables):
    emulator = be.emulate(tables[0], "y", method=be.PolynomialChaos())
    with pytest.raises(be.DataError, match=r"cannot be written as \.pdf"):
        be.write_report(emulator, "report.pdf")
