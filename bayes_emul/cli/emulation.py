"""The commands that design runs, and fit and use emulators."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import bayes_emul as be
from bayes_emul.cli import flags
from bayes_emul.cli import options as o
from bayes_emul.cli.messages import print_summary, say, show_warning
from bayes_emul.cli.options import argument, option
from bayes_emul.cli.outputs import FIT_SUFFIXES, claimed_file, claimed_table, emit
from bayes_emul.cli.running import enforce_checks, execution
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage


def design(
    problem: Annotated[Path | None, argument("[PROBLEM.toml]", "Has the [inputs] table.")] = None,
    inputs: o.Inputs = None,
    runs: Annotated[int | None, option("--runs", "-n", metavar="N", help="How many.")] = None,
    kind: Annotated[
        str, typer.Option(metavar="NAME", help="latin_hypercube, sobol, random, gauss or sparse.")
    ] = "latin_hypercube",
    degree: Annotated[int | None, option(metavar="N", help="For gauss and sparse grids.")] = None,
    constraint: o.Constraints = None,
    seed: o.Seed = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Choose the inputs at which to run the simulator."""
    stated = flags.make_problem(problem, constraints=constraint, seed=seed)
    stated = stated.overridden({"inputs": flags.ranges(inputs, "--inputs")} if inputs else {})
    with claimed_table(out, [problem, *stated.files()], force):
        if not (laws := stated.laws()):
            raise DataError("No input is named. Give --inputs a=0:1,b=2:3, or a problem file.")
        flags.mention_unused(stated, "design", ("inputs", "constraints", "seed"))
        conditions = stated.section.items_of("constraints", str)
        with stage("Choosing the runs"):
            table = be.design(
                laws, runs, kind=kind, degree=degree, constraints=conditions, seed=stated.seed
            )
        emit(table, out)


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
    bounds: o.Bounds = None,
    failed: o.Failed = None,
    fidelity: o.Fidelity = None,
    robust: o.Robust = None,
    varying_noise: o.VaryingNoise = None,
    stochastic: o.Stochastic = False,
    drop_failed: o.DropFailed = False,
    experiment: o.Experiment = None,
    seed: o.Seed = None,
    force: o.Force = False,
    strict: o.Strict = False,
    checkpoint: o.Checkpoint = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Fit an emulator to a table of runs, and save it."""
    from bayes_emul.api.problem.simulators import RUN_KEYS

    file = files[0] if flags.is_problem_file(files[0]) else None
    problem = flags.make_problem(file, experiment, runs=files[1:] if file else list(files))
    with claimed_file(out, FIT_SUFFIXES, [file, *problem.files()], force):
        known = flags.columns_of(problem)
        problem = flags.with_flags(
            problem,
            experiment,
            outputs=flags.names(outputs, known),
            ignore=flags.names(ignore, known),
            group=group,
            inputs=flags.ranges(inputs, "--inputs", known),
            method=method,
            transform=transform,
            stochastic=stochastic,
            drop_failed=drop_failed,
            fidelity=fidelity,
            **flags.treatments(bounds, failed, robust, varying_noise, known),
            seed=seed,
        )
        flags.mention_unused(problem, "emulate", (*RUN_KEYS, "seed", "experiments"))
        with execution(scheduler, workers=workers, progress=progress) as how:
            emulator = problem.emulate(experiment, checkpoint=checkpoint, **how)
            with stage(f"Saving the emulator in {out}"):
                emulator.save(out)
            print_summary(emulator)
            say(f"Wrote {out}")
            if strict:
                enforce_checks(emulator, how)


def predict(
    fit: o.SavedFit,
    table: Annotated[Path | None, argument("[NEW.csv]", "A row for each new input.")] = None,
    probability: o.Probability = 0.9,
    noise: Annotated[
        bool | None,
        option("--noise/--no-noise", help="Include an emulator's nugget (the default)."),
    ] = None,
    kind: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="For a posterior: reality (the default), observation, simulator or discrepancy.",
        ),
    ] = None,
    sd: Annotated[float | None, option(metavar="X", help="The error of a new observation.")] = None,
    trials: Annotated[int | None, option(metavar="N", help="Or its number of trials.")] = None,
    experiment: o.Experiment = None,
    simulator: o.Simulator = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Predict at new inputs: a table of the inputs, mean, sd, lower and upper."""
    from bayes_emul.cli import fits

    with claimed_table(out, [fit, fits.table_file(table), fits.simulator_file(simulator)], force):
        loaded = fits.load_fit(fit, simulator)
        if isinstance(loaded, be.Emulator):
            if kind not in (None, "simulator") or (sd, trials, experiment) != (None,) * 3:
                raise DataError(
                    f"--kind, --sd, --trials and --experiment are for a posterior. {fit} holds an "
                    "emulator."
                )
            settings: dict[str, Any] = {"noise": noise is not False}
        elif noise is not None:
            raise DataError(
                f"--noise and --no-noise are for an emulator. {fit} holds a posterior: give --kind."
            )
        else:
            settings = {"kind": kind or "reality", "experiment": experiment, "sd": sd}
            settings["trials"] = trials
        x = fits.new_inputs(table, loaded, experiment)
        with stage("Predicting"):
            predicted = loaded.predict(x, **settings).to_frame(probability)
        if isinstance(loaded, be.Emulator) and len(loaded.failed):
            with warnings.catch_warnings(action="ignore"):  # `predict` has given them
                predicted["failure_probability"] = loaded.failure_probability(x).repeat(
                    loaded.outputs.size
                )
        emit(fits.beside_inputs(x, predicted), out)


def validate(
    fit: o.SavedFit,
    files: Annotated[
        list[Path] | None, argument("[TEST.csv]...", "Test runs; without them, cross-validation.")
    ] = None,
    folds: Annotated[int | None, option(metavar="N", help="For cross-validation; 5.")] = None,
    probability: o.Probability = 0.9,
    experiment: o.Experiment = None,
    seed: o.Seed = None,
    out: o.TableOut = None,
    force: o.Force = False,
    strict: o.Strict = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    progress: o.Progress = None,
) -> None:
    """Score an emulator on runs that it has not seen: a table with a row per output."""
    from bayes_emul.cli import fits

    with claimed_table(out, [fit, *map(fits.table_file, files or ())], force):
        emulator = fits.emulator_in(fit, experiment)
        test = fits.test_runs(files, emulator) if files else ()
        with (
            execution(scheduler, workers=workers, progress=progress) as how,
            stage("Validating the emulator"),
        ):
            result = be.validate(
                emulator, *test, folds=folds, probability=probability, seed=seed, **how
            )
            scores = result.scores
        say(result.title)
        for note in result.warnings:
            show_warning(note)
        emit(scores.reset_index(), out)
    if strict:
        enforce_checks(emulator, how, result.warnings)


def sobol(
    fit: o.SavedFit,
    pairs: Annotated[bool, option("--pairs", help="Indices of pairs of inputs.")] = False,
    outputs: o.Outputs = None,
    probability: o.Probability = 0.9,
    experiment: o.Experiment = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Say which inputs matter: a table of Sobol indices with their intervals."""
    with claimed_table(out, [fit], force):
        emulator, chosen = _emulator_and_outputs(fit, experiment, outputs)
        with stage("Computing the Sobol indices"):
            table = emulator.sobol(probability, pairs=pairs, outputs=chosen)
        _emit_with_notes(table, out)


def shapley(
    fit: o.SavedFit,
    outputs: o.Outputs = None,
    probability: o.Probability = 0.9,
    experiment: o.Experiment = None,
    out: o.TableOut = None,
    force: o.Force = False,
) -> None:
    """Share the variance between the inputs, dependent or not: a table of Shapley effects."""
    with claimed_table(out, [fit], force):
        emulator, chosen = _emulator_and_outputs(fit, experiment, outputs)
        with stage("Computing the Shapley effects"):
            table = emulator.shapley(probability, outputs=chosen)
        _emit_with_notes(table, out)


def _emulator_and_outputs(
    fit: Path, experiment: str | None, outputs: o.Outputs
) -> tuple[be.Emulator, list[str] | None]:
    from bayes_emul.cli import fits
    from bayes_emul.io.tables.names import expand_names, find_name

    emulator = fits.emulator_in(fit, experiment)
    known = emulator.outputs.names
    wanted = expand_names(flags.names(outputs, lambda: known), known)
    return emulator, [find_name(name, known, "output") for name in wanted] or None


def _emit_with_notes(table: Any, out: Path | None) -> None:
    for note in table.attrs["notes"]:
        say(note)
    emit(table.reset_index(), out)
