"""How hot loops are compiled, cached and announced."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numba.extending
import numpy as np

from bayes_emul._numerics.compile_lock import compile_in_turn
from bayes_emul._numerics.numba_internals import Dispatcher, Intrinsic, event, relying_on_numba

_PACKAGE = __name__.partition(".")[0]
_KEPT = "this happens once per install."
_NOT_KEPT = (
    "no cache folder is writable, so each new process will compile again. "
    "Set NUMBA_CACHE_DIR to a folder that you can write to."
)

variable: Callable[[int], int] = cast(Any, np.int64)
"""Wraps a constant argument, for which numba would otherwise compile the callee once more."""

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
"""Makes a function for compiled code out of one that emits its instructions."""


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the result on disk."""
    return _compile(function, _nrt=True)


def in_place[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, for code that makes no arrays and returns none.

    It skips reference counting, which otherwise costs more than a small function's own work
    and makes threads that share an array wait for each other. Callers inline it, as
    copying its tuples of arrays would cost a quarter of a sweep.
    """
    return _compile(function, _nrt=False, forceinline=True)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `in_place`, for a private function that only compiled code calls.

    Python cannot call it. The code that would unpack its arguments is slow to compile.
    """
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def _compile[Function: Callable[..., Any]](function: Function, **choices: Any) -> Function:
    # numba names its cache files after the function and watches only that function's own
    # file. With the callees' sources in the name, an edit or upgrade cannot leave stale code.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    options: dict[str, Any] = {
        "fastmath": False,  # see `arithmetic`
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    with relying_on_numba():
        dispatcher = numba.njit(function, **options, **choices)
        if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
            with contextlib.suppress(RuntimeError):  # there is no folder to write to
                dispatcher.enable_caching()
            compile_in_turn(dispatcher)
    return cast(Function, dispatcher)


@functools.cache
def _source_digest(module_name: str) -> str:
    """A hash of a module's source and of every module whose compiled code it imports.

    That code is a compiled function, a named tuple (`_fields`) or an intrinsic.
    """
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    imported = {
        value.__module__
        for value in vars(module).values()
        if isinstance(value, Dispatcher | Intrinsic) or hasattr(value, "_fields")
    }
    for name in sorted(imported - {module_name}):
        if name.startswith(_PACKAGE):
            digest.update(_source_digest(name).encode())
    return digest.hexdigest()[:8]


class _Announcer(event.Listener):
    """Says once why the first fit after an install is slow."""

    announced = False

    def on_start(self, started: Any) -> None:
        # This hears every library's compilations, and PyTensor's functions have no module.
        dispatcher = started.data["dispatcher"]
        if str(dispatcher.py_func.__module__).startswith(_PACKAGE) and not self.announced:
            self.announced = True
            outlook = _KEPT if dispatcher.stats.cache_path else _NOT_KEPT
            print(f"bayes_emul: compiling; {outlook}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing to add: the fit's own progress follows."""


with relying_on_numba():
    event.register("numba:compile", _Announcer())
