"""Gives each likelihood the cheapest form that a much finer one cannot tell from the truth."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from bayes_emul.calibration.inference.judging import Checks, Judge, holds_far_out
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.interpolation import CANDIDATES, Reference
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.local_form import NARROW_REACH, WIDE_REACH, LocalForm, degrees_for
from bayes_emul.calibration.model.low_rank import LowRankLikelihood
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values, thinned
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES

TOLERANCE = 0.1
"""The sd over the posterior of a form's error in the log likelihood. No posterior mean can then be
off by more than so many of its sds, and a new form must have half of it."""
_HOPELESS, _LEAST_COVERED = 2.0, 0.9
_FAR_OFF = 4
"""A rank whose error is so many times the tolerance is at least doubled."""
_STALLED = 0.98
"""An error that a higher rank changes by less than this factor is the noise classes', and stays."""
_FEWEST_CELLS = 120
"""Up to here the exact form is about as quick."""
_KEPT_DRAWS, _FIRST_RANK = 32, 48
_RANKS = np.geomspace(_FIRST_RANK, CANDIDATES, 12).round().astype(int)
"""A lower rank would be little quicker, and would more often have to be raised."""


@dataclass(frozen=True, eq=False)
class Resolution:
    """All that decides a form: the `draws` near which it is good, its `rank`, and the `degree` and
    `reach` of its emulator's local form. Each is 0 where that short cut is not taken."""

    draws: Values
    rank: int
    degree: int = 0
    reach: float = 0.0


class _Choice(NamedTuple):
    form: Likelihood
    resolution: Resolution | None = None
    error: float = 0.0
    judge: Judge | None = None


class Refined(NamedTuple):
    """A `model` with each likelihood in the form of its resolution, or exact for None.

    The `judges` that chose the forms, if any did, are kept to check them again.
    """

    model: Model
    resolutions: tuple[Resolution | None, ...]
    error: float = 0.0
    judges: tuple[Judge | None, ...] = ()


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
    resolution = Resolution(model.prior_values(_KEPT_DRAWS, rng), _FIRST_RANK)
    return at_resolutions(
        model, tuple(resolution if is_reducible(e) else None for e in model.likelihoods)
    )


@np.errstate(all="ignore")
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
        resolution = present and present.resolutions[k]
        if (present and not resolution) or not (is_refinable if local else is_reducible)(exact):
            found.append(_Choice(exact))
        elif present and present.judges and (judge := present.judges[k]):
            form = present.model.likelihoods[k]
            error, near = judge.checks(draws).error(form), form.signal.local
            stays = error <= TOLERANCE and (not near or near.covers(draws).mean() > _LEAST_COVERED)
            kept = _Choice(form, resolution, error, judge)
            found.append(kept if stays or not may_change else _choose(exact, draws, local))
        else:
            found.append(_choose(exact, draws, local))
    forms, resolutions, errors, judges = zip(*found, strict=True)
    return Refined(replace(model, likelihoods=list(forms)), resolutions, max(errors), judges)


def _choose(exact: Likelihood, draws: Values, local: bool) -> _Choice:
    few = thinned(draws, _KEPT_DRAWS)
    judge = Judge(exact, Reference(exact, few) if is_reducible(exact) else None)
    form, rank, error, checks = _lowest_rank(judge, draws)
    degrees = degrees_for(form.signal.response) if local else []
    for reach, degree in product((WIDE_REACH, NARROW_REACH), degrees):
        form.signal.local = _local_form(form, few, degree, reach)
        is_close = (total := checks.error(form)) <= max(TOLERANCE / 2, error + TOLERANCE / 10)
        if is_close and (reach == NARROW_REACH or holds_far_out(form)):
            return _Choice(form, Resolution(few, rank, degree, reach), total, judge)
    form.signal.local = None
    return _Choice(form, Resolution(few, rank), error, judge) if rank else _Choice(form)


def _lowest_rank(judge: Judge, draws: Values) -> tuple[Likelihood, int, float, Checks]:
    """The form, its rank (0 if it is exact) and its error, and the checks that judged it."""
    exact, reference, checks = judge.exact, judge.reference, judge.checks(draws)
    if reference is None:
        return Likelihood(exact.experiments), 0, 0.0, checks
    form, tried, error = exact, 0, 0.0
    while True:
        top = min(reference.most, int(0.7 * exact.size)) if judge.is_finest else judge.rank // 2
        for rank in (int(rank) for rank in (*_RANKS[top > _RANKS], top) if rank > tried):
            if error > _FAR_OFF * TOLERANCE and rank < min(2 * tried, top):
                continue
            finer = LowRankLikelihood.of(reference, rank)
            if (own := checks.error(finer)) <= TOLERANCE / 2:
                return finer, rank, own, checks
            if tried and _STALLED * error < own <= error / _STALLED and error <= TOLERANCE:
                return form, tried, error, checks
            form, tried, error = finer, rank, own
        if judge.is_finest:
            break
        judge.sharpen()
        checks = judge.checks(draws)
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
    form = (
        LowRankLikelihood.of(Reference(exact, draws), rank)
        if rank
        else Likelihood(exact.experiments)
    )
    form.signal.local = _local_form(form, draws, degree, resolution.reach) if degree else None
    return form


def _local_form(form: Likelihood, draws: Values, degree: int, reach: float) -> LocalForm:
    assert isinstance(form.signal.response, EmulatorResponse)
    return LocalForm(form.signal.response, draws, degree, reach)
