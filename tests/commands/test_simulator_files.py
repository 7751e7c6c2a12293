"""`model.py:function` is imported as a module."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from bayes_emul.io.problem.functions import load_function

pytestmark = pytest.mark.usefixtures("tables")
COMPILED = """
import numba
from neighbour import OFFSET

@numba.njit(cache=True)
def line(x, a):
    return a * x + OFFSET
"""
RUN = """
from bayes_emul.io.problem.functions import load_function
line = load_function("code/{name}.py:line")
print(line(x=2.0, a=3.0), sum(line.function.stats.cache_hits.values()))
"""


def write(folder, **modules):
    Path(folder).mkdir(exist_ok=True)
    for name, text in modules.items():
        Path(folder, f"{name}.py").write_text(text)


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


@pytest.mark.parametrize("name", ["m", pytest.param("random", marks=pytest.mark.slow)])
def test_a_cached_numba_function_with_a_neighbour_runs_twice(name):
    write("code", neighbour="OFFSET = 1.0", **{name: COMPILED})
    assert [python(RUN.format(name=name)) for _ in range(2)] == [["7.0", "0"], ["7.0", "1"]]


def test_the_command_calls_it(command):
    late = "def line(x, a):\n    from offsets import OFFSET\n    return a * x + OFFSET"
    write("code", m=late, offsets="OFFSET = 1")
    line = "calibrate --simulator code/m.py:line --field field.csv --output y --sd error --draws 20"
    for out in ("first", "second"):
        outcome = command(f"{line} --parameters a=0:3 --discrepancy none --no-report -o {out}")
        assert outcome.status == 0, outcome.err


def test_two_folders_keep_their_own_modules():
    for folder in ("one", "two"):
        model = "from parts import NAME\ndef f(x, a=1): return NAME"
        write(folder, model=model, parts=f"NAME = {folder!r}")
    functions = [load_function(f"{folder}/model.py:f") for folder in ("one", "two", "one")]
    assert [function(0) for function in functions] == ["one", "two", "one"]
    assert str(inspect.signature(functions[0])) == "(x, a=1)"


def test_a_worker_needs_none_of_the_files():
    model = "import shared\ndef half(x): return x / 2\ndef f(x): return half(shared.cube(x))"
    write("code", model=model, shared="def cube(x): return x**3")
    sent = pickle.dumps([load_function("code/model.py:f")])
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[0](2))"
    assert python(code, input=sent) == ["4.0"]
