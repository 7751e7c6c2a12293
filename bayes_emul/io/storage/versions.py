"""The file format's version, and how older files are brought up to it."""

import platform
from collections.abc import Callable
from importlib import metadata

from bayes_emul import __version__
from bayes_emul.io.storage.codec import Node

FORMAT_VERSION = 1

MIGRATIONS: dict[int, Callable[[list[Node]], list[Node]]] = {}
"""For each earlier version, what turns its manifest into the next version's."""


def upgrade(manifest: list[Node], version: int) -> list[Node]:
    """The manifest as the current version would have written it."""
    for step in range(version, FORMAT_VERSION):
        manifest = MIGRATIONS[step](manifest)
    return manifest


def software() -> str:
    """The versions that decide a seed's results."""
    libraries = (
        f"{name} {metadata.version(name)}" for name in ("numpy", "scipy", "numba", "pandas")
    )
    return (
        f"bayes_emul {__version__}, Python {platform.python_version()}, {', '.join(libraries)}, "
        f"on {platform.system()} {platform.machine()}"
    )
