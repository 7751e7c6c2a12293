import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayes_emul.basis import pool as pools
from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import Categorical

LAWS = {"a": (0, 1), "b": Categorical(list("wxyz")), "c": stats.binom(2, 0.5), "d": (0, 1)}


def listed(r, s, t):
    """A pool, its terms by brute force, random factors, and each term's weight."""
    basis = Basis.of_inputs(InputSpace.from_laws(LAWS), r)
    terms = np.array(list(itertools.product(*(range(top + 1) for top in basis.top))))
    orders = (terms > 0).sum(axis=1)
    terms = terms[(orders > 0) & (orders <= s) & (basis.degrees(terms).sum(axis=1) <= t)]
    pool = pools.make_pool(basis, s, t)
    factors = np.random.default_rng(r + s + t).uniform(0.3, 1.2, pool.degrees.shape)
    factors[:, 0] = 1
    return pool, terms, factors, factors[np.arange(4), terms].prod(axis=1)


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 12))
def test_sums_and_their_derivatives_match_the_listed_pool(r, s, t):
    pool, terms, factors, weights = listed(r, s, t)
    totals = pools.empty_totals(pool)
    assert pools.pool_size(pool) == len(terms)
    assert pools.fill_totals(pool, factors, totals) == pytest.approx(weights.sum())
    before, partners = np.zeros((pool.order, pool.degree + 1)), np.zeros(factors.shape[1])
    before[0, 0] = 1
    for j in range(4):
        pools.fill_partners(pool, before, totals, j, partners)
        for p in range(1, pool.top[j] + 1):
            assert partners[p] * factors[j, p] == pytest.approx(weights[terms[:, j] == p].sum())
        pools.absorb_input(pool, factors, j, before)


def test_draws_follow_the_weights():
    pool, terms, factors, weights = listed(3, 3, 4)
    totals, rng = pools.empty_totals(pool), np.random.default_rng(0)
    pools.fill_totals(pool, factors, totals)
    codes = np.zeros((20_000, pool.order), dtype=np.int64)
    for term in codes:
        pools.draw_term(pool, factors, totals, rng, term)
    counts = (pools.to_dense(codes, 4)[:, None] == terms).all(axis=2).sum(axis=0)
    assert counts.sum() == len(codes)
    assert stats.chisquare(counts, len(codes) * weights / weights.sum()).pvalue > 1e-3


def test_a_vast_pool_is_counted_without_being_listed():
    basis = Basis.of_inputs(InputSpace.from_laws({f"x{j}": (0, 1) for j in range(200)}), 10)
    assert pools.pool_size(pools.make_pool(basis, 10, 10)) == pytest.approx(math.comb(210, 10) - 1)
