"""One experiment of a problem, with the role of every column settled before anything is fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bayes_emul.api.emulator import Emulator
from bayes_emul.api.problem.command import read_command
from bayes_emul.api.problem.field import (
    OBSERVATION_KEYS,
    error_columns,
    read_discrepancy,
    read_observations,
)
from bayes_emul.api.problem.parameters import names_with_text_levels
from bayes_emul.api.problem.simulators import (
    RunsToEmulate,
    load_emulator,
    read_runs_to_emulate,
    text_inputs,
)
from bayes_emul.api.running import Command
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.function import FunctionSimulator
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.data.errors import DataError
from bayes_emul.data.unused import warn_of_unused
from bayes_emul.io.problem.functions import load_function
from bayes_emul.io.problem.section import Section
from bayes_emul.io.problem.sources import Source, read_source
from bayes_emul.io.tables.names import expand_names, find_name, listed
from bayes_emul.io.tables.table import errors_from

Simulator = RunsToEmulate | Emulator | Callable[..., Any]


@dataclass(frozen=True, eq=False)
class ExperimentPlan:
    """An experiment whose emulator may still have to be fitted. `inputs` is None for a function.

    `idle_ignores` are the entries of `ignore` that match no column of its tables.
    """

    simulator: Simulator
    inputs: list[str] | None
    observations: Observations
    discrepancy: Any
    fixed: dict[str, Any]
    idle_ignores: list[str]
    vectorized: bool

    def build(self, **execution: Any) -> Experiment:
        """Fit the emulator, if there are runs."""
        simulator = self.simulator
        if isinstance(simulator, RunsToEmulate):
            simulator = simulator.fit(**execution)
        return Experiment(
            simulator,
            self.observations,
            discrepancy=self.discrepancy,
            fixed=self.fixed or None,
            vectorized=self.vectorized,
        )


def plan_experiment(
    section: Section, parameters: Mapping[str, Any], others: bool = False
) -> ExperimentPlan:
    """Read and check the experiment's files. With `others`, inputs need no role of their own."""
    measured = section.section("observations").allow(OBSERVATION_KEYS)
    held = section.section("fixed")
    fixed = {name: held.get(name, float, str) for name in held}
    unrecorded = {**parameters, **fixed, **dict.fromkeys(measured.section("uncertain"))}
    with_errors = list(measured.section("x_sd"))
    simulator = _read_simulator(section, unrecorded | dict.fromkeys(with_errors))
    field = read_source(section, "field")
    inputs, outputs, text = _describe(simulator)
    outputs = _measured_outputs(section, field, simulator, outputs)
    ignore = section.items_of("ignore", str)
    ignored = field.spellings(field.expand(ignore))
    taken = {*field.spellings([*outputs, *error_columns(measured)]), *ignored}
    if isinstance(simulator, Command):  # its own table may have a row for each setting
        design = [name for name in field.names if name not in taken]
        text = names_with_text_levels(section)
    elif callable(simulator) and not (signature := FunctionSimulator.wrap(simulator)).takes_any:
        arguments = field.spellings([*signature.arguments, *outputs])
        design = [n for own, n in arguments.items() if n not in outputs and own not in ignored]
        design.sort(key=signature.arguments.index)
    elif inputs is None:
        design = [name for name in field.names if name not in taken]
    else:
        recorded = [name for own, name in field.spellings(inputs).items() if own not in ignored]
        placed = dict.fromkeys(inputs) if others else unrecorded
        design = _design_variables(inputs, recorded, field, placed)
    for name in set(with_errors) - set(design):
        raise DataError(f"{measured.where('x_sd')} names {name!r}, which is no design variable.")
    observations = read_observations(measured, field, design, outputs, text)
    remedy = "Only the simulator's inputs are design variables. Name other columns in --ignore."
    warn_of_unused(field.names, {*taken, *field.spellings(design)}, field.label, remedy)
    idle = [name for name in ignore if not field.spellings(field.expand([name]))]
    idle = [] if isinstance(simulator, RunsToEmulate) else idle
    vectorized = bool(section.get("vectorized", bool))
    if vectorized and not callable(simulator):
        raise DataError(f"{section.where('vectorized')} describes a function. Leave it out.")
    discrepancy = read_discrepancy(section)
    return ExperimentPlan(simulator, inputs, observations, discrepancy, fixed, idle, vectorized)


def _measured_outputs(
    section: Section, field: Source, simulator: Simulator, simulated: list[str]
) -> list[str]:
    """The field's own names if it has any, or else the chosen outputs of the simulator."""
    own = section.section("observations").items_of("outputs", str)
    chosen = section.items_of("outputs", str)
    if isinstance(simulator, Emulator) and chosen:
        with errors_from("The emulator"):
            simulated = [find_name(n, simulated, "output") for n in expand_names(chosen, simulated)]
    if not (outputs := field.expand(own or simulated or chosen)):
        raise DataError(f"Say which columns of {field.label} are outputs, with --output.")
    return outputs


def _read_simulator(section: Section, named: Mapping[str, Any]) -> Simulator:
    given = [key for key in ("runs", "emulator", "simulator") if key in section]
    if not given and "command" in section:
        return read_command(section)
    if len(given) != 1:
        raise DataError(
            f"{section.place or 'The problem'} has {' and '.join(given) or 'no simulator'}. Give "
            "one of runs (a table), emulator (a saved fit), simulator ('model.py:function') or "
            "a [command]."
        )
    if "runs" in section:
        return read_runs_to_emulate(section, named)
    if "emulator" in section:
        return load_emulator(section.path("emulator"))
    return load_function(section.get("simulator", str), section.folder)


def _describe(simulator: Simulator) -> tuple[list[str] | None, list[str], list[str]]:
    """The simulator's inputs, its outputs, and those inputs that take text."""
    if isinstance(simulator, RunsToEmulate):
        x = simulator.x.drop(columns=simulator.options.get("fidelity") or [])
        text = [name for name in x.columns if x[name].dtype != float]
        return list(x.columns), list(simulator.y.columns), text
    if isinstance(simulator, Emulator):
        space = simulator.inputs
        return list(space.names), list(simulator.outputs.names), text_inputs(simulator)
    return None, [], []


def _design_variables(
    inputs: list[str], recorded: list[str], field: Source, unrecorded: Mapping[str, Any]
) -> list[str]:
    if stray := [name for name in inputs if name not in recorded and name not in unrecorded]:
        unused = [name for name in unrecorded if name not in inputs]
        raise DataError(
            f"The runs' column {listed(stray)} is not in {field.label}, and has no other role. "
            "Name it in --parameters, --fixed or --ignore; calibrate also has --group and --others."
            + (f" (The runs have no column {listed(unused)}.)" if unused else "")
        )
    return [name for name in inputs if name in recorded]
