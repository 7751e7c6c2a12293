"""Measures a likelihood's short cuts against the exact form, or against a much finer one."""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.interpolation import Reference, shortened
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.low_rank import LowRankLikelihood
from bayes_emul.calibration.model.unknowns import Values, batches, count_of, joined, take, thinned

_MOST_EXACT, _LEAST_RANK = 500, 256
"""Up to so many cells the exact form is the judge. Beyond, one of at least that rank is."""
_FEWEST_CHECKED, _MOST_CHECKED = 28, 128
"""Draws, for a judge of many cells and for the exact one, which is far quicker."""
_MOST_TAILS, _TAIL_SHARE = 24, 0.01
_PROBES, _FALL_ERROR, _FALL_SHARE = 32, 0.5, 0.25


class Checks(NamedTuple):
    """Some `points`, the log likelihood that is `wanted` there, and each one's `share`."""

    points: Values
    wanted: Floats
    shares: Floats

    def error(self, form: Likelihood) -> float:
        """The sd of the `form`'s error."""
        used = np.isfinite(self.wanted)
        errors, shares = (_log_likelihood(form, self.points) - self.wanted)[used], self.shares[used]
        errors -= errors @ shares / shares.sum()
        return float(np.nan_to_num(np.sqrt(errors**2 @ shares / shares.sum()), nan=np.inf))


class Judge:
    """Of the forms of the `exact` likelihood, which have a low rank if there is a `reference`."""

    def __init__(self, exact: Likelihood, reference: Reference | None) -> None:
        self.exact, self.reference, self.form, self.rank = exact, reference, exact, 0
        if reference and exact.size > _MOST_EXACT:
            self.sharpen()

    @property
    def is_finest(self) -> bool:
        """Whether `sharpen` could add nothing."""
        return self.reference is None or not 0 < self.rank < self.reference.most

    def sharpen(self) -> None:
        """Double the rank."""
        assert self.reference is not None
        self.rank = max(2 * self.rank, _LEAST_RANK)
        self.form = LowRankLikelihood.of(self.reference, self.rank, exact_noise=True)

    def checks(self, draws: Values) -> Checks:
        """Some of the draws, and any with shorter lengths that fit better, which forms can hide."""
        bulk = thinned(draws, _FEWEST_CHECKED if self.rank else _MOST_CHECKED)
        tails = take(draws, self._tail_rows(draws))
        points, experiments = joined([bulk, tails]), self.exact.experiments
        shares = np.repeat([1 / count_of(bulk), _TAIL_SHARE], [count_of(bulk), count_of(tails)])
        wanted = _log_likelihood(self.form, points)
        if self.reference is None or not any(each.discrepancy_length for each in experiments):
            return Checks(points, wanted, shares)
        varied = [few := thinned(draws, 1)]
        for each in experiments:
            if (sd := each.discrepancy_sd) and not sd.fixed:  # as large as the errors that hide it
                level = np.sqrt(each.squared_scales(few).mean(axis=1))
                varied.append(few | {sd.name: (np.ones(few[sd.name].shape).T * level).T})
        probes = joined(
            [shortened(self.exact, own, 0.35**k) for own in varied for k in (1, 2, 3, 4)]
        )
        found = _log_likelihood(self.form, probes)
        better = found > np.nanmax(wanted) + 2
        return Checks(
            joined([points, take(probes, better)]),
            np.append(wanted, found[better]),
            np.append(shares, np.full(better.sum(), shares[0])),
        )

    def _tail_rows(self, draws: Values) -> Ints:
        """The middles of the tails, where short cuts fail: short lengths, and far parameters."""
        count, experiments = count_of(draws), self.exact.experiments
        lengths = (each.discrepancy_length for each in experiments)
        tails = [draws[each.name].reshape(count, -1) for each in lengths if each]
        if experiments[0].emulator:
            for name in experiments[0].experiment.parameters:
                tails += [sign * draws[name].reshape(count, -1) for sign in (1, -1)]
        order = np.argsort(np.hstack([np.empty((count, 0)), *tails])[:, :_MOST_TAILS], axis=0)
        return np.unique(order[int(count * _TAIL_SHARE / 2)])


def holds_far_out(form: Likelihood) -> bool:
    """Whether its local form follows the emulator well enough to hide no mode, nor add one.

    Far out the density is negligible, so its fall from the posterior need only be roughly right.
    """
    local = form.signal.local
    assert local is not None
    probes = local.spread_out(_PROBES, seed=1)
    top = _log_likelihood(form, take(local.draws, slice(1)))
    rough = top - _log_likelihood(form, probes)
    form.signal.local = None
    exact, form.signal.local = top - _log_likelihood(form, probes), local
    allowed = _FALL_ERROR + _FALL_SHARE * np.minimum(rough, exact).clip(0)
    return bool(np.all(np.abs(rough - exact) < allowed))


def _log_likelihood(form: Likelihood, points: Values) -> Floats:
    return np.concatenate([form.fit(each).log_likelihood for each in batches(points, form.numbers)])
