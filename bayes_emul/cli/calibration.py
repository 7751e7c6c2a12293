"""The commands that calibrate and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import bayes_emul as be
from bayes_emul.cli import flags
from bayes_emul.cli import options as o
from bayes_emul.cli.messages import print_summary, say
from bayes_emul.cli.options import argument, option
from bayes_emul.cli.running import claim, emit, execution, prepared
from bayes_emul.data.errors import DataError

if TYPE_CHECKING:
    from bayes_emul.calibration import Posterior

RESULTS = ("posterior.nc", "summary.csv", "report.html")
DEMO_FIGURE = Path("bayes-emul-demo.png")


def demo(
    out: Annotated[
        Path | None, option("--out", "-o", metavar="FILE.png", help=f"Instead of {DEMO_FIGURE}.")
    ] = None,
    seed: o.Seed = None,
    force: o.Force = False,
    progress: o.Progress = None,
) -> None:
    """Calibrate a built-in simulator whose true parameters are known."""
    figure = out or DEMO_FIGURE
    claim(figure, force or out is None)
    from bayes_emul.cli.demo import run_demo

    run_demo(prepared(figure), 1 if seed is None else seed, progress, say)


def calibrate(
    out: o.ResultsOut,
    problem: Annotated[
        Path | None, argument("[PROBLEM.toml]", "States what flags cannot; flags override it.")
    ] = None,
    runs: Annotated[
        list[Path] | None, option(metavar="FILE", help="Simulator runs; repeat for separate files.")
    ] = None,
    emulator: Annotated[Path | None, option(metavar="FILE.nc", help="A saved emulator.")] = None,
    simulator: o.Simulator = None,
    field: Annotated[list[Path] | None, option(metavar="FILE", help="The measurements.")] = None,
    outputs: o.Outputs = None,
    parameters: Annotated[
        o.Names,
        option(metavar="NAMES", help="Uniform over their runs, or as in a=0:1,b=2:3."),
    ] = None,
    fixed: Annotated[o.Names, option(metavar="NAME=VALUE,...", help="Inputs to hold.")] = None,
    ignore: o.Ignore = None,
    group: o.Group = None,
    sd: Annotated[
        o.Names,
        option(
            metavar="X",
            help="Measurement error: a number, a percentage or a column. By default it is learned.",
        ),
    ] = None,
    discrepancy: Annotated[
        str | None,
        option(
            metavar="NAME", help="gp (the default with design variables), none, scaled, orthogonal."
        ),
    ] = None,
    method: o.Method = None,
    transform: o.Transform = None,
    stochastic: o.Stochastic = False,
    drop_failed: o.DropFailed = False,
    chains: Annotated[int | None, option(metavar="N", help="4 by default.")] = None,
    draws: Annotated[int | None, option(metavar="N", help="Per chain.")] = None,
    seed: o.Seed = None,
    force: o.Force = False,
    checkpoint: o.Checkpoint = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Calibrate a simulator against measurements, and write a report."""
    _claim_results(out, force)
    if problem is None and not field:
        raise DataError("Give a problem file, or --runs, --field, --output and --parameters.")
    errors = [flags.number_or_text(each) for each in flags.names(sd)]
    stated = flags.make_problem(
        problem,
        runs=list(runs or ()),
        emulator=emulator,
        simulator=simulator,
        field=list(field or ()),
        outputs=flags.names(outputs),
        parameters=flags.ranges(parameters, "--parameters", default="input"),
        fixed=flags.fixed_values(fixed),
        ignore=flags.names(ignore),
        group=group,
        observations={"sd": errors} if errors else None,
        discrepancy=discrepancy,
        method=method,
        transform=transform,
        stochastic=stochastic,
        drop_failed=drop_failed,
        chains=chains,
        draws=draws,
        seed=seed,
    )
    with execution(scheduler, checkpoint=checkpoint, workers=workers, progress=progress) as how:
        posterior = stated.calibrate(**how)
        del how["checkpoint"]
        _write_results(posterior, out, {"As a problem file": stated.as_text()}, how)


def extend(
    fit: Annotated[Path, argument("POSTERIOR.nc", "A finished calibration.")],
    draws: Annotated[int, option(metavar="N", help="How many to add to each chain.")],
    out: o.ResultsOut,
    simulator: o.Simulator = None,
    force: o.Force = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Continue the chains of a saved posterior."""
    _claim_results(out, force)
    from bayes_emul.cli.fits import load_fit

    posterior = load_fit(fit, simulator)
    if isinstance(posterior, be.Emulator):
        raise DataError(f"{fit} holds an emulator. Give a posterior.")
    with execution(scheduler, workers=workers, progress=progress) as how:
        _write_results(posterior.extend(draws, **how), out, {}, how)


def report(
    fit: o.SavedFit,
    out: Annotated[
        Path | None, option("--out", "-o", metavar="FILE.html", help="By default, FIT.html.")
    ] = None,
    simulator: o.Simulator = None,
    force: o.Force = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Write one self-contained HTML page about a saved fit."""
    page = out or fit.with_suffix(".html")
    claim(page, force)
    from bayes_emul.cli.fits import load_fit
    from bayes_emul.io.storage.netcdf import saved_by

    loaded = load_fit(fit, simulator)
    with execution(scheduler, workers=workers, progress=progress) as how:
        be.write_report(loaded, prepared(page), appendix={"Saved by": saved_by(fit)}, **how)
    say(f"Wrote {page}")


def _claim_results(folder: Path, force: bool) -> None:
    for name in RESULTS:
        claim(folder / name, force)


def _write_results(
    posterior: "Posterior", folder: Path, appendix: dict[str, str], how: dict[str, Any]
) -> None:
    """The fit comes first, so that it is safe whatever happens to the rest."""
    saved, summary, page = (folder / name for name in RESULTS)
    posterior.save(prepared(saved))
    emit(posterior.summary().reset_index(), summary)
    print_summary(posterior)
    be.write_report(posterior, page, appendix=appendix, **how)
    say(f"Wrote {saved}, {summary} and {page}")
