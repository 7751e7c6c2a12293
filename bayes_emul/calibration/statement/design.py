"""An experiment's design variables as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.priors import user_values
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import changed
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Categorical, Distribution, Named
from bayes_emul.data.times import TimeScale
from bayes_emul.emulators.results.fitted import FittedEmulator

_STANDARD_NORMAL = Named("norm")


@dataclass(frozen=True, eq=False)
class Recoding:
    """Turns a prior's values into an input's codes, which differ only for a category."""

    atoms: Floats | None = None
    codes: Floats | None = None

    @classmethod
    def of(cls, prior: Distribution, space: InputSpace, name: str) -> Recoding:
        """Make the recoding for input `name`, or refuse a prior with values that it cannot take."""
        j = space.names.index(name)
        is_category = isinstance(space.laws[j], Categorical)
        tried = (
            prior.nodes()[0] if is_category and prior.discrete else prior.ppf([0.013, 0.51, 0.987])
        )
        try:
            # A prior for a time is one of seconds, as the input's own law is.
            codes = replace(space, times={}).encode_column(j, user_values(prior, tried))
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
        times = {name: scale for name, scale in whole.times.items() if name in names}
        own = tuple(whole.laws[j] for j in kept)
        return replace(InputSpace(names, own, *(a[kept] for a in arrays)), times=times)
    scales = {
        name: TimeScale.of(pd.Series(column, observations.rows, name=name), "the field inputs")
        for name, column in observations.x.items()
    }
    times = {name: scale for name, scale in scales.items() if scale}
    laws: list[Distribution] = [
        _STANDARD_NORMAL
        if column.dtype.kind == "f" or name in times
        else Categorical(np.unique(column).tolist())
        for name, column in observations.x.items()
    ]
    laws += [law if law.discrete else _STANDARD_NORMAL for law in observations.uncertain.values()]
    far, count = np.full(len(names), np.inf), len(names)
    unseen, undeclared = np.zeros(count, int), np.zeros(count, bool)
    return InputSpace(names, tuple(laws), -far, far, unseen, undeclared, times)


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


def design_bounds(experiment: Experiment, space: InputSpace, design: Floats) -> Floats:
    """(2, P) the lowest and highest value that each variable has, or may have, in the field."""
    bounds = np.stack([design.min(axis=0), design.max(axis=0)])
    for name, prior in experiment.observations.uncertain.items():
        bounds[:, space.names.index(name)] = prior.ppf([0.01, 0.99])
    for name, sd in experiment.observations.x_sd.items():
        bounds[:, space.names.index(name)] += [-sd.mean(), sd.mean()]
    return bounds


def function_column(experiment: Experiment, space: InputSpace, j: int, coded: Floats) -> np.ndarray:
    """Design variable `j`, as a function takes it."""
    name = space.names[j]
    if name in space.times:
        return space.times[name].to_numpy(coded)
    column = user_values(space.laws[j], coded)
    recorded = experiment.observations.x.get(name, coded)
    return column.astype(bool) if recorded.dtype == bool else column


def count_outputs(experiment: Experiment, laws: Mapping[str, Distribution]) -> int:
    """How many outputs the simulator has, where that decides what a 1-D `y` means."""
    simulator, observations = experiment.simulator, experiment.observations
    if isinstance(simulator, FittedEmulator):
        return simulator.outputs.size
    several_rows = any(len(column) > 1 for column in observations.x.values())
    if not observations.flat or observations.coordinate or several_rows:
        return observations.y.shape[1]
    lone = changed(experiment, observations=changed(observations, rows=observations.rows[:1]))
    space, arguments = design_space(lone), dict(experiment.fixed)
    for j, (name, column) in enumerate(observations.x.items()):
        arguments[name] = function_column(lone, space, j, space.encode_column(j, column))
    for quantile in (0.5, 0.25, 0.75, 0.1, 0.9, 0.01, 0.99):
        at = np.array([quantile])
        arguments |= {n: user_values(law, law.ppf(at)) for n, law in observations.uncertain.items()}
        for name in experiment.parameters:
            value = user_values(laws[name], laws[name].ppf(at))
            arguments[name] = value[:, None] if simulator.vectorized else value[0]
        with np.errstate(all="ignore"):
            result, failure = simulator.attempt(arguments)
        if not failure:
            return len(result) if isinstance(result, Mapping) else np.size(result)
    return 1


def number_rows(table: Floats) -> Ints:
    """The same number for equal rows, counted as they first appear."""
    if table.shape[1] == 0:
        return np.zeros(len(table), dtype=np.int64)
    return pd.factorize(np.unique(table, axis=0, return_inverse=True)[1].ravel())[0]
