"""The parameters that some waves of history matching have not ruled out."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.emulator_inputs import EmulatorInputs
from bayes_emul.calibration.model.experiment import Site
from bayes_emul.calibration.model.unknowns import Values, count_of, take
from bayes_emul.campaigns.choosing.batches import MOST_PROPOSED, TooFewSettings, is_new
from bayes_emul.campaigns.feasible import representative_rows
from bayes_emul.campaigns.matching.implausibility import MatchWave
from bayes_emul.campaigns.matching.subsets import find_subset, more_points
from bayes_emul.data.checks import check_whole
from bayes_emul.data.columns import shortened
from bayes_emul.data.errors import ModelWarning, warn
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.limits import MAX_RUNS
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

Seed = int | np.random.Generator | None

_POOL = 2_000
_BINDING = 0.9  # of the largest implausibility at the nearest miss: the outputs that hold it there


@dataclass(frozen=True, eq=False, repr=False)
class MatchedSet:
    """What the waves have not ruled out, as normal scores under the first wave's laws.

    Attributes:
        waves: From the first to this one.
        fractions: The share of the whole space that each wave left.
        points: Even draws from what is left.
        seen, scores: Points from the whole space down to the set, and their implausibility.
    """

    waves: tuple[MatchWave, ...]
    fractions: tuple[float, ...]
    points: Floats
    seen: Floats
    scores: Floats
    seed: int

    @property
    def fraction(self) -> float:
        """The share of the whole space that is left: a probability under the parameters' laws."""
        return self.fractions[-1]

    @property
    def cutoff(self) -> float:
        """The implausibility above which parameters are ruled out."""
        return self.waves[-1].cutoff

    @cached_property
    def parameters(self) -> InputSpace:
        """The parameters' names and laws."""
        first = self.waves[0]
        assert first.experiment.emulator is not None
        times = {
            n: s for n, s in first.experiment.emulator.inputs.times.items() if n in first.model.laws
        }
        return replace(InputSpace.from_laws(first.model.laws), times=times)

    def implausibility(self, x: Any) -> Floats:
        """For a table of parameters, the largest of the waves up to one that rules it out."""
        return _implausibility(self.waves, self._values(x))

    def by_output(self, x: Any) -> pd.DataFrame:
        """This wave's implausibility of each measurement: a row per point, a column for each."""
        return pd.DataFrame(
            self.waves[-1].by_cell(self._values(x)), columns=self.waves[-1].labels()
        )

    def sample(self, count: int = 1_000, seed: Seed = None) -> pd.DataFrame:
        """Parameters drawn evenly from what is left; no rows if nothing is."""
        check_whole("count", count, 1, MAX_RUNS)
        return self.parameters.decode(self.coded(self._draws(count, self._rng(seed))))

    def propose(self, count: int, seed: Seed = None) -> pd.DataFrame:
        """Inputs for the next wave's runs: spread over what is left, at the field's settings."""
        check_whole("count", count, 1, MOST_PROPOSED)
        rng, experiment = self._rng(seed), self.waves[-1].experiment
        inputs = EmulatorInputs(Site(experiment, experiment.cells))
        points = self._draws(max(min(len(self.points), _POOL), 4 * count), rng)
        if len(points) == 0:
            return inputs.space.decode(inputs.held[:0])
        values, rows = self.waves[0].model.values(points), np.arange(len(points))
        pool = np.tile(inputs.held, (len(points) // len(inputs.held) + 1, 1))[rows]
        for name, recode in inputs.recodings.items():
            pool[:, inputs.space.names.index(name)] = recode(values[name])
        assert experiment.emulator is not None
        pool = pool if experiment.emulator.stochastic else pool[is_new(pool, experiment.emulator.x)]
        if len(pool) < count:
            raise TooFewSettings(len(pool), count)
        ranks = pd.DataFrame(pool).rank().to_numpy()
        return inputs.space.decode(pool[representative_rows(ranks, count)])

    @cached_property
    def conflicts(self) -> tuple[str, ...]:
        """If nothing is left, the measurements that keep the nearest miss from fitting."""
        if self.fraction > 0 or not np.isfinite(self.scores.min()):
            return ()
        values = self.waves[0].model.values(self.seen[[self.scores.argmin()]])
        found: dict[str, None] = {}
        for wave in self.waves:
            shares = wave.by_cell(values)[0] / wave.allowance / wave.cutoff
            binding = shares >= _BINDING * self.scores.min() / self.cutoff
            found |= dict.fromkeys(np.array(wave.labels())[binding].tolist())
        return tuple(found)

    def summary(self) -> pd.DataFrame:
        """A row per parameter: the lowest, the median and the highest value that is left."""
        table = self.parameters.decode(np.sort(self.coded(self.points), axis=0))
        rows = [0, len(table) // 2, len(table) - 1] if len(table) else [0, 1, 2]
        return (
            table.reindex(rows).set_axis(["lowest", "median", "highest"]).T.rename_axis("parameter")
        )

    def describe(self) -> str:
        """The result, in a sentence or two."""
        lead = f"After wave {len(self.waves)}, with a cutoff of {self.cutoff:g},"
        if self.fraction > 0:
            share = (
                f"{100 * self.fraction:.3g}%" if self.fraction >= 1e-4 else f"{self.fraction:.2g}"
            )
            return f"{lead} {share} of the space is not ruled out."
        if not self.conflicts:
            return f"{lead} nothing is left: no parameters meet the constraints and give a result."
        return (
            f"{lead} nothing is left. The least implausibility is {self.scores.min():.3g}, where "
            f"these cannot be met{' together' * (len(self.conflicts) > 1)}: "
            f"{shortened(list(self.conflicts), 12)}. Check those measurements, the ranges and "
            "discrepancy_sd."
        )

    def coded(self, points: Floats) -> Floats:
        """The parameters (points, parameters) at normal scores, with categories as codes."""
        values = self.waves[0].model.values(points)
        return np.column_stack([values[name] for name in self.parameters.names])

    def _values(self, x: Any) -> Values:
        coded = self.parameters.encode(x, "the parameters")
        return dict(zip(self.parameters.names, coded.T, strict=True))

    def _draws(self, count: int, rng: np.random.Generator) -> Floats:
        if self.fraction == 0:
            warn(self.describe(), ModelWarning)
            return self.points
        return more_points(
            partial(_implausibility_at_points, self.waves), self.cutoff, self.points, count, rng
        )

    def _rng(self, seed: Seed) -> np.random.Generator:
        return Execution.create(self.seed if seed is None else seed).child(1).rng()


def match_wave(wave: MatchWave, previous: MatchedSet | None, execution: Execution) -> MatchedSet:
    """What `wave` leaves of the `previous` set, or of the whole space."""
    waves = (*previous.waves, wave) if previous else (wave,)
    with single_threaded_blas():
        found = find_subset(
            partial(_implausibility_at_points, waves),
            waves[0].model.size,
            wave.cutoff,
            execution.rng(),
        )
    earlier = previous.fractions if previous else ()
    fractions = (*earlier, min((found.share, *earlier)))
    seed = execution.recorded_seed
    return MatchedSet(waves, fractions, found.points, found.seen, found.scores, seed)


def _implausibility_at_points(waves: tuple[MatchWave, ...], points: Floats) -> Floats:
    return _implausibility(waves, waves[0].model.values(points))


def _implausibility(waves: tuple[MatchWave, ...], values: Values) -> Floats:
    """A wave's emulator is asked only where the earlier ones leave room, since it knows no more.

    It is inf where a constraint fails, or where runs would.
    """
    worst = np.zeros(count_of(values))
    for wave in waves:
        rows = np.flatnonzero(worst <= 1)
        some = take(values, rows)
        possible = wave.model.meets_constraints(some) if len(rows) else rows > 0
        if possible.any():
            possible &= wave.model.likelihoods[0].possible(some)
        worst[rows[~possible]] = np.inf
        if possible.any():
            own = wave.overall(take(some, possible)) / wave.cutoff
            worst[rows[possible]] = np.maximum(worst[rows[possible]], own)
    return worst * waves[-1].cutoff
