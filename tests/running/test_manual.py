"""The manual's examples run, each page in one namespace and one copy of docs/example."""

import contextlib
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from distributed import LocalCluster

import bayes_emul as be
from bayes_emul.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# CI runs bootstrap.py and pip itself, and the benchmarks need the peers and a quiet machine.
NOT_RUN_HERE = ("python3 bootstrap.py", "pip install", "python -m benchmarks")
SCHEDULER = "tcp://127.0.0.1:8786"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def run_command(line):
    with contextlib.ExitStack() as stack:
        if SCHEDULER in line:
            options = {"processes": False, "protocol": "tcp://", "dashboard_address": None}
            cluster = stack.enter_context(LocalCluster(host="127.0.0.1", **options))
            line = line.replace(SCHEDULER, cluster.scheduler_address)
            shutil.rmtree("results", ignore_errors=True)
        program, *arguments = shlex.split(line.partition(" > ")[0])
        assert (program, main(arguments)) == ("bayes-emul", 0), line


def run_problem(text):
    """A block need only hold the keys in which it differs from the example's problem."""
    problem = be.read_problem("problem.toml").overridden(tomllib.loads(text))
    assert len(problem.calibrate().summary()) >= 2


@pytest.mark.manual
@pytest.mark.filterwarnings("ignore::bayes_emul.data.errors.BayesEmulWarning")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "docs" / "example", tmp_path / "example"))
    names = {"__name__": "__main__"}
    for language, text in blocks(page):
        assert language in ("python", "console", "toml", "py", "text")
        if language == "python":
            exec(compile(text, str(page), "exec"), names)
        elif language == "py":  # needs a batch queue
            compile(text, str(page), "exec")
        elif language == "toml":
            run_problem(text)
        elif language == "console":
            for line in (line.removeprefix("$ ") for line in text.splitlines()):
                if not line.startswith(NOT_RUN_HERE):
                    run_command(line)


def test_every_public_name_is_listed():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    assert set(be.__all__) <= listed


@pytest.mark.parametrize(
    "page",
    [
        *PAGES,
        *sorted(ROOT.glob("docs/methods/*.md")),
        *sorted(ROOT.glob("case_studies/**/README.md")),
    ],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(
        r'(?:\]\(|src=")(?!https?:)([^)" ]+)', re.sub(r"(?s)```.*?```", "", text)
    ):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
