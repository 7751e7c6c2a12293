"""Progress, warnings and errors, each one line on stderr."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import LOGGER

# The library's remedies name Python arguments; here the same remedy is a flag.
_FLAGS = {
    "drop_failed=True": "--drop-failed",
    "transform='log'": "--transform log",
    "transform=None": "--transform none",
    "failed=[]": "--failed none",
    "failed=": "--failed=",
    "fidelity=": "--fidelity",
    "transform='auto'": "--transform auto",
    "robust=True": "--robust",
    "bounds=": "--bounds",
    "robust=False": "--no-robust",
    "varying_noise=False": "--constant-noise",
    "varying_noise=True": "--varying-noise",
    "stochastic=True": "--stochastic",
    "budget=": "--budget",
    "groups=": "--group",
    "posterior.extend(draws)": "bayes-emul extend",
    "Load the file with be.load(path, simulator=function)": "Give --simulator model.py:function",
}
_ARGUMENTS = re.compile("|".join(rf"(?<![\w-]){re.escape(argument)}" for argument in _FLAGS))


def say(message: str) -> None:
    """Print to stderr, which keeps stdout for results."""
    print(message, file=sys.stderr, flush=True)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Stands in for `warnings.showwarning`, leaving out the source line."""
    say(f"warning: {_one_line(str(message))}")


class _StageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(f"{record.getMessage()}...", file=sys.stderr)  # above any progress bar


@contextmanager
def speaking() -> Iterator[None]:
    """Show warnings, and the stages that take long, on stderr."""
    handler, level, propagate = _StageHandler(), LOGGER.level, LOGGER.propagate
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
        LOGGER.propagate = propagate


def print_summary(fit: Any) -> None:
    """Print a fit. On a terminal its warnings are already on the screen, so they are left out."""
    on_screen = sys.stdout.isatty() and sys.stderr.isatty()
    text = _in_flag_terms(repr(fit))
    print(text.partition("\nWarning: ")[0] if on_screen else text, flush=True)


def describe_failure(error: Exception) -> str:
    """What went wrong, in the command line's terms."""
    if hasattr(error, "format_message"):  # a usage error
        return f"{_one_line(error.format_message())} See --help."
    if isinstance(error, DataError):
        return _one_line(str(error))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer --workers, or a machine with more."
    return (
        f"{type(error).__name__}: {_one_line(str(error))} "
        "(set BAYES_EMUL_DEBUG=1 for the traceback)"
    )


def _one_line(message: str) -> str:
    return " ".join(_in_flag_terms(message).split())


def _in_flag_terms(message: str) -> str:
    return _ARGUMENTS.sub(lambda found: _FLAGS[found.group()], message)
