"""The versions that a file records."""

import platform
from importlib import metadata

from bayes_emul import __version__

FORMAT_VERSION = 2


def software() -> str:
    """The versions that decide a seed's results."""
    libraries = (
        f"{name} {metadata.version(name)}" for name in ("numpy", "scipy", "numba", "pandas")
    )
    return (
        f"bayes_emul {__version__}, Python {platform.python_version()}, {', '.join(libraries)}, "
        f"on {platform.system()} {platform.machine()}"
    )
