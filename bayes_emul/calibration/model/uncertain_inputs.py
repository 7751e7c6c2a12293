"""The unknown true values of design variables that were recorded with error, or not at all."""

from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.field import Field
from bayes_emul.calibration.model.unknowns import Unknown, qualified
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.data.columns import describe_rows
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Named


def input_unknowns(
    experiment: Experiment, prefix: str, space: InputSpace, field: Field
) -> dict[str, Unknown]:
    """The true value, for each unit, of each design variable that is uncertain."""
    observations, rows = experiment.observations, field.unit_rows
    shared: dict[str, Any] = {
        "dim": qualified(prefix, "setting"),
        "labels": np.arange(len(rows)),
        "owners": np.arange(len(rows)),
    }
    unknowns = {
        name: Unknown(qualified(prefix, name), "input", (prior,), **shared)
        for name, prior in observations.uncertain.items()
    }
    for name, sd in observations.x_sd.items():
        law = space.laws[space.names.index(name)]
        if law.discrete and law.support[0] != law.support[1]:
            raise DataError(f"x_sd is given for {name!r}, which is discrete. Use uncertain=.")
        recorded = space.encode_column(space.names.index(name), observations.x[name])
        _check_same_in_unit(
            name, recorded, rows[field.cells.unit[field.setting_of_row]], observations.rows
        )
        unknowns[name] = Unknown(
            qualified(prefix, name),
            "input",
            (Named("norm"),),
            shift=recorded[rows],
            scale=sd[rows],
            **shared,
        )
    return unknowns


def _check_same_in_unit(name: str, recorded: Floats, first_rows: Ints, labels: np.ndarray) -> None:
    if (differing := recorded != recorded[first_rows]).any():
        raise DataError(
            f"Column {name!r} has an x_sd, so it must be the same throughout a group, but it "
            f"differs in {describe_rows(labels[differing])}. Split the group."
        )
