"""The posterior that users hold."""

import os
from concurrent.futures import Executor
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_emul.api.campaign import with_campaign
from bayes_emul.api.posterior_runs import GrowingPosterior
from bayes_emul.calibration.results import summaries
from bayes_emul.calibration.results.assembling import extend_posterior
from bayes_emul.calibration.results.forecast import Forecast
from bayes_emul.calibration.results.new_errors import read_known_errors
from bayes_emul.calibration.results.new_points import read_cells
from bayes_emul.calibration.results.pointwise import replicates
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.results.propagation import propagate
from bayes_emul.data.errors import DataError, warn
from bayes_emul.emulators.results.prediction import Prediction
from bayes_emul.interop.arviz import to_idata
from bayes_emul.interop.posterior_groups import posterior_groups
from bayes_emul.io.storage import save
from bayes_emul.mcmc.running.driver import check_lengths
from bayes_emul.mcmc.running.execution import Execution


class Posterior(GrowingPosterior):
    """Draws from a calibration's posterior, made by `Calibration.sample`."""

    @classmethod
    def of(cls, sampled: SampledPosterior) -> Posterior:
        """The same draws, with all that users can ask of them."""
        posterior = object.__new__(cls)
        vars(posterior).update(vars(sampled))
        return posterior

    def summary(self, probability: float = 0.9) -> pd.DataFrame:
        """A row per unknown: mean, sd, an equal-tailed interval, convergence, and any findings."""
        return summaries.summary_table(self, probability)

    def predict(
        self,
        x: Any = None,
        kind: str = "reality",
        *,
        experiment: str | None = None,
        sd: Any = None,
        trials: Any = None,
        coordinate: Any = None,
    ) -> Prediction:
        """Predict at new design variables.

        Args:
            x: A row per point. An uncertain variable that is left out is drawn from its prior.
                A column for a fixed input or a parameter asks what if it had that value.
            kind: "reality"; "observation", which adds measurement error; "simulator", at the
                calibrated parameters; or "discrepancy", on the scale on which that adds.
            experiment: Which one, if there are several.
            sd, trials: A new observation's known error, where that of the data varies.
            coordinate: Positions on a curve; by default an emulator's own.
        """
        own = self.experiment(experiment)
        cells = read_cells(own, x, coordinate)
        if kind != "observation" and (sd is not None or trials is not None):
            name = "trials" if sd is None else "sd"
            raise DataError(f"{name} describes a new measurement. Use it with kind='observation'.")
        known = read_known_errors(own, cells, sd, trials) if kind == "observation" else None
        return Forecast.of(self, own, cells, kind, known).prediction()

    def propagate(self, simulator: Any, /, **inputs: Any) -> Prediction:
        """The law of another function or emulator of the parameters, such as a cost or a risk.

        It gets each unknown that it names, a draw at a time. `inputs` give its other arguments, or
        replace a parameter: a value, an array of points, or a law from which each draw takes one.
        """
        return propagate(self, simulator, inputs)

    def extend(
        self,
        draws: int,
        *,
        progress: bool | None = None,
        executor: Executor | None = None,
        workers: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Posterior:
        """The posterior with `draws` more in each chain, as if the run had been so much longer."""
        check_lengths(draws=draws)
        execution = Execution.create(self.seed, executor, workers, progress, checkpoint)
        longer = extend_posterior(self, execution, draws)
        return Posterior.of(with_campaign(longer, self.campaign)).warned()

    @cached_property
    def replicates(self) -> dict[str, np.ndarray]:
        """The log likelihood of each fold, and replicated data, at some of the draws."""
        return replicates(self)

    @cached_property
    def idata_groups(self) -> dict[str, xr.Dataset]:
        """The groups of `idata`, as plain datasets."""
        return posterior_groups(self, self.replicates)

    @property
    def idata(self) -> xr.DataTree:
        """The posterior in the form that ArviZ takes."""
        return to_idata(self.idata_groups)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` and ArviZ both open."""
        save(self, path, self.idata_groups)

    def warned(self) -> Posterior:
        """Itself, having raised a warning for each finding."""
        for finding in self.findings:
            warn(finding.message, finding.category)
        return self

    def __repr__(self) -> str:
        return summaries.as_text(self)

    def _repr_html_(self) -> str:
        return summaries.as_html(self)
