"""The result of a calibration."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, read_only
from bayes_emul.calibration import summaries
from bayes_emul.calibration.calibration import Calibration
from bayes_emul.calibration.emulator_response import DRAW
from bayes_emul.calibration.field_checks import FieldChecks
from bayes_emul.calibration.findings import Finding, convergence_findings, parameter_findings
from bayes_emul.calibration.forecast import Forecast
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.new_points import NewPoints, known_error
from bayes_emul.calibration.sampling import Run, continue_run, convergence, start_run
from bayes_emul.calibration.unknowns import Values, count_of
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError, warn
from bayes_emul.emulators.results.prediction import Prediction
from bayes_emul.mcmc.running.driver import check_lengths
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

if TYPE_CHECKING:
    import xarray as xr

_PRIOR_DRAWS = 4000


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Draws from a calibration's posterior, made by `Calibration.sample`.

    Attributes:
        calibration: The problem.
        run: The chains, and all that is needed to continue them.
        seed: Repeats the run.
        prior: Independent draws of each unknown from the prior.
        findings: What the result should be read with.
        replicates: The pointwise log likelihood and replicated data, kept when they need a
            function that a saved file will not have.
    """

    calibration: Calibration
    run: Run
    seed: int
    prior: dict[str, Floats]
    findings: tuple[Finding, ...] = ()
    replicates: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def draws(self) -> dict[str, Floats]:
        """Each unknown as (chain, draw) or (chain, draw, element), in the user's units."""
        shape = self.run.chains.draws["u"].shape[:2]
        reported = (unknown.name for unknown in self.calibration.model.layout.reported)
        flat = {name: self.values[name] for name in reported}
        return {name: read_only(v.reshape(*shape, *v.shape[1:])) for name, v in flat.items()}

    @cached_property
    def values(self) -> Values:
        """Every unknown, hidden and fixed ones too, with the chains end to end."""
        values = self.run.values(self.calibration.model)
        return values | {DRAW: np.arange(float(count_of(values)))}

    @cached_property
    def likelihoods(self) -> list[Likelihood]:
        """Each experiment's working form, from which predictions are made."""
        model = self.calibration.model
        if self.calibration.coupling == "modular":
            return model.likelihoods
        from bayes_emul.calibration.joint import drawn_emulator

        return [model.likelihoods[0].given_draws(drawn_emulator(model, self.run.chains))]

    @property
    def warnings(self) -> tuple[str, ...]:
        """The findings' messages."""
        return tuple(finding.message for finding in self.findings)

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, and every effective sample size at least 400."""
        return all(finding.kind != "convergence" for finding in self.findings)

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
        coordinate: Any = None,
    ) -> Prediction:
        """Predict at new design variables.

        Args:
            x: A row per point. An uncertain variable that is left out is drawn from its prior.
            kind: "reality"; "observation", which adds measurement error; "simulator", at the
                calibrated parameters; or "discrepancy" (a log ratio under a log transform).
            experiment: Which one, if there are several.
            sd: A new observation's known error, where that of the data varies.
            coordinate: Positions on a curve; by default an emulator's own.
        """
        likelihood = self.likelihood(experiment)
        new = NewPoints.read(likelihood, x, coordinate)
        if sd is not None and kind != "observation":
            raise DataError("sd is the error of a new measurement. Use it with kind='observation'.")
        known = known_error(likelihood, new, sd) if kind == "observation" else None
        return self.forecast(likelihood, new, kind, known)

    def forecast(
        self, likelihood: Likelihood, new: NewPoints, kind: str, known: Floats | None = None
    ) -> Prediction:
        """`predict`, for points that are already coded."""
        model = self.calibration.model
        values, working = model.own_values(likelihood, self.values), model.working(likelihood)
        with single_threaded_blas():
            return Forecast(working, values, new, kind, known, self.seed).prediction()

    def likelihood(self, experiment: str | None = None) -> Likelihood:
        """The working form of an experiment, which need not be named if it is the only one."""
        known = {each.name: each for each in self.likelihoods}
        if experiment is None and len(known) == 1:
            return next(iter(known.values()))
        if experiment not in known:
            hint = suggest(str(experiment), known) if any(known) else "Leave it out."
            raise DataError(f"experiment is {experiment!r}, which is not one of this fit's. {hint}")
        return known[experiment]

    def extend(
        self,
        draws: int,
        *,
        progress: bool | None = None,
        executor: Executor | None = None,
        workers: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> "Posterior":
        """The posterior with `draws` more in each chain, as if the run had been so much longer."""
        check_lengths(draws=draws)
        execution = Execution.create(self.seed, executor, workers, progress, checkpoint)
        run = continue_run(self.calibration, self.run, execution, self.run.draws + draws)
        return _assemble(self.calibration, run, execution).warned()

    @cached_property
    def idata_groups(self) -> "dict[str, xr.Dataset]":
        """The groups of `idata`, as plain datasets."""
        from bayes_emul.calibration.inference_data import posterior_groups

        return posterior_groups(self)

    @property
    def idata(self) -> Any:
        """The posterior in the form that the installed ArviZ takes."""
        from bayes_emul.interop.arviz import to_idata

        return to_idata(self.idata_groups)

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """r_hat, ess_bulk and ess_tail, a row per element of each unknown."""
        return convergence(self.calibration.model, self.run)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` and ArviZ both open."""
        from bayes_emul.io.storage import save

        save(self, path, self.idata_groups)

    def warned(self) -> "Posterior":
        """Itself, having raised a warning for each finding."""
        for finding in self.findings:
            warn(finding.message, finding.category)
        return self

    def __repr__(self) -> str:
        return summaries.as_text(self)

    def _repr_html_(self) -> str:
        return summaries.as_html(self)


def draw_posterior(
    calibration: Calibration, execution: Execution, chains: int, draws: int | None
) -> Posterior:
    """Sample, without raising the findings as warnings."""
    return _assemble(calibration, start_run(calibration, execution, chains, draws), execution)


def _assemble(calibration: Calibration, run: Run, execution: Execution) -> Posterior:
    from bayes_emul.calibration.inference_data import replicate

    model, seed = calibration.model, int(np.asarray(execution.seed.entropy).flat[0])
    prior = model.prior_values(_PRIOR_DRAWS, execution.child(2).rng())
    shown = {unknown.name: read_only(prior[unknown.name]) for unknown in model.layout.reported}
    posterior = Posterior(calibration, run, seed, shown)
    with single_threaded_blas():
        findings = convergence_findings(posterior.convergence)
        findings += parameter_findings(model, posterior.values, prior)
        for each in model.likelihoods:
            own = (model.own_values(each, values) for values in (posterior.values, prior))
            findings += FieldChecks(each, *own).findings()
        replicates = replicate(posterior) if calibration.calls_functions else {}
    return replace(posterior, findings=tuple(findings), replicates=replicates)
