"""A value that the user passes is used or refused, and a column that is unused is named."""

import io
import warnings
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_emul as be
from bayes_emul.cli import flags

CHAOS = be.PolynomialChaos(degree=2)
QUICK = "--method polynomial_chaos --seed 1 --force -o fit.nc"
FIELD = 'field = "field.csv"\nparameters = { a = { uniform = [0, 3] } }\nfixed = { b = 1 }\n'
RUNS = f'{FIELD}runs = "runs.csv"\noutputs = "y"\nmethod = "polynomial_chaos"\n'
SAVED = f'{FIELD}emulator = "fit.nc"\n'
FUNCTION = f'{FIELD}simulator = "model.py:line"\noutputs = "y"\n'


@pytest.fixture
def emulator(tables):
    Path("model.py").write_text("def line(x, a, b):\n    return a * x + b\n")
    fitted = be.emulate(tables[0], "y", method=CHAOS, seed=1)
    fitted.save("fit.nc")
    return fitted


def problem(text):
    Path("problem.toml").write_text(text)
    return be.read_problem("problem.toml")


@pytest.fixture
def split(tables):
    runs = tables[0].rename(columns={"y": "y1"}).assign(y2=lambda frame: 2 * frame["y1"])
    runs[["x", "a", "b"]].to_csv("inputs.csv", index=False)
    runs[["y1", "y2"]].to_csv("outputs.csv", index=False)
    return runs


def test_the_second_files_columns_are_never_inputs(command, split):
    status, _, err = command(f"emulate inputs.csv outputs.csv --output y1 {QUICK}")
    assert status == 0 and "'y2' of outputs.csv is not used" in err
    assert be.load("fit.nc").inputs.names == ("x", "a", "b")
    assert (
        "y2" not in command(f"emulate inputs.csv outputs.csv --output y1 --ignore y2 {QUICK}").err
    )
    assert "inputs first" in command(f"emulate outputs.csv inputs.csv --output y1 {QUICK}").err


def test_a_later_file_may_hold_inputs_that_are_named(command, split):
    split[["x", "a"]].to_csv("inputs.csv", index=False)
    split[["b"]].to_csv("more.csv", index=False)
    line = f"emulate inputs.csv more.csv outputs.csv --output y* {QUICK}"
    assert "'b' have no role" in command(line).err
    assert command(f"{line} --inputs b=0:3").status == 0
    assert be.load("fit.nc").inputs.names == ("x", "a", "b")


def test_every_flag_can_name_a_column_with_a_comma(command, tables):
    renamed = {"y": "TAT,a", "a": "k,1", "b": "c,2", "error": "sd,y"}
    tables[0].rename(columns=renamed).assign(**{"a,b": 0}).to_csv("runs.csv", index=False)
    tables[1].rename(columns=renamed).to_csv("field.csv", index=False)
    common = "runs.csv --output TAT,a --ignore a,b"
    assert command(f"emulate {common} --inputs k,1=0:3,x=0:3 {QUICK}").status == 0
    assert list(be.load("fit.nc").inputs.declared) == [True, True, False]
    assert (
        command("sobol fit.nc --output TAT,a").out == command("sobol fit.nc --output T*").out != ""
    )
    status, out, err = command(
        f"calibrate --runs {common} --field field.csv --parameters k,1 --fixed c,2=1 --sd sd,y "
        "--method polynomial_chaos --discrepancy none --draws 20 --no-report -o out"
    )
    assert status == 0 and "k,1" in out, err


@given(st.lists(st.sampled_from(["a", "a,1", "b(1", "b,1,2", "c(1,2"]), min_size=1, max_size=4))
def test_known_names_are_taken_whole(names):
    assert (
        flags.names([",".join(names)], lambda: names) == names == flags.names(names, lambda: names)
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict fit.nc runs.csv --experiment one", "are for a posterior"),
        ("sobol fit.nc --experiment one", "is for a posterior"),
        ("validate fit.nc runs.csv --folds 3", "folds is for cross-validation"),
        ("validate fit.nc --seed 1 --seed 2", "--seed takes one value"),
        ("emulate runs.csv --output y --group a --group b -o f.nc", "--group takes one value"),
        ("emulate runs.csv --output y --ignore y -o f.nc", "both an output and ignored"),
        ("emulate runs.csv --output y --experiment one -o f.nc", "it has no name"),
        ("validate fit.nc --workers 1 --scheduler unused", "Keep one"),
        ("design --inputs a=0:1,a=0:2 -n 5", "names 'a' twice"),
        ("calibrate problem.toml --fixed b=1 --fixed b=2 -o out", "names 'b' twice"),
        ("calibrate problem.toml --transform log -o out", "transform describes runs"),
        ("calibrate problem.toml --discrepancy gp -o out", "discrepancy would have no effect"),
        ("calibrate problem.toml --sd 1 -o out", "observations.sd would have no effect"),
    ],
)
def test_a_flag_without_effect_is_refused(command, emulator, line, message):
    problem(SAVED + '[experiments.one]\ndiscrepancy = "none"\nobservations = { sd = 2 }')
    status, _, err = command(line)
    assert status != 0 and message in err


def test_a_command_says_which_keys_it_leaves_to_others(command, tables):
    problem(RUNS + "inputs = { a = { uniform = [0, 3] } }")
    assert "file: field, parameters, fixed.\n" in command("emulate problem.toml -o f.nc").err
    assert "parameters, fixed, runs" in command("design problem.toml -n 4").err


@pytest.mark.parametrize("base", [SAVED, FUNCTION])
@pytest.mark.parametrize(
    "key",
    [
        *('method = "stack"', 'transform = "log"', "stochastic = true", "drop_failed = true"),
        *("components = 1", 'units = { y = "m" }', 'group = "x"', "coordinate = { t = [1] }"),
        *("inputs = { a = { uniform = [0, 1] } }", 'ignore = "job"'),
    ],
)
@pytest.mark.parametrize("place", ["", "[experiments.one]\n"])
@pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
def test_emulation_keys_need_runs(emulator, base, key, place):
    with pytest.raises(be.DataError, match=f"{key.split()[0]} .*Leave it out"):
        problem(base + place + key).calibration()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RUNS + 'group = ["a", "b"]', "Name one column"),
        (RUNS + 'observations = { group = ["x", "error"] }', "Name one column"),
        (RUNS + "observations = { noise_sd = false }", "no error is stated"),
        (RUNS + 'ignore = "eror"', "no column 'eror'"),
        (RUNS + "components = 2", "components is 2"),
        (SAVED + 'outputs = "z"', "no output 'z'"),
        (FUNCTION + 'observations = { outputs = "error" }', "outputs describes runs"),
        (
            RUNS.replace(
                '"field.csv"', '{file="field.csv", columns=["x","y"], rename={error="e"}}'
            ),
            "which columns leaves out",
        ),
        (
            RUNS.replace('"field.csv"', '{ file = "notes.csv", scale = { note = 2 } }'),
            "'note', which holds no numbers",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
def test_a_key_without_effect_is_refused(emulator, tables, text, message):
    tables[1].assign(note="fine").to_csv("notes.csv", index=False)
    with pytest.raises(be.DataError, match=message):
        problem(text).calibration()


@pytest.mark.parametrize("base", [RUNS, SAVED, FUNCTION])
def test_a_field_column_without_a_role_is_named(emulator, base):
    with pytest.warns(be.BayesEmulWarning, match="'error' of field.csv is not used"):
        problem(base).calibration()
    with warnings.catch_warnings(action="error", category=be.BayesEmulWarning):
        problem(base + 'ignore = "error"').calibration()
        problem(base + 'observations = { sd = "error" }').calibration()


def test_outputs_choose_among_a_saved_emulators(emulator, tables):
    be.emulate(tables[0].assign(z=tables[0]["a"]), ["y", "z"], method=CHAOS).save("fit.nc")
    model = problem(SAVED + 'outputs = "y"\nignore = "error"').calibration()
    assert model.experiments[""].observations.outputs == ("y",)


@pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
def test_a_problems_methods_use_their_arguments(emulator):
    stated = problem(RUNS + 'seed = 7\ndraws = 500\ndiscrepancy = "none"')
    posterior = stated.calibrate(seed=None, draws=20, chains=2)
    assert (posterior.seed, posterior.draws["a"].shape) == (7, (2, 20))
    with pytest.raises(be.DataError, match="no argument 'coupling'"):
        problem(FUNCTION).calibration(coupling="joint")


@pytest.mark.filterwarnings("ignore::bayes_emul.ConvergenceWarning")
def test_predict_passes_what_if_columns_to_a_posterior(command, emulator, monkeypatch):
    posterior = problem(SAVED + 'discrepancy = "none"\nignore = "error"').calibrate(
        seed=1, draws=20
    )
    posterior.save("posterior.nc")
    Path("new.csv").write_text("x,B,a,y,note\n1,0.5,1.5,9,hot\n")
    passed, predict = [], be.Posterior.predict

    def watched(self, x, **settings):
        passed.append(x.to_dict("list"))
        return predict(self, x, **settings)

    monkeypatch.setattr(be.Posterior, "predict", watched)
    status, out, err = command("predict posterior.nc new.csv")
    assert status == 0 and passed == [{"x": [1], "a": [1.5], "b": [0.5]}]
    assert list(pd.read_csv(io.StringIO(out)))[:4] == ["x", "a", "b", "mean"]
    assert "Column 'note' of new.csv is not used" in err
    assert "are for an emulator" in command("predict posterior.nc new.csv --no-noise").err


def test_a_column_that_is_no_input_is_named(command, emulator, tables):
    runs = tables[0]
    with warnings.catch_warnings(action="error"):
        for points in (runs, runs.iloc[0], runs[["x", "a", "b"]].to_numpy()):
            emulator.predict(points)
        be.validate(emulator, runs, "y")
        be.validate(emulator, runs.rename(columns={"y": "again"}), "again")
    more = runs.assign(c=1.0)
    for call in (
        lambda: emulator.predict(more),
        lambda: emulator.predict(more.iloc[0]),
        lambda: emulator.predict({"x": 1, "a": 1, "b": 1, "c": 2}),
        lambda: be.validate(emulator, more, "y"),
        lambda: be.validate(emulator, runs, more[["y", "c"]]),
    ):
        with pytest.warns(be.BayesEmulWarning, match="Column 'c' of the .* is not used"):
            call()
    more.to_csv("more.csv", index=False)
    for name in ("predict", "validate"):
        assert "not used" not in command(f"{name} fit.nc runs.csv").err
        assert command(f"{name} fit.nc more.csv").err.count("'c' of more.csv is not used") == 1


@pytest.mark.parametrize(
    "method",
    [
        be.GaussianProcess(degree=3),
        be.GaussianProcess(draws=100),
        be.AdaptiveChaos(mean_terms=3),
        be.Stack([be.GaussianProcess(truncation="tensor")]),
        be.ProbabilisticChaos(process=be.GaussianProcess(chains=2)),
    ],
)
def test_a_setting_without_effect_is_refused(tables, method):
    with pytest.raises(be.DataError, match="has no effect without"):
        be.emulate(tables[0], "y", method=method)


def test_times_take_no_scale(tables):
    tables[0].assign(day=pd.date_range("2024-03-01", periods=len(tables[0]))).to_csv("days.csv")
    with pytest.raises(be.DataError, match="'day' holds times"):
        problem('runs = { file = "days.csv", scale = 2 }\noutputs = "y"').emulate()


def test_other_python_arguments(emulator, tables):
    runs = tables[0]
    for call, message in (
        (lambda: be.load("fit.nc", constraints=[min]), "more functions"),
        (lambda: be.compare_methods(runs, "y", [CHAOS, CHAOS]), "Name each"),
        (lambda: be.compare_methods(runs, "y", method=CHAOS), "no method="),
        (lambda: be.compare_methods(runs, "y", x_test=runs, y_test="y", folds=3), "folds is for"),
    ):
        with pytest.raises(be.DataError, match=message):
            call()
    close = be.validate(emulator, runs, "y").distribution(thresholds=[1.0000001, 1.0000002])
    assert len(close) == 4
    first, again, other = (be.validate(emulator, runs, "y", seed=k).density() for k in (5, 5, 6))
    assert first.equals(again) and not first.equals(other)
