"""Replace a file whole or not at all."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is safely on the disk."""
    if is_stream(Path(path)):
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    partial = partial_path(target)
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        put_in_place(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether the path is a device or a pipe, which is written to but never replaced."""
    return path.exists() and not path.is_file()


def partial_path(target: Path) -> Path:
    """A hidden name beside `target`, under which to write its replacement."""
    return target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")


def remove_partials(target: Path) -> None:
    """Clear away what killed writers left. Nobody else may be writing `target`."""
    for partial in target.parent.glob(f".*{glob.escape(target.name)}.{'[0-9a-f]' * 8}.partial*"):
        if partial.name.lstrip(".").startswith(target.name.lstrip(".")):
            partial.unlink(missing_ok=True)


def put_in_place(finished: Path, target: Path, outdated: Sequence[Path] = ()) -> None:
    """Delete the `outdated` files, then rename `finished` to `target`.

    Windows neither deletes nor replaces a file that is open, in Excel for instance. The finished
    file then gets a name of its own, which the error gives.
    """
    try:
        for path in outdated:
            path.unlink(missing_ok=True)
        finished.replace(target)
    except PermissionError as error:
        kept = finished.rename(target.with_stem(f"{target.stem}-{secrets.token_hex(2)}"))
        busy = error.filename2 or error.filename or target
        reason = f"{Path(busy).name} is open in another program, or protected"
        raise PermissionError(
            error.errno, f"{reason}. The new file is kept as {kept}", os.fspath(target)
        ) from None
