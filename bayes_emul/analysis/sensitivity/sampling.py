"""Quasi-random standardised points under the inputs' laws, free or given some of the inputs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws.joint import held_mask

_WIDENING = 0.5
"""What is added to the normal scores' sd, shared between the unbounded inputs. The weights then
cost at most a sixth of the points."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Two independent sets of points, `a` and `b`, and for each point an order of the inputs.

    Only the inputs in `varied` are drawn, and make up `space`. The `z` of the others is 0. Every
    conditional draw starts from `seed`, so that their differences hold no needless noise.
    """

    size: int
    varied: Ints
    space: InputSpace
    unit: Floats
    seed: int

    @classmethod
    def draw(cls, inputs: InputSpace, ranked: Ints, power: int, rng: np.random.Generator) -> Sample:
        """2^power scrambled Sobol points, whose best axes go to the first of `ranked`."""
        from scipy.stats import qmc

        space = inputs.only(inputs.names[j] for j in ranked)
        unit = qmc.Sobol(3 * space.size, rng=rng).random_base2(power).clip(1e-12, 1 - 1e-12)
        # The orders take the last axes, since few statistics use them.
        points = unit[:, : 2 * space.size].reshape(len(unit), -1, 2).transpose(2, 0, 1)
        unit = np.concatenate([points, unit[None, :, 2 * space.size :]])
        return cls(
            inputs.size, inputs.positions(space.names), space, unit, int(rng.integers(2**63))
        )

    @property
    def a(self) -> Floats:
        """The first set of points, (points, inputs)."""
        return self._z(self._first)

    @property
    def b(self) -> Floats:
        """The second set of points, (points, inputs)."""
        return self._z(self._second)

    def into_tails(self) -> tuple[Floats, Floats]:
        """Both sets as one (points, inputs), spread wider where the laws allow, and their weights.

        A plain sample stops short of the tails, where a steep output has much of its variance.
        """
        unbounded = np.array([np.isinf(law.support).any() for law in self.space.laws])
        unit, sd = np.vstack([*self.unit[:2]]), 1 + _WIDENING / max(unbounded.sum(), 1)
        scores = ndtri(unit[:, unbounded])
        unit[:, unbounded] = ndtr(sd * scores)
        weights = np.exp((1 - sd**2) / 2 * np.sum(scores**2, axis=1))
        return self._z(self.space.from_unit(unit)), weights / weights.sum()

    @cached_property
    def order(self) -> Ints:
        """(points, varied) random permutations of the positions in `varied`."""
        return np.argsort(self.unit[2], axis=1)

    def starting_with(self, k: int) -> Ints:
        """Like `order`, with position `k` first for every point."""
        return np.tile(np.roll(np.arange(self.space.size), -k), (self.unit.shape[1], 1))

    def given(self, order: Ints, kept: Ints) -> Floats:
        """(kept, points, inputs): `a` in so many inputs of `order`, and the rest drawn anew."""
        return self._z(self._redrawn(self._first, self._second, order, kept))

    def at(self, k: int, values: Floats) -> Floats:
        """(values, points, inputs) drawn given each value, in the user's units, of `varied[k]`."""
        repeated = replace(self, unit=np.tile(self.unit, (1, len(values), 1)))
        x = np.tile(self._first, (len(values), 1))
        x[:, k] = np.repeat(values, len(self._first))
        others = np.tile(self._second, (len(values), 1))
        drawn = repeated._redrawn(x, others, repeated.starting_with(k), np.ones(1, np.int64))
        return self._z(drawn).reshape(len(values), -1, self.size)

    @cached_property
    def _first(self) -> Floats:
        return self.space.from_unit(self.unit[0])

    @cached_property
    def _second(self) -> Floats:
        return self.space.from_unit(self.unit[1])

    def _redrawn(self, x: Floats, others: Floats, order: Ints, kept: Ints) -> Floats:
        held, places = held_mask(order, kept), np.argsort(order, axis=1)
        drawn, rng = np.where(held, x, others), np.random.default_rng(self.seed)
        for names, joint in self.space.dependent.items():
            own = self.space.positions(names)
            counts = held[..., own].sum(axis=-1)
            needed, scores = np.unique(counts), ndtri(self.unit[1][:, own])
            draws = joint.redrawn(x[:, own], np.argsort(places[:, own]), needed, scores, rng)
            drawn[..., own] = draws[np.searchsorted(needed, counts), np.arange(len(x))]
        return drawn

    def _z(self, x: Floats) -> Floats:
        z = np.zeros((*x.shape[:-1], self.size))
        for k, j in enumerate(self.varied):
            z[..., j] = self.space.standardise_column(k, x[..., k])
        return z
