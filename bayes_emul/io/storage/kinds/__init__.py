"""What a file may hold. Each module here lists its `KINDS`, and is found by being here."""

import functools
import importlib
import pkgutil
from types import ModuleType

from bayes_emul.io.storage.schema import Kind


def declaring_modules() -> list[ModuleType]:
    """This package's modules, in the order of their names."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}") for name in names]


@functools.cache
def declared_kinds() -> dict[str, Kind]:
    """Every kind, by its name in the file."""
    return {kind.name: kind for module in declaring_modules() for kind in module.KINDS}
