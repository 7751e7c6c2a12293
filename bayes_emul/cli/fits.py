"""Saved fits, and the tables that commands match to them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.api.emulator import Emulator
from bayes_emul.api.loading import load
from bayes_emul.api.problem.problem import pick_experiment
from bayes_emul.api.problem.simulators import load_function, text_inputs
from bayes_emul.data.errors import DataError
from bayes_emul.io.problem.section import Section
from bayes_emul.io.problem.sources import Source, read_source
from bayes_emul.io.tables.names import listed


def load_fit(path: Path, simulator: str | None) -> Any:
    """An emulator or a posterior, with the function that `--simulator` names."""
    return load(path, simulator=load_function(simulator) if simulator else None)


def emulator_in(path: Path, experiment: str | None) -> Emulator:
    """A saved emulator, or the one inside a saved posterior."""
    fit = load(path)
    if not isinstance(fit, Emulator):
        fit = pick_experiment(fit.calibration.experiments, experiment).simulator
    if not isinstance(fit, Emulator):
        raise DataError(f"The simulator of {path} is a function, so it holds no emulator.")
    return fit


def _source(files: Sequence[Path]) -> Source:
    return read_source(Section({"files": list(map(str, files))}, Path()), "files")


def new_inputs(table: Path | None, fit: Any, experiment: str | None) -> pd.DataFrame | None:
    """An emulator's inputs or a posterior's design variables, from a file, if there are any."""
    if isinstance(fit, Emulator):
        names, optional, text = list(fit.inputs.names), {}, text_inputs(fit)
    else:
        observations = pick_experiment(fit.calibration.experiments, experiment).observations
        names, optional = list(observations.x), observations.uncertain
        text = [name for name, column in observations.x.items() if column.dtype.kind == "U"]
    if table is None:
        if names:
            raise DataError(f"Give a table with the columns {listed(names)}.")
        return None
    source = _source([table])
    # An unrecorded variable that the table leaves out is drawn from its prior.
    names += source.spellings(optional).values()
    return source.select(names, text) if names else None


def test_runs(files: Sequence[Path], emulator: Emulator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The emulator's inputs and outputs, from files side by side."""
    source = _source(files)
    x = source.select(emulator.inputs.names, text_inputs(emulator))
    return x, source.select(emulator.outputs.names)


def beside_inputs(x: pd.DataFrame | None, predicted: pd.DataFrame) -> pd.DataFrame:
    """The inputs, then the output's name if there are several, then the prediction."""
    predicted = predicted.reset_index()
    points = np.asarray(predicted.pop("point"))
    if x is None:
        return predicted
    inputs = x.rename(columns={name: f"{name} (input)" for name in predicted.columns})
    return pd.concat([inputs.iloc[points].reset_index(drop=True), predicted], axis="columns")
