"""What every study shares: its command-line options and its Markdown tables."""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayes_emul import cli


def argument_parser(study: str, description: str | None) -> argparse.ArgumentParser:
    """A parser with `--quick`, `--output` and `--seed`, to which a study may add its own."""
    parser = argparse.ArgumentParser(f"python -m case_studies.{study}", description=description)
    parser.add_argument("--quick", action="store_true", help="a short run that checks the code")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("results") / study,
        help="folder for the tables and figures (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=1)
    return parser


def parse_arguments(
    parser: argparse.ArgumentParser, arguments: Sequence[str] | None = None
) -> argparse.Namespace:
    """The parsed options, with the output folder made."""
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)
    return options


def calibrate_problem(study: str, options: argparse.Namespace, quick_flags: list[str]) -> int:
    """Copy the study's `problem.toml` beside its tables, and run `bayes-emul calibrate` on it."""
    problem = shutil.copy(Path(__file__).parent / study / "problem.toml", options.output)
    command = ["calibrate", str(problem), "-o", str(options.output), f"--seed={options.seed}"]
    return cli.main([*command, "--force", *(quick_flags if options.quick else [])])


def markdown_table(table: pd.DataFrame, digits: int = 3) -> str:
    """The table in Markdown. A named index becomes the first columns; any other is left out."""
    if any(table.index.names):
        table = table.reset_index()
    rows = [
        [_cell(name, digits) for name in table.columns],
        ["---"] * table.shape[1],
        *([_cell(value, digits) for value in row] for row in table.itertuples(index=False)),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def publish_table(table: pd.DataFrame, title: str, path: Path, digits: int = 3) -> None:
    """Print the table under its title, and write the same Markdown to `path`."""
    text = f"## {title}\n\n{markdown_table(table, digits)}"
    path.write_text(text, encoding="utf-8")
    print(text, flush=True)


def _cell(value: object, digits: int) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"
    return str(value).replace("|", r"\|")
