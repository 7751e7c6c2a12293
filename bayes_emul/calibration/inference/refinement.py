"""Gives each likelihood the cheapest form that a much finer one cannot tell from the truth."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.interpolation import CANDIDATES, Reference, shortened
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.local_form import LocalForm, degrees_for
from bayes_emul.calibration.model.low_rank import LowRankLikelihood
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.noise_classes import NoiseClasses
from bayes_emul.calibration.model.unknowns import Values, batches, joined, take, thinned
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES

TOLERANCE = 0.1
"""The sd over the posterior of a form's error in the log likelihood. No posterior mean can then be
off by more than so many of its sds, and a new form must have half of it."""
_HOPELESS, _LEAST_COVERED = 2.0, 0.9
_FAR_OFF = 4
"""A rank whose error is so many times the tolerance is at least doubled."""
_FEWEST_CELLS = 120
"""Up to here the exact form is about as quick."""
_EXACT_JUDGE, _LEAST_JUDGE = 500, 256
"""Up to so many cells the exact form is the judge. Beyond, one of at least that rank is."""
_CHECKED, _FIRST_RANK = 32, 48
_RANKS = np.unique(np.geomspace(4, CANDIDATES, 20).round().astype(int))


@dataclass(frozen=True, eq=False)
class Resolution:
    """All that decides a form: the `draws` near which it is good, its `rank`, and the `degree` of
    its emulator's local form. Either is 0 where that short cut is not taken."""

    draws: Values
    rank: int
    degree: int = 0


_Choice = tuple[Likelihood, Resolution | None, float]
_Checks = tuple[Values, Floats]
"""Some points, and the log likelihood that a form should have there."""


class Refined(NamedTuple):
    """A `model` with each likelihood in the form of its resolution, or exact for None."""

    model: Model
    resolutions: tuple[Resolution | None, ...]
    error: float = 0.0


def is_reducible(likelihood: Likelihood) -> bool:
    """Whether it has a form of low rank, and needs one."""
    return likelihood.is_latent and not likelihood.obstacle and likelihood.size > _FEWEST_CELLS


def is_refinable(likelihood: Likelihood) -> bool:
    """Whether any short cut is worth trying."""
    return is_reducible(likelihood) or bool(degrees_for(likelihood.signal.response))


def at_resolutions(model: Model, resolutions: tuple[Resolution | None, ...]) -> Refined:
    """The exact `model`, in forms that were chosen before."""
    pairs = zip(model.likelihoods, resolutions, strict=True)
    forms = [_resolved(each, own) if own else each for each, own in pairs]
    return Refined(replace(model, likelihoods=forms), resolutions)


def first_guess(model: Model, rng: np.random.Generator) -> Refined:
    """Rough forms for the whole prior, which serve to find the posterior."""
    resolution = Resolution(model.prior_values(_CHECKED, rng), _FIRST_RANK)
    return at_resolutions(
        model, tuple(resolution if is_reducible(e) else None for e in model.likelihoods)
    )


def refined(
    model: Model,
    draws: Values,
    present: Refined | None = None,
    *,
    may_change: bool = True,
    local: bool = True,
) -> Refined:
    """Forms of the exact `model` that are good at `draws`. Those `present` stay if they are."""
    found = list[_Choice]()
    for k, exact in enumerate(model.likelihoods):
        own = present and present.resolutions[k]
        kept = (present.model.likelihoods[k], own) if present and own else None
        if (present and not own) or not (is_refinable if local else is_reducible)(exact):
            found.append((exact, None, 0.0))
        else:
            allowed = TOLERANCE if may_change else np.inf
            found.append(_choose(exact, thinned(draws, _CHECKED), kept, allowed, local))
    forms, resolutions, errors = zip(*found, strict=True)
    return Refined(replace(model, likelihoods=list(forms)), resolutions, max(errors))


@np.errstate(all="ignore")
def _choose(
    exact: Likelihood,
    draws: Values,
    present: tuple[Likelihood, Resolution] | None,
    allowed: float,
    local: bool,
) -> _Choice:
    reference = Reference(exact, draws) if is_reducible(exact) else None
    finest = max(_LEAST_JUDGE, 2 * present[1].rank if present else 0)
    checks = _checks(exact, reference, finest, draws)
    if present and (error := _error(present[0], *checks)) <= allowed:
        near = present[0].signal.local
        if near is None or near.covers(draws).mean() > _LEAST_COVERED or np.isinf(allowed):
            return *present, error
    form, rank, error = Likelihood(exact.experiments), 0, 0.0
    if reference is not None:
        form, rank, error, checks = _lowest_rank(reference, finest, checks)
    for degree in degrees_for(form.signal.response) if local else ():
        form.signal.local = _local_form(form, draws, degree)
        if (total := _error(form, *checks)) <= max(TOLERANCE / 2, error + TOLERANCE / 10):
            return form, Resolution(draws, rank, degree), total
    form.signal.local = None
    return form, Resolution(draws, rank) if rank else None, error


def _lowest_rank(
    reference: Reference, finest: int, checks: _Checks
) -> tuple[Likelihood, int, float, _Checks]:
    """The form, its rank and its error, and the checks by which that was judged."""
    exact, tried, error = reference.likelihood, 0, 0.0
    while True:
        is_last = exact.size <= _EXACT_JUDGE or finest >= reference.most
        top = min(reference.most, int(0.7 * exact.size)) if is_last else finest // 2
        for rank in (int(rank) for rank in (*_RANKS[top > _RANKS], top) if rank > tried):
            if error > _FAR_OFF * TOLERANCE and rank < min(2 * tried, top):
                continue
            form, tried = _form(reference, rank), rank
            if (error := _error(form, *checks)) <= TOLERANCE / 2:
                return form, rank, error, checks
        if is_last:
            break
        finest *= 2
        checks = _checks(exact, reference, finest, reference.draws)
    if error > TOLERANCE and exact.size <= MAX_CORRELATED_VALUES:
        return Likelihood(exact.experiments), 0, 0.0, checks
    if error > _HOPELESS:
        raise DataError(
            f"These {exact.size:,} values vary too finely for a discrepancy to follow. Most likely "
            "their stated errors are too small: give noise_sd=True. Otherwise average them down "
            f"to {MAX_CORRELATED_VALUES:,}."
        )
    return form, tried, error, checks


@np.errstate(all="ignore")
def _resolved(exact: Likelihood, resolution: Resolution) -> Likelihood:
    draws, rank, degree = resolution.draws, resolution.rank, resolution.degree
    form = _form(Reference(exact, draws), rank) if rank else Likelihood(exact.experiments)
    form.signal.local = _local_form(form, draws, degree) if degree else None
    return form


def _local_form(form: Likelihood, draws: Values, degree: int) -> LocalForm:
    assert isinstance(form.signal.response, EmulatorResponse)
    return LocalForm(form.signal.response, draws, degree)


@np.errstate(all="ignore")
def _form(reference: Reference, rank: int, judge: bool = False) -> Likelihood:
    interpolation = reference.interpolation(min(rank, reference.most))
    classes = NoiseClasses(reference.noise, interpolation.weights, lone=judge)
    shared = classes if classes.is_exact or not judge else None
    return LowRankLikelihood(reference.likelihood.experiments, interpolation, shared, not judge)


def _checks(exact: Likelihood, reference: Reference | None, rank: int, draws: Values) -> _Checks:
    """The draws, and any with shorter lengths that fit better: a coarse form would hide those."""
    judge = _form(reference, rank, judge=True) if reference and exact.size > _EXACT_JUDGE else exact
    wanted, few = _log_likelihood(judge, draws), thinned(draws, 1)
    if reference is None or not any(each.discrepancy_length for each in judge.experiments):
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
