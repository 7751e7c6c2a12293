"""Workers that start together on a fresh install do not all compile."""

import os
import subprocess
import sys

import pytest

WORKER = """
import pathlib, sys, time
import numba
from bayes_emul._numerics.compile_lock import compile_in_turn

@numba.njit(cache=True)
def double(x):
    return 2 * x

compile_in_turn(double)
pathlib.Path(sys.argv[1] + ".ready").touch()
for _ in range(6000):
    if len(list(pathlib.Path().glob("*.ready"))) == 2:
        break
    time.sleep(0.01)
print(double(2), len(double.stats.cache_misses))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs file locks")
def test_one_of_two_workers_compiles(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    workers = [
        subprocess.Popen([sys.executable, "worker.py", name], cwd=tmp_path, stdout=subprocess.PIPE)
        for name in "ab"
    ]
    assert sorted(worker.communicate()[0] for worker in workers) == [b"4 0\n", b"4 1\n"]
