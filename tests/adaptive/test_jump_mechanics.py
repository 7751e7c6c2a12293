import jump_reference as reference
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_emul.basis.pool import to_dense
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos, jumps, regression
from bayes_emul.emulators.methods.adaptive import sampler as sampler_module
from bayes_emul.mcmc.running.chain import ChainEnd
from bayes_emul.mcmc.running.execution import Execution

RUNS = reference.make_runs(60, 3, lambda a, b, c: np.exp(a * b) + np.sin(3 * c), 0.02)
SHORT = {"draws": 60, "warmup": 60, "retry": False}


@given(st.integers(0, 1000), st.sampled_from([0, 5]))
def test_the_updated_factor_equals_a_dense_one(seed, correlated):
    rng, sampler = np.random.default_rng(seed), AdaptiveChaos().sampler(RUNS)
    whitener = np.tril(rng.normal(0, 0.2, (correlated, correlated))) + np.eye(correlated)
    rows = sampler_module.make_rows(sampler.basis, RUNS.z, RUNS.y, whitener)
    state = sampler.start(rng)
    state["noise_variance"][0] = 0.01
    chain = sampler.chain(state, rows)
    regression.refactor(chain.active, chain.linear, chain.solved)
    assert jumps.jump(sampler.model, rows, chain, 1500, rng) > 10

    size = chain.active.size[0]
    terms = to_dense(chain.active.terms[:size], 3).astype(int)
    data = np.column_stack([reference.legendre_columns(RUNS.z, terms), RUNS.y])
    data[60 - correlated :] = whitener @ data[60 - correlated :]
    x, y = data[:, :-1], data[:, -1]
    lower = np.linalg.cholesky(x.T @ x + np.diag(0.01 / chain.active.variances[:size]))
    np.testing.assert_allclose(np.triu(chain.linear.upper[:size, :size]), lower.T, atol=1e-8)
    np.testing.assert_allclose(
        chain.linear.projection[:size], np.linalg.solve(lower, x.T @ y), atol=1e-8
    )


@pytest.mark.parametrize("noise", ["gaussian", "student"])
def test_draws_do_not_depend_on_chunks_or_on_the_cache(noise):
    sampler = AdaptiveChaos(noise=noise).sampler(RUNS)

    def run(counts):
        rng, first = np.random.default_rng(0), 0
        state = sampler.start(rng)
        for count in counts:
            state = ChainEnd(state, {}, first).copy().state
            record = sampler.advance(state, rng, first, count, 25)
            first += count
        return record["coefficients"][-1]

    np.testing.assert_array_equal(run([25, 15]), run([1, 12, 12, 7, 8]))


def test_polynomials_that_are_not_tabulated_give_the_same_draws(monkeypatch):
    tabulated = reference.sample(AdaptiveChaos().sampler(RUNS), 10)
    monkeypatch.setattr(sampler_module, "_TABLE_BYTES", 1)
    computed = reference.sample(AdaptiveChaos().sampler(RUNS), 10)
    np.testing.assert_allclose(computed["coefficients"], tabulated["coefficients"], atol=1e-8)


def test_terms_respect_r_s_t_and_k0_and_the_cap_is_reported():
    method = AdaptiveChaos(
        max_degree=3, max_interaction=2, max_total_degree=4, max_terms=4, **SHORT
    )
    fit = method.fit(RUNS, Execution.create(1))
    terms = fit.members[0].terms
    assert terms.max() <= 3
    assert (terms > 0).sum(axis=1).max() <= 2
    assert terms.sum(axis=1).max() <= 4
    assert fit.draws["n_terms"].max() == 4
    assert "max_terms=8" in fit.notes[0]
    assert AdaptiveChaos(**SHORT).fit(RUNS, Execution.create(1)).notes == ()


@pytest.mark.parametrize("noise", ["gaussian", "student"])
def test_an_ensemble_s_moments_quantiles_and_samples_agree(noise):
    ensemble = AdaptiveChaos(noise=noise, **SHORT).fit(RUNS, Execution.create(1)).members[0]
    z = reference.make_runs(5, 3, lambda *x: x[0], 0, seed=1).z
    law, rng = ensemble.mixture(z, True), np.random.default_rng(0)
    np.testing.assert_allclose(law.mean, ensemble.mean(z))
    np.testing.assert_allclose(law.variance, ensemble.variance(z) + ensemble.nugget)
    np.testing.assert_allclose(np.diag(ensemble.covariance(z)), ensemble.variance(z))
    below = ensemble.sample(z, 20_000, rng, True)[:, None] < law.quantiles([0.05, 0.95])
    np.testing.assert_allclose(below.mean(axis=0).T, [[0.05, 0.95]] * 5, atol=0.015)


def test_student_residuals_set_outliers_aside():
    runs = reference.make_runs(60, 2, np.multiply, 0.01)
    runs.y[:3] += 2.0
    z = reference.make_runs(200, 2, np.multiply, 0, seed=1).z
    errors = {
        noise: AdaptiveChaos(noise=noise, **SHORT).fit(runs, Execution.create(1)).mean(z)
        - z.prod(1) / 3
        for noise in ("gaussian", "student")
    }
    assert np.abs(errors["student"]).mean() < 0.01 < np.abs(errors["gaussian"]).mean()


@pytest.mark.parametrize(
    "settings",
    [{"prior": "Flat"}, {"noise": "t"}, {"max_degree": 0}, {"max_terms": 10**6}, {"nugget": -1}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(DataError):
        AdaptiveChaos(**settings)


def test_stray_high_degrees_do_not_decide_an_extrapolation():
    runs = reference.make_runs(300, 2, np.add, 0.1)
    fit = AdaptiveChaos().fit(runs, Execution.create(1))
    z = runs.inputs.standardise(np.array([[1.0, 0.0], [1.6, 0.0]]))
    assert fit.members[0].terms.max() > 8
    assert fit.mean(z)[1] == pytest.approx(1.6, abs=0.1)
    assert fit.variance(z)[0] < fit.variance(z)[1] < 0.5
