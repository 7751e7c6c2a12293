"""Posterior draws of each output's mean, its variance and the shares of that variance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, combinations_with_replacement
from typing import Literal

import numpy as np
from scipy import sparse

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.analysis.sensitivity.integration import (
    Functions,
    Values,
    integrate,
    latent_functions,
    member_draws,
    transformed_functions,
)
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.fitted import FittedEmulator

_MOST_VALUES = 10_000_000
_TRANSFORMED_AT_ONCE = 64


@dataclass(frozen=True)
class Decomposition:
    """Draws (count, parts, outputs), whose parts are the mean, the variance, and then its shares.

    The shares are none, or each input's first-order variance and then each one's total, or each
    pair's second-order variance.
    """

    emulator: FittedEmulator
    shares: Literal["none", "inputs", "pairs"]
    rng: np.random.Generator

    def blocks(self, columns: list[int]) -> Iterator[Floats]:
        """The draws for the outputs in `columns`, in order, a few outputs at a time."""
        outputs = self.emulator.outputs
        if outputs.reduced and not outputs.is_linear:
            for start in range(0, len(columns), _TRANSFORMED_AT_ONCE):
                yield self._of_transformed(columns[start : start + _TRANSFORMED_AT_ONCE])
        elif outputs.reduced:
            yield from self._of_components(columns)
        else:
            yield from map(self._of_separate, columns)

    @property
    def _parts(self) -> int:
        size = self.emulator.inputs.size
        return 2 + {"none": 0, "inputs": 2 * size, "pairs": size * (size - 1) // 2}[self.shares]

    def _count(self, values_per_part: int = 1) -> int:
        return int(np.clip(_MOST_VALUES // (self._parts * values_per_part), 100, 1_000))

    def _of_separate(self, column: int) -> Floats:
        outputs = self.emulator.outputs
        if outputs.constant[column]:
            draws = np.zeros((1, self._parts, 1))
            draws[:, 0] = self.emulator.y[0, column]
            return draws
        if not outputs.mapping.linear[column]:
            return self._of_transformed([column])
        draws = member_draws(
            self.emulator.surrogates[int(np.argmax(outputs.loadings[:, column]))],
            lambda _, terms, coefficients: self._exact([(terms, coefficients)])[..., 0],
            self._sampled,
            self._count(),
            self.rng,
        )
        draws[:, 0] = outputs.centre[column] + outputs.scales[column] * draws[:, 0]
        draws[:, 1:] *= outputs.scales[column] ** 2
        return draws

    def _of_transformed(self, columns: list[int]) -> Floats:
        if self.emulator.outputs.constant[columns].all():
            return np.concatenate([self._of_separate(column) for column in columns], axis=-1)
        functions = transformed_functions(self.emulator, columns, self.rng)
        return self._sampled(functions, self._count(len(columns)))

    def _of_components(self, columns: list[int]) -> Iterator[Floats]:
        """Every variance of an output is a quadratic form in that output's loadings."""
        outputs, surrogates = self.emulator.outputs, self.emulator.surrogates
        products = self._component_products(surrogates, min(self._count(len(surrogates) ** 2), 200))
        step = max(_MOST_VALUES // (len(products) * self._parts), 1)
        for start in range(0, len(columns), step):
            some = columns[start : start + step]
            loadings = outputs.loadings[:, some]
            forms = (loadings[:, None] * loadings).reshape(-1, len(some))
            draws = products.reshape(*products.shape[:2], -1) @ forms
            draws[:, 0] = outputs.centre[some] + products[:, 0, :, 0] @ loadings
            yield draws

    def _component_products(self, surrogates: tuple[Surrogate, ...], count: int) -> Floats:
        drawn = [surrogate.coefficient_draws(count, self.rng) for surrogate in surrogates]
        polynomials = [polynomial for polynomial in drawn if polynomial is not None]
        if len(polynomials) == len(surrogates):
            return self._exact(polynomials)
        functions = latent_functions(list(surrogates), self.rng)
        return self._sampled(functions, count, crossed=True)

    def _exact(self, polynomials: list[tuple[Terms, Floats]]) -> Floats:
        """(count, parts, q, q) sums of products of coefficients; the means are at [:, 0, :, 0]."""
        every_term = np.concatenate([terms for terms, _ in polynomials])
        terms, position = np.unique(every_term, axis=0, return_inverse=True)
        own = np.split(position.ravel(), np.cumsum([len(t) for t, _ in polynomials])[:-1])
        membership = self._membership(terms > 0)
        size = len(polynomials)
        sums = np.empty((len(polynomials[0][1]), self._parts, size, size))
        for a, b in combinations_with_replacement(range(size), 2):
            shared, in_a, in_b = np.intersect1d(own[a], own[b], return_indices=True)
            products = polynomials[a][1][:, in_a] * polynomials[b][1][:, in_b]
            sums[:, 1:, a, b] = sums[:, 1:, b, a] = products @ membership[shared]
        for a, (own_terms, coefficients) in enumerate(polynomials):
            sums[:, 0, a] = coefficients[:, ~own_terms.any(axis=1)].sum(axis=1, keepdims=True)
        return sums

    def _membership(self, present: np.ndarray) -> sparse.csr_array:
        """(terms, parts - 1): which variances each term adds to, given the inputs it holds."""
        order = present.sum(axis=1, keepdims=True)
        blocks = [order > 0]
        if self.shares == "inputs":
            blocks += [present & (order == 1), present]
        if self.shares == "pairs":
            first, second = np.triu_indices(present.shape[1], 1)
            paired = sparse.csc_array(present & (order == 2))
            blocks.append(paired[:, first] * paired[:, second])
        return sparse.hstack([sparse.csr_array(block, dtype=float) for block in blocks], "csr")

    def _sampled(self, functions: Functions, count: int, crossed: bool = False) -> Floats:
        hybrids = {"none": 0, "inputs": 1, "pairs": 2}[self.shares]
        statistic = partial(self._pick_and_freeze, crossed)
        sizes = {"samples": 2, "per_input": hybrids, "count": count}
        return integrate(statistic, functions, self.emulator, **sizes, rng=self.rng)

    def _pick_and_freeze(
        self, crossed: bool, functions: Values, used: Ints, a: Floats, b: Floats
    ) -> Floats:
        """Estimates from two samples and their hybrids: (paths, parts, q[, q] if `crossed`).

        With D_j the change in f(a) when input j is taken from b, and E_i the reverse, the first-
        order variance is E[f(b) D_j] (Saltelli), the total E[D_j^2] / 2 (Jansen), and a pair's
        E[E_i D_j]. All vanish with the input's effect, so small indices have small errors.
        """

        def product(u: Floats, v: Floats) -> Floats:
            total = u @ v.swapaxes(1, 2) if crossed else np.einsum("cqn,cqn->cq", u, v)
            return total / len(a)

        def changes(base: Floats, other: Floats, varied: Ints) -> tuple[Floats, list[Floats]]:
            values = functions(base, other, varied)
            found = dict(zip(varied, values[1:] - values[0], strict=True))
            unchanged = np.zeros_like(values[0])
            return values[0], [found.get(j, unchanged) for j in range(base.shape[1])]

        at_a, forward = changes(a, b, used[:0] if self.shares == "none" else used)
        at_b, reverse = changes(b, a, used if self.shares == "pairs" else used[:0])
        mean = (at_a + at_b).mean(axis=-1, keepdims=True) / 2
        apart_a, apart_b = at_a - mean, at_b - mean
        variance = (product(apart_a, apart_a) + product(apart_b, apart_b)) / 2
        parts = [np.broadcast_to(mean if crossed else mean[..., 0], variance.shape), variance]
        if self.shares == "inputs":
            parts += [product(apart_b, change) for change in forward]
            parts += [product(change, change) / 2 for change in forward]
        if self.shares == "pairs":
            parts += [
                product(reverse[i], forward[j]) for i, j in combinations(range(a.shape[1]), 2)
            ]
        return np.stack(parts, axis=1)
