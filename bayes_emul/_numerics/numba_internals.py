"""The parts of numba that it does not promise to keep, and the one error for when they change."""

from collections.abc import Iterator
from contextlib import contextmanager

import numba

_NEWEST_TESTED = "0.68"


class NumbaVersionError(RuntimeError):
    """The installed numba cannot build this package's compiled code."""


@contextmanager
def relying_on_numba() -> Iterator[None]:
    """Turn whatever a changed numba raises into an error that gives the remedy."""
    try:
        yield
    except NumbaVersionError, OSError, MemoryError:
        raise
    except Exception as error:
        raise NumbaVersionError(
            f"bayes_emul cannot compile its code with numba {numba.__version__}. Upgrade "
            f'bayes_emul, or run: pip install "numba=={_NEWEST_TESTED}.*"'
        ) from error


with relying_on_numba():
    from llvmlite import ir
    from llvmlite.binding import add_symbol
    from numba.core import cgutils, event
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.dispatcher import Dispatcher
    from numba.core.extending import _Intrinsic as Intrinsic
    from numba.core.types import ExternalFunction

__all__ = [
    "Dispatcher",
    "ExternalFunction",
    "Intrinsic",
    "NumbaVersionError",
    "add_symbol",
    "cgutils",
    "event",
    "global_compiler_lock",
    "ir",
    "relying_on_numba",
]
