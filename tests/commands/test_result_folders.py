"""A result folder holds one run's files, whatever is interrupted or runs beside it."""

import errno
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

import filelock
import numpy as np
import pytest

import bayes_emul as be
from bayes_emul.data import stages
from bayes_emul.report import writing

CALIBRATE = (
    "calibrate --simulator model.py:line --field field.csv --output y --sd error --fixed b=1 "
    "--parameters a=0:3 --discrepancy none --workers 1 -o out"
)
QUICK = f"{CALIBRATE} --draws 20 --no-report"
EMULATE = "emulate runs.csv --output y --method polynomial_chaos --seed 1 --force -o fit.nc"
HOLDER = """
from pathlib import Path
from bayes_emul.cli.results import ResultFolder
from bayes_emul.data.atomic import atomic_file, partial_path
with ResultFolder(Path("out"), True, False).claimed([], False):
    with atomic_file(partial_path(Path("out/posterior.nc"))), atomic_file("out/report.html"):
        print("writing", flush=True)
        input()
"""


@pytest.fixture(autouse=True)
def model(tables):
    Path("model.py").write_text("def line(x, a, b):\n    return a * x + b\n")


@pytest.fixture
def earlier(command):
    """The files of a run with seed 1, with stand-ins for its pages."""
    assert command(f"{QUICK} --seed 1").status == 0
    assert sorted(os.listdir("out")) == ["posterior.nc", "summary.csv"]
    for page in ("report.html", "posterior.html"):
        Path("out", page).write_text("seed 1")
    return contents()


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def raising(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


@pytest.mark.parametrize(
    ("owner", "name", "error", "left"),
    [
        (writing, "write_page", KeyboardInterrupt, ["posterior.nc", "summary.csv"]),
        (be.Posterior, "save", MemoryError, ["posterior.nc", "summary.csv"]),
        (be.Posterior, "summary", KeyboardInterrupt, ["posterior.nc"]),
    ],
)
def test_a_rerun_cut_short_leaves_only_its_own_files(
    command, earlier, monkeypatch, owner, name, error, left
):
    monkeypatch.setattr(owner, name, raising(error))
    status, _, err = command(f"{CALIBRATE} --draws 20 --seed 2 --force")
    assert status != 0 and "posterior is safe" in err
    now = contents()
    assert sorted(now) == left and all(now[name] != earlier[name] for name in now)
    saved = be.load("out/posterior.nc")
    assert (saved.seed, saved.draws["a"].shape) == (2, (4, 20))


def test_a_rerun_that_saves_nothing_leaves_the_earlier_run_whole(command, earlier, monkeypatch):
    monkeypatch.setattr(os, "fsync", raising(OSError(28, "No space left on device")))
    assert "No space left" in command(f"{QUICK} --seed 2 --force").err
    assert contents() == earlier


def test_a_rerun_without_a_report_removes_the_earlier_one(command, earlier):
    assert command(f"{QUICK} --seed 2 --force").status == 0
    assert sorted(contents()) == ["posterior.nc", "summary.csv"]


def test_a_second_run_is_refused_until_the_first_is_dead(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as first:
        assert first.stdout.readline().startswith(b"writing")
        held = sorted(os.listdir("out"))
        for line in (
            f"{QUICK} --force",
            "report out/posterior.nc",
            f"{EMULATE[:-6]}out/posterior.nc",
        ):
            assert "Another run is writing" in command(line).err
        assert sorted(os.listdir("out")) == held
        first.kill()
    assert command(QUICK).status == 0
    assert sorted(os.listdir("out")) == ["posterior.nc", "summary.csv"]


def test_a_file_system_without_locks_still_takes_results(command, monkeypatch):
    monkeypatch.setattr(filelock.FileLock, "acquire", raising(OSError(errno.ENOLCK, "No locks")))
    status, _, err = command(EMULATE)
    assert status == 0 and "cannot lock fit.nc" in err


def test_strict_fails_after_the_results_are_written(command):
    status, _, err = command(f"{QUICK} --seed 1 --strict")
    assert status == 3 and "(--strict)" in err
    assert not be.load("out/posterior.nc").converged
    assert command("report out/posterior.nc --strict").status == 3
    assert command(f"{CALIBRATE} --seed 1 --no-report --strict --force").status == 0


def test_strict_judges_an_emulator_on_held_out_runs(command, tables):
    assert command(f"{EMULATE} --strict").status == 0
    assert command("validate fit.nc --strict").status == 0
    noise = np.random.default_rng(0).normal(size=30)
    tables[0].assign(y=noise).to_csv("runs.csv", index=False)
    assert command(EMULATE).status == command("validate fit.nc").status == 0
    for line in (EMULATE, "validate fit.nc"):
        status, _, err = command(f"{line} --strict")
        assert status == 3 and "explains only" in err


def test_only_a_stage_that_lasts_says_what_it_is_doing(command, monkeypatch):
    assert "Fitting" not in command(EMULATE).err
    said, fit = threading.Event(), be.PolynomialChaos.fit

    def listen(record: logging.LogRecord):
        if record.getMessage().startswith("Fitting"):
            said.set()
        return True

    def lasting(*arguments):
        said.wait(30)
        return fit(*arguments)

    monkeypatch.setattr(stages, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(stages.LOGGER, "filters", [listen])
    monkeypatch.setattr(be.PolynomialChaos, "fit", lasting)
    outcome = command(EMULATE)
    assert "Fitting the emulator...\n" in outcome.err and "Fitting" not in outcome.out
