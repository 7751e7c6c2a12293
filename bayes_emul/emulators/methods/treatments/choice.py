"""Fitting one output: a pilot proposes a treatment, which must then beat the plain fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.options import FitOptions
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.members.wrapped import NoiseLaw
from bayes_emul.emulators.methods.protocol import Method, Runs
from bayes_emul.emulators.methods.treatments.censoring import given_censored
from bayes_emul.emulators.methods.treatments.noise import choose_noise, fit_with_noise
from bayes_emul.emulators.methods.treatments.pilot import (
    SCREENED_RUNS,
    Pilot,
    extend_held_out,
    held_out,
    some_rows,
    with_held_out,
)
from bayes_emul.emulators.methods.treatments.scales import CLEAR_GAIN, HeldOut, rival_transforms
from bayes_emul.emulators.methods.treatments.wild import SUSPECT, find_wild, is_harmful
from bayes_emul.mcmc.running.execution import Execution

FEWEST_SCREENED = 8
_SCREEN, _RIVAL = 7_001, 7_002  # streams of random numbers, apart from those of the plain fit
_NOISY_SHARE = 0.6  # of the held-out variance; above it, the nugget is what limits the fit
_NOISY_GAIN = 0.05  # in log score for each run; no richer method makes up for noise
_KNEE_STEPS = (0.1, 0.4, 2.5, 10.0)  # factors on the width of an asinh that wins
_FAR_SMALLER = 0.8  # with errors under this share, a gain within its standard error is enough
_TINY_ERROR, _FINE_SHARE, _NEARLY_ALL = 1e-4, 0.01, 0.95  # of the sd, of a value, and of the runs
_MOST_BY_CHANCE = 0.15  # share of the runs off a limit that may lie within two noise sds of it
_MOST_CONTESTED = 2_000  # rows on which the plain fit and its rival are compared


@dataclass(frozen=True, eq=False)
class Treatment:
    """What is done with one output's runs.

    Attributes:
        transform: The scale on which they are fitted.
        wild: (rows,) those that are left out.
        censored: Whether the latent function goes on beyond a floor or a ceiling. If not, the runs
            there are fitted like any other, and the predictions are cut off.
        noise: The law of the noise, if it is not left to the method.
    """

    transform: Transform
    wild: Bools
    censored: bool = False
    noise: NoiseLaw | None = None

    def sides(self, y: Floats) -> Floats:
        """(rows,) -1 or 1 for the runs that are known only to lie below or above their values."""
        return self.transform.sides(y[:, None])[:, 0] * (self.censored & ~self.wild)

    def used(self, y: Floats) -> Bools:
        """(rows,) the runs that the method is fitted to."""
        return ~self.wild & (self.sides(y) == 0)


@dataclass(frozen=True, eq=False)
class OutputFit:
    """The `surrogate` of `runs`, which are `y` transformed, less `centre`, and scaled."""

    treatment: Treatment
    y: Floats
    centre: float
    runs: Runs
    surrogate: Surrogate

    @cached_property
    def held_out(self) -> HeldOut:
        """Each run's prediction from the others."""
        errors, sds = held_out(self.surrogate, self.runs)
        means = self.centre + self.runs.scale * (self.runs.y - errors)
        columns = (each[:, None] for each in (self.y, means, self.runs.scale * sds))
        return HeldOut(self.treatment.transform, *columns)

    @property
    def all_but_exact(self) -> bool:
        """Whether the errors are tiny beside the outputs' spread, and beside the smallest ones."""
        errors = self.held_out.errors()
        small = np.mean(errors < _FINE_SHARE * np.abs(self.y)) > _NEARLY_ALL
        return bool(small and errors.mean() < _TINY_ERROR * self.y.std())

    @property
    def noisy(self) -> bool:
        """Whether the runs scatter about the function by more than its own uncertainty."""
        sds = held_out(self.surrogate, self.runs)[1][self.treatment.used(self.y)]
        typical = float(np.median(self.surrogate.noise(self.runs.z)))
        return self.runs.stochastic or typical > _NOISY_SHARE * float(np.median(sds)) ** 2


def fit_output(
    runs: Runs, plain: Transform, options: FitOptions, method: Method, execution: Execution
) -> OutputFit:
    """The better fit to `runs`, which are in the user's units. `plain` has the known limits."""
    untreated = Treatment(plain, np.zeros(len(runs.y), dtype=bool))
    screen = execution.child(_SCREEN)
    start = _censored(runs, untreated)
    proposal = _propose(runs, start, options, screen)
    # Under known noise the pilot is as good a judge as any method.
    settled = options.varying_noise or (runs.stochastic and not proposal.censored)
    if proposal is untreated or settled:
        return _fit(runs, proposal, method, execution)
    if runs.stochastic:  # Only the censoring is in question.
        untreated = _propose(runs, untreated, options, screen)
    rows = some_rows(len(runs.y), _MOST_CONTESTED, screen)

    def contestant(treatment: Treatment, stream: Execution) -> OutputFit:
        own = replace(treatment, wild=treatment.wild[rows])
        return _fit(runs.subset(rows), own, method, stream)

    winner = contestant(untreated, execution)
    if winner.all_but_exact:
        proposal = untreated  # It has exact moments, which a transform would give up for nothing.
    elif not winner.noisy and not proposal.wild.any():
        # What the pilot took for noise was structure that it could not follow.
        proposal = _propose(runs, start, options, screen, smooth=True)
    treatment = untreated
    if proposal is not untreated:
        rival = contestant(proposal, execution.child(_RIVAL))
        if _beats(rival, winner):
            winner, treatment = rival, proposal
    return winner if len(rows) == len(runs.y) else _fit(runs, treatment, method, execution)


def best_transform(
    transforms: Sequence[Transform], judge: Callable[[Transform], tuple[HeldOut, bool]]
) -> tuple[Transform, bool]:
    """The first of `transforms`, unless another gains enough; and whether the runs are noisy on it.

    `judge` gives a pilot's held-out predictions on a scale, and whether noise limits them.
    """
    first, best_is_noisy = judge(transforms[0])
    best, most, waiting = transforms[0], 0.0, list(transforms[1:])
    tried = {float(each.widths[0]) for each in waiting if each.kinds[0] == "asinh"}
    while waiting:
        transform = waiting.pop(0)
        predictions, noisy = judge(transform)
        gain, error = predictions.gain_over(first)
        if gain > max(_NOISY_GAIN if noisy else CLEAR_GAIN, 2.5 * error, most):
            # The later transforms have more settings, so they must do clearly better still.
            best, best_is_noisy, most = transform, noisy, gain + _NOISY_GAIN
            if transform.kinds[0] == "asinh":
                width = float(transform.widths[0])
                widths = {float(f"{width * step:.1g}") for step in _KNEE_STEPS} - tried
                tried |= widths
                ones = np.ones(len(transform.kinds))
                waiting += [replace(transform, widths=each * ones) for each in sorted(widths)]
    return best, best_is_noisy


def pilot_wild(runs: Runs, treatment: Treatment, execution: Execution, least: float = 0.0) -> Bools:
    """(rows,) the runs that a pilot finds wild under `treatment`, by `least` sds or more."""
    used = replace(treatment, wild=np.zeros(len(runs.y), dtype=bool)).used(runs.y)
    judged = runs.subset(used)

    def predict(left_out: Bools) -> tuple[Floats, Floats]:
        _, modelled = _standardised(judged, Treatment(treatment.transform, left_out))
        pilot = extend_held_out(
            Pilot().fit(modelled.subset(~left_out), execution), modelled, ~left_out
        )
        errors, sds = held_out(pilot, modelled)
        return errors, sds + 1e-12

    wild = np.zeros(len(used), dtype=bool)
    wild[used] = find_wild(judged.z, predict, execution.rng(), least)
    # If the rest are constant, these runs are all that the simulator shows.
    return wild & (np.ptp(runs.y[~wild]) > 0)


def _censored(runs: Runs, untreated: Treatment) -> Treatment:
    """The treatment with censoring, if some runs are at a limit and enough are not."""
    censored = replace(untreated, censored=True)
    inside = censored.used(runs.y)
    enough = len(np.unique(runs.y[inside])) >= FEWEST_SCREENED
    return censored if enough and not inside.all() else untreated


def _propose(
    runs: Runs,
    start: Treatment,
    options: FitOptions,
    execution: Execution,
    smooth: bool = False,
) -> Treatment:
    """The treatment that pilots favour; `start` itself if they find nothing.

    With `smooth`, the runs are known to have no noise.
    """
    best = start
    if len(runs.y) < FEWEST_SCREENED:
        return best
    if options.robust and (wild := pilot_wild(runs, best, execution)).any():
        best = replace(best, wild=wild)
    unknown_noise = options.varying_noise is None and not runs.stochastic
    if options.transform == "auto" or unknown_noise:
        some = np.flatnonzero(best.used(runs.y))
        some = some[some_rows(len(some), SCREENED_RUNS, execution)]
        # Runs at a limit rule out a scale on which that limit is infinitely far.
        rivals = rival_transforms(best.transform, runs.y[~best.wild])
        transforms = [best.transform, *(rivals if options.transform == "auto" else ())]
        transform, noisy = _screen(runs.subset(some), transforms, smooth, execution)
        unknown_noise &= noisy
        if transform is not best.transform:
            best = replace(best, transform=transform)
            if options.robust:  # The top of a long tail is wild only on the wrong scale.
                best = replace(best, wild=pilot_wild(runs, best, execution))
    if options.varying_noise or unknown_noise or (runs.stochastic and options.pools_replicates):
        fitted = _standardised(runs, best)[1].subset(best.used(runs.y))
        if (noise := choose_noise(fitted, bool(options.varying_noise), execution)) is not None:
            best = replace(best, noise=noise)
    return best


def _screen(
    runs: Runs, transforms: list[Transform], smooth: bool, execution: Execution
) -> tuple[Transform, bool]:
    """The best scale for some ordinary runs, and whether they are noisy on it."""

    def judge(transform: Transform) -> tuple[HeldOut, bool]:
        fit = _fit(
            runs, Treatment(transform, np.zeros(len(runs.y), dtype=bool)), Pilot(), execution
        )
        return fit.held_out, fit.noisy and not smooth

    return best_transform(transforms, judge)


def _beats(rival: OutputFit, plain: OutputFit) -> bool:
    treatment = rival.treatment
    if (wild := treatment.wild).any():
        # The method sees more than the pilot: a run that it foresees from the others is a feature.
        errors = held_out(rival.surrogate, rival.runs)[0]
        latent_sd = np.sqrt(rival.surrogate.variance(rival.runs.z[wild]))
        if not np.any(
            is_harmful(errors, wild)[wild] & (np.abs(errors[wild]) > SUSPECT * latent_sd)
        ):
            return False
        missed, foreseen = (
            np.abs(fit.held_out.transform.backward(fit.held_out.means)[wild, 0] - fit.y[wild])
            for fit in (rival, plain)
        )
        if np.sum(foreseen < missed / 2) >= max(2, wild.sum() / 2):
            return False
    elif treatment.noise is not None and not rival.noisy:
        return False
    # A noisy simulator's scatter is understated by a fit that left out the runs at the limit.
    witness = plain if plain.runs.stochastic else rival
    if treatment.censored and _noise_reaches_limit(witness, treatment):
        return False
    own, other = rival.held_out.rows(~wild), plain.held_out.rows(~wild)
    gain, error = own.gain_over(other)
    return gain > (0.0 if own.errors().mean() < _FAR_SMALLER * other.errors().mean() else error)


def _noise_reaches_limit(fit: OutputFit, censoring: Treatment) -> bool:
    """Whether many runs lie off a limit only by chance, which biases a fit to those alone."""
    inside = fit.runs.subset(censoring.used(fit.y))
    limits = np.unique(fit.runs.y[censoring.sides(fit.y) != 0])
    distances = np.abs(inside.y[:, None] - limits).min(axis=1, initial=np.inf)
    return bool(np.mean(distances**2 < 4 * fit.surrogate.noise(inside.z)) > _MOST_BY_CHANCE)


def _standardised(runs: Runs, treatment: Treatment) -> tuple[float, Runs]:
    values = treatment.transform.forward(runs.y[:, None])[:, 0]
    tame = values[~treatment.wild]
    centre, scale = float(tame.mean()), float(tame.std() or values.std() or 1.0)
    return centre, replace(runs, y=(values - centre) / scale, scale=scale)


def _fit(runs: Runs, treatment: Treatment, method: Method, execution: Execution) -> OutputFit:
    centre, modelled = _standardised(runs, treatment)
    surrogate = fit_treated(modelled, treatment, method, execution, treatment.sides(runs.y))
    return OutputFit(treatment, runs.y, centre, modelled, surrogate)


def fit_treated(
    runs: Runs,
    treatment: Treatment,
    method: Method,
    execution: Execution,
    sides: Floats | None = None,
) -> Surrogate:
    """Fit standardised runs, of which those with `sides` are censored. All get held-out errors."""
    used = ~treatment.wild if sides is None else ~treatment.wild & (sides == 0)
    if treatment.noise is None:
        surrogate = method.fit(runs.subset(used), execution)
    else:
        surrogate = fit_with_noise(runs.subset(used), treatment.noise, method, execution)
    surrogate = extend_held_out(surrogate, runs, used)
    if sides is not None and sides.any():
        surrogate = given_censored(surrogate, runs, sides)
    if treatment.wild.any():
        # With its own error as its sd, a wild run counts for little in any likelihood.
        errors, sds = held_out(surrogate, runs)
        surrogate = with_held_out(surrogate, errors, np.where(treatment.wild, abs(errors), sds))
    return surrogate
