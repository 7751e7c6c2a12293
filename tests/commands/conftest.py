import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from bayes_emul.cli import main
from bayes_emul.data import stages


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `bayes-emul` with the words of a line."""
    monkeypatch.setattr(stages, "QUIET_SECONDS", 3600)  # so that no message depends on the clock

    def run(line):
        return Outcome(main(line.split()), *capsys.readouterr())

    return run


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """A working folder with runs of y = a x + b, and measurements of it at a = 2, b = 1."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # a simulator's folder joins it
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.uniform(0, 3, (30, 3)), columns=["x", "a", "b"])
    runs["y"] = runs["a"] * runs["x"] + runs["b"]
    runs.to_csv("runs.csv", index=False)
    x = np.linspace(0.3, 2.7, 8)
    field = pd.DataFrame({"x": x, "y": 2 * x + 1 + rng.normal(0, 0.05, 8), "error": 0.05})
    field.to_csv("field.csv", index=False)
    return runs, field
