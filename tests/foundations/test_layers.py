"""Imports run one way, in the order of docs/architecture.md. Those inside functions count."""

import ast
import graphlib
from pathlib import Path

import bayes_emul

PACKAGE = Path(bayes_emul.__file__).parent
ORDER = """_numerics data basis kernels mcmc.running mcmc.samplers emulators.members
emulators.methods emulators.results calibration analysis campaigns io interop plots api report
cli __main__""".split()  # noqa: SIM905
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape these checks"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_modules(source):
    ours = [n.partition(".")[2] for n in imported_names(source) if n.startswith("bayes_emul.")]
    return {name if name in MODULES else name.rpartition(".")[0] for name in ours} - {""}


GRAPH = {name: imported_modules(path.read_text(encoding="utf-8")) for name, path in MODULES.items()}


def rank(module):
    return next(k for k, part in enumerate(ORDER) if f"{module}.".startswith(f"{part}."))


def test_imports_inside_functions_are_seen():
    source = "def f():\n    from bayes_emul.api.emulator import Emulator"
    assert imported_modules(source) == {"api.emulator"}


def test_no_module_imports_a_later_part():
    assert not [(a, b) for a, used in GRAPH.items() for b in used if rank(b) > rank(a)]


def test_there_is_no_import_cycle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_only_the_numerics_know_numba():
    users = {
        name
        for name, path in MODULES.items()
        for used in imported_names(path.read_text(encoding="utf-8"))
        if used.partition(".")[0] in ("numba", "llvmlite")
    }
    assert users and all(name.startswith("_numerics.") for name in users)
