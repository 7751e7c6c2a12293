"""Chooses knots among the cells, and the weights that interpolate a signal from them.

Both come from the pivoted Cholesky factor of a reference covariance: the signal's own, averaged
over some draws, plus the scatter of an emulator's mean between the draws.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.triangular import pivoted_root
from bayes_emul.calibration.model.discrepancy import DiscrepancyProcess
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.experiment import Site, places_of
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.signal import DISCREPANCY, ROW_NOISE, SIMULATOR, Signal, SignalLaw
from bayes_emul.calibration.model.unknowns import Values, batches, count_of, take, thinned

CANDIDATES = 1200
_CHUNK_CELLS, _FIRST_BLOCK = 2500, 64
_DISCREPANCY_DRAWS, _EMULATOR_SETTINGS = 8, 2000
"""The covariance is averaged over so many draws, or for an emulator so many settings in all."""
_MEAN_WEIGHT = 30.0
"""Errors in the mean move the likelihood at first order, and those in a covariance at second."""
_SHORTER = {0.5: 1e-3, 0.25: 1e-4, 0.1: 1e-5, 0.03: 1e-6}
"""Factors of the discrepancy's lengths, with weights, so that later knots add detail."""


class Interpolation(NamedTuple):
    """`knots` (R,) in rising order, and `weights` (R, m).

    An emulator's mean and white noise are interpolated as changes from `mean` and `white` (1, m).
    """

    knots: Ints
    weights: Floats
    mean: Floats | None
    white: Floats | None

    def spread(self, mean: Floats, white: Floats | None) -> tuple[Floats, Floats | None]:
        """An emulator's mean and white noise (B, m), from those at the knots."""
        assert self.mean is not None
        mean = self.mean + (mean - self.mean[:, self.knots]) @ self.weights
        if white is None or self.white is None:
            return mean, None
        return mean, np.maximum(
            self.white + (white - self.white[:, self.knots]) @ self.weights, 0.0
        )


def sites_at(sites: Sequence[Site], cells: Ints) -> list[Site]:
    """The sites, cut down to some of their `cells`, which are numbered end to end and rise."""
    pairs = zip(sites, places_of(sites), strict=True)
    own = [(site, cells[(cells >= at.start) & (cells < at.stop)] - at.start) for site, at in pairs]
    return [Site(site.experiment, site.cells.take(kept)) for site, kept in own if len(kept)]


def shortened(likelihood: Likelihood, draws: Values, factor: float) -> Values:
    """The draws, with each discrepancy's learned lengths multiplied by `factor`."""
    lengths = (each.discrepancy_length for each in likelihood.experiments)
    return draws | {
        each.name: draws[each.name] * factor for each in lengths if each and not each.fixed
    }


class Reference:
    """The interpolations of every rank up to `most`, for the exact `likelihood` near `draws`."""

    def __init__(self, likelihood: Likelihood, draws: Values) -> None:
        every, draws = (
            draws,
            thinned(draws, _DISCREPANCY_DRAWS + 4 * len(likelihood.experiments[0].laws)),
        )
        self.likelihood, self.draws, size = likelihood, draws, likelihood.size
        self.processes = {
            e.name: DiscrepancyProcess(e, plain=True)
            for e in likelihood.experiments
            if e.discrepancy
        }
        self.chunks = np.array_split(np.arange(size), 1 + size // _CHUNK_CELLS)
        self.mean: Floats | None = None
        self.white: Floats | None = None
        self._whites: Floats | None = None
        self.snapshots = np.empty((0, size))
        if likelihood.experiments[0].emulator:
            self._take_snapshots()
        # The noise is cheap, and classes that are fitted to a few draws fail at the others.
        self.noise = likelihood.measured(
            every if self._whites is None else draws, self._whites
        ).noise
        candidates = _spread_out(likelihood)
        fall = 1.0 if self.noise.fall is None else self.noise.fall
        self.sds = np.sqrt(np.median(self.noise.variance / (fall * (2 - fall)), axis=0))
        among = self._covariance(candidates, [candidates])
        among /= np.outer(self.sds[candidates], self.sds[candidates])
        root, pivots = pivoted_root(among, 1e-7 / size)
        if len(pivots) == 0:  # the signal is all but certain, and any knot serves
            root, pivots = np.ones((1, 1)), np.zeros(1, dtype=np.int64)
        self.pivots, self.lower = (
            candidates[pivots],
            root[pivots] * self.sds[candidates[pivots], None],
        )
        self.most, self._root = len(pivots), np.empty((0, size))

    def interpolation(self, rank: int) -> Interpolation:
        """From the first `rank` pivots."""
        while rank > len(self._root):
            self._extend_root()
        pivots = self.pivots[:rank]
        weights = solve_triangular(
            self.lower[:rank, :rank], self._root[:rank], lower=True, trans="T"
        )
        weights[:, pivots] = np.eye(rank)
        order = np.argsort(pivots)
        return Interpolation(pivots[order], weights[order], self.mean, self.white)

    def _extend_root(self) -> None:
        """By a fixed block of pivots, so that no rank's weights depend on which came before."""
        done = len(self._root)
        block = slice(done, min(max(2 * done, _FIRST_BLOCK), self.most))
        pivots = self.pivots[block]
        across = self._covariance(np.sort(pivots), self.chunks)[np.argsort(np.argsort(pivots))]
        across -= self.lower[block, :done] @ self._root
        rows = solve_triangular(self.lower[block, block], across, lower=True)
        self._root = np.vstack([self._root, rows])

    def _signal(self, cells: Ints) -> Signal:
        return Signal(sites_at(self.likelihood.sites, cells), self.processes)

    def _take_snapshots(self) -> None:
        """The emulator's exact law at one draw, and how it roughly changes between the draws."""
        parts = []
        for signal in map(self._signal, self.chunks):
            assert isinstance(signal.response, EmulatorResponse)
            laws = [signal.response(take(self.draws, slice(1)))]
            laws += [signal.response.rough(each) for each in batches(self.draws, 20 * signal.size)]
            own = [0 * law.mean if law.white is None else law.white for law in laws]
            parts.append([np.vstack([law.mean for law in laws]), np.vstack(own)])
        means, whites = map(np.hstack, zip(*parts, strict=True))
        self.mean, changes = means[:1], [means[2:] - means[1]]
        if whites.any():
            self.white, self._whites = whites[:1], whites[1:]
            changes.append((whites[2:] - whites[1]) / np.sqrt(whites.mean(axis=0) + 1e-300))
        self.snapshots = np.vstack(changes) * np.sqrt(_MEAN_WEIGHT / count_of(self.draws))

    def _covariance(self, rows: Ints, chunks: list[Ints]) -> Floats:
        """The reference covariance between some cells and the chunks' cells."""
        likelihood, draws, here = self.likelihood, self.draws, self._signal(rows)
        settings = sum(len(site.cells.design) for site in likelihood.sites)
        emulated = int(np.clip(_EMULATOR_SETTINGS // settings, 1, _DISCREPANCY_DRAWS))
        spaced = np.linspace(0, count_of(draws) - 1, _DISCREPANCY_DRAWS).astype(np.int64)
        singles = [take(draws, spaced[k : k + 1]) for k in range(len(spaced))]
        terms: list[tuple[Values, tuple[str, ...], float]]
        terms = [(each, (DISCREPANCY,), 1 / len(singles)) for each in singles]
        terms += [
            (shortened(likelihood, singles[0], f), (DISCREPANCY,), w) for f, w in _SHORTER.items()
        ]
        terms = terms if self.processes else []
        if self.mean is not None:
            terms += [(each, (SIMULATOR, ROW_NOISE), 1 / emulated) for each in singles[:emulated]]
        total = self.snapshots[:, rows].T @ self.snapshots[:, np.concatenate(chunks)]
        laws, start = (
            [(SignalLaw(here, values), parts, weight) for values, parts, weight in terms],
            0,
        )
        for there in map(self._signal, chunks):
            for law, parts, weight in laws:
                covariance = law.covariance(parts, SignalLaw(there, law.values))[0]
                total[:, start : start + there.size] += weight * np.nan_to_num(covariance)
            start += there.size
        return total


def _spread_out(likelihood: Likelihood) -> Ints:
    """Up to `CANDIDATES` cells, each the farthest from those before it, in rising order."""
    if likelihood.size <= CANDIDATES:
        return np.arange(likelihood.size)
    chosen = []
    for (model, cells), place in zip(likelihood.sites, likelihood.places, strict=True):
        # A curve varies more along its coordinate than from one setting to the next.
        along = 10 * _unit(cells.outputs.positions[cells.output])
        rows = cells.row[:, None] * model.has_row_noise
        points = np.hstack(
            [_unit(cells.design[cells.setting]), along, 100.0 * cells.group[:, None], rows]
        )
        count = max(CANDIDATES * len(cells) // likelihood.size, min(len(cells), 50))
        chosen.append(place.start + farthest_first(points[:, np.ptp(points, axis=0) > 0], count))
    return np.sort(np.concatenate(chosen))


def farthest_first(points: Floats, count: int) -> Ints:
    """Up to `count` distinct rows of `points`, each the farthest from those before it."""
    columns, nearest, chosen = np.ascontiguousarray(points.T), np.full(len(points), np.inf), [0]
    while len(chosen) < count:
        np.minimum(nearest, sum((own - own[chosen[-1]]) ** 2 for own in columns), out=nearest)
        if nearest[farthest := int(np.argmax(nearest))] == 0:
            break
        chosen.append(farthest)
    return np.array(chosen)


def _unit(table: Floats) -> Floats:
    return table / np.maximum(np.ptp(table, axis=0), 1e-300)
