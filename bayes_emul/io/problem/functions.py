"""A simulator that is named as `model.py:function`."""

import functools
import hashlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from bayes_emul.data.errors import DataError
from bayes_emul.io.tables.names import find_name
from bayes_emul.io.tables.table import errors_from

_simulator_folders: set[Path] = set()


class FileFunction:
    """A function that takes its code along to workers, which cannot import the user's files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self.function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        for module in _users_modules().values():
            if module.__name__ in sys.modules:
                cloudpickle.register_pickle_by_value(module)
        return cloudpickle.loads, (cloudpickle.dumps(self.function),)


def function_file(reference: str, folder: Path = Path()) -> Path:
    """The Python file in `model.py:name`."""
    file = reference.rpartition(":")[0]
    if not file.endswith(".py"):
        raise DataError(f"The simulator is {reference!r}. Write it as 'model.py:function'.")
    return folder / Path(file).expanduser()


def load_function(reference: str, folder: Path = Path()) -> Callable[..., Any]:
    """Import the Python file in `model.py:name`, and give its function of that name."""
    file = function_file(reference, folder)
    defined = vars(_import_file(file.resolve(strict=True)))
    functions = [key for key, value in defined.items() if callable(value)]
    with errors_from(file):
        name = find_name(reference.rpartition(":")[2], functions, "function")
    return FileFunction(defined[name])


def _import_file(path: Path) -> ModuleType:
    """Run the file afresh as a module, with its folder first on the import path, as a script's."""
    folder = path.parent
    # Two experiments' folders may each have a helpers.py, and each must get its own.
    for name, module in _users_modules().items():
        top, file = name.partition(".")[0], Path(str(module.__file__))
        has_own = (folder / f"{top}.py").exists() or (folder / top).is_dir()
        if file == path or (has_own and _import_root(name, module) != folder):
            del sys.modules[name]
    _simulator_folders.add(folder)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()

    # numba's cache imports a module by its name, so the name must be the same in every run.
    name = path.stem
    if name in sys.modules or "." in name:
        name = f"simulator_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _users_modules() -> dict[str, ModuleType]:
    """The modules that were imported from simulators' folders, other than this package's."""
    return {
        name: module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("__main__", "bayes_emul")
        and _import_root(name, module) in _simulator_folders
    }


def _import_root(name: str, module: ModuleType) -> Path | None:
    """The entry of the import path under which a module was found."""
    file = getattr(module, "__dict__", {}).get("__file__")
    if not isinstance(file, str):
        return None
    depth, parents = name.count(".") + (Path(file).stem == "__init__"), Path(file).parents
    return parents[depth] if depth < len(parents) else None
