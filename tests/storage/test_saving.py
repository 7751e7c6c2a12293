"""Saving and loading, and what goes wrong with files."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from make_samples import METHODS, NEW, answers, line, make_emulator, make_posterior

import bayes_emul as be
from bayes_emul.io.storage.codec import Decoder, encode
from bayes_emul.io.storage.netcdf import write_netcdf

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
        "import json, sys, bayes_emul as be, make_samples\n"
        "print(json.dumps([make_samples.answers(be.load(path)) for path in sys.argv[1:]]))"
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


def test_a_loaded_posterior_extends_like_the_original(fits, folder):
    loaded = be.load(folder / "posterior.nc", simulator=line)
    assert loaded.extend(10).summary().equals(fits["posterior"].extend(10).summary())


@pytest.mark.interop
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


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.tuples(inner, inner) | st.dictionaries(st.text(), inner, max_size=3),
)


def through_json(value):
    nodes, block = encode(value)
    return Decoder(json.loads(json.dumps(nodes)), block, None).root()


@given(VALUES)
def test_plain_values_come_back(value):
    assert repr(through_json((value,))) == repr((value,))


@given(
    arrays.arrays(
        st.sampled_from(["f8", "i4", "u1", "?", "U3"]), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    st.booleans(),
)
def test_arrays_come_back_with_their_layout(array, transposed):
    array = array.T if transposed else array
    first, second = through_json((array, array))
    assert first is second
    np.testing.assert_array_equal(first, array, strict=True)
    assert first.flags.f_contiguous == array.flags.f_contiguous


@pytest.mark.parametrize("kept", [0.0, 0.001, 0.5, 0.999])
def test_a_truncated_file(saved, kept):
    saved.write_bytes(saved.read_bytes()[: int(kept * saved.stat().st_size)])
    with pytest.raises(be.DataError, match=r"fit\.nc is truncated"):
        be.load(saved)


def test_a_changed_byte(saved):
    with h5py.File(saved, "r+") as file:
        file["arrays"][40] ^= 1
    with pytest.raises(be.DataError, match="damaged"):
        be.load(saved)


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


def test_only_listed_classes_are_saved_or_loaded(saved):
    with pytest.raises(TypeError, match="cannot be saved"):
        encode((object(),))
    unlisted = [{"kind": "object", "class": "fractions:Fraction", "fields": {}}]
    write_netcdf(saved, unlisted, np.zeros(1, np.uint8), {})
    with pytest.raises(be.DataError, match="unknown here"):
        be.load(saved)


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
