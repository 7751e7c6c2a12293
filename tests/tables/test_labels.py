"""Columns that only label the runs, and rows that summarise them, are not fitted."""

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be
from bayes_emul.api.problem.simulators import read_runs_to_emulate
from bayes_emul.data.run_table import read_runs
from bayes_emul.io.problem.section import Section

RUNS = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["a", "b"])
Y = np.sin(3 * RUNS["a"].to_numpy()) + RUNS["b"].to_numpy()
COUNT = np.arange(1, 31)
LABELS = {
    "Run no.": COUNT,
    "Unnamed: 0": COUNT - 1,
    "job_id": np.random.default_rng(1).permutation(900)[:30] + 48_000,
    "ID": np.argsort(np.argsort(Y)),
    "folder": [f"out/{i}" for i in COUNT],
}


@pytest.mark.parametrize("name", LABELS)
def test_a_label_is_left_out_with_a_remark(name):
    table = read_runs(RUNS.assign(**{name: LABELS[name]}), Y)
    assert table.inputs.names == ("a", "b")
    assert repr(name) in table.remarks[0]


def test_a_label_that_a_runs_rows_share_is_left_out():
    frame = RUNS.assign(run=COUNT).merge(pd.DataFrame({"t": [1.0, 2, 3]}), how="cross")
    assert read_runs(frame, frame["a"].to_numpy() * frame["t"]).inputs.names == ("a", "b", "t")


def test_a_label_hides_no_repeats():
    frame = pd.concat([RUNS[:15]] * 2).assign(run=COUNT)
    assert read_runs(frame, Y).stochastic


@pytest.mark.filterwarnings("error")
def test_real_inputs_stay():
    assert read_runs(RUNS.assign(day=COUNT), Y + COUNT / 10).inputs.size == 3
    assert read_runs(RUNS.assign(run=COUNT), Y, inputs={"run": (1, 30)}).inputs.size == 3
    assert read_runs(RUNS.assign(case=COUNT % 6), Y).inputs.size == 3
    assert read_runs(RUNS.assign(index=1 + RUNS["a"] ** 2), Y).inputs.size == 3
    assert read_runs({"trial": COUNT}, Y).inputs.names == ("trial",)


def test_a_count_under_an_unknown_name_is_named():
    with pytest.warns(be.ModelWarning, match="'Lauf' counts the rows"):
        assert read_runs(RUNS.assign(Lauf=COUNT), Y).inputs.size == 3


def test_a_sweep_named_like_a_label_stays_only_if_it_has_an_effect():
    with pytest.warns(be.ModelWarning, match="'trial' is named like"):
        assert read_runs(RUNS.assign(trial=COUNT), Y + COUNT / 10).inputs.size == 3
    assert read_runs(RUNS.assign(trial=COUNT), Y).inputs.size == 2


def test_quantities_written_as_text_are_not_taken_for_labels():
    with pytest.raises(be.DataError, match="'load' of the runs has different text"):
        read_runs(RUNS.assign(load=[f"{i}kN" for i in COUNT]), Y)


def test_dakotas_table_as_the_commands_read_it(tmp_path):
    frame = RUNS.assign(y=Y)
    frame.insert(0, "interface", "NO_ID")
    frame.set_axis(COUNT).to_csv(tmp_path / "dakota.dat", sep=" ", index_label="%eval_id")
    runs = read_runs_to_emulate(Section({"runs": "dakota.dat", "outputs": "y"}, tmp_path), {})
    emulator = be.emulate(runs.x, runs.y, method=be.PolynomialChaos(), seed=1)
    assert emulator.inputs.names == ("a", "b")
    assert emulator.predict(RUNS).mean.shape == (30,)


def test_a_frames_footer_is_no_run():
    frame = RUNS.assign(y=Y)
    frame.loc["mean"] = frame.mean()
    for given in (frame, frame.rename(index=str).reset_index(names="job")):
        table = read_runs(given, "y")
        assert table.x.shape == (30, 2)
        assert any("summary" in remark for remark in table.remarks)
