"""The search for a kernel: many rough fits to a few hundred runs, then the best to all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb, log

import numpy as np
from scipy.linalg import qr

from bayes_emul._numerics.arrays import Bools, Floats, Ints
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
from bayes_emul.emulators.methods.gaussian_process.likelihood import (
    Data,
    Fit,
    condition,
    condition_surely,
)
from bayes_emul.emulators.methods.gaussian_process.ranking import contenders, ranked

Shape = tuple[str, bool, float]
"""A kernel's family, whether it is radial, and its power."""

_WARP = (WARP_ALONG, WARP_ACROSS)
_EXTENSIONS = ((OFFSET,), (*_WARP, OFFSET), (*_WARP, OFFSET, TILT))
_FIRST_VALUES = np.array([0.0, 0.0, 0.15, -1.0, 0.0, 0.0])
"""Where a newly freed hyperparameter starts. A warp starts off the identity, which is a saddle."""
_STRONG_WARPS = ((-1.2, 0.0), (1.2, 0.0), (0.0, 1.0), (-0.45, 0.9), (0.45, 0.9))
"""Warps to try outright: a logarithm at either end, and stretches of three inner places."""
_SMOOTH = ("squared_exponential", "cauchy")

_RACE_RUNS, _RACE_RUNS_PER_INPUT, POLISH_RUNS = 200, 10, 1000
"""A step costs the cube of the runs, so rivals race on a few and only the winner sees more."""
_COSTLY = 1e7
"""Past this many runs squared times inputs, the race has two kernels and one extension."""
_MOST_EXTENDED, _MOST_OFFSETS = 12, 200
"""The inputs that may have a warp and an envelope, or an offset. This bounds the Hessian."""
_RUNS_TO_EXTEND = 3
"""With fewer runs than this for each input, warps and an envelope can fit anything."""
_STEPS, _ROUGH_STEPS = 40, 25
"""Caps on the Newton steps of a descent, which nearly always stops sooner."""

_MANY_INPUTS, _KEPT_INPUTS = 12, (1, 3, 6, 12, 24)
_SELECTION_CHARGE = 0.7
"""Keeping k of d inputs costs this share of log C(d, k), since the pick itself can fit noise."""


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
        order, count = shuffled(data.trend, self.rng), len(data.y)
        least = max(
            min(_RACE_RUNS_PER_INPUT * len(self.curved), POLISH_RUNS), 4 * data.trend.shape[1]
        )
        fits: list[Fit] = []
        for size in sorted({min(count, max(n, least)) for n in (_RACE_RUNS, POLISH_RUNS, count)}):
            some = data.subset(np.sort(order[:size]))
            if not fits:
                fits = self._race(some, replace(structure, z=some.z), vector)
                continue
            start = condition_surely(some, replace(fits[0].structure, z=some.z), fits[0].vector)
            # A step costs the cube of the runs, and moves less the more of them came before.
            fits = [self._descend(start, int(_STEPS * min((POLISH_RUNS / size) ** 3 / 2, 1)))]
        return fits

    def _race(self, data: Data, structure: Structure, vector: Floats) -> list[Fit]:
        """Fit each kernel, then extensions of the best, and finish the leading few."""
        whole = self._first_fit(data, _reshaped(structure, self.shapes[0]), vector)
        first = self._select_inputs(whole)
        plain, active = [first], len(first.kernel.active)
        costly = len(data.y) ** 2 * active > _COSTLY
        for shape in self.shapes[2:3] if costly else self.shapes[1:]:
            rival = _reshaped(first.structure, shape)
            plain.append(self._descend(condition_surely(data, rival, first.vector)))
        fits = ranked(plain)
        if self.flexible and (costly or len(data.y) < _RUNS_TO_EXTEND * active):
            fits.append(self._extended(fits[0], (OFFSET,)))
        elif self.flexible:
            fits += self._extensions(fits)
        finalists = contenders(fits)[0][: 1 if costly else None]
        return ranked([self._descend(fit) for fit in finalists])

    def _first_fit(self, data: Data, structure: Structure, vector: Floats) -> Fit:
        """Descend from the prior's centre, and from the best of many cheaply screened starts."""
        centre = _centre(structure, vector)
        fits, size = [condition_surely(data, structure, centre)], len(self.curved)
        shifts = [np.full(size, shift) for shift in (-1.0, -2.0, -3.0)]
        shifts += list(self.rng.normal(-0.5, 1.0, (2 * self.starts, size)))
        for shift in shifts if self.starts > 1 else []:
            start = centre.copy()
            table(start)[LENGTH] += shift
            fits.append(condition_surely(data, structure, start))
            fits[1:] = sorted(fits[1:], key=lambda fit: fit.cost)[: self.starts - 1]
        return min((self._descend(fit) for fit in fits), key=lambda fit: fit.cost)

    def _select_inputs(self, fit: Fit) -> Fit:
        """Among many inputs, try keeping only a few: a length for each can fit pure noise."""
        active = np.flatnonzero(fit.structure.free[LENGTH])
        if len(active) < _MANY_INPUTS or fit.structure.vague:
            return fit
        order, vector = active[np.argsort(fit.kernel.lengths[active])], fit.vector.copy()
        if fit.data.nugget is None:
            vector[-1] = -2.0  # What the other inputs explained is now noise.
        fits = [fit]
        for kept in (count for count in _KEPT_INPUTS if count <= len(active) / 2):
            fewer = fit.structure.without(order[kept:])
            fits.append(self._descend(condition_surely(fit.data, fewer, _centre(fewer, vector))))
        ways = [comb(len(active), int(fit.structure.free[LENGTH].sum())) for fit in fits]
        charges = _SELECTION_CHARGE * np.array([log(count) for count in ways])
        return fits[int(np.argmax([fit.evidence() for fit in fits] - charges))]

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
                fits.append(
                    self._descend_roughly(condition_surely(best.data, structure, best.vector))
                )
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
        return condition_surely(fit.data, replace(structure, free=free), vector)

    def _descend(self, fit: Fit, steps: int = _STEPS) -> Fit:
        tolerance = 1e-3 if fit.structure.vague else 0.05 + len(fit.data.y) / 1000
        return descend(fit, steps, tolerance, self.check_stop)

    def _descend_roughly(self, fit: Fit) -> Fit:
        """Descend only while the gains are large, which is enough to rank rivals."""
        return descend(fit, _ROUGH_STEPS, 0.05 + len(fit.data.y) / 100, self.check_stop)


def shuffled(trend: Floats, rng: np.random.Generator) -> Ints:
    """Put the runs in random order, after enough to pin down the columns `trend` (n, q)."""
    order = rng.permutation(len(trend))
    if trend.shape[1] > 1:
        pivots = qr(trend.T, mode="r", pivoting=True)[1][: trend.shape[1]]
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
