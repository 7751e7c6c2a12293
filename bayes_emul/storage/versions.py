"""The file format's version, and how older files are brought up to it."""

from collections.abc import Callable

from bayes_emul.storage.codec import Node

FORMAT_VERSION = 1

MIGRATIONS: dict[int, Callable[[list[Node]], list[Node]]] = {}
"""For each earlier version, what turns its manifest into the next version's."""


def upgrade(manifest: list[Node], version: int) -> list[Node]:
    """The manifest as the current version would have written it."""
    for step in range(version, FORMAT_VERSION):
        manifest = MIGRATIONS[step](manifest)
    return manifest
