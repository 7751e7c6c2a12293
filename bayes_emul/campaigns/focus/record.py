"""The account of a campaign that its posterior keeps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints

QUANTILES = (0.05, 0.5, 0.95)


@dataclass(frozen=True, eq=False, repr=False)
class Campaign:
    """How the runs behind a posterior were made, and how that ended.

    Attributes:
        settled: Whether more runs would no longer change the posterior. If not, the budget ended.
        emulator_share: The share of the posterior's sd that the emulator's error accounts for, in
            the parameter where that is greatest.
        budget: The most runs that were allowed.
        experiment: The name of the experiment whose simulator was run.
        inputs, outputs, statuses: Of each run. `outputs` is (runs, output names).
        wave_of_run: (runs,) counted from 1.
        purposes: Of each wave: "start", "refine" or "explore".
        errors: (waves,) the emulator's root squared error at the posterior after each wave, summed
            over the measurements in their own sds.
        surprises: (waves,) the same as each wave's runs showed it; NaN unless they refined.
        parameters: The names of the parameters.
        intervals: (waves, parameters, 3) the 5%, 50% and 95% points, from a rough sample.
    """

    settled: bool
    emulator_share: float
    budget: int
    experiment: str
    inputs: dict[str, np.ndarray]
    output_names: tuple[str, ...]
    outputs: Floats
    statuses: np.ndarray
    wave_of_run: Ints
    purposes: tuple[str, ...]
    errors: Floats
    surprises: Floats
    parameters: tuple[str, ...]
    intervals: Floats

    @property
    def runs(self) -> pd.DataFrame:
        """A row per call of the simulator: its inputs, its outputs and its status."""
        outputs = pd.DataFrame(self.outputs, columns=list(self.output_names))
        return pd.DataFrame(self.inputs).join(outputs).assign(status=self.statuses)

    @property
    def waves(self) -> pd.DataFrame:
        """A row per wave: the runs so far, the emulator's error, and each parameter's interval."""
        counts = np.bincount(self.wave_of_run)[1:].cumsum()
        table = {"runs": counts, "purpose": self.purposes}
        table |= {"claimed error": self.errors, "error of new runs": self.surprises}
        for name, own in zip(self.parameters, np.moveaxis(self.intervals, 0, -1), strict=True):
            table |= {f"{name} {q:.0%}": column for q, column in zip(QUANTILES, own, strict=True)}
        return pd.DataFrame(table, pd.RangeIndex(1, len(counts) + 1, name="wave"))

    def __repr__(self) -> str:
        runs = len(self.wave_of_run)
        ending = (
            f"The posterior settled after {runs:,} of {self.budget:,} runs."
            if self.settled
            else f"The budget of {self.budget:,} runs was spent before the posterior settled."
        )
        share = f"{self.emulator_share:.0%}" if self.emulator_share >= 0.01 else "under 1%"
        return f"{ending} The emulator accounts for {share} of its width."
