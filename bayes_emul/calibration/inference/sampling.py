"""Warms up and runs a calibration's chains, for as long as they need."""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.inference.convergence import convergence
from bayes_emul.calibration.inference.joint import joint_sampler
from bayes_emul.calibration.inference.refinement import (
    Refined,
    Resolution,
    at_resolutions,
    first_guess,
    is_reducible,
    is_refinable,
    refined,
)
from bayes_emul.calibration.inference.waiting import Waiting
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.mcmc.running.chain import ChainEnd, Record
from bayes_emul.mcmc.running.diagnostics import convergence_notes
from bayes_emul.mcmc.running.driver import Chains, run_chains
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas
from bayes_emul.mcmc.samplers.moves import Walkers
from bayes_emul.mcmc.samplers.proposal import Components, Proposal
from bayes_emul.mcmc.samplers.sampler import SWEEPS_PER_BATCH, ScoreSampler, first_states
from bayes_emul.mcmc.samplers.warm_up import Tuning, retuned, search_modes, warm_up

_FIRST_EVALUATIONS, _MOST_EVALUATIONS = 4000, 500_000
"""Per chain: what the first stretch aims at, and where an unconverged run is reported as such."""
_MOST_DRAWS, _MOST_REFINEMENTS = 20_000, 3
_STUCK_DRAWS, _NOTABLE_MODE = 100, 0.005
_HOPELESS = 60
"""Effective draws that even the longest run would not reach."""


@dataclass(frozen=True, eq=False)
class Resume:
    """What lets chains go on exactly as a longer run would have. All of it may be discarded.

    `summaries` holds the pilot's result for each population, on which the scores' meaning rests.
    """

    tunings: tuple[Tuning, ...]
    ends: tuple[ChainEnd, ...]
    summaries: dict[str, Floats]
    resolutions: tuple[Resolution | None, ...]


class Run(NamedTuple):
    """The `model` as it was sampled, its `error` if it is not exact, and the chains' `record`."""

    model: Model
    error: float
    record: Record
    resume: Resume

    @property
    def values(self) -> Values:
        """Every unknown, with the chains end to end."""
        return self.model.values(self.record["u"].reshape(-1, self.model.size))


def start_run(model: Model, execution: Execution, chains: int, draws: int | None) -> Run:
    """Warm up and sample. Without `draws`, go on until the chains converge or patience ends."""
    execution, summaries = _safe_for(model, execution), {}
    with single_threaded_blas():
        forms = _rough_forms(model, execution.child(4).rng())
        waiting = Waiting(forms.model, execution.thread_count(chains))
        waiting.expect(1000 * (model.shared + 2) + chains * (draws or 1000))
        forms, searches = _near_posterior(model, forms, execution.child(6))
        if model.poolings:
            pilot = _draws_of(forms.model, warm_up(forms.model, execution.child(3), searches))
            summaries = {each.name: each.summarise(pilot) for each in model.poolings}
            model, searches = model.pooled(summaries), []  # the scores have a new meaning
            forms = forms._replace(model=forms.model.pooled(summaries))
        tunings = warm_up(forms.model, execution.child(0), searches)
        seen, run = _draws_of(forms.model, tunings), None
        for attempt in itertools.count():
            finer = refined(model, seen, forms, may_change=attempt < _MOST_REFINEMENTS)
            if finer.resolutions != forms.resolutions:
                again = execution.child(5, attempt)
                # A much finer form may have modes that the last one could not.
                is_new = _total_rank(finer) > 2 * _total_rank(forms)
                tunings = (
                    warm_up(finer.model, again) if is_new else retuned(finer.model, tunings, again)
                )
            elif run is not None:
                break
            forms, resume = finer, Resume(tunings, (), summaries, finer.resolutions)
            run = _sample(
                Run(forms.model, 0.0, {}, resume),
                execution.child(1, attempt),
                chains,
                draws,
                waiting,
            )
            seen = run.values
    assert run is not None
    return run._replace(error=finer.error)


def continue_run(model: Model, resume: Resume, execution: Execution, draws: int) -> Run:
    """So many more `draws` of each chain. The record holds only those."""
    with single_threaded_blas():
        forms = at_resolutions(model.pooled(resume.summaries), resume.resolutions)
    run = Run(forms.model, 0.0, {}, resume)
    return _advance(run, _safe_for(model, execution).child(1, 0), len(resume.ends), draws)


def _sample(
    run: Run, execution: Execution, chains: int, draws: int | None, waiting: Waiting
) -> Run:
    effort = max(each.evaluations(run.model) for each in run.resume.tunings)
    first = draws or (1000 if effort <= _FIRST_EVALUATIONS / 1000 else 500)
    most = int(np.clip(_MOST_EVALUATIONS / effort, 4 * first, _MOST_DRAWS))
    waiting.expect(chains * first * effort)
    run = _advance(run, execution, chains, first)
    if draws is not None:
        return run
    table = convergence(run.model, run.values, chains)
    if _is_stuck(table, run):
        tunings = retuned(run.model, run.resume.tunings, execution.child(9), run.record["u"])
        run = run._replace(record={}, resume=replace(run.resume, tunings=tunings, ends=()))
        run = _advance(run, execution.child(10), chains, first)
        table = convergence(run.model, run.values, chains)
    while (done := run.record["u"].shape[1]) < most:
        hopeless = done >= 4 * first and table["ess_bulk"].min() * most / done < _HOPELESS
        if hopeless or not convergence_notes(table, ""):
            break
        longer = SWEEPS_PER_BATCH * int(np.ceil(min(1.5 * done, most) / SWEEPS_PER_BATCH))
        waiting.expect(chains * (longer - done) * effort)
        run = _advance(run, execution, chains, longer - done)
        table = convergence(run.model, run.values, chains)
    return run


def _is_stuck(table: pd.DataFrame, run: Run) -> bool:
    """Whether chains that only jump did so badly that a new proposal costs less than going on."""
    only_jumps = all("rescue" in each.repeats for each in run.resume.tunings)
    return only_jumps and table[["ess_bulk", "ess_tail"]].min().min() < _STUCK_DRAWS


def _advance(run: Run, execution: Execution, chains: int, draws: int) -> Run:
    """With so many more `draws` in each chain."""
    model, tunings, ends = run.model, run.resume.tunings, run.resume.ends
    is_joint = model.statement.coupling == "joint"
    sampler = joint_sampler(model, tunings) if is_joint else ScoreSampler(model, tunings)
    made = run_chains(
        sampler,
        execution,
        chains=chains,
        warmup=sampler.warmup,
        draws=draws + (ends[0].sweeps - sampler.warmup if ends else 0),
        resume=Chains(run.record, ends, sampler.warmup) if ends else None,
        starts=() if ends else first_states(sampler.start, execution, chains),
    )
    return run._replace(record=made.draws, resume=replace(run.resume, ends=made.ends))


def _rough_forms(model: Model, rng: np.random.Generator) -> Refined:
    if model.statement.coupling == "joint" or not any(map(is_reducible, model.likelihoods)):
        return Refined(model, (None,) * len(model.likelihoods))
    return first_guess(model, rng)


@np.errstate(all="ignore")
def _near_posterior(
    model: Model, forms: Refined, execution: Execution
) -> tuple[Refined, list[Components]]:
    """Forms that are good where rough ones put the modes, and the searches that found those."""
    if model.statement.coupling == "joint" or not any(map(is_refinable, model.likelihoods)):
        return forms, []
    searches = search_modes(forms.model, execution.child(0))
    modes = Components.joined(searches)
    near = Walkers.at(forms.model, Proposal(modes).sample(48, execution.child(1).rng()))
    good = near.log_density >= np.quantile(near.log_density, 0.4, method="lower")
    # A low, wide mode has no good draws, but the forms must hold there too.
    points = np.vstack([near.u[good], modes.centres[modes.weights > _NOTABLE_MODE]])
    return refined(model, model.values(points)), searches


def _total_rank(forms: Refined) -> int:
    return sum(each.signal.size for each in forms.model.likelihoods)


def _draws_of(model: Model, tunings: tuple[Tuning, ...]) -> Values:
    return model.values(np.vstack([each.starts.u for each in tunings]))


def _safe_for(model: Model, execution: Execution) -> Execution:
    """The user's code may not be safe on threads, and would hold the interpreter anyway."""
    if model.statement.calls_functions and execution.workers is None:
        return replace(execution, workers=1)
    return execution
