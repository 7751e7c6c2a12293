"""An emulator of an angle has no seam."""

import numpy as np
import pytest

import bayes_emul as be
from bayes_emul.basis.polynomials import Basis
from bayes_emul.basis.quadrature import fine_rule
from bayes_emul.data.inputs import InputSpace

LAWS = {"phase": be.Periodic(0, 360), "b": (0, 1)}


def simulator(x):
    return np.exp(np.sin(np.radians(x["phase"] - 20))) * (1 + x["b"])


@pytest.fixture(
    scope="module",
    params=[
        be.AdaptiveChaos(),
        be.GaussianProcess(),
        be.GaussianProcess(kernel="matern52", radial=True),
    ],
    ids=["chaos", "process", "radial"],
)
def emulator(request, tmp_path_factory):
    x, path = be.design(LAWS, 60, seed=1), tmp_path_factory.mktemp("fit") / "fit.nc"
    y = simulator(x)
    x["phase"] -= 360 * (x["phase"] > 180)
    be.emulate(x, y, inputs=LAWS, method=request.param, seed=1).save(path)
    return be.load(path)


@pytest.mark.filterwarnings("error")
def test_predictions_are_periodic_and_smooth_across_the_seam(emulator):
    new = be.design(LAWS, 50, seed=2)
    here, there = emulator.predict(new), emulator.predict(new.assign(phase=new["phase"] - 720))
    np.testing.assert_allclose([here.mean, here.sd], [there.mean, there.sd], atol=1e-6)
    np.testing.assert_allclose(here.mean, simulator(new), atol=0.05)
    steps = np.diff(emulator.predict({"phase": [359.8, 359.9, 0, 0.1], "b": 0.5}).mean)
    np.testing.assert_allclose(steps, steps[0], rtol=0.01)


def test_slopes_agree_with_differences(emulator):
    z, step = np.array([[[1.7, 0.2], [-1.0, 0.5]]]), np.array([1e-4, 0])
    for member in emulator.surrogates[0].members:
        rise = (member.at(z + step).mean - member.at(z - step).mean) / 2e-4
        np.testing.assert_allclose(member.slopes(z, 0).mean, rise, rtol=1e-3)


def test_sobol_indices(emulator):
    mean, square = np.i0(1.0), np.i0(2.0)
    shares = np.array([(square - mean**2) * 1.5**2, mean**2 / 12])
    expected = shares / (square * 7 / 3 - (1.5 * mean) ** 2)
    np.testing.assert_allclose(emulator.sobol()["first"], expected, atol=0.004)


def test_the_basis_is_orthonormal():
    space = InputSpace.from_laws({"t": be.Periodic(-np.pi, np.pi)})
    angles, weights = fine_rule(space.laws[0], 6, np.empty(0))
    values = Basis.from_laws(space.laws, 6).values(space.standardise(angles[:, None]))[0]
    np.testing.assert_allclose(values * weights @ values.T, np.eye(7), atol=1e-7)


def test_a_grid_determines_its_harmonics():
    x = be.design(LAWS, kind="gauss", degree=4)
    y = np.sin(2 * np.radians(x["phase"]) + 1) * x["b"]
    method = be.PolynomialChaos(4, estimator="projection")
    mean = be.emulate(x, y, inputs=LAWS, method=method).predict({"phase": 10, "b": 0.5}).mean
    assert mean == pytest.approx(np.sin(np.radians(20) + 1) / 2)


def test_a_problem_file_and_a_wrong_period(tmp_path):
    (tmp_path / "problem.toml").write_text("[inputs]\nphase = { periodic = [0, 360] }")
    assert be.read_problem(tmp_path / "problem.toml").laws() == {"phase": LAWS["phase"]}
    with pytest.raises(be.DataError, match="lower first"):
        be.Periodic(360, 0)
