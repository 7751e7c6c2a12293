"""The search for a kernel: many rough fits to a few hundred runs, then the best to all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb, log

import numpy as np
from scipy.linalg import qr

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.gaussian_process.descent import descend
from bayes_emul.emulators.methods.gaussian_process.hyperparameters import (
    ARCH,
    LENGTH,
    OFFSET,
    TILT,
    WARP_ACROSS,
    WARP_ALONG,
    Structure,
    table,
)
from bayes_emul.emulators.methods.gaussian_process.likelihood import Data, Fit, condition
from bayes_emul.emulators.methods.gaussian_process.ranking import contenders, ranked

Shape = tuple[str, bool, float]
"""A kernel's family, whether it is radial, and its power."""

_WARP = (WARP_ALONG, WARP_ACROSS)
_EXTENSIONS = ((OFFSET,), (*_WARP, OFFSET), (*_WARP, OFFSET, TILT))
# Where a newly freed hyperparameter starts. A warp starts off the identity, which is a saddle.
_FIRST_VALUES = np.array([0.0, 0.0, 0.15, -1.0, 0.0, 0.0])
_SMOOTH = ("squared_exponential", "cauchy")
_RACE_RUNS, _POLISH_RUNS = 200, 1000
_MANY_INPUTS, _MOST_EXTENDED, _MOST_OFFSETS = 12, 24, 200
# Past this many runs squared times inputs, the race has two kernels and one extension.
_COSTLY = 1e7
# Warps to try outright: a logarithm at either end, and stretches of three inner places.
_BOLD_WARPS = ((-1.2, 0.0), (1.2, 0.0), (0.0, 1.0), (-0.45, 0.9), (0.45, 0.9))
# An input whose log length carries less information than this has no effect to be seen.
_UNSEEN = 1.0
_NEARLY_SINGULAR = 1e-12


@dataclass(frozen=True, eq=False)
class Search:
    """The kernel `shapes` to try, and whether to extend them. `curved` inputs may be warped."""

    shapes: Sequence[Shape]
    flexible: bool
    curved: Bools
    starts: int
    rng: np.random.Generator
    check_stop: Callable[[], None]

    def run(self, data: Data, structure: Structure, vector: Floats) -> list[Fit]:
        """The best few fits to all the runs, best first. `vector` holds the fixed values."""
        order, count = self._order(data), len(data.y)
        least = max(min(10 * len(self.curved), _POLISH_RUNS), 4 * data.trend.shape[1])
        sizes = sorted({min(count, max(size, least)) for size in (_RACE_RUNS, _POLISH_RUNS, count)})
        fits = self._race(data.subset(np.sort(order[: sizes[0]])), structure, vector)
        for size in sizes[1:]:
            more, steps = data.subset(np.sort(order[:size])), int(min(2e10 / size**3, 40))
            rivals = [self._descend(_settle(more, fit), min(steps, 3)) for fit in fits[:2]]
            fits = [self._descend(ranked(rivals)[0] if fits[1:] else rivals[0], steps)]
            if steps >= 10:
                fits = [self._revive(self._prune(self._shorten(fits[0], steps)), structure)]
        return fits

    def _race(self, data: Data, structure: Structure, vector: Floats) -> list[Fit]:
        first = self._first_fit(data, _reshaped(structure, self.shapes[0]), vector)
        plain = [self._thin(self._prune(first))]
        costly = len(data.y) ** 2 * len(plain[0].kernel.active) > _COSTLY
        for shape in self.shapes[2:3] if costly else self.shapes[1:]:
            rival = _reshaped(plain[0].structure, shape)
            centre = _condition(data, rival, _centre(rival, vector))
            start = min(_settle(data, plain[0], rival), centre, key=lambda fit: fit.cost)
            plain.append(self._descend(start, 20))
        fits = ranked(plain)
        # With under three runs per input, warps and an envelope can fit anything.
        crowded = len(data.y) < 3 * len(plain[0].kernel.active)
        if self.flexible and (costly or crowded):
            fits.append(self._sprint(self._extend(fits[0], (OFFSET,))))
        elif self.flexible:
            fits += self._extensions(fits)
        finalists = contenders(fits)[0][: 1 if costly else None]
        leaders = ranked([self._descend(fit, 20) for fit in finalists])
        if len(self.shapes) > 1 or self.flexible:
            leaders[0] = self._revive(self._descend(leaders[0], 20), structure)
        return leaders

    def _thin(self, fit: Fit) -> Fit:
        """Among many inputs, try keeping only a few: a length for each can fit pure noise."""
        active = np.flatnonzero(fit.structure.free[LENGTH])
        if len(active) < max(_MANY_INPUTS, len(fit.data.y) / 15) or fit.structure.vague:
            return fit
        order, vector = active[np.argsort(fit.kernel.lengths[active])], fit.vector.copy()
        if fit.data.nugget is None:
            vector[-1] = -2.0
        fits = [fit]
        for kept in (count for count in (1, 3, 6, 12) if count <= len(active) / 2):
            structure = fit.structure.without(order[kept:])
            fits.append(
                self._descend(_condition(fit.data, structure, _centre(structure, vector)), 20)
            )
        # Picking the best few of many inputs is itself a way to fit noise, so it is charged for.
        ways = [comb(len(active), int(fit.structure.free[LENGTH].sum())) for fit in fits]
        scores = [fit.evidence() - 0.7 * log(count) for fit, count in zip(fits, ways, strict=True)]
        return fits[int(np.argmax(scores))]

    def _first_fit(self, data: Data, structure: Structure, vector: Floats) -> Fit:
        """Descend from the prior's centre, and from the best of many cheaply screened starts."""
        centre = _centre(structure, vector)
        fits, size = [_condition(data, structure, centre)], len(self.curved)
        shifts = [np.full(size, shift) for shift in (-1.0, -2.0, -3.0)]
        shifts += list(self.rng.normal(-0.5, 1.0, (2 * self.starts, size)))
        for shift in shifts if self.starts > 1 else []:
            start = centre.copy()
            table(start)[LENGTH] += shift
            fits.append(_condition(data, structure, start))
            fits[1:] = sorted(fits[1:], key=lambda fit: fit.cost)[: self.starts - 1]
        return min((self._descend(fit, 40) for fit in fits), key=lambda fit: fit.cost)

    def _extensions(self, plain: list[Fit]) -> list[Fit]:
        """Each extension of the leading kernels, then the best extension of every other kernel."""
        separable = [fit for fit in plain if not fit.structure.radial] or plain
        fits = []
        for leader in separable[: 2 if len(plain[0].data.y) <= 100 else 1]:
            extensions = _EXTENSIONS[1:] if leader.structure.radial else _EXTENSIONS
            fits += [self._sprint(self._extend(leader, kinds)) for kinds in extensions]
            fits.append(self._sprint(self._extend(fits[-1], (ARCH,))))
        # A smooth kernel suffers most from a sharp feature, so it shows best which warp removes it.
        smooth = [fit for fit in plain if fit.structure.family in _SMOOTH] or plain
        bold = self._screen_warps(self._extend(smooth[0], _WARP))
        if bold is not None:
            for kind in (OFFSET, TILT, ARCH):
                bold = self._sprint(self._extend(bold, (kind,)))
                fits.append(bold)
        best = ranked(fits)[0]
        for shape in self.shapes:
            structure = _reshaped(best.structure, shape)
            own = shape == (best.structure.family, best.structure.radial, best.structure.power)
            if structure.free[LENGTH + 1 :].any() and not own:
                fits.append(self._sprint(_settle(best.data, best, structure)))
        return fits

    def _screen_warps(self, fit: Fit) -> Fit | None:
        """The fit with each input's best strong warp, or None if none helps.

        The identity is often a local mode, from which descent never finds a sharp feature.
        """
        best = fit
        for j in np.flatnonzero(fit.structure.free[WARP_ALONG]):
            base = best.vector
            for warp in _BOLD_WARPS:
                vector = base.copy()
                table(vector)[_WARP, j] = warp
                trial = condition(fit.data, fit.structure, vector)
                best = trial if trial is not None and trial.cost < best.cost else best
        return None if best is fit else best

    def _extend(self, fit: Fit, kinds: tuple[int, ...]) -> Fit:
        """Free more kinds of hyperparameter, for the inputs that matter most."""
        inputs = np.zeros(len(self.curved), dtype=bool)
        most = _MOST_OFFSETS if kinds == (OFFSET,) else _MOST_EXTENDED
        inputs[np.argsort(-_visibility(fit))[:most]] = True
        inputs &= fit.structure.free[LENGTH]
        free, vector = fit.structure.free.copy(), fit.vector.copy()
        for kind in kinds:
            free[kind] = inputs & (not fit.structure.radial if kind == OFFSET else self.curved)
            table(vector)[kind] = _FIRST_VALUES[kind]
        if WARP_ALONG in kinds:
            table(vector)[WARP_ALONG] = fit.structure.leanings
            table(vector)[WARP_ACROSS] *= np.equal(fit.structure.leanings, 0)
            leaning = free[WARP_ALONG] & np.not_equal(fit.structure.leanings, 0)
            table(vector)[LENGTH, leaning] = table(fit.structure.prior_mean)[LENGTH, leaning]
        if fit.data.nugget is None and ARCH not in kinds:
            vector[-1] = max(vector[-1], -18.0)
        return _condition(fit.data, replace(fit.structure, free=free), vector)

    def _shorten(self, fit: Fit, steps: int) -> Fit:
        """Try shorter lengths: near a singular matrix, the likelihood has a row of modes."""
        if fit.data.nugget or fit.ratio > _NEARLY_SINGULAR:
            return fit
        vector = fit.vector.copy()
        table(vector)[LENGTH] -= 0.3
        trial = self._descend(_condition(fit.data, fit.structure, vector), 2)
        return self._descend(trial, steps) if trial.cost < fit.cost else fit

    def _prune(self, fit: Fit) -> Fit:
        """Make inert the inputs that show no effect, if there are runs enough to be sure."""
        if fit.structure.vague:
            return fit
        candidates = np.flatnonzero(fit.structure.free[LENGTH])
        visibility = _visibility(fit)[candidates]
        unseen = candidates[np.argsort(visibility)][: int(np.sum(visibility < _UNSEEN))]
        if len(unseen) == len(candidates) or fit.data.spare < 15 * (len(candidates) - len(unseen)):
            return fit
        for count in sorted({len(unseen), len(unseen) // 2, min(len(unseen), 1)} - {0})[::-1]:
            trial = _settle(fit.data, fit, fit.structure.without(unseen[:count]))
            if trial.misfit > fit.misfit + 5 * count + len(fit.data.y) / 10:
                continue
            trial = self._descend(trial, 10)
            if trial.evidence() + count > fit.evidence():
                return self._prune(trial)
        return fit

    def _revive(self, fit: Fit, whole: Structure) -> Fit:
        """Give inert inputs another chance: a sharper fit can show an effect that was hidden."""
        inert = whole.free[LENGTH] & ~fit.structure.free[LENGTH]
        if not inert.any():
            return fit
        vector, error = fit.vector.copy(), np.sqrt(np.mean(fit.leave_one_out()[0] ** 2))
        # At this length, all of them together would add about as much as the present error.
        length = np.sqrt(fit.variance * inert.sum()) / max(error, 1e-6 * np.sqrt(fit.variance))
        table(vector)[LENGTH, inert] = np.log(3 * length)
        trial = _condition(fit.data, fit.structure.with_free((LENGTH,), inert), vector)
        if trial.curvature[0][np.isin(trial.structure.positions, np.flatnonzero(inert))].max() < 3:
            return fit
        return ranked([fit, self._prune(self._descend(trial, 15))])[0]

    def _descend(self, fit: Fit, steps: int) -> Fit:
        tolerance = 1e-3 if fit.structure.vague else 0.05 + len(fit.data.y) / 1000
        return descend(fit, steps, tolerance, self.check_stop)

    def _sprint(self, fit: Fit) -> Fit:
        """Descend only while the gains are large, which is enough to rank rivals."""
        return descend(fit, 25, 0.05 + len(fit.data.y) / 100, self.check_stop)

    def _order(self, data: Data) -> Ints:
        """The runs in random order, after enough to pin down the trend."""
        order = self.rng.permutation(len(data.y))
        if data.trend.shape[1] > 1:
            pivots = qr(data.trend.T, mode="r", pivoting=True)[1][: data.trend.shape[1]]
            order = np.concatenate([pivots, order[~np.isin(order, pivots)]])
        return order


def _visibility(fit: Fit) -> Floats:
    """The information (d,) that the runs hold on each input's log length."""
    information = np.zeros(len(fit.vector))
    information[fit.structure.positions] = np.diag(fit.curvature[1] - fit.structure.prior_precision)
    return table(information)[LENGTH]


def _reshaped(structure: Structure, shape: Shape) -> Structure:
    family, radial, power = shape
    free = structure.free.copy()
    free[OFFSET] &= not radial
    return replace(structure, family=family, radial=radial, power=power, free=free)


def _centre(structure: Structure, vector: Floats) -> Floats:
    """`vector` with the lengths at their prior's centre."""
    centre = vector.copy()
    table(centre)[LENGTH] = table(structure.prior_mean)[LENGTH]
    return centre


def _settle(data: Data, fit: Fit, structure: Structure | None = None) -> Fit:
    """Carry a fit's hyperparameters over to other runs or another structure."""
    return _condition(data, structure or fit.structure, fit.vector)


def _condition(data: Data, structure: Structure, vector: Floats) -> Fit:
    """`condition`, with more jitter in the rare case that rounding defeats the usual amount."""
    for margin in (1.0, 1e1, 1e2, 1e4, 1e6):
        fit = condition(replace(data, margin=margin * data.margin), structure, vector)
        if fit is not None:
            return fit
    raise DataError("The runs' correlation matrix cannot be factorised. Give a larger nugget.")
