"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    """An option whose default goes without saying."""
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def argument(metavar: str, help: str) -> Any:
    """A positional argument."""
    return typer.Argument(metavar=metavar, help=help, show_default=False)


Names = list[str] | None

SavedFit = Annotated[Path, argument("FIT.nc", "A saved emulator or posterior.")]
Outputs = Annotated[
    Names, option("--output", metavar="NAMES", help="Output columns; 'V*' matches several.")
]
Ignore = Annotated[
    Names, option(metavar="NAMES", help="Columns that are neither input nor output.")
]
Group = Annotated[
    str | None, option(metavar="NAME", help="The column shared by the rows of one run.")
]
Inputs = Annotated[
    Names, option(metavar="NAME=LOW:HIGH,...", help="Inputs that are uniform over these ranges.")
]
Method = Annotated[
    str | None,
    option(
        metavar="NAME",
        help="stack (the default), adaptive_chaos, gaussian_process, fronts, polynomial_chaos or "
        "probabilistic_chaos.",
    ),
]
Transform = Annotated[
    str | None, option(metavar="NAME", help="The outputs' scale: auto (the default), log or none.")
]
Bounds = Annotated[
    Names, option(metavar="[NAME=]LOW:HIGH", help="Limits of the outputs; either may be empty.")
]
Failed = Annotated[Names, option(metavar="VALUES", help="Outputs that mark a failed run, or none.")]
Fidelity = Annotated[
    str | None, option(metavar="NAME", help="The column of levels; the largest is emulated.")
]
Robust = Annotated[
    bool | None, option("--robust/--no-robust", help="Leave out wild runs (the default).")
]
VaryingNoise = Annotated[
    bool | None,
    option("--varying-noise/--constant-noise", help="By default the runs decide which."),
]
Stochastic = Annotated[bool, option("--stochastic", help="The simulator itself is noisy.")]
DropFailed = Annotated[bool, option("--drop-failed", help="Leave out runs that have no output.")]
Experiment = Annotated[str | None, option(metavar="NAME", help="One of several experiments.")]
Simulator = Annotated[
    str | None, option(metavar="FILE.py:FUNCTION", help="A Python function as the simulator.")
]
Probability = Annotated[float, typer.Option(metavar="P", help="The intervals' probability.")]

TableOut = Annotated[
    Path | None,
    option("--out", "-o", metavar="FILE", help="Not stdout, but a .csv, .tsv, .xlsx or .parquet."),
]
ResultsOut = Annotated[
    Path,
    option("--out", "-o", metavar="FOLDER", help="For posterior.nc, summary.csv and report.html."),
]
Force = Annotated[bool, option("--force", help="Overwrite existing results.")]
NoReport = Annotated[bool, option("--no-report", help="Leave out report.html.")]
Strict = Annotated[bool, option("--strict", help="Exit with status 3 if the fit fails a check.")]

Seed = Annotated[int | None, option(metavar="N", help="Makes the results repeatable.")]
Workers = Annotated[int | None, option(metavar="N", help="Threads; by default one per core.")]
Scheduler = Annotated[
    str | None, option(metavar="ADDRESS", help="A Dask scheduler, as in tcp://host:8786.")
]
Checkpoint = Annotated[
    Path | None, option(metavar="FOLDER", help="Keep progress here, and resume from it.")
]
Progress = Annotated[
    bool | None, option("--progress/--no-progress", help="Bars; by default on a terminal.")
]
Constraints = Annotated[
    Names, option(metavar="TEXT", help="An inequality such as 'a + b < 1'; may be repeated.")
]
ProblemFile = Annotated[
    Path | None, argument("[PROBLEM.toml]", "States what flags cannot; flags override it.")
]
SavedEmulator = Annotated[Path | None, option(metavar="FILE.nc", help="A saved emulator.")]
FieldFiles = Annotated[list[Path] | None, option(metavar="FILE", help="The measurements.")]
Fixed = Annotated[Names, option(metavar="NAME=VALUE,...", help="Inputs to hold.")]
