"""An experiment's design variables as numbers, with the unknowns of those that are uncertain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.field import Field
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.priors import user_values
from bayes_emul.calibration.unknowns import Unknown, qualified
from bayes_emul.data.columns import describe_rows
from bayes_emul.data.errors import DataError
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Categorical, Distribution, Named
from bayes_emul.emulators.results.fitted import FittedEmulator

_STANDARD_NORMAL = Named("norm")


@dataclass(frozen=True, eq=False)
class Recoding:
    """Turns a prior's values into an input's codes, which differ only for a category."""

    atoms: Floats | None = None
    codes: Floats | None = None

    @classmethod
    def of(cls, prior: Distribution, space: InputSpace, name: str) -> "Recoding":
        """Also refuses a prior that gives values at which the input has no meaning."""
        j = space.names.index(name)
        is_category = isinstance(space.laws[j], Categorical)
        tried = (
            prior.nodes()[0] if is_category and prior.discrete else prior.ppf([0.013, 0.51, 0.987])
        )
        try:
            codes = space.encode_column(j, user_values(prior, tried))
        except DataError:
            codes = None
        if codes is None or (
            space.laws[j].discrete and space.distinct[j] > 1 and not prior.discrete
        ):
            raise DataError(
                f"The prior of {name!r}, {prior.describe()}, gives values that the emulator's "
                f"input, {space.laws[j].describe()}, cannot take. Keep the prior within that law."
            )
        return cls(tried, codes) if is_category else cls()

    def __call__(self, values: Floats) -> Floats:
        if self.atoms is None or self.codes is None:
            return values
        return self.codes[np.searchsorted(self.atoms, values)]


def design_space(experiment: Experiment) -> InputSpace:
    """The design variables: part of an emulator's inputs, or as the field data show them."""
    names, observations = experiment.observations.design_names, experiment.observations
    if isinstance(experiment.simulator, FittedEmulator):
        whole = experiment.simulator.inputs
        kept = [whole.names.index(name) for name in names]
        arrays: tuple[Any, ...] = (whole.lows, whole.highs, whole.distinct, whole.declared)
        return InputSpace(names, tuple(whole.laws[j] for j in kept), *(a[kept] for a in arrays))
    laws: list[Distribution] = [
        _STANDARD_NORMAL if column.dtype.kind == "f" else Categorical(np.unique(column).tolist())
        for column in observations.x.values()
    ]
    laws += [law if law.discrete else _STANDARD_NORMAL for law in observations.uncertain.values()]
    far, count = np.full(len(names), np.inf), len(names)
    return InputSpace(names, tuple(laws), -far, far, np.zeros(count, int), np.zeros(count, bool))


def recorded_design(experiment: Experiment, space: InputSpace) -> Floats:
    """The coded design (rows, P), with each unrecorded variable at its prior's median."""
    observations = experiment.observations
    design = np.empty((len(observations), space.size))
    for j, name in enumerate(space.names):
        if name in observations.x:
            column = pd.Series(observations.x[name], index=observations.rows)
            design[:, j] = space.encode_column(j, column, "the field inputs")
        else:
            prior = observations.uncertain[name]
            design[:, j] = Recoding.of(prior, space, name)(prior.ppf(0.5))
    return design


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
        recorded = observations.x[name]
        _check_same_in_unit(
            name, recorded, rows[field.unit[field.setting_of_row]], observations.rows
        )
        unknowns[name] = Unknown(
            qualified(prefix, name),
            "input",
            (_STANDARD_NORMAL,),
            shift=recorded[rows],
            scale=sd[rows],
            **shared,
        )
    return unknowns


def design_bounds(experiment: Experiment, space: InputSpace, design: Floats) -> Floats:
    """(2, P) the lowest and highest value that each variable has, or may have, in the field."""
    bounds = np.stack([design.min(axis=0), design.max(axis=0)])
    for name, prior in experiment.observations.uncertain.items():
        bounds[:, space.names.index(name)] = prior.ppf([0.01, 0.99])
    for name, sd in experiment.observations.x_sd.items():
        bounds[:, space.names.index(name)] += [-sd.mean(), sd.mean()]
    return bounds


def _check_same_in_unit(name: str, recorded: Floats, first_rows: Ints, labels: np.ndarray) -> None:
    if (differing := recorded != recorded[first_rows]).any():
        raise DataError(
            f"Column {name!r} has an x_sd, so it must be the same throughout a group, but it "
            f"differs in {describe_rows(labels[differing])}. Split the group."
        )
