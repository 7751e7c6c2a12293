"""Reads a problem whose simulator is expensive, without spending a run on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.function import FunctionSimulator
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.campaigns.focus.calls import Calls, as_columns
from bayes_emul.campaigns.running.outcome import Outcome
from bayes_emul.campaigns.running.simulators import Program
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import changed


@dataclass(frozen=True, eq=False)
class Deferred:
    """The `experiments` as the user gave them, and how to `read` the rest of the problem.

    Only a result shows whether a 1-D `y` is one observation or many, and whether a program's table
    has a row for each of the field's settings.
    """

    experiments: dict[str, Experiment]
    read: Callable[[dict[str, Experiment]], Statement]

    @classmethod
    def of(cls, statement: Statement) -> Deferred:
        """Wrap a problem that has been read already."""
        return cls(statement.experiments, lambda own: changed(statement, experiments=own))

    def provisional(self) -> Statement | None:
        """The problem as it probably is, if reading it properly would call a simulator."""
        if not (
            runs_program(self.experiments) or any(map(_has_ambiguous_y, self.experiments.values()))
        ):
            return None
        try:
            statement = self.read({k: _stubbed(each, None) for k, each in self.experiments.items()})
            Model.of(statement)
        except DataError:
            if runs_program(self.experiments):
                raise
            return None  # the other reading of y may yet make sense
        pairs = zip(statement.experiments.items(), self.experiments.values(), strict=True)
        restored = {key: changed(own, simulator=given.simulator) for (key, own), given in pairs}
        return changed(statement, experiments=restored)

    def calls(self, result: Outcome | None) -> Calls:
        """The calls of the one simulator that is not an emulator, shaped by any first `result`."""
        names = [name for name, each in self.experiments.items() if each.emulator is None]
        if len(names) != 1:
            raise DataError(
                "A budget counts the runs of one simulator, a function or a Command, but there are "
                f"{len(names)}. " + ("Emulate the others." if names else "See posterior.propose().")
            )
        experiment = self.experiments[names[0]]
        assert isinstance(experiment.simulator, FunctionSimulator)
        model = Model.of(self.read(self.experiments | {names[0]: _stubbed(experiment, result)}))
        if model.statement.coupling == "joint":
            raise DataError("Joint coupling needs an AdaptiveChaos emulator. Leave it out.")
        own = model.experiments[list(self.experiments).index(names[0])]
        return Calls(model, own, experiment.simulator.function)


def runs_program(experiments: dict[str, Experiment]) -> bool:
    """Whether any simulator is an external program."""
    simulators = (each.simulator for each in experiments.values())
    return any(isinstance(getattr(each, "function", None), Program) for each in simulators)


def _has_ambiguous_y(experiment: Experiment) -> bool:
    observations = experiment.observations
    one_setting = all(len(column) == 1 for column in observations.x.values())
    return (
        not experiment.emulator
        and observations.flat
        and one_setting
        and not observations.coordinate
    )


def _stubbed(experiment: Experiment, result: Outcome | None) -> Experiment:
    """A copy whose simulator gives zeros, so that only the number of its outputs is read."""
    simulator, observations = experiment.simulator, experiment.observations
    if not isinstance(simulator, FunctionSimulator):
        return experiment
    count = len(result.outputs) if result else observations.y.size
    stub = replace(simulator, function=partial(_zeros, count))
    is_program = isinstance(simulator.function, Program)
    if result and is_program and not any(map(experiment.takes, observations.design_names)):
        shared = tuple(name for name in observations.x if name in as_columns(result.outputs))
        stub = replace(stub, arguments=(*stub.arguments, *shared))
    return changed(experiment, simulator=stub)


def _zeros(count: int, /, **_: Any) -> np.ndarray:
    return np.zeros(count)
