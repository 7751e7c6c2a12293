"""How hot loops are compiled, cached and announced."""

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from numba.core import event
from numba.core.dispatcher import Dispatcher

from bayes_emul._numerics.compile_lock import compile_in_turn

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PACKAGE = __name__.partition(".")[0]

variable: Callable[[int], int] = cast(Any, np.int64)
"""Wraps a constant argument, for which numba would otherwise compile the callee once more."""

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
"""Makes a function for compiled code out of one that emits its instructions."""


def compiled(function: _Function) -> _Function:
    """Compile on first use, release the GIL, and keep the result on disk."""
    return _compile(function, _nrt=True)


def in_place(function: _Function) -> _Function:
    """Like `compiled`, for code that makes no arrays and returns none.

    It skips reference counting, which otherwise costs more than a small function's own work
    and makes threads that share an array wait for each other. Callers inline it, as
    copying its tuples of arrays would cost a quarter of a sweep.
    """
    return _compile(function, _nrt=False, forceinline=True)


def inner(function: _Function) -> _Function:
    """Like `in_place`, for a private function that only compiled code calls.

    Python cannot call it. The code that would unpack its arguments is slow to compile.
    """
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def _compile(function: _Function, **choices: Any) -> _Function:
    # numba names its cache files after the function and watches only that function's own
    # file. With the callees' sources in the name, an edit or upgrade cannot leave stale code.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    options: dict[str, Any] = {
        "cache": True,
        "fastmath": False,  # see `arithmetic`
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    dispatcher = numba.njit(function, **options, **choices)
    compile_in_turn(dispatcher)
    return cast(_Function, dispatcher)


@functools.cache
def _source_digest(module_name: str) -> str:
    """A hash of a module's source and of every module whose compiled code it imports.

    That code is a compiled function, a named tuple (`_fields`) or an intrinsic (`_defn`).
    """
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    imported = {
        value.__module__
        for value in vars(module).values()
        if isinstance(value, Dispatcher) or hasattr(value, "_fields") or hasattr(value, "_defn")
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
        ours = str(started.data["dispatcher"].py_func.__module__).startswith(_PACKAGE)
        if ours and not self.announced:
            self.announced = True
            print("bayes_emul: compiling; this happens once per install.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing to add: the fit's own progress follows."""


event.register("numba:compile", _Announcer())
