"""Imports run one way, in the order of docs/architecture.md."""

import ast
from pathlib import Path

import bayes_emul

PACKAGE = Path(bayes_emul.__file__).parent
ORDER = """errors arrays limits checks atomic compile_lock compiling arithmetic triangular mcmc
distributions columns roles basis inputs outputs reduction designs quantile_solver mixture
diagnostics interop.arviz emulators sensitivity validation calibration interop plots storage tables
problem report demo cli __init__ __main__""".split()  # noqa: SIM905


def rank(module):
    return next(k for k, part in enumerate(ORDER) if f"{module}.".startswith(f"bayes_emul.{part}."))


def test_no_module_imports_a_later_part_as_it_loads():
    backwards = [
        (path.name, node.module)
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ImportFrom)
        and node.module.startswith("bayes_emul.")
        and rank(node.module)
        > rank(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    ]
    assert not backwards
