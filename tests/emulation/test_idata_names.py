"""An emulator's groups work in ArviZ whatever the table's size and names."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_emul as be

LINE = be.PolynomialChaos(degree=1)
NAMES = ["k/m", "y", "run", "chain", "draw", "input", "group", "noise_sd", "温度"]


def noisy_line(runs, names=("a", "b")):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((runs, len(names))), columns=list(names))
    return x, x.sum(axis=1).to_numpy() + rng.normal(0, 0.1, runs)


def loo_pit(emulator):
    import arviz as az

    (name,) = emulator.idata_groups["observed_data"]
    return az.loo_pit(emulator.idata)[name].to_numpy()


@pytest.mark.parametrize("runs", [1200, 6000])
def test_loo_pit_is_uniform_on_a_large_table(runs):
    values = loo_pit(be.emulate(*noisy_line(runs), method=LINE, seed=1))
    assert values.shape == (runs,) and stats.kstest(values, "uniform").pvalue > 0.001


@pytest.mark.parametrize("name", NAMES)
def test_an_output_may_have_any_name(name):
    x, y = noisy_line(20)
    emulator = be.emulate(x, pd.Series(y, name=name), method=LINE, units={name: "K"}, seed=1)
    assert loo_pit(emulator).shape == (20,)
    (observed,) = emulator.idata["observed_data"].data_vars.values()
    assert observed.attrs["units"] == "K" and observed.to_numpy().tolist() == y.tolist()


@pytest.mark.parametrize("coordinate", ["t/s", "y", "run", "group", "varying_output"])
def test_inputs_and_a_coordinate_may_have_any_names(coordinate, tmp_path):
    import arviz as az

    names = [name for name in [*NAMES, "run_"] if name != coordinate]
    x, y = noisy_line(30, names)
    t = np.linspace(1, 2, 5)
    units = dict.fromkeys(names, "m")
    emulator = be.emulate(x, np.outer(y, t), coordinate={coordinate: t}, method=LINE, units=units)
    emulator.save(tmp_path / "fit.nc")
    for idata in (emulator.idata, az.from_netcdf(tmp_path / "fit.nc")):
        inputs = idata["constant_data"].data_vars.values()
        np.testing.assert_array_equal(np.column_stack(list(inputs)), x)
        ((name, observed),) = idata["observed_data"].data_vars.items()
        np.testing.assert_array_equal(observed[observed.dims[1]], t)
        assert "units" not in observed.attrs and name in idata["log_likelihood"].data_vars
