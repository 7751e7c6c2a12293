"""Programs that crash, hang, spawn children and are interrupted, run as a user would run them."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_emul import BayesEmulWarning, DataError, read_table
from bayes_emul.api.running import Command, run
from bayes_emul.campaigns.running.templates import fill, placeholders
from bayes_emul.cli import main

PROGRAM = """
import os, subprocess, sys, time
from pathlib import Path

home, a = Path(__file__).parent, float(sys.argv[1])
mode = sys.argv[2] if sys.argv[2:] else "fine"
with open(home / "calls", "a") as calls:
    print(a, file=calls)
if mode in ("hang", "litter") or (home / f"hold-{a:g}").exists():
    sleep = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
    children = [subprocess.Popen(sleep, start_new_session=alone).pid for alone in (False, True)]
    (home / "pids.partial").write_text(" ".join(map(str, [os.getpid(), *children])))
    os.replace(home / "pids.partial", home / "pids")
    time.sleep(0 if mode == "litter" else 60)
tables = {"nan": "f,g\\nnan,1", "short": "f\\n1", "stars": "f,g\\n****,1", "empty": ""}
if mode != "silent":
    Path("out.csv").write_text(tables.get(mode, f"a,f,g\\n{a:.5g},{a * a},{-a}\\n"))
if mode == "crash":
    sys.exit("the mesh is tangled")
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(PROGRAM)


def solver(*more, **options):
    return Command(
        [sys.executable, "-S", "model.py", "{a}", *more], **{"read": "out.csv"} | options
    )


def calls():
    return list(map(float, Path("calls").read_text().split()))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def survivors():
    alive = []
    for pid in map(int, Path("pids").read_text().split()):
        try:
            alive += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            continue
    return alive


def test_each_kind_of_failure_is_a_row_with_its_log():
    modes = ["fine", "crash", "nan", "short", "stars", "empty", "silent", "fine"]
    x = pd.DataFrame({"a": np.arange(1.0, 9), "mode": modes}, index=list("stuvwxyz"))
    with pytest.warns(BayesEmulWarning, match="6 of 8 .* exit status 1: the mesh is tangled"):
        runs = run(solver("{mode}"), x, folder="work", workers=2)
    assert list(runs) == ["a", "mode", "f", "g", "status"] and list(runs.index) == list(x.index)
    assert list(runs["status"]) == ["ok", "crashed", *["bad output"] * 5, "ok"]
    np.testing.assert_array_equal(runs["f"], [1, *[np.nan] * 6, 64])
    (log,) = Path("work").glob("run-0002-*/stderr.log")
    assert "tangled" in log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="only there are detached processes found")
def test_no_process_outlives_its_run():
    assert list(run(solver("litter"), {"a": [1]})["status"]) == ["ok"]
    assert not survivors()
    Path("pids").unlink()
    with pytest.warns(BayesEmulWarning, match="timed out"):
        runs = run(solver("hang", timeout=2), {"a": [1]}, folder="work")
    assert list(runs["status"]) == ["timed out"] and not survivors()


@posix
@pytest.mark.parametrize(("name", "workers"), [("SIGKILL", 1), ("SIGINT", 2)])
def test_an_interrupt_ends_the_children_and_loses_no_finished_run(name, workers):
    Path("x.csv").write_text("a\n1\n2\n3\n")
    Path("hold-3").touch()
    words = f"run x.csv --folder work -o runs.csv --read out.csv --workers {workers} --".split()
    words += [sys.executable, "-S", "model.py", "{a}"]
    start = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
    start += "from bayes_emul.cli import main; sys.exit(main())"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen([sys.executable, "-c", start, *words], env=environment) as caller:
        wait_until(lambda: Path("pids").exists())
        wait_until(lambda: len(list(Path("work").glob("*/bayes-emul-result.json"))) == 2)
        with pytest.raises(DataError, match="Another process"):
            run(solver(), {"a": [1]}, folder="work")
        caller.send_signal(getattr(signal, name))
    if sys.platform == "linux":
        wait_until(lambda: not survivors())
    Path("hold-3").unlink()
    assert main(words) == 0
    assert sorted(calls()) == [1, 2, 3, 3]
    assert list(read_table("runs.csv")["f"]) == [1, 4, 9]


def test_a_run_that_ended_unread_is_not_repeated():
    run(solver(), {"a": [3]}, folder="work")
    next(Path("work").glob("*/bayes-emul-result.json")).unlink()
    assert list(run(solver(), {"a": [3]}, folder="work")["f"]) == [9] and calls() == [3]


def test_runs_are_found_by_their_inputs():
    run(solver(), {"a": [1, 2]}, folder="work")
    runs = run(solver(), {"a": [3.0, 2.0, 1.0, 2.0]}, folder="work")
    assert list(runs["f"]) == [9, 4, 1, 4] and sorted(calls()) == [1, 2, 2, 3]


def test_another_simulators_runs_are_never_reused():
    run(solver(), {"a": [2]}, folder="work")
    Path("model.py").write_text(PROGRAM + "# a comment")
    with pytest.raises(DataError, match=r"model\.py has changed"):
        run(solver(), {"a": [2]}, folder="work")
    Path("work/bayes-emul-simulator.json").unlink()
    assert list(run(solver(), {"a": [2]}, folder="work")["f"]) == [4] and calls() == [2]


def scaled(a, factors):
    return a * factors[0]


def shifted(a, factors):
    return a + factors[0]


class Doubling:
    def __call__(self, a):
        return 2 * a


class Tripling:
    def __call__(self, a):
        return 3 * a


def counting(factor):
    calls = 0

    def simulator(a):
        nonlocal calls
        calls += 1
        return factor * a

    return simulator


@pytest.mark.parametrize(
    ("make", "other"),
    [
        (lambda: partial(scaled, factors=[2]), partial(scaled, factors=[3])),
        (lambda: partial(scaled, factors=[2]), partial(shifted, factors=[2])),
        (lambda: partial(scaled, factors=np.full(2, 2)), partial(scaled, factors=np.ones(2))),
        (Doubling, Tripling()),
        (lambda: counting(2), counting(3)),
    ],
)
def test_partial_functions_closures_and_callable_objects_are_told_apart(make, other):
    for _ in range(2):
        assert list(run(make(), {"a": [3]}, folder="work")["y"]) == [6]
    with pytest.raises(DataError, match="the function has changed"):
        run(other, {"a": [3]}, folder="work")


@pytest.mark.filterwarnings("ignore:1 of 1 runs failed")
def test_failed_runs_are_repeated_only_when_that_could_help():
    def status(command, **options):
        return run(command, {"a": [2]}, folder="work", **options)["status"][0], len(calls())

    assert status(solver("crash")) == status(solver("crash")) == ("crashed", 1)
    assert status(solver("crash"), retry=True) == ("crashed", 2)
    assert status(solver(read="typo.csv")) == ("bad output", 3)
    assert status(solver()) == ("ok", 3)


def test_values_arrive_as_they_are():
    texts = ["a b; touch gone", "$(touch gone) `touch gone`", "{other} 'é\"", "*"]
    Path("deck.json").write_bytes(b'{"t": {text}}\r\n\xe9 ${HOME} {{text}} {other:6.2f}')
    Path("echo.py").write_text(
        "import json, sys; json.dump(sys.argv[1:], open('got', 'w')); print(1)"
    )
    command = Command([sys.executable, "-S", "echo.py", "{text}"], templates="deck.json")
    assert list(run(command, {"text": texts, "other": 1}, folder="work")["y"]) == [1] * 4
    for text, place in zip(texts, sorted(Path("work").glob("run-*")), strict=True):
        assert json.loads((place / "got").read_text()) == [text]
        filled = b'{"t": %s}\r\n\xe9 ${HOME} {text}   1.00' % text.encode()
        assert (place / "deck.json").read_bytes() == filled
    assert not list(Path().rglob("gone"))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(allow_nan=False), st.sampled_from(["a", "flow rate", "k/m", "T(0)", "ρ"]))  # noqa: RUF001
def test_a_number_survives_its_placeholder(value, name):
    assert placeholders(f"x {{{name}}}", [name]) == [name]
    assert float(fill(f"{{{name}}}", {name: value})) == value


def test_an_argument_never_lets_a_run_write_the_users_file():
    Path("result").write_text("mine")
    Path("write.py").write_text("import sys; open(sys.argv[1], 'w').write(sys.argv[2])")
    command = Command(
        [sys.executable, "-S", "write.py", "result", "{a}"],
        read=lambda folder: {"v": [float((folder / "result").read_text()), 0]},
    )
    assert run(command, {"a": [5]}).iloc[0].to_dict() == {
        "a": 5,
        "v_1": 5,
        "v_2": 0,
        "status": "ok",
    }
    assert Path("result").read_text() == "mine"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Command("solver deck.in"), "Give a list"),
        (lambda: Command(["{program}"]), "may not choose"),
        (lambda: solver(read="../out.csv"), "every run would share"),
        (lambda: solver(templates=["none.in"]), "does not exist"),
        (lambda: solver(templates={"../up": "model.py"}), "not within"),
        (lambda: solver(timeout=0), "positive"),
        (lambda: run(solver("{rtae}"), {"a": [1], "rate": [1]}), "Did you mean 'rate'"),
        (lambda: run(solver("{a:d}"), {"a": [1, 1.5]}, folder="work"), "cannot show 1.5"),
        (lambda: run(solver(), {"a": [1, np.nan]}), "'a' is missing in row 1"),
        (lambda: run(Command(["no-such-solver", "{a}"]), {"a": [1]}), "not found"),
        (lambda: run(lambda a, b: a, {"a": [1]}), "'b' is not an input"),
    ],
)
def test_mistakes_are_refused_before_any_run(attempt, message):
    with pytest.raises(DataError, match=message):
        attempt()
    assert not Path("calls").exists()


def test_a_function_is_resumed_too():
    seen = []

    def function(a):
        seen.append(a)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return [1 / a, a]

    with pytest.raises(KeyboardInterrupt):
        run(function, {"a": [0, 1, 2]}, folder="work")
    with pytest.warns(BayesEmulWarning, match="ZeroDivisionError"):
        runs = run(function, {"a": [0, 1, 2]}, folder="work")
    assert seen == [0, 1, 2, 2] and list(runs["y1"][1:]) == [1, 0.5]


def test_any_executor_gives_the_same_table():
    from distributed import Client

    command, x = solver(read=lambda folder: read_table(folder / "out.csv")), {"a": [1, 2, 2]}
    here = run(command, x)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(run(command, x, folder="pool", executor=pool), here)
    with Client(processes=False, dashboard_address=None, set_as_default=False) as client:
        pd.testing.assert_frame_equal(run(command, x, folder="dask", executor=client), here)
    assert len(calls()) == 9


def test_a_problem_file_runs_its_command_from_anywhere(capsys):
    Path("elsewhere").mkdir()
    arguments = json.dumps([sys.executable, "-S", "model.py", "{a}", "{mode}"])
    Path("p.toml").write_text(f'[command]\narguments = {arguments}\nread = "out.csv"\n')
    os.chdir("elsewhere")
    Path("x.csv").write_text("a,mode\n2,fine\n3,crash\n")
    assert main(["run", "../p.toml", "x.csv", "--output", "g", "--strict"]) == 3
    assert capsys.readouterr().out == "a,mode,g,status\n2,fine,-2,ok\n3,crash,NA,crashed\n"
    assert main(["run", "../p.toml", "x.csv", "-o", "../model.py", "--force"]) == 1
    assert "never overwritten" in capsys.readouterr().err
