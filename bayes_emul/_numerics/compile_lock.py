"""Of several processes that need a function at once, one compiles it and the rest load it."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core.compiler_lock import global_compiler_lock


def compile_in_turn(dispatcher: Any) -> None:
    """Make a cached numba function wait for any other process that is compiling it."""
    if not hasattr(dispatcher, "compile"):  # NUMBA_DISABLE_JIT leaves a plain function
        return
    compile_now = dispatcher.compile

    @functools.wraps(compile_now)
    def compile_or_load(signature: Any) -> Any:
        # Only the outermost function takes a file's lock, so no two locks wait on each other.
        if global_compiler_lock.is_locked():
            return compile_now(signature)
        name = f"{dispatcher.py_func.__qualname__}.lock"
        with global_compiler_lock, _locked(Path(dispatcher.stats.cache_path, name)):
            return compile_now(signature)

    dispatcher.compile = compile_or_load


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Where files cannot be locked, each process compiles for itself, which is only slower."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield
