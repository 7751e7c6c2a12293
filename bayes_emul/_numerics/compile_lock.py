"""Of several processes that need a function at once, one compiles it and the rest load it."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bayes_emul._numerics.numba_internals import global_compiler_lock, relying_on_numba


def compile_in_turn(dispatcher: Any) -> None:
    """Make a numba function wait for any other process that is compiling it."""
    compile_now, folder = dispatcher.compile, dispatcher.stats.cache_path
    lock = folder and Path(folder, f"{dispatcher.py_func.__qualname__}.lock")
    is_compiling = global_compiler_lock.is_locked

    @functools.wraps(compile_now)
    def compile_or_load(signature: Any) -> Any:
        # Only the outermost function takes a file's lock, so no two locks wait on each other.
        if is_compiling():
            return compile_now(signature)
        with relying_on_numba(), global_compiler_lock, _locked(lock):
            return compile_now(signature)

    dispatcher.compile = compile_or_load


@contextlib.contextmanager
def _locked(path: Path | None) -> Iterator[None]:
    """Where files cannot be locked, as on Windows, each process compiles for itself."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            if path:
                fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield
