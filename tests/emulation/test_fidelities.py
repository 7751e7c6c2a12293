"""Cheap and dear runs in one table."""

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
QUICK = be.GaussianProcess(kernel="squared_exponential")
LAWS = dict.fromkeys("ab", (0, 1))
NEW = be.design(LAWS, 300, seed=99)


def cheap(x):
    return np.sin(7 * x.a) * np.cos(3 * x.b)


def dear(x):
    return 100 + 30 * cheap(x) + 5 * x.a


def table(*levels, seed=0):
    """From (function, runs) for each level. The designs are not nested."""
    designs = [be.design(LAWS, count, seed=10 * seed + k) for k, (_, count) in enumerate(levels)]
    y = np.concatenate([f(x) for (f, _), x in zip(levels, designs, strict=True)])
    return pd.concat([x.assign(mesh=2**k) for k, x in enumerate(designs)], ignore_index=True), y


def fit(x, y, method=QUICK, **settings):
    return be.emulate(x, y, inputs=LAWS, method=method, fidelity="mesh", seed=1, **settings)


def error(emulator, function, x=NEW):
    truth = np.asarray(function(x))
    return np.sqrt(np.mean((emulator.predict(x).mean - truth) ** 2)) / truth.std()


@pytest.fixture(scope="module")
def emulator():
    return fit(*table((cheap, 60), (dear, 6)))


def test_six_dear_runs_suffice_and_the_intervals_cover(emulator):
    lower, upper = emulator.predict(NEW).interval()
    assert error(emulator, dear) < 0.02
    assert np.mean((lower <= dear(NEW)) & (dear(NEW) <= upper)) >= 0.85
    assert emulator.inputs.names == ("a", "b") and "helped by 60 runs at 1" in repr(emulator)


def test_each_row_is_predicted_at_its_own_level(emulator):
    mesh = np.resize([1, 2], len(NEW))
    truth = np.where(mesh == 1, cheap(NEW), dear(NEW))
    prediction = emulator.predict(NEW.assign(mesh=mesh))
    for level, tolerance in ((1, 0.02), (2, 1.0)):
        own = mesh == level
        np.testing.assert_allclose(prediction.mean[own], truth[own], atol=tolerance)
        np.testing.assert_allclose(
            emulator.predict(NEW[own].assign(mesh=level)).sd, prediction.sd[own], rtol=1e-3
        )
    with pytest.raises(be.DataError, match="one of 1, 2"):
        emulator.predict(NEW.assign(mesh=3))


def test_it_is_an_ordinary_emulator_of_the_top_level(emulator, tmp_path):
    many = be.design(LAWS, 4_096, kind="sobol", seed=1)
    moments = emulator.moments()["estimate"]
    np.testing.assert_allclose(moments, [dear(many).mean(), dear(many).var()], rtol=0.02)
    both = be.validate(emulator, *table((cheap, 20), (dear, 10), seed=5))
    assert len(both.y) == 10 and both.rmse < 0.5
    assert len(be.validate(emulator, folds=3).y) == 6
    emulator.save(tmp_path / "fit.nc")
    np.testing.assert_allclose(
        be.load(tmp_path / "fit.nc").predict(NEW).mean, emulator.predict(NEW).mean, rtol=1e-5
    )
    assert error(emulator.update(NEW[:3], dear(NEW[:3]).to_numpy()), dear) < 0.02


def test_the_link_keeps_the_protocol():
    member = fit(*table((cheap, 15), (lambda x: np.exp(cheap(x)), 6))).surrogates[0].members[0]
    z, rng = np.random.default_rng(0).uniform(-1, 1, (1, 4, 2)), np.random.default_rng(1)
    other, step = member.at(z[:, ::-1] / 2), np.array([0.0, 1e-4])
    above, below, slopes = member.at(z + step), member.at(z - step), member.slopes(z, 1)
    np.testing.assert_allclose(slopes.mean, (above.mean - below.mean) / 2e-4, atol=1e-5)
    change = above.covariance(other) - below.covariance(other)
    np.testing.assert_allclose(slopes.covariance(other), change / 2e-4, atol=1e-5)
    paths = member.paths(4_000, rng)(z[0])
    np.testing.assert_allclose(paths.var(axis=0), member.variance(z[0]), rtol=0.15)


def test_a_bent_link_over_three_levels():
    def middle(x):
        return cheap(x) + 0.3 * x.b

    def top(x):
        return (x.a - 1.4) * middle(x) ** 2

    assert error(fit(*table((cheap, 70), (middle, 15), (top, 14))), top) < 0.05


def test_curves():
    times = np.linspace(0, 1, 20)

    def coarse(x):
        return np.outer(cheap(x), times) + np.outer(x.b, np.cos(3 * times))

    def fine(x):
        return 1.2 * coarse(x) + np.outer(x.a, times**2)

    curves = fit(*table((coarse, 50), (fine, 8)), coordinate=times)
    assert error(curves, fine) < 0.05
    assert error(curves, coarse, NEW.assign(mesh=1)) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "useless", [lambda x: np.sin(40 * x.a * x.b), lambda x: np.cos(5 * x.b) + x.a**2]
)
def test_useless_cheap_runs_cost_little(useless):
    def top(x):
        return np.exp(x.a) * np.sin(4 * x.b + x.a)

    ratios = []
    for seed in range(3):
        x, y = table((useless, 40), (top, 15), seed=seed)
        alone = be.emulate(x[40:].drop(columns="mesh"), y[40:], inputs=LAWS, seed=1)
        ratios.append(error(fit(x, y, None), top) / error(alone, top))
    assert np.exp(np.mean(np.log(ratios))) < 1.1


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda x: x.assign(mesh=1), {}, "needs 2 to 6 levels"),
        (lambda x: x.assign(mesh=x.index > 17), {}, "There are 2 runs"),
        (lambda x: x.drop(columns="mesh"), {}, "no column"),
        (lambda x: x, {"robust": True}, "fitted as they are"),
    ],
)
def test_what_cannot_be_levels_is_refused(change, settings, message):
    x, y = table((cheap, 15), (dear, 5))
    with pytest.raises(be.DataError, match=message):
        fit(change(x), y, **settings)
