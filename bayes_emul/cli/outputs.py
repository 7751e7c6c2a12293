"""The files that a command writes: claimed before any work is done, and held until it ends."""

import errno
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bayes_emul.cli.messages import show_warning
from bayes_emul.data.atomic import is_stream, remove_partials
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage

if TYPE_CHECKING:
    import pandas as pd

FIT_SUFFIXES = (".nc", ".nc4", ".netcdf", ".h5", ".hdf5")
FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")

Reads = Iterable[Path | None]


@contextmanager
def claimed(paths: Sequence[Path], reads: Reads, force: bool) -> Iterator[None]:
    """Refuse files that could not or should not be written, and keep other commands off them."""
    sources = [source for source in reads if source is not None and source.is_file()]
    for path in paths:
        if path.is_dir():
            raise DataError(f"{path} is a folder. Name a file.")
    files = [path for path in paths if not is_stream(path)]
    for path in files:
        _check_writable(path, sources)
    with ExitStack() as stack:
        for path in files:
            stack.enter_context(_locked(path))
        # Only under the lock is it certain that no other run is about to write them.
        for path in filter(Path.exists, files):
            if not force:
                raise DataError(f"{path} exists. Give --force to overwrite it, or another -o.")
            _check_replaceable(path)
        yield


@contextmanager
def claimed_file(
    path: Path, suffixes: Collection[str], reads: Reads, force: bool
) -> Iterator[None]:
    """Claim a file whose extension, if it has one, must be among `suffixes`."""
    with claimed([path], reads, force):
        if path.suffix and path.suffix.lower() not in suffixes:
            raise DataError(
                f"This cannot be written as {path.suffix}. End -o with {' or '.join(suffixes)}."
            )
        yield


@contextmanager
def claimed_table(path: Path | None, reads: Reads, force: bool) -> Iterator[None]:
    """Claim the file for a table. None is stdout."""
    from bayes_emul.io.tables.writing import table_writer

    with claimed([path] if path else [], reads, force):
        if path is not None:
            table_writer(path)
        yield


def emit(table: pd.DataFrame, path: Path | None) -> None:
    """Write the table to the file, or else as CSV to stdout."""
    from bayes_emul.io.tables.writing import csv_text, write_table

    with stage(f"Writing {len(table):,} rows"):
        if path is None:
            sys.stdout.write(csv_text(table))
        else:
            write_table(table, path)


def _check_writable(path: Path, sources: list[Path]) -> None:
    target = path.resolve()
    for source in sources:
        if target.exists() and target.samefile(source):
            same = "" if path == source else f" is {source}, which"
            raise DataError(
                f"{path}{same} is one of this command's inputs, and is never overwritten. "
                "Give another -o."
            )
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DataError(f"{path} cannot be written: {folder} is not a writable folder.")


def _check_replaceable(path: Path) -> None:
    """Windows will not replace a file that Excel has open, and nor will it open it for writing."""
    try:
        path.open("r+b").close()
    except PermissionError:
        raise DataError(
            f"{path} is open in another program, or protected. Close it, or give another -o."
        ) from None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold the operating system's lock, which ends with the process however that ends."""
    from filelock import FileLock, Timeout

    target = path.resolve()
    new_folders = [folder for folder in target.parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    marker = target.with_name(f".{target.name}.lock")
    lock = FileLock(marker, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise DataError(
            f"Another run is writing {path}. Wait for it to end, or give another -o."
        ) from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):
            raise
        show_warning(f"This file system cannot lock {path}. Let no other run write it.")
    else:
        remove_partials(target)
    try:
        yield
    finally:
        # filelock disowns a lock on a deleted file, so deleting it while it is held is safe.
        with suppress(OSError):  # On Windows, filelock deletes it on release.
            marker.unlink()
        lock.release()
        with suppress(OSError):  # Folders that hold results are not empty, and stay.
            for folder in new_folders:
                folder.rmdir()
