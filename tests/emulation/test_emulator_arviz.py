import numpy as np
import pytest
from emulation_helpers import METHODS, QUICK_CHAOS, QUICK_GP, noisy_surface
from scipy import signal, stats

import bayes_emul as be
from bayes_emul.mcmc.running import diagnostics

X, Y = noisy_surface(60)
GROUPS = {"posterior", "posterior_predictive", "log_likelihood", "observed_data"}


@pytest.fixture(scope="module")
def az():
    import arviz
    import matplotlib.pyplot as plt

    yield arviz
    plt.close("all")


@pytest.fixture(scope="module")
def fits():
    settings = {"seed": 1, "units": {"y": "ps"}}
    methods = METHODS | {"line": be.PolynomialChaos(degree=1)}
    return {name: be.emulate(X, Y, method=method, **settings) for name, method in methods.items()}


def elpd(loo):
    return loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo


@pytest.mark.parametrize("memory", [0.0, 0.95, -0.6])
@pytest.mark.parametrize("length", [31, 400])
@pytest.mark.parametrize("kind", ["smooth", "shifted", "counts"])
def test_diagnostics_agree_with_arviz(az, memory, length, kind):
    draws = signal.lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, length)))
    draws = {"smooth": draws, "shifted": draws + np.arange(4)[:, None], "counts": draws.round()}[
        kind
    ]
    assert diagnostics.rhat(draws) == pytest.approx(float(az.rhat(draws)), rel=1e-6)
    assert diagnostics.ess_bulk(draws) == pytest.approx(
        float(az.ess(draws, method="bulk")), rel=1e-6
    )
    tail = float(az.ess(draws, method="tail", prob=(0.05, 0.95)))
    assert diagnostics.ess_tail(draws) == pytest.approx(tail, rel=1e-6)


def test_a_sampled_fit_has_every_group_in_the_users_units(fits):
    emulator = fits["adaptive"]
    assert set(emulator.idata_groups) >= GROUPS | {"prior", "sample_stats"}
    noise_sd = emulator.idata.posterior["noise_sd"]
    assert noise_sd.dims == ("chain", "draw")
    assert noise_sd.attrs["units"] == "ps"
    assert float(noise_sd.mean()) == pytest.approx(0.1, rel=0.3)
    np.testing.assert_array_equal(emulator.idata.observed_data["y"], Y)
    replicas = emulator.idata.posterior_predictive["y"].mean(["chain", "draw"])
    np.testing.assert_allclose(replicas, emulator.predict(X).mean, atol=5 * 0.11 / np.sqrt(240))


@pytest.mark.parametrize("name", ["adaptive", "gp", "regression", "stack"])
def test_loo_agrees_with_scores_on_new_runs(az, fits, name):
    assert set(fits[name].idata_groups) >= GROUPS
    assert "noise_sd" in az.summary(fits[name].idata).index
    x, y = noisy_surface(2_000, seed=9)
    fresh = fits[name].predict_coded(x.to_numpy()).log_density(y)
    tolerance = 4 * fresh.std() / np.sqrt(60)
    assert elpd(az.loo(fits[name].idata)) / 60 == pytest.approx(fresh.mean(), abs=tolerance)


def test_compare_puts_a_poor_model_last(az, fits):
    table = az.compare({name: fits[name].idata for name in ("line", "adaptive", "gp", "stack")})
    assert table.index[-1] == "line"


def test_the_likelihood_is_a_density_in_the_users_units():
    method = be.AdaptiveChaos(draws=20, warmup=20, max_terms=20)
    logged = be.emulate(X, np.exp(Y), method=method, transform="log", seed=1).idata
    plain = be.emulate(X, np.log(np.exp(Y)), method=method, seed=1).idata
    np.testing.assert_allclose(logged.log_likelihood["y"], plain.log_likelihood["y"] - Y.to_numpy())
    peak = stats.norm.logpdf(0, scale=plain.posterior["noise_sd"])
    gap = peak - plain.log_likelihood["y"].max("run").to_numpy()
    assert gap.min() >= 0
    assert np.median(gap) < 0.01


def test_plots_run_unchanged(az, fits):
    idata = fits["adaptive"].idata
    for plot in (az.plot_trace, az.plot_rank, az.plot_pair, az.plot_ppc_dist):
        assert plot(idata) is not None


@pytest.mark.parametrize("method", [QUICK_CHAOS, QUICK_GP])
def test_curves_groups_and_awkward_names(az, method):
    x, times = X.rename(columns={"a": "run", "b": "m/s"}), np.linspace(1, 2, 5)
    curves = np.sin(np.outer(Y, times))
    settings = {"method": method, "seed": 1, "groups": np.arange(60) // 3}
    idata = be.emulate(x, curves, coordinate={"time": times}, components=2, **settings).idata
    np.testing.assert_array_equal(idata.posterior_predictive["time"], times)
    assert idata.log_likelihood["y"].sizes["group"] == 20
    assert np.isfinite(elpd(az.loo(idata)))
    separate = be.emulate(x, {"u": Y, "v": Y**2}, **settings).idata
    assert "noise_sd[v]" in az.summary(separate).index
