"""What the fit does when its chains disagree.

Chains stick when they fit the runs far more closely than they agree between them: each holds
terms that suit the runs by chance, and with so little noise no single jump can give one up.
Longer runs do not cure that. A floor under the noise does, and while it stays below the
disagreement it hides little that the runs could have resolved.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.emulators.methods.adaptive.model import with_noise_floor
from bayes_emul.emulators.methods.adaptive.results import probe_points, to_ensemble
from bayes_emul.emulators.methods.adaptive.sampler import JumpSampler
from bayes_emul.mcmc.running.chain import Record
from bayes_emul.mcmc.running.diagnostics import rhat
from bayes_emul.mcmc.running.driver import Chains, run_chains
from bayes_emul.mcmc.running.execution import Execution

_ROUNDS = (1, 2, 3)
"""Each retry's rounds in a sweep."""
_DISCARDED_SHARE = 0.3
_AGREED_RHAT = 1.04
"""Under the convergence check's limit, since that check looks at other points."""
_JUDGED_POINTS, _COMPARED_POINTS = 100, 600
_FLOOR_SHARES, _FLOOR_GROWTH = (0.3, 0.7), 1.7
"""The first floor's share of the disagreement rises between these as R-hat goes from 1.1 to 1.4."""
_HIGHEST_FLOOR, _MOST_WIDENING = 0.9, 1.7
"""Both are relative to the first run's posterior sd, which tracks its error."""
_FARTHEST_QUANTILE = 0.99
"""Disagreement is capped at this quantile, or one point near a singularity would set the floor."""


def retry_until_agreed(
    sampler: JumpSampler, chains: Chains, execution: Execution
) -> tuple[JumpSampler, Record]:
    """The last sampler that was run, and as many of its draws as `chains` has."""
    record = chains.draws
    count, draws = record["sizes"].shape
    points = probe_points(sampler, _COMPARED_POINTS, execution.child(0).rng())
    first = latest = _judge(sampler, record, points)
    floor = float(np.interp(first.rhat, (1.1, 1.4), _FLOOR_SHARES)) * first.disagreement
    for attempt, rounds in enumerate(_ROUNDS, 1):
        if not latest.rhat > _AGREED_RHAT:
            break
        floor = min(floor, _HIGHEST_FLOOR * first.sd)
        model = with_noise_floor(sampler.model, len(sampler.y), floor**2)
        floored = replace(sampler, model=model, rounds=rounds)
        chains = run_chains(
            floored,
            execution.child(attempt),
            chains=count,
            warmup=chains.warmup,
            draws=chains.draws["sizes"].shape[1] + draws + int(_DISCARDED_SHARE * draws),
            label="Adaptive chaos, again",
            resume=chains,
        )
        newest = {name: values[:, -draws:] for name, values in chains.draws.items()}
        latest = _judge(floored, newest, points)
        if latest.sd > _MOST_WIDENING * first.sd:
            break  # Agreement would cost accuracy; the fit will say that it has none.
        sampler, record, floor = floored, newest, _FLOOR_GROWTH * floor
    return sampler, record


class _Verdict(NamedTuple):
    """Typical over new points: R-hat, the sd of draws, and that of half-chains' means."""

    rhat: float
    sd: float
    disagreement: float


def _judge(sampler: JumpSampler, record: Record, points: Floats) -> _Verdict:
    count, ensemble = len(record["sizes"]), to_ensemble(sampler, record)
    values = ensemble.evaluate(points)
    judged = values[:, :_JUDGED_POINTS].reshape(count, -1, _JUDGED_POINTS)
    means = [half.mean(axis=0) for half in np.array_split(values, min(2 * count, len(values)))]
    apart = np.std(means, axis=0)
    disagreement = np.minimum(apart, np.quantile(apart, _FARTHEST_QUANTILE)).mean()
    return _Verdict(float(np.median(rhat(judged))), values.std(axis=0).mean(), disagreement)
