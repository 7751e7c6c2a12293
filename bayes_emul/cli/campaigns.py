"""The commands that run the simulator and choose its runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from bayes_emul.cli import flags
from bayes_emul.cli import options as o
from bayes_emul.cli.messages import say
from bayes_emul.cli.options import argument, option
from bayes_emul.cli.outputs import claimed_table, emit
from bayes_emul.cli.running import FailedChecks, execution
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage

if TYPE_CHECKING:
    from bayes_emul.api.problem import Problem

WORK_FOLDER = Path("bayes-emul-runs")


def run(
    words: Annotated[
        list[str],
        argument(
            "[PROBLEM.toml] INPUTS.csv [-- PROGRAM ARGUMENT...]",
            "The inputs, a row per run, and the command: in the problem file, or after --.",
        ),
    ],
    template: Annotated[
        o.Names, option(metavar="FILE", help="An input file in which {name} is filled in.")
    ] = None,
    file: Annotated[o.Names, option(metavar="FILE", help="Copied into each run's folder.")] = None,
    read: Annotated[
        str | None,
        option(metavar="FILE", help="The table that a run writes; by default, what it prints."),
    ] = None,
    outputs: o.Outputs = None,
    timeout: Annotated[float | None, option(metavar="SECONDS", help="For each run.")] = None,
    simulator: o.Simulator = None,
    experiment: o.Experiment = None,
    folder: Annotated[
        Path,
        option(metavar="FOLDER", help=f"Keeps the runs, and resumes them; else {WORK_FOLDER}."),
    ] = WORK_FOLDER,
    retry: Annotated[bool, option("--retry", help="Repeat the runs that failed before.")] = False,
    out: o.TableOut = None,
    force: o.Force = False,
    strict: Annotated[bool, option("--strict", help="Exit with status 3 if a run fails.")] = False,
    workers: Annotated[
        int | None, option(metavar="N", help="Runs at once; by default one per core.")
    ] = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Run the simulator for each row of a table: the inputs, the outputs and a status."""
    from bayes_emul.api import running
    from bayes_emul.api.problem.command import read_runnable
    from bayes_emul.api.problem.parameters import names_with_text_levels
    from bayes_emul.campaigns.running.outcome import OK
    from bayes_emul.campaigns.running.runner import STATUS
    from bayes_emul.cli import fits
    from bayes_emul.io.tables import open_table

    problem_file, table, program = _split(words)
    problem = flags.make_problem(problem_file, experiment, simulator=simulator)
    settings = {"arguments": program, "templates": template, "files": file, "read": read}
    problem = _with_command(
        problem, experiment, settings | {"outputs": flags.names(outputs), "timeout": timeout}
    )
    with claimed_table(out, [problem_file, fits.table_file(table), *problem.files()], force):
        section = problem.experiment(experiment)
        runnable, opened = read_runnable(section), open_table(table.expanduser())
        x = opened.select(opened.names, names_with_text_levels(section))
        with execution(scheduler, workers=workers, progress=progress) as how:
            runs = running.run(runnable, x, folder=folder, retry=retry, **how)
        emit(runs, out)
    failed = int((runs[STATUS] != OK).sum())
    if failed == len(runs):
        raise DataError(f"Every run failed. Their logs are in {folder}.")
    say(f"{len(runs) - failed:,} of {len(runs):,} runs succeeded. Their files are in {folder}.")
    if failed and strict:
        raise FailedChecks("A run failed (--strict).")


def propose(
    fit: o.SavedFit,
    count: Annotated[int, option("--runs", "-n", metavar="N", help="How many.")],
    like: Annotated[
        Path | None,
        option(metavar="RUNS.csv", help="Give the columns of this table, to append to it."),
    ] = None,
    constraint: o.Constraints = None,
    cost: Annotated[
        o.Names,
        option(metavar="LEVEL=COST", help="Of a run at each fidelity; levels are then chosen too."),
    ] = None,
    experiment: o.Experiment = None,
    simulator: o.Simulator = None,
    seed: o.Seed = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Choose the next runs: for a saved emulator, posterior or history match."""
    from bayes_emul.api.emulator import Emulator
    from bayes_emul.api.posterior import Posterior
    from bayes_emul.cli import fits

    costs = _read_costs(cost) if cost else None
    with claimed_table(out, [fit, fits.table_file(like), fits.simulator_file(simulator)], force):
        loaded = fits.load_fit(fit, simulator, or_match=True)
        with stage("Choosing the runs"):
            if experiment is not None and not isinstance(loaded, Posterior):
                raise DataError(f"--experiment is for a posterior, which {fit} does not hold.")
            if isinstance(loaded, Emulator):
                table = loaded.propose(count, seed, constraints=constraint or (), costs=costs)
            elif constraint:
                raise DataError(f"--constraint is for an emulator. The fit in {fit} has its own.")
            elif isinstance(loaded, Posterior):
                table = loaded.propose(count, seed, experiment=experiment, costs=costs)
            elif cost:
                raise DataError(f"--cost is for an emulator or a posterior, and {fit} has a match.")
            else:
                table = loaded.propose(count, seed)
        emit(_laid_out(table, like), out)


def _read_costs(given: list[str]) -> dict[float, float]:
    """From `level=cost`."""
    items = flags.names(given)
    try:
        costs = {float(level): float(cost) for level, cost in (item.split("=") for item in items)}
    except ValueError:
        costs = {}
    if len(costs) < len(items):
        raise DataError(
            f"--cost has {','.join(items)!r}. Write level=cost once for each, as in 1=1,2=20."
        )
    return costs


def _laid_out(table: Any, like: Path | None) -> Any:
    """The columns of the table `like`, in its order and spelling. Those to be run are empty."""
    from bayes_emul.io.tables import open_table

    if like is None:
        return table
    runs = open_table(like.expanduser())
    return table.rename(columns=runs.find).reindex(columns=runs.names)


def _split(words: list[str]) -> tuple[Path | None, Path, list[str]]:
    """The problem file, before or after the table; the table; and the program's words."""
    stated = [word for word in words[:2] if flags.is_problem_file(Path(word))][:1]
    rest = list(words)
    for word in stated:
        rest.remove(word)
    if not rest:
        raise DataError("Give the table of inputs too. `bayes-emul design` makes one.")
    return Path(stated[0]) if stated else None, Path(rest[0]), rest[1:]


def _with_command(problem: Problem, experiment: str | None, given: dict[str, Any]) -> Problem:
    """Flags lie over the keys of `[command]`. Their paths, too, start from the problem's folder."""
    given = {key: value for key, value in given.items() if value not in (None, [])}
    command = {**problem.section.section("command").values, **given} if given else None
    return flags.with_flags(problem, experiment, command=command)
