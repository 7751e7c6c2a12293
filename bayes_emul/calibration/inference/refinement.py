"""Gives each large likelihood the lowest rank that a much finer form cannot tell from the truth."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.interpolation import CANDIDATES, Reference, shortened
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.low_rank import LowRankLikelihood
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.noise_classes import NoiseClasses
from bayes_emul.calibration.model.unknowns import Values, batches, joined, take, thinned
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES

TOLERANCE = 0.1
"""The sd over the posterior of a form's error in the log likelihood. No posterior mean can then be
off by more than so many of its sds, and a new form must have a third of it."""
_HOPELESS = 2.0
_FEWEST_CELLS = 120
"""Up to here the exact form is about as quick."""
_EXACT_JUDGE, _LEAST_JUDGE = 500, 256
"""Up to so many cells the exact form is the judge. Beyond, one of at least that rank is."""
_CHECKED, _FIRST_RANK = 32, 48
_RANKS = np.unique(np.geomspace(4, CANDIDATES, 20).round().astype(int))


@dataclass(frozen=True, eq=False)
class Resolution:
    """All that decides a form of low rank: the `draws` near which it is good, and its `rank`."""

    draws: Values
    rank: int


class Refined(NamedTuple):
    """A `model` with each likelihood in the form of its resolution, or exact for None."""

    model: Model
    resolutions: tuple[Resolution | None, ...]
    error: float = 0.0


def is_reducible(likelihood: Likelihood) -> bool:
    """Whether it has a form of low rank, and needs one."""
    return likelihood.is_latent and not likelihood.obstacle and likelihood.size > _FEWEST_CELLS


def at_resolutions(model: Model, resolutions: tuple[Resolution | None, ...]) -> Refined:
    """The exact `model`, in forms that were chosen before."""
    pairs = zip(model.likelihoods, resolutions, strict=True)
    forms = [_form(Reference(each, own.draws), own.rank) if own else each for each, own in pairs]
    return Refined(replace(model, likelihoods=forms), resolutions)


def first_guess(model: Model, rng: np.random.Generator) -> Refined:
    """Rough forms for the whole prior, which serve to find the posterior."""
    resolution = Resolution(model.prior_values(_CHECKED, rng), _FIRST_RANK)
    return at_resolutions(
        model, tuple(resolution if is_reducible(e) else None for e in model.likelihoods)
    )


def refined(
    model: Model, draws: Values, present: Refined | None = None, may_change: bool = True
) -> Refined:
    """Forms of the exact `model` that are good at `draws`. Those `present` stay if they are."""
    draws, found = thinned(draws, _CHECKED), list[tuple[Likelihood, Resolution | None, float]]()
    for k, exact in enumerate(model.likelihoods):
        own = present and present.resolutions[k]
        if not is_reducible(exact) or (present and not own):
            found.append((exact, None, 0.0))
        else:
            kept = (present.model.likelihoods[k], own) if present and own else None
            found.append(_choose(exact, draws, kept, TOLERANCE if may_change else np.inf))
    forms, resolutions, errors = zip(*found, strict=True)
    return Refined(replace(model, likelihoods=list(forms)), resolutions, max(errors))


@np.errstate(all="ignore")
def _choose(
    exact: Likelihood, draws: Values, present: tuple[Likelihood, Resolution] | None, allowed: float
) -> tuple[Likelihood, Resolution | None, float]:
    reference, tried = Reference(exact, draws), 0
    finest = max(_LEAST_JUDGE, 2 * present[1].rank if present else 0)
    while True:
        is_last = exact.size <= _EXACT_JUDGE or finest >= reference.most
        judge = exact if exact.size <= _EXACT_JUDGE else _form(reference, finest, judge=True)
        points, wanted = _checks(judge, draws)
        if present and (error := _error(present[0], points, wanted)) <= allowed:
            return *present, error
        top = min(reference.most, int(0.7 * exact.size)) if is_last else finest // 2
        for rank in (int(rank) for rank in (*_RANKS[top > _RANKS], top) if rank > tried):
            form, tried = _form(reference, rank), rank
            if (error := _error(form, points, wanted)) <= TOLERANCE / 3:
                return form, Resolution(draws, rank), error
        if is_last:
            break
        finest *= 2
    if error > TOLERANCE and exact.size <= MAX_CORRELATED_VALUES:
        return exact, None, 0.0
    if error > _HOPELESS:
        raise DataError(
            f"These {exact.size:,} values vary too finely for a discrepancy to follow. "
            "Most likely their stated errors are too small: give noise_sd=True. Otherwise average "
            f"them down to {MAX_CORRELATED_VALUES:,}."
        )
    return form, Resolution(draws, tried), error


@np.errstate(all="ignore")
def _form(reference: Reference, rank: int, judge: bool = False) -> Likelihood:
    interpolation = reference.interpolation(min(rank, reference.most))
    classes = NoiseClasses(reference.noise, interpolation.weights, lone=judge)
    shared = classes if classes.is_exact or not judge else None
    return LowRankLikelihood(reference.likelihood.experiments, interpolation, shared, not judge)


def _checks(judge: Likelihood, draws: Values) -> tuple[Values, Floats]:
    """The draws, and any with shorter lengths that fit better: a coarse form would hide those."""
    wanted, few = _log_likelihood(judge, draws), thinned(draws, 1)
    if not any(each.discrepancy_length for each in judge.experiments):
        return draws, wanted
    varied = [few]
    for each in judge.experiments:
        if (sd := each.discrepancy_sd) and not sd.fixed:  # as large as the errors that hide it
            level = np.sqrt(each.squared_scales(few).mean(axis=1))
            varied.append(few | {sd.name: (np.ones(few[sd.name].shape).T * level).T})
    probes = joined([shortened(judge, own, 0.35**k) for own in varied for k in (1, 2, 3, 4)])
    found = _log_likelihood(judge, probes)
    better = found > np.nanmax(wanted) + 2
    return joined([draws, take(probes, better)]), np.concatenate([wanted, found[better]])


def _error(form: Likelihood, points: Values, wanted: Floats) -> float:
    errors = (_log_likelihood(form, points) - wanted)[np.isfinite(wanted)]
    return float(np.nan_to_num(np.std(errors), nan=np.inf))


def _log_likelihood(form: Likelihood, points: Values) -> Floats:
    return np.concatenate([form.fit(each).log_likelihood for each in batches(points, form.numbers)])
