"""A campaign: design, run, fit and choose, until the posterior settles or the budget is spent."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.unknowns import Values, count_of
from bayes_emul.calibration.results.findings import Finding
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.campaigns.choosing.batches import TooFewSettings, is_new
from bayes_emul.campaigns.feasible import representative_rows
from bayes_emul.campaigns.focus.calls import Calls
from bayes_emul.campaigns.focus.emulation import Fitter
from bayes_emul.campaigns.focus.particles import PARTICLES
from bayes_emul.campaigns.focus.plan import Plan
from bayes_emul.campaigns.focus.record import QUANTILES, Campaign
from bayes_emul.campaigns.focus.wave import Wave
from bayes_emul.campaigns.running.outcome import OK, Outcome
from bayes_emul.campaigns.running.runner import STATUS, Runner, open_runner
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

LEAST_BUDGET, MOST_BUDGET = 5, 1_000
START, REFINE, EXPLORE, SETTLED = "start", "refine", "explore", ""
_FEWEST_RESULTS = 4
_START_POOL = 1_024  # more than any budget
# Squared errors in sds of the measurements: what the emulator may claim, and what fresh runs may
# show of the one before. The first keeps gsKL under about 0.01.
_ACCURATE, _WELL_PREDICTED = 0.02, 0.25
_FRESH_RUNS = 3
# The share of all runs that must have looked elsewhere. It is more after a poor fit, which is often
# the wrong mode, and while failed runs may hide part of the posterior.
_EXPLORED, _MOST_EXPLORED = 0.15, 0.5
# Chains have lost a mode if this share of a wave's own points lies beyond all of their draws.
_LOST_SHARE, _ATTEMPTS = 0.1, 4

Sampler = Callable[[Statement, int], SampledPosterior]
"""Draws a posterior, with random numbers that differ from attempt to attempt."""


def run_campaign(
    describe: Callable[[Outcome | None], Calls],
    sample: Sampler,
    budget: int,
    batch: int | None,
    stochastic: bool,
    execution: Execution,
) -> tuple[SampledPosterior, Campaign]:
    """The posterior with an emulator in its simulator's place, and the account of the runs.

    `describe` gives the calls, at first provisionally and then in the light of one result.
    """
    calls = describe(None)
    with open_runner(calls.simulator, execution.checkpoint, execution) as runner:
        loop = _Loop(
            calls, runner, Plan.read(execution.checkpoint, calls.subject), budget, batch, stochastic
        )
        loop.run_wave(START)
        good = [each for each in runner.agreed() if each.status == OK]
        if not good:
            raise DataError(f"Every run of the first wave failed. {loop.failures}")
        loop.calls = describe(good[0])
        result = loop.finish(sample)
    runner.warn_of_failures(pd.RangeIndex(len(runner.outcomes)))
    return result


@dataclass(eq=False)
class _Loop:
    """`batches` has the purpose and the chosen inputs of each wave that has been run."""

    calls: Calls
    runner: Runner
    plan: Plan
    budget: int
    batch: int | None
    stochastic: bool
    wave: Wave | None = None
    batches: list[tuple[str, Floats]] = field(default_factory=list)
    surprises: list[Floats] = field(default_factory=list)
    summaries: list[tuple[float, Floats]] = field(default_factory=list)

    def finish(self, sample: Sampler) -> tuple[SampledPosterior, Campaign]:
        """Go on from the first wave."""
        fitter = Fitter(self.calls, self.stochastic, self.runner.execution.child(0))
        while True:
            with single_threaded_blas():
                self._learn(fitter)
            purpose, doubtful = self._next_purpose(), None
            spent = len(self._x) == self.budget
            planned = len(self.batches) < len(self.plan.waves) and not spent
            if self.wave and purpose == SETTLED and not planned:
                if self._explored < _MOST_EXPLORED:
                    doubtful = self.wave.perhaps_possible(self._rng(4))
                if doubtful is None:
                    # The full sample can reach regions that a few hundred points did not.
                    posterior = _sampled(sample, self.wave, self.wave.model.statement)
                    if (doubtful := self.wave.doubtful(posterior.values)) is None:
                        return posterior, self._account(self.wave, True, posterior)
                purpose = EXPLORE
            if spent or not self.run_wave(purpose, doubtful):
                break
        if self.wave is None:
            raise DataError(f"Too few runs succeeded to fit an emulator. {self.failures}")
        settled = not spent  # as every discrete setting that matters has been run
        posterior = _sampled(sample, self.wave, self.wave.final_statement(settled))
        return posterior, self._account(self.wave, settled, posterior)

    def run_wave(self, purpose: str, among: Values | None = None) -> bool:
        """Make the next wave's runs, and say whether there were any."""
        number, done = len(self.batches), len(self._x)
        if number == len(self.plan.waves):
            with single_threaded_blas():
                x = self._choose(purpose, among)
            if len(x) == 0:
                return False
            self.plan.add(purpose, x[:, self.calls.chosen])
        purpose, x = self.plan.waves[number]
        self.batches.append((purpose, x := x[: self.budget - done]))
        with stage(f"Wave {number + 1}: runs {done + 1} to {done + len(x)}"):
            self.runner.run(self.calls.rows(self.calls.completed(x)))
        return True

    @property
    def failures(self) -> str:
        return self.runner.describe_failures(pd.RangeIndex(len(self._x)))

    def _learn(self, fitter: Fitter) -> None:
        """Test the last emulator on the newest runs, then fit the next."""
        x, y, rng = self._x, self.calls.results(self.runner.agreed()), self._rng(1)
        (purpose, newest), earlier = self.batches[-1], self.wave
        fresh = slice(len(x) - len(newest), None)
        tested = earlier is not None and purpose == REFINE
        self.surprises.append(
            earlier.surprises(x[fresh], y[fresh]) if earlier and tested else np.empty(0)
        )
        if np.isfinite(y).all(axis=1).sum() < _FEWEST_RESULTS:
            unknown = np.full((len(self._parameters), len(QUANTILES)), np.nan)
            self.summaries.append((np.nan, unknown))
            return
        points = (
            earlier.points if earlier else rng.standard_normal((PARTICLES, self.calls.exact.size))
        )
        self.wave = wave = Wave.after(fitter, x, y, points, rng)
        draws = [self.calls.experiment.parameter(wave.values, name) for name in self._parameters]
        self.summaries.append((wave.error**0.5, np.quantile(draws, QUANTILES, axis=1).T))

    def _next_purpose(self) -> str:
        """It settles once the emulator proves accurate, and stays so on looking elsewhere."""
        if self.wave is None:
            return START
        fresh: list[float] = []
        for own in reversed(self.surprises):
            fresh += list(own) if len(fresh) < _FRESH_RUNS else []
        tested = len(fresh) >= _FRESH_RUNS and (
            self.stochastic or np.mean(fresh) <= _WELL_PREDICTED
        )
        if self.wave.error > _ACCURATE or not tested:
            return REFINE
        share = _MOST_EXPLORED if self.wave.excess_misfit else _EXPLORED
        return EXPLORE if self._explored < share else SETTLED

    def _choose(self, purpose: str, among: Values | None = None) -> Floats:
        """The next calls: fewer, or none, where discrete inputs leave no more that would help."""
        size, done = int(self.calls.chosen.sum()), len(self._x)
        workers = self.runner.execution.workers or 1
        count = self.batch or max(2, (size + 1) // 2, done // 10, workers)
        if not done:
            count = _first_wave(size, self.batch or workers)
        count = min(count, self.budget - done)
        if self.wave is None:
            return self._spread_calls(count)
        try:
            return self.wave.next_calls(count, purpose == EXPLORE, self._rng(2), among)
        except TooFewSettings as few:
            if few.left:
                return self.wave.next_calls(few.left, purpose == EXPLORE, self._rng(2), among)
            return self._x[:0] if purpose == EXPLORE else self._choose(EXPLORE)

    def _spread_calls(self, count: int) -> Floats:
        """The next few of one sequence that represents the prior, constraints included."""
        rng, done = self.runner.execution.child(3).rng(), len(self._x)
        values = self.calls.exact.prior_values(_START_POOL, rng)
        if count_of(values) < done + count:
            raise DataError(self.calls.exact.describe_failure())
        pool = self.calls.inputs(values, rng)
        pool = pool if self.stochastic else pool[is_new(pool, pool[:0])]
        ranks = pd.DataFrame(pool[:, self.calls.chosen]).rank().to_numpy()
        return pool[representative_rows(ranks, min(done + count, len(pool)))[done:]]

    def _account(self, wave: Wave, settled: bool, posterior: SampledPosterior) -> Campaign:
        inputs = self.calls.table(self._x)
        table = self.runner.table(inputs)
        outputs = table.iloc[:, inputs.shape[1] : -1]
        sizes = [len(x) for _, x in self.batches]
        return Campaign(
            settled=settled,
            emulator_share=wave.emulator_share(posterior.calibration),
            budget=self.budget,
            experiment=self.calls.experiment.name,
            inputs={str(name): _plain(column) for name, column in inputs.items()},
            output_names=tuple(outputs.columns),
            outputs=outputs.to_numpy(),
            statuses=_plain(table[STATUS]),
            wave_of_run=np.repeat(1 + np.arange(len(sizes)), sizes),
            purposes=tuple(purpose for purpose, _ in self.batches),
            errors=np.array([error for error, _ in self.summaries]),
            surprises=np.array(
                [own.mean() ** 0.5 if len(own) else np.nan for own in self.surprises]
            ),
            parameters=self._parameters,
            intervals=np.array([intervals for _, intervals in self.summaries]),
        )

    def _rng(self, use: int) -> np.random.Generator:
        return self.runner.execution.child(use, len(self.batches)).rng()

    @property
    def _explored(self) -> float:
        return sum(len(x) for purpose, x in self.batches if purpose == EXPLORE) / len(self._x)

    @property
    def _parameters(self) -> tuple[str, ...]:
        return self.calls.experiment.experiment.parameters

    @property
    def _x(self) -> Floats:
        parts = [self.calls.completed(x) for _, x in self.batches]
        return np.vstack([np.empty((0, self.calls.space.size)), *parts])


def _first_wave(inputs: int, batch: int) -> int:
    """Whole batches: about two runs per input, and fewer rather than more, as chosen runs pay."""
    return batch * max((2 * inputs + 2) // batch, -(-(inputs + 2) // batch))


def _sampled(sample: Sampler, wave: Wave, statement: Statement) -> SampledPosterior:
    """The wave's points have followed every mode as it appeared, and so can check the chains."""
    for attempt in range(_ATTEMPTS):
        posterior = sample(statement, attempt)
        too_few = count_of(posterior.values) < PARTICLES
        if too_few or (lost := wave.share_beyond(posterior.values)) <= _LOST_SHARE:
            return posterior
    message = (
        f"The chains missed a region that seems to hold {lost:.0%} of the posterior. Sample again "
        "from the same checkpoint folder, with another seed or more chains."
    )
    return replace(posterior, findings=(Finding("convergence", "", message), *posterior.findings))


def _plain(column: pd.Series) -> np.ndarray:
    """An array that can be saved."""
    values = column.to_numpy()
    return values.astype(str) if values.dtype.kind == "O" else values
