"""Runs a calibration's chains, for as long as they need."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model import Model
from bayes_emul.calibration.unknowns import Values
from bayes_emul.mcmc.running.diagnostics import convergence_notes, ess_bulk, ess_tail, rhat
from bayes_emul.mcmc.running.driver import Chains
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers.annealing import SWEEPS_PER_BATCH, Tuning
from bayes_emul.mcmc.samplers.tempered import tuned_sampler, warm_up

if TYPE_CHECKING:
    from bayes_emul.calibration.calibration import Calibration

_PATIENCE = 2e8
"""Rough microseconds of sampling after which an unconverged run is reported as such."""
_MOST_DRAWS = 20_000
_JOINT_SWEEP_COST = 8000.0


@dataclass(frozen=True, eq=False)
class Run:
    """Chains whose draws hold the scores `u`, and what warm-up settled for them.

    `summaries` holds the pilot's result for each population, on which the scores' meaning rests.
    """

    tuning: Tuning
    chains: Chains
    summaries: dict[str, Floats] = field(default_factory=dict)

    @property
    def draws(self) -> int:
        """How many each chain has."""
        return self.chains.draws["u"].shape[1]

    def values(self, model: Model) -> Values:
        """Every unknown, with the chains end to end."""
        return model.pooled(self.summaries).values(self.chains.draws["u"].reshape(-1, model.size))


def start_run(
    calibration: "Calibration", execution: Execution, chains: int, draws: int | None
) -> Run:
    """Warm up and sample. Without `draws`, go on until the chains converge or patience ends."""
    model, summaries, execution = calibration.model, {}, _safe_for(calibration, execution)
    if model.poolings:
        pilot = model.values(warm_up(model, execution.child(3)).tuning.starts)
        summaries = {each.name: each.summarise(pilot) for each in model.poolings}
    tuning = warm_up(model.pooled(summaries), execution).tuning
    cost = tuning.sweep_cost + _JOINT_SWEEP_COST * (calibration.coupling == "joint")
    first = draws or (1000 if cost < 3000 else 500 if cost < 20_000 else 250)
    made = _advance(calibration, tuning, summaries, execution, chains=chains, draws=first)
    run, most = Run(tuning, made, summaries), _most_draws(first, chains * cost)
    while draws is None and run.draws < most and convergence_notes(convergence(model, run), ""):
        longer = SWEEPS_PER_BATCH * int(np.ceil(min(1.5 * run.draws, most) / SWEEPS_PER_BATCH))
        run = continue_run(calibration, run, execution, longer)
    return run


def _safe_for(calibration: "Calibration", execution: Execution) -> Execution:
    """The user's code may not be safe on threads, and would hold the interpreter anyway."""
    if calibration.calls_functions and execution.workers is None:
        return replace(execution, workers=1)
    return execution


def _most_draws(first: int, cost: float) -> float:
    return min(max(_PATIENCE / cost, 16 * first), _MOST_DRAWS)


def continue_run(calibration: "Calibration", run: Run, execution: Execution, draws: int) -> Run:
    """The same chains, with `draws` in each."""
    lengths = {"chains": len(run.chains.ends), "draws": draws, "resume": run.chains}
    return replace(
        run, chains=_advance(calibration, run.tuning, run.summaries, execution, **lengths)
    )


def _advance(
    calibration: "Calibration",
    tuning: Tuning,
    summaries: dict[str, Floats],
    execution: Execution,
    **lengths: Any,
) -> Chains:
    model, execution = calibration.model.pooled(summaries), _safe_for(calibration, execution)
    if calibration.coupling == "joint":
        from bayes_emul.calibration.joint import run_joint

        return run_joint(model, tuning, execution, **lengths)
    return tuned_sampler(model, tuning).run(execution, **lengths)


def elements(model: Model, values: Values, roles: tuple[str, ...] = ()) -> dict[str, Floats]:
    """Each reported number's draws, under a name such as `a` or `discrepancy_length[load]`."""
    flat = {}
    for unknown in model.layout.reported:
        if roles and unknown.role not in roles:
            continue
        if unknown.dim is None:
            flat[unknown.name] = values[unknown.name]
        else:
            pairs = zip(unknown.labels, values[unknown.name].T, strict=True)
            flat |= {f"{unknown.name}[{label}]": draws for label, draws in pairs}
    return flat


def convergence(model: Model, run: Run) -> pd.DataFrame:
    """r_hat, ess_bulk and ess_tail, a row per element."""
    flat = elements(model, run.values(model))
    draws = np.column_stack(list(flat.values())).reshape(-1, run.draws, len(flat))
    figures = {"r_hat": rhat(draws), "ess_bulk": ess_bulk(draws), "ess_tail": ess_tail(draws)}
    return pd.DataFrame(figures, index=list(flat))
