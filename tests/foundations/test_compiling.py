"""Compiled code on machines and versions of numba that are not ours."""

import os
import subprocess
import sys

import pytest

DOT = """
import numpy as np
from bayes_emul._numerics.arithmetic import dot
print(dot(np.ones(3), np.ones(3), 3))
"""


def run(program, cache):
    """With `cache` as the only place where numba may keep its work."""
    settings = {
        "NUMBA_CACHE_DIR": str(cache),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def test_code_runs_with_no_writable_cache_folder(tmp_path):
    # Not even root can make a folder inside a file.
    (tmp_path / "file").touch()
    result = run(DOT, tmp_path / "file" / "cache")
    assert result.stdout == "3.0\n"
    assert result.stderr.count("will compile again") == 1 and "NUMBA_CACHE_DIR" in result.stderr


def test_code_is_compiled_once_where_it_can_be_kept(tmp_path):
    first, second = run(DOT, tmp_path), run(DOT, tmp_path)
    assert first.stdout == second.stdout == "3.0\n"
    assert "once per install" in first.stderr and not second.stderr


@pytest.mark.parametrize(
    "change",
    [
        "del numba.core.compiler_lock.global_compiler_lock",
        "del numba.core.dispatcher.Dispatcher.stats",
        "del numba.core.cgutils.for_range_slice",
    ],
    ids=["on import", "on decorating", "on compiling"],
)
def test_a_changed_numba_gives_one_clear_error(change, tmp_path):
    last = run(f"import numba\n{change}\n{DOT}", tmp_path).stderr.splitlines()[-1]
    assert "NumbaVersionError: bayes_emul cannot compile" in last and "pip install" in last
