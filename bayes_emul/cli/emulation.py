"""The commands that design runs, and fit and use emulators."""

from pathlib import Path
from typing import Annotated

import typer

import bayes_emul as be
from bayes_emul.cli import flags
from bayes_emul.cli import options as o
from bayes_emul.cli.messages import print_summary, say, show_warning
from bayes_emul.cli.options import argument, option
from bayes_emul.cli.running import claim, emit, execution, prepared
from bayes_emul.data.errors import DataError


def design(
    problem: Annotated[Path | None, argument("[PROBLEM.toml]", "Has the [inputs] table.")] = None,
    inputs: o.Inputs = None,
    runs: Annotated[int | None, option("--runs", "-n", metavar="N", help="How many.")] = None,
    kind: Annotated[
        str, typer.Option(metavar="NAME", help="latin_hypercube, sobol, random, gauss or sparse.")
    ] = "latin_hypercube",
    degree: Annotated[int | None, option(metavar="N", help="For gauss and sparse grids.")] = None,
    seed: o.Seed = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Choose the inputs at which to run the simulator."""
    claim(out, force)
    stated = flags.make_problem(problem, inputs=flags.ranges(inputs, "--inputs"), seed=seed)
    if not (laws := stated.laws()):
        raise DataError("No input is named. Give --inputs a=0:1,b=2:3, or a problem file.")
    emit(be.design(laws, runs, kind=kind, degree=degree, seed=stated.seed), out)


def emulate(
    files: Annotated[
        list[Path],
        argument(
            "FILE...", "The runs (inputs and outputs may be separate files), or a .toml file."
        ),
    ],
    out: Annotated[Path, option("--out", "-o", metavar="FILE.nc", help="The saved emulator.")],
    outputs: o.Outputs = None,
    ignore: o.Ignore = None,
    group: o.Group = None,
    inputs: o.Inputs = None,
    method: o.Method = None,
    transform: o.Transform = None,
    stochastic: o.Stochastic = False,
    drop_failed: o.DropFailed = False,
    experiment: o.Experiment = None,
    seed: o.Seed = None,
    force: o.Force = False,
    checkpoint: o.Checkpoint = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Fit an emulator to a table of runs, and save it."""
    claim(out, force)
    file = files[0] if flags.is_problem_file(files[0]) else None
    problem = flags.make_problem(
        file,
        runs=files[1:] if file else list(files),
        outputs=flags.names(outputs),
        ignore=flags.names(ignore),
        group=group,
        inputs=flags.ranges(inputs, "--inputs"),
        method=method,
        transform=transform,
        stochastic=stochastic,
        drop_failed=drop_failed,
        seed=seed,
    )
    with execution(scheduler, checkpoint=checkpoint, workers=workers, progress=progress) as how:
        emulator = problem.emulate(experiment, **how)
    emulator.save(prepared(out))
    print_summary(emulator)
    say(f"Wrote {out}")


def predict(
    fit: o.SavedFit,
    table: Annotated[Path | None, argument("[NEW.csv]", "A row for each new input.")] = None,
    probability: o.Probability = 0.9,
    noise: Annotated[bool, typer.Option(help="Include an emulator's nugget.")] = True,
    kind: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="For a posterior: reality (the default), observation, simulator or discrepancy.",
        ),
    ] = None,
    sd: Annotated[float | None, option(metavar="X", help="The error of a new observation.")] = None,
    experiment: o.Experiment = None,
    simulator: o.Simulator = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Predict at new inputs: CSV of the inputs, mean, sd, lower and upper."""
    claim(out, force)
    from bayes_emul.cli import fits

    loaded = fits.load_fit(fit, simulator)
    x = fits.new_inputs(table, loaded, experiment)
    if isinstance(loaded, be.Emulator):
        if kind not in (None, "simulator") or sd is not None:
            raise DataError(f"--kind and --sd are for a posterior, and {fit} holds an emulator.")
        prediction = loaded.predict(x, noise=noise)
    else:
        prediction = loaded.predict(x, kind=kind or "reality", experiment=experiment, sd=sd)
    emit(fits.beside_inputs(x, prediction.to_frame(probability)), out)


def validate(
    fit: o.SavedFit,
    files: Annotated[
        list[Path] | None, argument("[TEST.csv]...", "Test runs; without them, cross-validation.")
    ] = None,
    folds: Annotated[int, typer.Option(metavar="N", help="For cross-validation.")] = 5,
    probability: o.Probability = 0.9,
    experiment: o.Experiment = None,
    seed: o.Seed = None,
    out: o.TableOut = None,
    force: o.Force = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Score an emulator on runs that it has not seen: CSV with a row per output."""
    claim(out, force)
    from bayes_emul.cli import fits

    emulator = fits.emulator_in(fit, experiment)
    test = fits.test_runs(files, emulator) if files else ()
    with execution(scheduler, workers=workers, progress=progress) as how:
        result = be.validate(
            emulator,
            *test,
            folds=folds,
            probability=probability,
            seed=emulator.seed if seed is None else seed,
            **how,
        )
    say(result.title)
    for note in result.warnings:
        show_warning(note)
    emit(result.scores.reset_index(), out)


def sobol(
    fit: o.SavedFit,
    pairs: Annotated[bool, option("--pairs", help="Indices of pairs of inputs.")] = False,
    outputs: o.Outputs = None,
    probability: o.Probability = 0.9,
    experiment: o.Experiment = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Say which inputs matter: CSV of Sobol indices with their intervals."""
    claim(out, force)
    from bayes_emul.cli import fits

    emulator = fits.emulator_in(fit, experiment)
    table = emulator.sobol(probability, pairs=pairs, outputs=flags.names(outputs) or None)
    for note in table.attrs["notes"]:
        say(note)
    emit(table.reset_index(), out)
