"""A posterior's methods for showing the simulator's runs, and for choosing more."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.api.emulator import Emulator
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.campaigns.choosing.batches import MOST_PROPOSED, batch_table
from bayes_emul.campaigns.choosing.for_posterior import propose_for_posterior
from bayes_emul.data.checks import check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.fidelity import read_costs
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas


class GrowingPosterior(SampledPosterior):
    """The part of `Posterior` that concerns the simulator's runs."""

    @property
    def emulator(self) -> Emulator:
        """The emulator that stood in for the simulator."""
        emulator = self.experiment(self._emulated(None)).emulator
        assert emulator is not None
        return emulator if isinstance(emulator, Emulator) else Emulator.of(emulator)

    @property
    def runs(self) -> pd.DataFrame:
        """The simulator's runs: inputs and outputs, and after a campaign each one's status."""
        if self.campaign is not None:
            runs: pd.DataFrame = self.campaign.runs
            return runs
        emulator = self.emulator
        outputs = pd.DataFrame(emulator.table.y, columns=list(emulator.outputs.names))
        return emulator.inputs.decode(emulator.x).join(outputs)

    def propose(
        self,
        count: int,
        seed: int | np.random.Generator | None = None,
        *,
        experiment: str | None = None,
        costs: Any = None,
    ) -> pd.DataFrame:
        """The inputs of the runs that most improve this posterior, at the field's settings.

        Args:
            count: How many runs. They allow for one another, so they can run side by side. Every
                fourth looks for another region that fits.
            seed: Makes the choice repeatable.
            experiment: Whose simulator is to be run, if several have emulators.
            costs: With several fidelities, as for `Emulator.propose`.
        """
        check_whole("The number of runs", count, 1, MOST_PROPOSED)
        own, rng = self.experiment(self._emulated(experiment)), Execution.create(seed).rng()
        assert own.emulator is not None
        prices = read_costs(costs, own.emulator.cheaper)
        with single_threaded_blas():
            x, levels = propose_for_posterior(self.model, own, self.values, count, prices, rng)
        return batch_table(own.emulator, x, levels, prices)

    def _emulated(self, name: str | None) -> str:
        """The name of an experiment that has an emulator."""
        if name is None and self.campaign is not None:
            return str(self.campaign.experiment)
        experiments = self.calibration.experiments
        wanted = experiments if name is None else [self.experiment(name).name]
        found = {id(e): key for key in reversed(list(wanted)) if (e := experiments[key].emulator)}
        if not found:
            raise DataError("The simulator is a function, so there are no runs and no emulator.")
        if len(found) > 1:
            raise DataError(
                f"{', '.join(found.values())} each have an emulator. Name one, as in "
                "posterior.propose(8, experiment=...) or posterior.calibration.experiments[...]."
            )
        return next(iter(found.values()))
