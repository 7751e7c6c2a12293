"""Saved fits, and the tables that commands match to them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.api.emulator import Emulator
from bayes_emul.api.history_matching import Match
from bayes_emul.api.loading import load
from bayes_emul.api.problem.problem import pick_experiment
from bayes_emul.api.problem.simulators import text_inputs
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage
from bayes_emul.data.unused import inputs_are, warn_of_unused
from bayes_emul.io.problem.functions import function_file, load_function
from bayes_emul.io.problem.laws import has_text_levels
from bayes_emul.io.problem.section import Section
from bayes_emul.io.problem.sources import Source, read_source
from bayes_emul.io.tables.names import listed
from bayes_emul.io.tables.table import split_sheet


def simulator_file(simulator: str | None) -> Path | None:
    """The file that `--simulator` names."""
    return function_file(simulator) if simulator else None


def table_file(table: Path | None) -> Path | None:
    """The file that holds a table."""
    return split_sheet(table.expanduser())[0] if table else None


def load_fit(path: Path, simulator: str | None = None, or_match: bool = False) -> Any:
    """An emulator or a posterior, with the function that `--simulator` names."""
    with stage(f"Loading {path}"):
        fit = load(path, simulator=load_function(simulator) if simulator else None)
    if isinstance(fit, Match) and not or_match:
        raise DataError(f"{path} holds a history match. Give an emulator or a posterior.")
    return fit


def emulator_in(path: Path, experiment: str | None) -> Emulator:
    """A saved emulator, or the one inside a saved posterior."""
    fit = load_fit(path)
    if not isinstance(fit, Emulator):
        fit = pick_experiment(fit.calibration.experiments, experiment).simulator
    elif experiment is not None:
        raise DataError(f"--experiment is for a posterior. {path} holds an emulator.")
    if not isinstance(fit, Emulator):
        raise DataError(f"The simulator of {path} is a function, so it holds no emulator.")
    return fit


def new_inputs(table: Path | None, fit: Any, experiment: str | None) -> pd.DataFrame | None:
    """The columns of a file at which to predict.

    A posterior needs its design variables. Any other input that the table holds is passed on: an
    unrecorded variable, or a new value for a parameter or a fixed input.
    """
    optional: list[str] = []
    if isinstance(fit, Emulator):
        needed, outputs, text = list(fit.inputs.names), fit.outputs.names, text_inputs(fit)
        optional = [relation.names[0] for relation in fit.inputs.derived]
        optional += [fit.cheaper.name] if fit.cheaper else []
        outputs += fit.inputs.columns
    else:
        chosen = pick_experiment(fit.calibration.experiments, experiment)
        measured, priors = chosen.observations, fit.calibration.parameters
        needed, outputs = list(measured.x), tuple(measured.outputs or ())
        others = (*chosen.inputs, *measured.uncertain, *chosen.fixed, *chosen.parameters)
        optional = [n for n in dict.fromkeys(others) if n not in (*needed, *measured.coordinate)]
        text = [name for name, column in measured.x.items() if column.dtype.kind == "U"]
        text += [name for name, value in chosen.fixed.items() if isinstance(value, str)]
        text += [n for n, law in {**priors, **measured.uncertain}.items() if has_text_levels(law)]
    if table is None:
        if needed:
            raise DataError(f"Give a table with the columns {listed(needed)}.")
        return None
    with stage(f"Reading {table}"):
        source = _source([table])
        held = source.spellings([*needed, *optional, *outputs])
        names = [*needed, *(name for name in optional if name in held.values())]
        x = source.select(names, text) if names else None
    warn_of_unused(source.names, held, source.label, inputs_are([*needed, *optional]))
    return x


def test_runs(files: Sequence[Path], emulator: Emulator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The emulator's inputs and outputs, from files side by side."""
    inputs, outputs = emulator.inputs.names, emulator.outputs.names
    with stage("Reading the test runs"):
        source = _source(files)
        if emulator.cheaper and source.spellings([emulator.cheaper.name]):
            inputs += (emulator.cheaper.name,)
        x, y = source.select(inputs, text_inputs(emulator)), source.select(outputs)
    held = source.spellings([*inputs, *outputs, *emulator.inputs.columns])
    warn_of_unused(source.names, held, source.label, inputs_are(inputs))
    return x, y


def _source(files: Sequence[Path]) -> Source:
    return read_source(Section({"files": list(map(str, files))}, Path()), "files")


def beside_inputs(x: pd.DataFrame | None, predicted: pd.DataFrame) -> pd.DataFrame:
    """The inputs, then the output's name if there are several, then the prediction."""
    predicted = predicted.reset_index()
    points = np.asarray(predicted.pop("point"))
    if x is None:
        return predicted
    inputs = x.rename(columns={name: f"{name} (input)" for name in predicted.columns})
    return pd.concat([inputs.iloc[points].reset_index(drop=True), predicted], axis="columns")
