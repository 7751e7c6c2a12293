"""The command for one wave of history matching."""

from pathlib import Path
from typing import Annotated

from bayes_emul.cli import flags
from bayes_emul.cli import options as o
from bayes_emul.cli.messages import say
from bayes_emul.cli.options import option
from bayes_emul.cli.outputs import claimed, emit
from bayes_emul.cli.running import execution
from bayes_emul.data.errors import DataError

_FILES = ("match.nc", "next.csv", "report.html")
_RUNS_PER_INPUT = 10


def match(
    out: Annotated[Path, option("--out", "-o", metavar="FOLDER", help=f"For {', '.join(_FILES)}.")],
    problem: o.ProblemFile = None,
    runs: Annotated[
        list[Path] | None,
        option(metavar="FILE", help="This wave's runs; repeat for separate files."),
    ] = None,
    emulator: o.SavedEmulator = None,
    field: o.FieldFiles = None,
    outputs: o.Outputs = None,
    parameters: Annotated[
        o.Names, option(metavar="NAMES", help="Over their runs, or as in a=0:1,b=2:3.")
    ] = None,
    fixed: o.Fixed = None,
    constraint: o.Constraints = None,
    ignore: o.Ignore = None,
    sd: Annotated[
        o.Names, option(metavar="X", help="Measurement error: a number, a percentage or a column.")
    ] = None,
    discrepancy_sd: Annotated[
        float | None, option(metavar="X", help="How far the simulator may be from reality.")
    ] = None,
    cutoff: Annotated[float | None, option(metavar="X", help="In sds; 3 by default.")] = None,
    nth: Annotated[
        int | None, option(metavar="N", help="With 2, overlook the worst measurement.")
    ] = None,
    previous: Annotated[
        Path | None, option(metavar="FILE.nc", help="The last wave's match.nc.")
    ] = None,
    propose: Annotated[
        int | None, option(metavar="N", help="Rows of next.csv; by default ten per input.")
    ] = None,
    drop_failed: o.DropFailed = False,
    seed: o.Seed = None,
    force: o.Force = False,
    no_report: o.NoReport = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Rule out parameters that cannot meet the measurements, and choose the next runs."""
    from bayes_emul.campaigns.choosing.batches import MOST_PROPOSED, TooFewSettings
    from bayes_emul.data.checks import check_whole
    from bayes_emul.report.writing import write_page

    if problem is None and not field:
        raise DataError("Give a problem file, or --runs, --field, --output, --parameters and --sd.")
    if propose is not None:
        check_whole("--propose", propose, 1, MOST_PROPOSED)
    stated = flags.make_problem(problem, runs=runs, emulator=emulator, field=field)
    given = {"discrepancy_sd": discrepancy_sd, "cutoff": cutoff, "nth": nth}
    given = {key: value for key, value in given.items() if value is not None}
    last = {"previous": str(previous.absolute())} if previous else {}
    stated = stated.overridden(
        {"match": {**stated.section.section("match").values, **given, **last}}
    )
    saved, following, page = files = [out / name for name in _FILES]
    with claimed(files, [problem, *stated.files()], force):
        known = flags.columns_of(stated)
        errors = flags.numbers_or_names(sd, known)
        stated = flags.with_flags(
            stated,
            outputs=flags.names(outputs, known),
            parameters=flags.ranges(parameters, "--parameters", known, default="input"),
            fixed=flags.fixed_values(fixed, known),
            constraints=constraint,
            ignore=flags.names(ignore, known),
            observations={"sd": errors} if errors else None,
            drop_failed=drop_failed,
            seed=seed,
        )
        idle = ("discrepancy", "coupling", "others", "chains", "draws", "budget", "batch")
        flags.mention_unused(stated, "match", [key for key in stated.section if key not in idle])
        with execution(scheduler, workers=workers, progress=progress) as how:
            result = stated.match(**how)
        result.save(saved)
        for earlier in (following, page):
            earlier.unlink(missing_ok=True)
        print(result, flush=True)
        if result.fraction:
            usual = min(
                _RUNS_PER_INPUT * len(result.waves[-1].experiment.experiment.inputs), MOST_PROPOSED
            )
            try:
                emit(result.propose(propose or usual), following)
            except TooFewSettings as few:
                say(f"Only {few.left:,} settings that are left have not been run.")
                if few.left:
                    emit(result.propose(few.left), following)
        if not no_report:
            write_page(result, page, {"As a problem file": stated.as_text()}, how)
        say(f"Wrote {', '.join(str(file) for file in files if file.exists())}")
