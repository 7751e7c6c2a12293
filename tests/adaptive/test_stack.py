import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_emul as be
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.protocol import StackSettings
from bayes_emul.emulators.methods.stack import blending

X = np.random.default_rng(0).uniform(size=(60, 2))
ROWS = np.arange(400)


def test_independent_errors_are_blended_and_a_poor_member_is_dropped():
    rng = np.random.default_rng(0)
    sds = np.array([[1.0], [1.0], [20.0]]) * np.ones(400)
    weights = blending.choose_weights(rng.normal(0, sds), ROWS, rng)
    np.testing.assert_allclose(weights, [0.5, 0.5, 0], atol=0.1)
    assert weights[2] == 0


@given(st.floats(0.6, 6), st.integers(0, 100))
def test_the_spread_restores_coverage(understatement, seed):
    errors = np.random.default_rng(seed).normal(0, understatement, (1, 400))
    spread = blending.choose_spread(blending.blend(np.ones(1), errors, np.ones((1, 400))), ROWS)
    assert 0.88 <= np.mean(np.abs(errors) < 1.645 * spread) <= 0.955


@dataclass(frozen=True)
class Watched:
    seen: list = field(default_factory=list)

    def fit(self, runs, execution):
        self.seen.append(np.bincount(runs.groups, minlength=20))
        return be.PolynomialChaos(degree=1).fit(runs, execution)


def test_folds_hold_out_whole_groups_once_each():
    watched = Watched()
    method = be.Stack([watched], folds=4)
    be.emulate(X, np.sin(3 * X[:, 0]), groups=np.arange(60) // 3, method=method, seed=1, workers=1)
    *folds, final = watched.seen
    assert set(np.ravel(folds)) == {0, 3}
    assert (np.sum(np.array(folds) == 0, axis=0) == 1).all()
    assert (final == 3).all()


def test_the_default_is_a_stack_that_reports_its_weights_and_terms():
    emulator = be.emulate(X, np.abs(X[:, 0] - 0.5) + X[:, 1], seed=1)
    assert emulator.method == be.Stack()
    assert emulator.weights().to_numpy().sum() == pytest.approx(1)
    assert {"noise_sd", "n_terms"} <= set(emulator.idata_groups["posterior"])


def test_a_member_that_earns_no_weight_is_not_kept():
    method = be.Stack([be.PolynomialChaos(degree=1), be.PolynomialChaos(degree=6)])
    emulator = be.emulate(X, np.exp(X.sum(axis=1)), method=method, seed=1)
    assert [member.terms.max() for member in emulator.surrogates[0].members] == [6]


def test_a_process_that_must_be_exact_is_left_out_of_a_large_table():
    method = be.Stack([be.PolynomialChaos(degree=1), be.GaussianProcess(nugget=0, exact_runs=50)])
    emulator = be.emulate(X, np.exp(X.sum(axis=1)), method=method, seed=1)
    assert list(emulator.weights()) == ["PolynomialChaos"]


@pytest.mark.parametrize("members", [[], [be.AdaptiveChaos], be.AdaptiveChaos(), ["gp"]])
def test_what_is_no_list_of_methods_is_refused(members):
    with pytest.raises(DataError, match="list of 1 to 8 methods"):
        be.Stack(members)


@pytest.mark.parametrize("method", [be.AdaptiveChaos(), be.Stack()], ids=["chaos", "stack"])
def test_intervals_hold_between_the_levels_of_a_grid_and_stay_narrow_on_them(method):
    def simulator(x):
        return np.sin(3 * x[:, 0]) + np.exp(x[:, 1]) + x[:, 2] ** 3

    grid = np.array(list(itertools.product([0.0, 0.5, 1.0], repeat=3)))
    new = np.random.default_rng(0).uniform(size=(200, 3))
    emulator = be.emulate(grid, simulator(grid), method=method, seed=1)
    between = emulator.predict(new)
    lower, upper = between.interval(0.9)
    assert np.mean((lower < simulator(new)) & (simulator(new) < upper)) > 0.85
    assert emulator.predict(grid).sd.max() < 0.01 * between.sd.mean()


def test_an_exact_member_spares_the_rest():
    watched = Watched()
    emulator = be.emulate(X, X.prod(axis=1), method=be.Stack([be.AdaptiveChaos(), watched]), seed=1)
    assert watched.seen == []
    assert list(emulator.weights()) == ["AdaptiveChaos"]


@dataclass(frozen=True)
class Thrifty(Watched):
    fold: Watched = field(default_factory=Watched)
    unweighted: Watched = field(default_factory=Watched)

    def stack_settings(self):
        return StackSettings(self.fold, self, self.unweighted)


def test_any_method_can_offer_cheaper_settings_for_folds_and_for_no_weight():
    thrifty = Thrifty()
    method = be.Stack([thrifty, be.PolynomialChaos(degree=4)], folds=3)
    be.emulate(X, np.exp(X.sum(axis=1)), method=method, transform=None, seed=1, workers=1)
    assert [len(each.seen) for each in (thrifty.fold, thrifty.unweighted, thrifty)] == [2, 1, 0]


def test_terms_are_counted_for_every_output_whatever_the_weight_of_the_chaos():
    y = np.column_stack([X.prod(axis=1), np.exp(-30 * ((X - 0.4) ** 2).sum(axis=1))])
    emulator = be.emulate(X, y, transform=None, seed=1)
    assert emulator.weights()["AdaptiveChaos"].tolist() == [1, 0]
    assert emulator.idata_groups["posterior"]["n_terms"].shape == (4, 250, 2)
    np.testing.assert_allclose(emulator.term_counts().sum(), [1, 1])


def test_a_member_that_earns_no_weight_on_an_ample_fold_sees_no_other():
    rng, watched = np.random.default_rng(0), Watched()
    x = rng.uniform(-1, 1, (1000, 2))
    y = x[:, 0] + x[:, 1] ** 2 + 0.3 * rng.standard_normal(1000)
    method = be.Stack([watched, be.PolynomialChaos(degree=2)])
    be.emulate(x, y, method=method, transform=None, seed=1, workers=1)
    assert len(watched.seen) == 1
