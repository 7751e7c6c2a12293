"""Posterior draws of each output's mean, its variance and the shares of that variance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.analysis.sensitivity.estimators import (
    Estimate,
    Shares,
    along_orders,
    by_conditioning,
    pick_and_freeze,
    weighted_moments,
)
from bayes_emul.analysis.sensitivity.integration import (
    Functions,
    integrate,
    latent_functions,
    member_draws,
    transformed_functions,
)
from bayes_emul.analysis.sensitivity.reach import within_reach
from bayes_emul.basis.polynomials import merge_terms
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.fitted import FittedEmulator

_MOST_VALUES = 10_000_000
_TRANSFORMED_AT_ONCE = 64


@dataclass(frozen=True)
class Decomposition:
    """Draws (count, parts, outputs), whose parts are the mean, the variance, and then its shares.

    The shares are none, or each input's first-order variance and then each one's total, or each
    pair's second-order variance, or each input's Shapley value.
    """

    emulator: FittedEmulator
    shares: Shares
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
        pairs = size * (size - 1) // 2
        return 2 + {"none": 0, "inputs": 2 * size, "pairs": pairs, "shapley": size}[self.shares]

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

        def exact(_: Member, terms: Terms, coefficients: Floats) -> Floats:
            return self._exact([(terms, coefficients)])[..., 0]

        draws = member_draws(
            self.emulator.surrogates[int(np.argmax(outputs.loadings[:, column]))],
            None if self.emulator.inputs.joints else exact,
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
        if len(polynomials) == len(surrogates) and not self.emulator.inputs.joints:
            return self._exact(polynomials)
        functions = latent_functions(list(surrogates), self.rng)
        return self._sampled(functions, count, crossed=True)

    def _exact(self, polynomials: list[tuple[Terms, Floats]]) -> Floats:
        """(count, parts, q, q) sums of products of coefficients; the means are at [:, 0, :, 0]."""
        terms, own = merge_terms([own_terms for own_terms, _ in polynomials])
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
        if self.shares == "shapley":  # A term is shared equally between its inputs.
            blocks.append(present / np.maximum(order, 1))
        if self.shares == "pairs":
            first, second = np.triu_indices(present.shape[1], 1)
            paired = sparse.csc_array(present & (order == 2))
            blocks.append(paired[:, first] * paired[:, second])
        return sparse.hstack([sparse.csr_array(block, dtype=float) for block in blocks], "csr")

    def _sampled(self, functions: Functions, count: int, crossed: bool = False) -> Floats:
        estimator = {"none": weighted_moments, "shapley": along_orders}.get(
            self.shares, pick_and_freeze
        )
        per_input = {"none": 0, "pairs": 2}.get(self.shares, 1)
        if self.shares == "inputs" and self.emulator.inputs.dependent:
            estimator, per_input = by_conditioning, 3
        statistic = partial(estimator, Estimate(self.shares, crossed))
        hybrids = estimator in (pick_and_freeze, weighted_moments)
        return integrate(
            statistic,
            within_reach(functions, self.emulator),
            self.emulator,
            count,
            self.rng,
            per_input=per_input,
            hybrids=hybrids,
        )
