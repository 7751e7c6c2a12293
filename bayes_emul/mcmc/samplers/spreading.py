"""Shares out warm-up's batches among threads, as there are no chains yet to keep them busy."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.samplers.target import Target

MOST_PIECES = 16
_WORK_OVER_OVERHEAD = 8
_Result = TypeVar("_Result")


class SpreadTarget(Target):
    """`target`, evaluated in pieces. They are the same with any `pool`, and so is the rounding."""

    def __init__(self, target: Target, pool: Executor | None) -> None:
        self.target, self.map = target, map if pool is None else pool.map
        self.size, self.blocks = target.size, target.blocks
        self.independent_blocks = target.independent_blocks
        self.call_cost, self.point_cost = target.call_cost, target.point_cost

    @property
    def gradient_points(self) -> float:
        return self.target.gradient_points

    def log_likelihood(self, u: Floats) -> Floats:
        return np.concatenate(self._in_pieces(self.target.log_likelihood, u, 1))

    def block_log_likelihoods(self, u: Floats) -> Floats:
        return np.concatenate(self._in_pieces(self.target.block_log_likelihoods, u, 1))

    def gradient(self, u: Floats, steps: Floats) -> tuple[Floats, Floats]:
        parts = self._in_pieces(partial(self.target.gradient, steps=steps), u, self.gradient_points)
        values, slopes = zip(*parts, strict=True)
        return np.concatenate(values), np.concatenate(slopes)

    def describe_failure(self) -> str:
        return self.target.describe_failure()

    def _in_pieces(
        self, function: Callable[[Floats], _Result], u: Floats, evaluations: float
    ) -> list[_Result]:
        worthwhile = len(u) * evaluations * self.point_cost / (_WORK_OVER_OVERHEAD * self.call_cost)
        count = 2 ** int(np.log2(max(min(worthwhile, len(u), MOST_PIECES), 1)))
        return [function(u)] if count == 1 else list(self.map(function, np.array_split(u, count)))
