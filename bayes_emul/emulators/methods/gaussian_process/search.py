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
_STRONG_WARPS = ((-1.2, 0.0), (1.2, 0.0), (0.0, 1.0), (-0.45, 0.9), (0.45, 0.9))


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
        """Return the best few fits to all the runs, best first. `vector` holds the fixed values."""
        order, count = self._order(data), len(data.y)
        least = max(min(10 * len(self.curved), _POLISH_RUNS), 4 * data.trend.shape[1])
        sizes = sorted({min(count, max(size, least)) for size in (_RACE_RUNS, _POLISH_RUNS, count)})
        fits = self._race(data.subset(np.sort(order[: sizes[0]])), structure, vector)
        for size in sizes[1:]:
            more = data.subset(np.sort(order[:size]))
            # A step costs the cube of the runs, and moves less the more of them came before.
            steps = int(min(20 * (_POLISH_RUNS / size) ** 3, 40))
            fits = [self._descend(_condition(more, fits[0].structure, fits[0].vector), steps)]
        return fits

    def _race(self, data: Data, structure: Structure, vector: Floats) -> list[Fit]:
        """Fit each kernel, then extensions of the best, and finish the leading few."""
        whole = self._first_fit(data, _reshaped(structure, self.shapes[0]), vector)
        first = self._select_inputs(whole)
        plain, active = [first], len(first.kernel.active)
        costly = len(data.y) ** 2 * active > _COSTLY
        for shape in self.shapes[2:3] if costly else self.shapes[1:]:
            rival = _reshaped(first.structure, shape)
            starts = (_condition(data, rival, v) for v in (first.vector, _centre(rival, vector)))
            plain.append(self._descend(min(starts, key=lambda fit: fit.cost), 20))
        fits = ranked(plain)
        # With under three runs per input, warps and an envelope can fit anything.
        if self.flexible and (costly or len(data.y) < 3 * active):
            fits.append(self._extended(fits[0], (OFFSET,)))
        elif self.flexible:
            fits += self._extensions(fits)
        if self.flexible and first is not whole:
            # Many small additive effects look like noise to a plain kernel.
            fits.append(self._extended(whole, (OFFSET,)))
        finalists = contenders(fits)[0][: 1 if costly else None]
        return ranked([self._descend(fit, 40) for fit in finalists])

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

    def _select_inputs(self, fit: Fit) -> Fit:
        """Among many inputs, try keeping only a few: a length for each can fit pure noise."""
        active = np.flatnonzero(fit.structure.free[LENGTH])
        if len(active) < _MANY_INPUTS or fit.structure.vague:
            return fit
        order, vector = active[np.argsort(fit.kernel.lengths[active])], fit.vector.copy()
        if fit.data.nugget is None:
            vector[-1] = -2.0  # What the other inputs explained is now noise.
        fits = [fit]
        for kept in (count for count in (1, 3, 6, 12, 24) if count <= len(active) / 2):
            fewer = fit.structure.without(order[kept:])
            fits.append(self._descend(_condition(fit.data, fewer, _centre(fewer, vector)), 20))
        # Picking the best few of many inputs is itself a way to fit noise, so it is charged for.
        ways = [comb(len(active), int(fit.structure.free[LENGTH].sum())) for fit in fits]
        scores = [fit.evidence() - 0.7 * log(count) for fit, count in zip(fits, ways, strict=True)]
        return fits[int(np.argmax(scores))]

    def _extensions(self, plain: list[Fit]) -> list[Fit]:
        """Fit each extension of the leading kernel, then the best one with every other kernel."""
        leader = next((fit for fit in plain if not fit.structure.radial), plain[0])
        extensions = _EXTENSIONS[1:] if leader.structure.radial else _EXTENSIONS
        fits = [self._extended(leader, kinds) for kinds in extensions]
        fits.append(self._extended(fits[-1], (ARCH,)))
        # A smooth kernel suffers most from a sharp feature, so it shows best which warp removes it.
        smooth = next((fit for fit in plain if fit.structure.family in _SMOOTH), plain[0])
        warped = _screen_warps(self._free(smooth, _WARP))
        if warped is not None:
            for kind in (OFFSET, TILT, ARCH):
                warped = self._extended(warped, (kind,))
                fits.append(warped)
        best = ranked(fits)[0]
        for shape in self.shapes:
            structure = _reshaped(best.structure, shape)
            own = shape == (best.structure.family, best.structure.radial, best.structure.power)
            if structure.free[LENGTH + 1 :].any() and not own:
                fits.append(self._descend_roughly(_condition(best.data, structure, best.vector)))
        return fits

    def _extended(self, fit: Fit, kinds: tuple[int, ...]) -> Fit:
        return self._descend_roughly(self._free(fit, kinds))

    def _free(self, fit: Fit, kinds: tuple[int, ...]) -> Fit:
        """Free more kinds of hyperparameter, for the inputs with the shortest lengths."""
        structure, inputs = fit.structure, np.zeros(len(self.curved), dtype=bool)
        most = _MOST_OFFSETS if kinds == (OFFSET,) else _MOST_EXTENDED
        inputs[np.argsort(fit.kernel.lengths)[:most]] = True
        inputs &= structure.free[LENGTH]
        free, vector = structure.free.copy(), fit.vector.copy()
        for kind in kinds:
            free[kind] = inputs & (not structure.radial if kind == OFFSET else self.curved)
            table(vector)[kind] = _FIRST_VALUES[kind]
        if WARP_ALONG in kinds:
            skewed = free[WARP_ALONG] & np.not_equal(structure.leanings, 0)
            table(vector)[:OFFSET, skewed] = table(structure.prior_mean)[:OFFSET, skewed]
        return _condition(fit.data, replace(structure, free=free), vector)

    def _descend(self, fit: Fit, steps: int) -> Fit:
        tolerance = 1e-3 if fit.structure.vague else 0.05 + len(fit.data.y) / 1000
        return descend(fit, steps, tolerance, self.check_stop)

    def _descend_roughly(self, fit: Fit) -> Fit:
        """Descend only while the gains are large, which is enough to rank rivals."""
        return descend(fit, 25, 0.05 + len(fit.data.y) / 100, self.check_stop)

    def _order(self, data: Data) -> Ints:
        """Put the runs in random order, after enough to pin down the trend."""
        order = self.rng.permutation(len(data.y))
        if data.trend.shape[1] > 1:
            pivots = qr(data.trend.T, mode="r", pivoting=True)[1][: data.trend.shape[1]]
            order = np.concatenate([pivots, order[~np.isin(order, pivots)]])
        return order


def _screen_warps(fit: Fit) -> Fit | None:
    """Return the fit with each input's best strong warp, or None if none helps.

    The identity is often a local mode, from which descent never finds a sharp feature.
    """
    best = fit
    for j in np.flatnonzero(fit.structure.free[WARP_ALONG]):
        base = best.vector
        for warp in _STRONG_WARPS:
            vector = base.copy()
            table(vector)[_WARP, j] = warp
            trial = condition(fit.data, fit.structure, vector)
            best = trial if trial is not None and trial.cost < best.cost else best
    return None if best is fit else best


def _reshaped(structure: Structure, shape: Shape) -> Structure:
    family, radial, power = shape
    free = structure.free.copy()
    free[OFFSET] &= not radial
    return replace(structure, family=family, radial=radial, power=power, free=free)


def _centre(structure: Structure, vector: Floats) -> Floats:
    """Return `vector` with the lengths at their prior's centre."""
    centre = vector.copy()
    table(centre)[LENGTH] = table(structure.prior_mean)[LENGTH]
    return centre


def _condition(data: Data, structure: Structure, vector: Floats) -> Fit:
    """Condition on the runs, with more jitter in the rare case that rounding defeats the usual."""
    for margin in (1.0, 1e1, 1e2, 1e4, 1e6):
        fit = condition(replace(data, margin=margin * data.margin), structure, vector)
        if fit is not None:
            return fit
    raise DataError("The runs' correlation matrix cannot be factorised. Give a larger nugget.")
