"""Saving and loading, and what goes wrong with files."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
import xarray as xr
from small_fits import METHODS, NEW, SAMPLES, answers, line, make_emulator, make_posterior

import bayes_emul as be
from bayes_emul.io.storage import fits as saving
from bayes_emul.io.storage import pointwise
from bayes_emul.io.storage.netcdf import read_netcdf, write_netcdf
from bayes_emul.io.storage.schema import Record

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


@pytest.fixture(scope="module")
def fits():
    emulators = {name: make_emulator(method) for name, method in METHODS.items()}
    return emulators | {"posterior": make_posterior(emulators["gaussian_process"])}


@pytest.fixture(scope="module")
def folder(fits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    for name, fit in fits.items():
        fit.save(folder / f"{name}.nc")
    return folder


@pytest.fixture
def saved(folder, tmp_path):
    return shutil.copyfile(folder / "polynomial_chaos.nc", tmp_path / "fit.nc")


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=os.path.dirname(__file__), capture_output=True, text=True)


def test_a_new_process_predicts_identically(fits, folder):
    code = (
        "import json, sys, bayes_emul as be, small_fits\n"
        "print(json.dumps([small_fits.answers(be.load(path)) for path in sys.argv[1:]]))"
    )
    done = python(code, *(folder / f"{name}.nc" for name in fits))
    assert json.loads(done.stdout) == [answers(fit) for fit in fits.values()], done.stderr


@pytest.mark.parametrize("name", METHODS)
def test_a_loaded_emulator_gives_the_same_draws_and_indices(fits, folder, name):
    fit, loaded = fits[name], be.load(folder / f"{name}.nc")
    np.testing.assert_array_equal(loaded.predict(NEW).sample(5, 1), fit.predict(NEW).sample(5, 1))
    assert loaded.sobol().equals(fit.sobol())
    assert repr(loaded) == repr(fit)


def test_a_function_is_asked_for_only_when_it_is_needed(fits, folder, tmp_path):
    be.load(folder / "posterior.nc").save(tmp_path / "again.nc")
    loaded, new = be.load(tmp_path / "again.nc"), {"x": [0.5]}
    assert repr(loaded) == repr(fits["posterior"])
    with pytest.raises(be.DataError, match=r"'line'.*simulator=\{'exact': function\}"):
        loaded.predict(new, experiment="exact")
    for simulator in (line, {"exact": line}):
        whole = be.load(tmp_path / "again.nc", simulator=simulator)
        expected = fits["posterior"].predict(new, experiment="exact")
        assert whole.predict(new, experiment="exact").mean == expected.mean
    with pytest.raises(be.DataError, match="'exact': line"):
        be.load(tmp_path / "again.nc", simulator={"other": line})


def test_another_function_is_refused(folder):
    def steeper(x, slope):
        return 1.01 * slope * x

    for simulator in (steeper, {"exact": steeper}):
        with pytest.raises(be.DataError, match="'exact' is not the one"):
            be.load(folder / "posterior.nc", simulator=simulator)


def test_a_loaded_posterior_has_its_groups_without_its_function(fits, folder):
    loaded = be.load(folder / "posterior.nc")
    assert isinstance(loaded.calibration, be.Calibration)
    for name, group in fits["posterior"].idata_groups.items():
        assert loaded.idata_groups[name].equals(group), name


@pytest.mark.parametrize("change", [{"release": "0.0.1"}, {"tunings": (Record("newer", {}),)}])
def test_another_release_s_sampler_state_is_discarded(fits, folder, saved, change):
    record = read_netcdf(folder / "posterior.nc")
    record.fields["resume"].fields |= change
    write_netcdf(saved, record, {})
    loaded = be.load(saved)
    assert loaded.resume is None
    assert loaded.summary().equals(fits["posterior"].summary())


def test_a_loaded_posterior_extends_like_the_original(fits, folder):
    loaded = be.load(folder / "posterior.nc", simulator=line)
    assert loaded.extend(10).summary().equals(fits["posterior"].extend(10).summary())


@pytest.mark.parametrize(("name", "variable"), [("posterior", "slope"), ("stack", "noise_sd")])
def test_arviz_opens_the_file(fits, folder, name, variable):
    import arviz as az

    opened = az.from_netcdf(folder / f"{name}.nc")
    assert variable in az.summary(opened).index
    np.testing.assert_array_equal(opened.posterior[variable], fits[name].idata.posterior[variable])


def test_odd_names_survive(tmp_path):
    rng = np.random.default_rng(0)
    x = {name: rng.uniform(size=12) for name in ("m/s", "µ [Å] 温度", "=a.b", "run", ".")}
    y = {"kg/m³": x["m/s"] + x["run"], "/": x["=a.b"]}
    for outputs in (y, {"kg/m³": y["kg/m³"]}):
        emulator = be.emulate(x, outputs, method=be.PolynomialChaos(degree=1))
        emulator.save(tmp_path / "odd.nc")
        loaded = be.load(tmp_path / "odd.nc")
        assert (loaded.inputs.names, loaded.outputs.names) == (tuple(x), tuple(outputs))


@pytest.mark.parametrize("kept", [0.0, 0.001, 0.5, 0.999])
def test_a_truncated_file(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(be.DataError, match=r"fit\.nc is truncated"):
        be.load(saved)


def change_a_number(file):
    file["fit/latents_0/members_0/coefficients"][1] += 1e-9


def change_a_field(file):
    file["fit"].attrs["fields"] = file["fit"].attrs["fields"].replace('"seed": 1', '"seed": 2')


def remove_a_group(file):
    del file["fit/latents_0/members_0/basis"]


@pytest.mark.parametrize("change", [change_a_number, change_a_field, remove_a_group])
def test_a_changed_file(saved, change):
    with h5py.File(saved, "r+") as file:
        change(file)
    with pytest.raises(be.DataError, match="damaged"):
        be.load(saved)


def test_a_changed_file_of_version_1(tmp_path):
    path = shutil.copyfile(SAMPLES / "version1" / "stack.nc", tmp_path / "fit.nc")
    with h5py.File(path, "r+") as file:
        file["arrays"][40] ^= 1
    with pytest.raises(be.DataError, match="damaged"):
        be.load(path)


def test_foreign_files(tmp_path):
    (tmp_path / "runs.csv").write_text("x,y\n1,2\n")
    xr.Dataset({"a": ("n", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    for name in ("runs.csv", "other.nc"):
        with pytest.raises(be.DataError, match="not a fit saved by bayes_emul"):
            be.load(tmp_path / name)


def test_a_newer_file(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["bayes_emul_format"] = 99
    with pytest.raises(be.DataError, match=r"format 99.*Upgrade"):
        be.load(saved)


def test_only_declared_classes_are_saved(fits, saved):
    class Mine(be.PolynomialChaos):
        pass

    with pytest.raises(TypeError, match="Mine cannot be saved"):
        replace(fits["polynomial_chaos"], method=Mine()).save(saved)


@pytest.mark.parametrize("more", [{"method": Record("fractions:Fraction", {})}, {"gravity": 9.8}])
def test_what_a_later_release_added_is_not_passed_over(saved, more):
    record = read_netcdf(saved)
    record.fields |= more
    write_netcdf(saved, record, {})
    with pytest.raises(be.DataError, match=r"unknown here\. Upgrade"):
        be.load(saved)


def test_a_missing_field_is_not_filled_with_a_default(saved):
    record = read_netcdf(saved)
    del record.fields["latents"][0].fields["spread"]
    write_netcdf(saved, record, {})
    with pytest.raises(be.DataError, match="damaged"):
        be.load(saved)


@pytest.mark.parametrize(("limit", "draws"), [(20_000, 250), (5_000, 63), (1_000, None)])
def test_draws_by_runs_are_bounded(fits, saved, monkeypatch, limit, draws):
    monkeypatch.setattr(pointwise, "MOST_POINTWISE_VALUES", limit)
    fit = fits["polynomial_chaos"]
    fit.save(saved)
    with xr.open_datatree(saved, engine="h5netcdf") as tree:
        assert tree["posterior"].sizes["draw"] == 250
        for name in ("log_likelihood", "posterior_predictive"):
            assert (tree[name].sizes["draw"] if name in tree else None) == draws
    assert be.load(saved).idata_groups["log_likelihood"].equals(fit.idata_groups["log_likelihood"])


@pytest.fixture(scope="module")
def nearly_singular():
    x = np.random.default_rng(1).random((300, 2))
    method = be.GaussianProcess(kernel="squared_exponential", nugget=0.0)
    return be.emulate(x, np.exp(x[:, 0] * x[:, 1]), method=method, seed=1, workers=1)


def test_a_process_is_saved_without_its_factor(nearly_singular, saved):
    saving.save(nearly_singular, saved, {})
    assert saved.stat().st_size < 0.2 * 8 * 300**2
    x = np.random.default_rng(2).random((50, 2))
    np.testing.assert_array_equal(be.load(saved).predict(x).sd, nearly_singular.predict(x).sd)


@pytest.mark.parametrize("rounding", [2e-16, 1e-14])
def test_a_factor_is_found_again_under_other_rounding(nearly_singular, saved, rounding):
    saving.save(nearly_singular, saved, {})
    record = read_netcdf(saved)
    for member in record.fields["latents"][0].fields["members"]:
        member.fields["kernel_part"].fields["diagonal"] *= 1 - rounding
    write_netcdf(saved, record, {})
    x = np.random.default_rng(2).random((50, 2))
    found, expected = be.load(saved).predict(x), nearly_singular.predict(x)
    np.testing.assert_array_equal(found.mean, expected.mean)
    np.testing.assert_allclose(found.sd, expected.sd, rtol=0.2)


def test_a_full_disk_leaves_the_earlier_file(fits, saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*fit\.nc"):
        fits["stack"].save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@posix_only
def test_a_kill_in_the_middle_of_a_save_leaves_the_earlier_file(folder, saved):
    # The system itself kills the process when the new file reaches 10 kB.
    code = (
        "import resource, signal, sys, bayes_emul as be\n"
        "fit = be.load(sys.argv[1]); fit.save(sys.argv[2] + '.first')\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))\n"
        "fit.save(sys.argv[2])"
    )
    before = saved.read_bytes()
    assert python(code, folder / "gaussian_process.nc", saved).returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in saved.parent.glob(".*.partial")] == [10_000]
    assert saved.read_bytes() == before
