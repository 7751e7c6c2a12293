"""The commands that calibrate and report."""

from pathlib import Path
from typing import Annotated

import bayes_emul as be
from bayes_emul.cli import flags
from bayes_emul.cli import options as o
from bayes_emul.cli.messages import say
from bayes_emul.cli.options import argument, option
from bayes_emul.cli.outputs import FIGURE_SUFFIXES, claimed_file, emit
from bayes_emul.cli.results import ResultFolder
from bayes_emul.cli.running import enforce_checks, execution
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage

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
    with claimed_file(figure, FIGURE_SUFFIXES, (), force or out is None):
        from bayes_emul.cli.demo import run_demo

        run_demo(figure, 1 if seed is None else seed, progress, say)


def calibrate(
    out: o.ResultsOut,
    problem: o.ProblemFile = None,
    runs: Annotated[
        list[Path] | None, option(metavar="FILE", help="Simulator runs; repeat for separate files.")
    ] = None,
    emulator: o.SavedEmulator = None,
    simulator: o.Simulator = None,
    field: o.FieldFiles = None,
    outputs: o.Outputs = None,
    parameters: Annotated[
        o.Names,
        option(metavar="NAMES", help="With the laws of their runs, or as in a=0:1,b=2:3."),
    ] = None,
    fixed: o.Fixed = None,
    ignore: o.Ignore = None,
    group: o.Group = None,
    sd: Annotated[
        o.Names,
        option(
            metavar="X",
            help="Measurement error: a number, a percentage or a column. By default it is learned.",
        ),
    ] = None,
    error: Annotated[
        str | None,
        option(metavar="NAME", help="normal, lognormal, poisson, negative_binomial or binomial."),
    ] = None,
    trials: Annotated[
        o.Names, option(metavar="X", help="For binomial: a number or a column.")
    ] = None,
    below: Annotated[
        o.Names, option(metavar="X", help="A lower detection limit, likewise.")
    ] = None,
    above: Annotated[o.Names, option(metavar="X", help="An upper detection limit.")] = None,
    realisations: Annotated[
        float | None, option(metavar="N", help="Runs of a noisy simulator that a value averages.")
    ] = None,
    others: Annotated[
        str | None, option(metavar="NAME", help="For inputs with no role: median or uncertain.")
    ] = None,
    vectorized: Annotated[bool, option("--vectorized", help="The function takes a batch.")] = False,
    discrepancy: Annotated[
        str | None,
        option(metavar="NAME", help="gp (the default if it can vary), none, scaled, orthogonal."),
    ] = None,
    method: o.Method = None,
    transform: o.Transform = None,
    stochastic: o.Stochastic = False,
    drop_failed: o.DropFailed = False,
    bounds: o.Bounds = None,
    fidelity: o.Fidelity = None,
    failed: o.Failed = None,
    robust: o.Robust = None,
    varying_noise: o.VaryingNoise = None,
    budget: Annotated[
        int | None, option(metavar="N", help="Run the command or function at most this often.")
    ] = None,
    batch: Annotated[int | None, option(metavar="N", help="Runs in each wave of those.")] = None,
    chains: Annotated[int | None, option(metavar="N", help="4 by default.")] = None,
    draws: Annotated[int | None, option(metavar="N", help="Per chain.")] = None,
    seed: o.Seed = None,
    force: o.Force = False,
    no_report: o.NoReport = False,
    strict: o.Strict = False,
    checkpoint: o.Checkpoint = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Calibrate a simulator against measurements, and write a report."""
    if problem is None and not field:
        raise DataError("Give a problem file, or --runs, --field, --output and --parameters.")
    stated = flags.make_problem(
        problem, runs=runs, emulator=emulator, simulator=simulator, field=field
    )
    results = ResultFolder(out, not no_report, strict)
    with results.claimed([problem, *stated.files()], force):
        known = flags.columns_of(stated)
        lists = {"sd": sd, "trials": trials, "below": below, "above": above}
        errors: dict[str, object] = {
            key: flags.numbers_or_names(given, known) for key, given in lists.items() if given
        }
        single = {"error": error, "realisations": realisations}
        errors |= {key: value for key, value in single.items() if value is not None}
        stated = flags.with_flags(
            stated,
            outputs=flags.names(outputs, known),
            parameters=flags.ranges(parameters, "--parameters", known, default="input"),
            fixed=flags.fixed_values(fixed, known),
            ignore=flags.names(ignore, known),
            group=group,
            observations=errors or None,
            others=others,
            vectorized=vectorized,
            discrepancy=discrepancy,
            method=method,
            transform=transform,
            stochastic=stochastic,
            drop_failed=drop_failed,
            fidelity=fidelity,
            **flags.treatments(bounds, failed, robust, varying_noise, known),
            budget=budget,
            batch=batch,
            chains=chains,
            draws=draws,
            seed=seed,
        )
        if "budget" in stated.section:
            checkpoint = checkpoint or out / "runs"
        with execution(scheduler, workers=workers, progress=progress) as how:
            posterior = stated.calibrate(checkpoint=checkpoint, **how)
            if posterior.campaign and checkpoint:
                emit(posterior.runs, checkpoint / "bayes-emul-runs.csv")
            results.write(posterior, {"As a problem file": stated.as_text()}, how)


def extend(
    fit: Annotated[Path, argument("POSTERIOR.nc", "A finished calibration.")],
    draws: Annotated[int, option(metavar="N", help="How many to add to each chain.")],
    out: o.ResultsOut,
    simulator: o.Simulator = None,
    force: o.Force = False,
    no_report: o.NoReport = False,
    strict: o.Strict = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Continue the chains of a saved posterior."""
    from bayes_emul.cli import fits

    results = ResultFolder(out, not no_report, strict)
    with results.claimed([fit, fits.simulator_file(simulator)], force):
        posterior = fits.load_fit(fit, simulator)
        if isinstance(posterior, be.Emulator):
            raise DataError(f"{fit} holds an emulator. Give a posterior.")
        with execution(scheduler, workers=workers, progress=progress) as how:
            with stage("Sampling the posterior"):
                longer = posterior.extend(draws, **how)
            results.write(longer, {}, how)


def report(
    fit: o.SavedFit,
    out: Annotated[
        Path | None, option("--out", "-o", metavar="FILE.html", help="By default, FIT.html.")
    ] = None,
    simulator: o.Simulator = None,
    force: o.Force = False,
    strict: o.Strict = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Write one self-contained HTML page about a saved fit."""
    from bayes_emul.cli import fits
    from bayes_emul.io.storage.netcdf import saved_by
    from bayes_emul.report.writing import PAGE_SUFFIXES, write_page

    page = out or fit.with_suffix(".html")
    with claimed_file(page, PAGE_SUFFIXES, [fit, fits.simulator_file(simulator)], force):
        loaded = fits.load_fit(fit, simulator, or_match=True)
        with execution(scheduler, workers=workers, progress=progress) as how:
            failed = write_page(loaded, page, {"Saved by": saved_by(fit)}, how)
    say(f"Wrote {page}")
    if strict:
        enforce_checks(loaded, how, failed)
