"""Whatever the package imports is declared, with a lowest version for CI to try."""

import re
import sys
import tomllib
from pathlib import Path

from test_layers import MODULES, imported_names

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
IMPORTED_AS = {"beautifulsoup4": "bs4"}
REQUIREMENTS = PROJECT["dependencies"] + [
    requirement
    for extra, requirements in PROJECT["optional-dependencies"].items()
    for requirement in requirements
    if extra != "test"
]


def test_every_import_is_declared():
    declared = {re.split(r"[^\w-]", each)[0].replace("-", "_") for each in REQUIREMENTS}
    declared = {IMPORTED_AS.get(name, name) for name in declared}
    imported = {
        name.partition(".")[0]
        for path in MODULES.values()
        for name in imported_names(path.read_text(encoding="utf-8"))
    }
    assert imported - sys.stdlib_module_names - declared == {"bayes_emul"}


def test_every_requirement_has_a_lowest_version():
    assert [each for each in REQUIREMENTS if ">=" not in each] == []
