"""The flags and keys that say how outputs are treated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be

FIT = "emulate runs.csv --output y --method gaussian_process --seed 1 -o fit.nc"


@pytest.fixture
def untidy(tables):
    runs = tables[0]
    runs["y"] = np.where(runs.a > 2.5, -999, runs.y)
    runs.loc[runs.a.idxmin(), "y"] = 200
    runs.to_csv("runs.csv", index=False)


def test_the_summary_names_each_choice_and_the_flag_that_overrules_it(command, untidy):
    status, out, _ = command(f"{FIT} --bounds 0:")
    assert status == 0
    for words in ("never below 0, as --bounds says", "--no-robust", "--failed none"):
        assert words in out
    pd.DataFrame({"x": [1, 1], "a": [1, 2.9], "b": [1, 1]}).to_csv("new.csv", index=False)
    assert "where the runs failed" in command("predict fit.nc new.csv -o new_y.csv").err
    assert (pd.read_csv("new_y.csv").failure_probability > 0.5).tolist() == [False, True]


def test_flags_overrule_the_keys(command, untidy):
    keys = 'transform = "auto"\nrobust = true\nfailed = [-999]\nbounds = { y = [-1e4, inf] }'
    Path("problem.toml").write_text(f'runs = "runs.csv"\n{keys}')
    line = FIT.replace("runs.csv", "problem.toml")
    assert command(line).status == 0
    fit = be.load("fit.nc")
    assert fit.wild.sum() == 1 and len(fit.failed) and fit.outputs.mapping.floors == -1e4
    flags = "--transform none --no-robust --failed none --constant-noise --bounds y=:300 --force"
    assert command(f"{line} {flags}").status == 0
    fit = be.load("fit.nc")
    assert fit.wild is None and len(fit.failed) == 0 and fit.options.transform is None
    assert fit.options.bounds.ravel().tolist() == [-np.inf, 300]


@pytest.mark.parametrize("flag", ["--bounds 3", "--bounds 0:1,2:3", "--failed crash"])
def test_a_malformed_flag_is_refused(command, tables, flag):
    status, _, err = command(f"{FIT} {flag}")
    assert status != 0 and f"{flag.split()[0]} has" in err


def test_fidelities_go_from_a_table_to_predictions(command, tables):
    runs = tables[0].assign(mesh=np.arange(30) // 24)
    runs["y"] *= 1 + runs.mesh
    runs.to_csv("runs.csv", index=False)
    assert "helped by 24 runs at 0" in command(f"{FIT} --fidelity mesh").out
    pd.DataFrame({"x": 1, "a": 2, "b": 1, "mesh": [0, 1]}).to_csv("new.csv", index=False)
    assert command("predict fit.nc new.csv -o new_y.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("new_y.csv")["mean"], [3, 6], rtol=0.01)
    assert "Test runs: 6 rows" in command("validate fit.nc runs.csv").err
