"""One simulator with its measurements, and the matching of the two."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_emul.calibration.statement.discrepancy import GPDiscrepancy
from bayes_emul.calibration.statement.function import FunctionSimulator
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import assign, changed
from bayes_emul.emulators.results.fitted import FittedEmulator


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Experiment:
    """A simulator and the measurements that it should explain.

    Args:
        simulator: A fitted emulator, or a cheap function that takes the design variables as
            arrays and the parameters as numbers, by name.
        observations: The measurements.
        discrepancy: None, or a `GPDiscrepancy`. Left out, it is a `GPDiscrepancy()` if there are
            design variables or a coordinate.
        fixed: Inputs that are held at a value, by name.
        vectorized: Whether the function takes a batch, with each parameter as (batch, 1).
    """

    simulator: FittedEmulator | FunctionSimulator
    observations: Observations
    discrepancy: GPDiscrepancy | str | None
    fixed: dict[str, Any]
    parameters: tuple[str, ...]
    """The parameters that the simulator takes, once a `Calibration` has matched them."""
    unused: tuple[str, ...]
    """Columns of the field inputs that the simulator does not take."""

    def __init__(
        self,
        simulator: FittedEmulator | Callable[..., Any],
        observations: Observations,
        *,
        discrepancy: GPDiscrepancy | str | None = "auto",
        fixed: Mapping[str, Any] | None = None,
        vectorized: bool = False,
    ) -> None:
        if isinstance(simulator, FittedEmulator):
            if vectorized:
                raise DataError("vectorized describes a function, not an emulator. Leave it out.")
            simulator.require_error_estimate()
        elif not callable(simulator):
            raise DataError(
                f"The simulator is a {type(simulator).__name__}. Give a function, or fit an "
                "emulator to the runs with emulate()."
            )
        if not isinstance(observations, Observations):
            raise DataError("Give the field data as Observations(x, y).")
        if fixed is not None and not isinstance(fixed, Mapping):
            raise DataError("fixed takes a dict from inputs to values: {'thickness': 21}.")
        assign(
            self,
            simulator=simulator
            if isinstance(simulator, FittedEmulator)
            else FunctionSimulator.wrap(simulator, vectorized),
            observations=observations,
            discrepancy=checked_discrepancy(discrepancy),
            fixed={str(name): value for name, value in (fixed or {}).items()},
            parameters=(),
            unused=(),
        )

    @property
    def emulator(self) -> FittedEmulator | None:
        """The simulator, if it is an emulator."""
        return self.simulator if isinstance(self.simulator, FittedEmulator) else None

    @property
    def is_noisy(self) -> bool:
        """Whether the simulator's own noise is part of each measurement."""
        emulator, counted = self.emulator, np.isfinite(self.observations.realisations)
        return bool(emulator and emulator.stochastic and emulator.surrogates and counted)

    @property
    def takes_coordinate(self) -> bool:
        """Whether a function is given the positions at which its curve is wanted."""
        axes = self.observations.coordinate
        return bool(axes) and all(axis in self.inputs for axis in axes)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs that the simulator names."""
        simulator = self.simulator
        return (
            simulator.inputs.names if isinstance(simulator, FittedEmulator) else simulator.arguments
        )

    def takes(self, name: str) -> bool:
        """Whether the simulator accepts this input."""
        simulator = self.simulator
        return name in self.inputs or (
            isinstance(simulator, FunctionSimulator) and simulator.takes_any
        )

    def matched(self, parameters: tuple[str, ...]) -> Experiment:
        """A copy in which each input is known to be a design variable, a parameter or fixed."""
        observations = self._with_named_columns(parameters)
        kept = {name: column for name, column in observations.x.items() if self.takes(name)}
        design = [*kept, *observations.uncertain]
        for name in (*self.fixed, *observations.uncertain, *observations.x_sd):
            if not self.takes(name):
                hint = suggest(name, self.inputs)
                raise DataError(f"{name!r} is not an input of the simulator. {hint}")
        for name in (name for name in design if name in self.fixed):
            raise DataError(f"{name!r} is both a design variable and fixed. Keep one of the two.")
        own = [name for name in parameters if self.takes(name)]
        own = [name for name in own if name not in design and name not in self.fixed]
        runs = self.emulator.inputs.columns if self.emulator else ()
        unused = tuple(name for name in observations.x if name not in kept and name not in runs)
        self._check_all_given({*design, *own, *self.fixed}, [*unused, *parameters])
        discrepancy = self.discrepancy
        if discrepancy == "auto":
            is_curve = self.emulator and self.emulator.outputs.coordinate is not None
            discrepancy = GPDiscrepancy() if design or is_curve or observations.coordinate else None
        if self.emulator:  # a function may yet be given a budget, and called noisy
            self.check_realisations(self.emulator.stochastic)
        return changed(
            self,
            observations=changed(observations, x=kept),
            discrepancy=discrepancy,
            parameters=tuple(own),
            unused=unused,
        )

    def check_realisations(self, noisy: bool) -> None:
        """Refuse a number of realisations unless the simulator is `noisy`."""
        if not noisy and 1 < self.observations.realisations < np.inf:
            raise DataError(
                "realisations counts the runs of a noisy simulator, but this is not an emulator "
                "of one. Leave it out, or fit the emulator with stochastic=True. A function or "
                "a program takes that beside a budget."
            )

    def oriented(self, outputs: int) -> Experiment:
        """A copy whose `y` has a row per observation, given how many `outputs` there are."""
        observations = self.observations
        if observations.flat and (outputs > 1 or observations.coordinate):
            observations = observations.as_one_row()
        _check_values(observations)
        return changed(self, observations=changed(observations, flat=False))

    def _with_named_columns(self, parameters: tuple[str, ...]) -> Observations:
        """A plain array's columns are the inputs that are left over, in the simulator's order."""
        observations = self.observations
        if observations.named_x:
            return observations
        taken = {*parameters, *self.fixed, *observations.uncertain, *observations.coordinate}
        left = [name for name in self.inputs if name not in taken]
        if len(left) != len(observations.x):
            left = [name for name in left if name in self._required]
        columns = list(observations.x.values())
        if len(columns) == 1 and len(left) == len(columns[0]) > 1 and len(observations) == 1:
            columns = list(columns[0][:, None])
        if len(left) != len(columns):
            raise DataError(
                f"The field inputs have {len(columns)} columns without names, but the inputs that "
                f"are neither parameters nor fixed are: {', '.join(left) or 'none'}. "
                "Name the columns, with a dict or a DataFrame."
            )
        names = dict(zip(observations.x, left, strict=False))
        x_sd = {names[name]: sd for name, sd in observations.x_sd.items()}
        x = dict(zip(left, columns, strict=True))
        return changed(observations, x=x, x_sd=x_sd, named_x=True)

    @property
    def _required(self) -> tuple[str, ...]:
        return (
            self.inputs if isinstance(self.simulator, FittedEmulator) else self.simulator.required
        )

    def _check_all_given(self, given: set[str], others: list[str]) -> None:
        if isinstance(self.simulator, FunctionSimulator):
            given = given | set(self.observations.coordinate)
        for name in (name for name in self._required if name not in given):
            strays = [other for other in others if not self.takes(other)]
            hint = suggest(name, strays) if strays else ""
            raise DataError(
                f"The simulator's input {name!r} is not a column of the field data, a parameter "
                "or fixed. Add the column, name it in parameters=, fixed= or uncertain=, or give "
                "others=." + (f" {hint}" if hint.startswith("Did") else "")
            )

    def __repr__(self) -> str:
        return f"<Experiment: {self.describe()}>"

    def describe(self) -> str:
        """The simulator, the data and the discrepancy, in one line."""
        simulator, observations = self.simulator, self.observations
        source = (
            f"an emulator of {len(simulator.x):,} runs"
            if isinstance(simulator, FittedEmulator)
            else f"the function {simulator.name}"
        )
        count = int(np.count_nonzero(~np.isnan(observations.y)))
        discrepancy = getattr(self.discrepancy, "label", self.discrepancy or "no")
        if self.is_noisy:
            runs = observations.realisations
            source += " with its noise" + (f" averaged over {runs:g} runs" if runs > 1 else "")
        return (
            f"{count:,} measured value{'s' * (count > 1)} with {observations.describe_errors()}, "
            f"{source}, {discrepancy} discrepancy"
        )


def checked_discrepancy(discrepancy: Any) -> GPDiscrepancy | str | None:
    """The user's choice of discrepancy, if it is one."""
    if isinstance(discrepancy, type):
        raise DataError(f"discrepancy is a class. Call it, as in {discrepancy.__name__}().")
    if not (discrepancy is None or isinstance(discrepancy, GPDiscrepancy) or discrepancy == "auto"):
        raise DataError(f"discrepancy is {discrepancy!r}. Give GPDiscrepancy() or None.")
    return discrepancy


def _check_values(observations: Observations) -> None:
    observations.check_values()
    y = observations.y
    per_row = {**observations.x, "groups": observations.groups}
    for name, entries in per_row.items():
        if entries is not None and len(entries) != len(y):
            raise DataError(
                f"{name!r} has {len(entries):,} rows and y has {len(y):,}. "
                "Give one for each observation."
            )
