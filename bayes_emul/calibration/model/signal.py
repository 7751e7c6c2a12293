"""Reality at some cells, on the link's scale: the simulator plus each experiment's discrepancy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.discrepancy import Condition, DiscrepancyLaw, DiscrepancyProcess
from bayes_emul.calibration.model.emulator_response import EmulatorLaw, EmulatorResponse
from bayes_emul.calibration.model.experiment import Site, places_of
from bayes_emul.calibration.model.function_response import FunctionResponse
from bayes_emul.calibration.model.local_form import LocalForm
from bayes_emul.calibration.model.unknowns import Values, count_of

SIMULATOR, DISCREPANCY, ROW_NOISE = "simulator", "discrepancy", "row noise"
REALITY = (SIMULATOR, DISCREPANCY)


class Signal:
    """Prepared for the cells of `sites`, end to end, which have one function or one emulator.

    `processes` holds the discrepancies by experiment. The rest is as for `EmulatorResponse`.
    """

    def __init__(
        self,
        sites: Sequence[Site],
        processes: Mapping[str, DiscrepancyProcess],
        repeated: bool = False,
        modelled: bool = False,
    ) -> None:
        self.sites, self.processes = sites, processes
        self.places = places_of(sites)
        self.local: LocalForm | None = None
        """Stands in for an emulator's response, in laws that will cross with no others."""
        self.size = self.places[-1].stop
        emulated = sites[0].experiment.emulator
        self.response = (
            EmulatorResponse(sites, repeated, modelled) if emulated else FunctionResponse(sites[0])
        )

    @property
    def numbers(self) -> int:
        """About how many numbers a law holds for each point of a batch, covariances aside."""
        own = self.response.numbers if isinstance(self.response, EmulatorResponse) else 0
        own = self.size**2 if self.local else own
        ruled = [each.directions for each in self.processes.values() if each.directions]
        return own + 4 * self.size + sum(len(rule.anchors) * (self.size + 100) for rule in ruled)


class SignalLaw:
    """The Gaussian law of a `signal` for a batch of `values`. Each part is worked out if asked for.

    A law `beside` it, for the same unknowns at other cells, lends what does not depend on those.
    """

    def __init__(self, signal: Signal, values: Values, beside: SignalLaw | None = None) -> None:
        self.signal, self.values, self.beside = signal, values, beside

    @cached_property
    def emulator(self) -> EmulatorLaw | None:
        """The simulator's part, unless that is a function."""
        response = self.signal.response
        if self.signal.local:
            return cast(EmulatorLaw, self.signal.local(self.values))
        return response(self.values) if isinstance(response, EmulatorResponse) else None

    @cached_property
    def mean(self) -> Floats:
        """(B, m)"""
        if isinstance(self.signal.response, FunctionResponse):
            return self.signal.response(self.values)
        assert self.emulator is not None
        return self.emulator.mean

    @property
    def white(self) -> Floats | None:
        """(B, m) the variance of a simulator's noise that is independent from value to value."""
        return self.emulator.white if self.emulator else None

    @cached_property
    def conditions(self) -> dict[str, Condition | None]:
        """What each experiment's discrepancy is conditional on."""
        if self.beside:
            return self.beside.conditions
        return {name: each.condition(self.values) for name, each in self.signal.processes.items()}

    @cached_property
    def discrepancies(self) -> dict[str, tuple[slice, DiscrepancyLaw]]:
        """By experiment, its place among the cells and its discrepancy there."""
        signal, laws = self.signal, {}
        for (model, cells), place in zip(signal.sites, signal.places, strict=True):
            if model.name in signal.processes:
                plain = signal.processes[model.name].plain(self.values, cells)
                laws[model.name] = place, replace(plain, condition=self.conditions[model.name])
        return laws

    def variance(self, parts: Sequence[str] = REALITY) -> Floats:
        """(B, m) of the simulator's error, the discrepancy, or both."""
        total = np.zeros((count_of(self.values), self.signal.size))
        if SIMULATOR in parts and self.emulator:
            total += self.emulator.variance
        for place, law in self.discrepancies.values() if DISCREPANCY in parts else ():
            total[:, place] += law.variance
        return total

    def covariance(self, parts: Sequence[str] = REALITY, other: SignalLaw | None = None) -> Floats:
        """(B, m, m') of these `parts`, with the `other` cells or with its own."""
        right = other or self
        total = np.zeros((count_of(self.values), self.signal.size, right.signal.size))
        if SIMULATOR in parts and self.emulator:
            self.emulator.add_covariance(total, other.emulator if other else None)
        if ROW_NOISE in parts and self.emulator:
            self.emulator.add_row_noise(total, other.emulator if other else None)
        for name, (rows, law) in self.discrepancies.items() if DISCREPANCY in parts else ():
            if name in right.discrepancies:
                columns, partner = right.discrepancies[name]
                law.add_covariance(total[:, rows, columns], partner)
        return total
