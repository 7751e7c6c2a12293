"""What every emulation method takes and gives, on standardised inputs and one output."""

from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.mcmc.running.execution import Execution


@dataclass(frozen=True, eq=False)
class Runs:
    """Simulator runs of one output.

    `scale` is the output's unit in the user's units, for settings such as a fixed nugget.
    Rows with the same `groups` label come from one run, and stay together in a fold.
    """

    inputs: InputSpace
    z: Floats
    y: Floats
    scale: float
    groups: Ints
    stochastic: bool

    def subset(self, rows: Ints | Bools) -> "Runs":
        """Some of the rows, on the same scales."""
        return replace(self, z=self.z[rows], y=self.y[rows], groups=self.groups[rows])


@runtime_checkable
class Method(Protocol):
    """Frozen settings that know how to fit."""

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """The posterior given `runs`."""
