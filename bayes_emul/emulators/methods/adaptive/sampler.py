"""The reversible-jump sampler, in the form that the chain driver runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.basis.polynomials import Basis, evaluate_points
from bayes_emul.basis.pool import CODE_BASE, empty_totals
from bayes_emul.emulators.members.surrogate import LEAST_NUGGET
from bayes_emul.emulators.methods.adaptive.hints import HINTS, find_hints
from bayes_emul.emulators.methods.adaptive.jumps import Chain, Model
from bayes_emul.emulators.methods.adaptive.model import with_noise_floor
from bayes_emul.emulators.methods.adaptive.odds import Odds, refresh_odds
from bayes_emul.emulators.methods.adaptive.proposals import Proposals
from bayes_emul.emulators.methods.adaptive.regression import reload
from bayes_emul.emulators.methods.adaptive.scales import OWN_FEATURES, SHARED_FEATURES, Scales
from bayes_emul.emulators.methods.adaptive.state import (
    Active,
    Cache,
    Linear,
    Rows,
    empty_cache,
    empty_linear,
)
from bayes_emul.emulators.methods.adaptive.sweep import Draws, run_sweeps
from bayes_emul.mcmc.running.chain import Record, State

_STEPS = np.array([1, 2, -1, 3, 4])
_STEP_CHANCES = np.array([0.6, 0.25, 0.05, 0.05, 0.05])
_TABLE_BYTES = 2e8
_CACHE_SLOTS = 8192
_ADAPT_EVERY = 10
_FIRST_FLOOR, _ANNEALED_SHARE = 1e-3, 0.8
"""The floor on the noise variance starts here, and is gone after this share of the warm-up."""
_LEAST_MOVES = 60
_MOVES_PER_TERM = 3
_SEARCH_MOVES, _SEARCH_WORK = 400, 200_000
"""While the basis set is small, jumps are cheap, and warm-up needs many to find the big terms."""
_FULL_EFFORT_RUNS = 20_000
"""Beyond this, few terms are uncertain and each new proposal is dear, so rounds get shorter."""


def make_rows(basis: Basis, z: Floats, y: Floats, whitener: Floats | None = None) -> Rows:
    """The data as the jumps take it, from `z` (rows, inputs)."""
    arrays, by_input = basis.arrays, np.array(z.T, dtype=float, order="C")
    depth = int(np.clip(_TABLE_BYTES / max(by_input.nbytes, 1), 3, basis.top.max(initial=1) + 1))
    values = np.zeros((len(by_input), depth, len(y)))
    for j, column in enumerate(by_input):
        evaluate_points(arrays, j, column, values[j])
    lower = np.zeros((0, 0)) if whitener is None else np.array(whitener, order="C")
    return Rows(arrays, by_input, values, np.array(y, dtype=float), lower, np.ones(len(y)))


@dataclass(frozen=True, eq=False)
class JumpSampler:
    """Samples the terms and every variance. A sweep is `rounds` rounds of jumps and updates."""

    model: Model
    basis: Basis
    z: Floats
    y: Floats
    max_terms: int
    noise_variance: float
    rounds: int = 1
    root_precisions: Floats | float = 1.0

    @cached_property
    def rows(self) -> Rows:
        """The runs, with their polynomials."""
        rows = make_rows(self.basis, self.z, self.y)
        return rows._replace(root_precisions=self.root_precisions * rows.root_precisions)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "rows"}

    def start(self, rng: np.random.Generator) -> State:
        """The constant alone, from which every chain finds its own way."""
        model, capacity, inputs = self.model, self.max_terms + 1, len(self.model.pool.top)
        return {
            "size": np.ones(1, dtype=np.int64),
            "terms": np.zeros((capacity, model.pool.order), dtype=np.int64),
            "variances": np.full(capacity, model.constant_variance),
            "noise_variance": np.array([self.noise_variance]),
            "root_weights": self.root_precisions * np.ones(len(self.y)),
            "rate": np.array([model.odds.mean_terms]),
            "log_eta": np.full(inputs, model.odds.eta_centre),
            "logit_rho": np.full(inputs, model.odds.rho_centre),
            "slopes": model.scales.means.copy(),
            "hints": np.zeros((HINTS, model.pool.order), dtype=np.int64),
            "moves": np.array([_LEAST_MOVES]),
            "residuals": self.root_precisions * np.array(self.y, dtype=float),
        }

    def advance(
        self, state: State, rng: np.random.Generator, first: int, count: int, warmup: int
    ) -> Record:
        """Run `count` sweeps. Proposals adapt at fixed sweeps of the warm-up."""
        draws = self._empty_draws(count)
        done = 0
        while done < count:
            sweep, stop, model, least_moves = first + done, count, self.model, 0
            if sweep < warmup:
                stop = min(count, done + _ADAPT_EVERY - sweep % _ADAPT_EVERY)
                if sweep % _ADAPT_EVERY == 0:
                    self._adapt(state)
                model = self._annealed(state, sweep, warmup)
                least_moves = min(_SEARCH_MOVES, _SEARCH_WORK // max(len(self.y), 1))
            part = Draws._make(array[done:stop] for array in draws)
            chain, moves = self.chain(state, self.rows), max(int(state["moves"][0]), least_moves)
            run_sweeps(model, self.rows, chain, self.rounds, moves, state["residuals"], part, rng)
            done = stop
        unused = np.arange(self.max_terms + 1) >= draws.sizes[:, None]
        draws.coefficients[unused] = draws.means[unused] = 0.0
        return draws._asdict()

    def chain(self, state: State, rows: Rows) -> Chain:
        """The compiled code's view of `state`, whose scratch is rebuilt if it is missing."""
        pool, capacity = self.model.pool, self.max_terms + 1
        proposals = self._proposals(state)
        hashes = self.hashes(state["terms"])
        active = Active(
            state["size"], state["terms"], hashes, state["variances"], state["noise_variance"]
        )
        if "_cache_gram" not in state:
            linear = empty_linear(rows, capacity, state["root_weights"])
            reload(rows, active, linear)
            state.update({f"_linear_{name}": array for name, array in linear._asdict().items()})
            cache = empty_cache(capacity, _CACHE_SLOTS)
            state.update({f"_cache_{name}": array for name, array in cache._asdict().items()})
        odds = Odds(
            state["rate"],
            state["log_eta"],
            state["logit_rho"],
            factors=np.ones(pool.degrees.shape),
            totals=empty_totals(pool),
            before=np.zeros((pool.order, pool.degree + 1)),
            partners=np.zeros(pool.degrees.shape[1]),
        )
        refresh_odds(pool, self.model.odds, odds)
        features = (capacity, SHARED_FEATURES + OWN_FEATURES * pool.order)
        scales = Scales(
            state["slopes"],
            which=np.zeros(features, dtype=np.int64),
            amounts=np.zeros(features),
            design=np.zeros(np.prod(features)),
            log_variances=np.zeros(capacity),
            starts=np.zeros(len(state["slopes"]) + 1, dtype=np.int64),
            affected=np.zeros(np.prod(features), dtype=np.int64),
        )
        return Chain(
            active,
            Linear(*(state[f"_linear_{name}"] for name in Linear._fields)),
            Cache(*(state[f"_cache_{name}"] for name in Cache._fields)),
            odds,
            scales,
            proposals,
            candidate=np.zeros(pool.order, dtype=np.int64),
            solved=np.zeros(capacity),
            direction=np.zeros(capacity),
        )

    def hashes(self, terms: Ints) -> Ints:
        """`proposals.hash_term` of every row."""
        return self._keys[terms // CODE_BASE, terms % CODE_BASE].sum(axis=1)

    @cached_property
    def _keys(self) -> Ints:
        keys = np.random.default_rng(0).integers(2**56, size=self.model.pool.degrees.shape)
        keys[:, 0] = 0
        return keys

    def _proposals(self, state: State) -> Proposals:
        return Proposals(
            step_share=0.6,
            hint_share=0.02,
            steps=_STEPS,
            step_chances=_STEP_CHANCES,
            step_cumulative=np.cumsum(_STEP_CHANCES),
            hints=state["hints"],
            hint_hashes=self.hashes(state["hints"]),
            keys=self._keys,
        )

    def _adapt(self, state: State) -> None:
        """Aim the hints at the residuals, and scale the jumps to the basis set."""
        pool, size = self.model.pool, int(state["size"][0])
        state["hints"][:] = find_hints(pool, self.rows, state["residuals"])
        effort = min(1.0, np.sqrt(_FULL_EFFORT_RUNS / max(len(self.y), 1)))
        state["moves"][0] = effort * (_LEAST_MOVES + _MOVES_PER_TERM * size + len(pool.top))

    def _annealed(self, state: State, sweep: int, warmup: int) -> Model:
        """The model under a floor on the noise that sinks away in the course of the warm-up.

        A chain whose noise falls at once is stuck with the first terms that happened to help.
        """
        progress = (sweep - sweep % _ADAPT_EVERY + _ADAPT_EVERY) / (_ANNEALED_SHARE * warmup)
        floor = _FIRST_FLOOR * (LEAST_NUGGET / _FIRST_FLOOR) ** progress if progress < 1 else 0.0
        if self.model.noise_fixed:
            state["noise_variance"][0] = max(self.noise_variance, floor)
        return with_noise_floor(self.model, len(self.y), floor)

    def _empty_draws(self, count: int) -> Draws:
        capacity = self.max_terms + 1
        return Draws(
            sizes=np.zeros(count, dtype=np.int64),
            terms=np.zeros((count, capacity, self.model.pool.order), dtype=np.int64),
            coefficients=np.zeros((count, capacity)),
            means=np.zeros((count, capacity)),
            noise_variance=np.zeros(count),
            acceptance_rate=np.zeros(count),
        )
