"""Runs a calibration's chains, for as long as they need."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_emul.arrays import Floats
from bayes_emul.calibration.model import Model
from bayes_emul.calibration.unknowns import Values
from bayes_emul.diagnostics import convergence_notes, ess_bulk, ess_tail, rhat
from bayes_emul.mcmc.annealing import SWEEPS_PER_BATCH, Tuning
from bayes_emul.mcmc.driver import Chains
from bayes_emul.mcmc.execution import Execution
from bayes_emul.mcmc.tempered import TemperedSampler, warm_up

if TYPE_CHECKING:
    from bayes_emul.calibration.calibration import Calibration

_PATIENCE = 2e8
"""Rough microseconds of sampling after which an unconverged run is reported as such."""
_MOST_DRAWS = 20_000
_JOINT_SWEEP_COST = 8000.0


@dataclass(frozen=True, eq=False)
class Run:
    """Chains whose draws hold the scores `u`, and the tuning with which they were made."""

    tuning: Tuning
    chains: Chains

    @property
    def draws(self) -> int:
        """How many each chain has."""
        return self.chains.draws["u"].shape[1]


def start_run(
    calibration: "Calibration", execution: Execution, chains: int, draws: int | None
) -> Run:
    """Warm up and sample. Without `draws`, go on until the chains converge or patience ends."""
    tuning = warm_up(calibration.model, execution).tuning
    if calibration.coupling == "joint":
        tuning = replace(tuning, sweep_cost=tuning.sweep_cost + _JOINT_SWEEP_COST)
    first = draws or (
        1000 if tuning.sweep_cost < 3000 else 500 if tuning.sweep_cost < 20_000 else 250
    )
    run = Run(tuning, _advance(calibration, tuning, execution, chains, first, None))
    most = np.clip(_PATIENCE / (chains * tuning.sweep_cost), 4 * first, _MOST_DRAWS)
    while draws is None and run.draws < most:
        if not convergence_notes(convergence(calibration.model, run), ""):
            break
        longer = SWEEPS_PER_BATCH * int(np.ceil(min(1.5 * run.draws, most) / SWEEPS_PER_BATCH))
        run = continue_run(calibration, run, execution, longer)
    return run


def continue_run(calibration: "Calibration", run: Run, execution: Execution, draws: int) -> Run:
    """The same chains, with `draws` in each."""
    chains = _advance(calibration, run.tuning, execution, len(run.chains.ends), draws, run.chains)
    return replace(run, chains=chains)


def _advance(
    calibration: "Calibration",
    tuning: Tuning,
    execution: Execution,
    chains: int,
    draws: int,
    resume: Chains | None,
) -> Chains:
    if calibration.calls_functions and execution.workers is None:
        # The user's code may not be safe on threads, and would hold the interpreter anyway.
        execution = replace(execution, workers=1)
    if calibration.coupling == "joint":
        from bayes_emul.calibration.joint import run_joint

        return run_joint(calibration.model, tuning, execution, chains, draws, resume)
    return TemperedSampler(calibration.model, tuning).run(execution, chains, draws, resume=resume)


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
    u = run.chains.draws["u"]
    flat = elements(model, model.layout.values(u.reshape(-1, u.shape[2])))
    draws = np.column_stack(list(flat.values())).reshape(*u.shape[:2], -1)
    figures = {"r_hat": rhat(draws), "ess_bulk": ess_bulk(draws), "ess_tail": ess_tail(draws)}
    return pd.DataFrame(figures, index=list(flat))
