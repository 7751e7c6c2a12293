"""Where a command's work runs, and where its results go."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayes_emul.cli.messages import say
from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def claim(path: Path | None, force: bool) -> None:
    """Refuse, before any work is done, a result that could not or should not be written."""
    if path is None:
        return
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file.")
    if path.is_file() and not force:
        raise DataError(f"{path} exists. Give --force to overwrite it, or another -o.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DataError(f"{path} cannot be written: {folder} is not a writable folder.")


def prepared(path: Path) -> Path:
    """The path, with its folder made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def emit(table: "pd.DataFrame", path: Path | None) -> None:
    """Write the table as CSV, to stdout unless there is a path."""
    from bayes_emul.io.tables import csv_text

    if path is None:
        sys.stdout.write(csv_text(table))
        return
    with atomic_file(prepared(path)) as file:
        file.write(csv_text(table).encode())


@contextmanager
def execution(scheduler: str | None, **settings: Any) -> Iterator[dict[str, Any]]:
    """The arguments that say how to run, with a client of the Dask `scheduler` if there is one."""
    if scheduler is None:
        yield settings
        return
    try:
        from distributed import Client
    except ImportError:
        raise DataError('--scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError):
        raise DataError(f"No Dask scheduler answers at {scheduler}. Check its address.") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {scheduler}")
        yield settings | {"executor": client}
