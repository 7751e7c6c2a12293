"""Cheap and dear runs in one table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be
from bayes_emul.cli import main
from bayes_emul.emulators.members.across_levels import LevelMoments
from bayes_emul.emulators.members.linked import link_features
from bayes_emul.emulators.members.surrogate import Surrogate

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


def test_the_bends_stop_growing_beyond_the_dear_runs():
    features = link_features(np.array([3.0, 50.0]), np.zeros((2, 1)), np.array([-2.0, 2.0]))
    np.testing.assert_allclose(features[:, :5], [[1, 3, 9, 27, 81], [1, 50, 9, 27, 81]])


def test_the_covariance_across_levels_is_that_of_dense_conditioning():
    """With one process in each link, three levels are jointly Gaussian."""
    x, y = table((cheap, 12), (lambda x: cheap(x) + x.b**2, 6), (dear, 4))
    top = fit(x, y).surrogates[0].members[0]
    links, level = [], top.cheap.members[0].cheap
    for link, factor in ((top.cheap.members[0], 0.8), (top, -1.3)):
        first = {name: getattr(link, name)[:1] for name in ("feature_sds", "curvatures", "kernels")}
        sizes = {"factors": [factor], "variances": [0.1], "nuggets": [0.01]}
        links.append(
            replace(link, cheap=level, **first, **{k: np.array(v) for k, v in sizes.items()})
        )
        level = Surrogate((links[-1],), np.ones(1))
    z = np.vstack([NEW[:5] * 2 - 1, *(link.points for link in links)])
    size, joint = len(z), links[0].cheap.covariance(z)
    for link, runs in zip(links, (np.arange(5, 11), np.arange(11, 15)), strict=True):
        mean = link.cheap.mean(z)
        features = link_features(mean, z, mean[runs]) * link.feature_sds
        own = features @ features.T + 0.1 * link.kernels[0].matrix(z, z)
        own += ((z * link.curvatures) @ z.T) ** 2
        grow = np.vstack([np.eye(len(joint)), link.factors * np.eye(len(joint))[-size:]])
        joint = grow @ joint @ grow.T
        joint[-size:, -size:] += own
        seen = joint[:, runs - size]
        joint -= seen @ np.linalg.solve(seen[runs - size] + 0.01 * np.eye(len(runs)), seen.T)
    moments = LevelMoments.of(level, z, 3)
    found = np.hstack([moments.covariance(moments, steps) for steps in (2, 1, 0)])
    np.testing.assert_allclose(found, joint, atol=1e-7)
    np.testing.assert_allclose(moments.variances, joint.diagonal(), atol=1e-7)


@pytest.fixture(scope="module")
def young():
    """Too few runs of either level."""
    return fit(*table((cheap, 14), (dear, 6)))


def results(x):
    return x.assign(y=np.where(x.mesh == 1, cheap(x), dear(x)))


def test_cheap_runs_are_chosen_where_they_tell_and_beat_dear_ones_at_equal_cost(young):
    x = young.propose(20, seed=1, costs={1: 1, 2: 10})
    x = x[np.where(x.mesh == 1, 1, 10).cumsum() <= 20]
    assert x.mesh.dtype.kind == "i" and (x.mesh == 1).sum() >= 10
    only_dear = young.propose(2, seed=1)
    assert list(only_dear) == ["a", "b"]
    mixed = young.update(results(x), "y")
    assert error(mixed, dear) < 0.5 * error(young.update(only_dear, dear(only_dear)), dear)
    assert len(mixed.x) + len(mixed.cheaper.x) == 20 + len(x)


def test_dear_runs_are_chosen_where_cheap_ones_are_useless_or_no_cheaper(young):
    useless = fit(*table((lambda x: np.cos(5 * x.b) + x.a**2, 20), (dear, 12)))
    assert (useless.propose(6, seed=1, costs=[1, 10]).mesh == 2).all()
    assert (young.propose(4, seed=1, costs=[10, 1]).mesh == 2).all()


def test_a_posterior_chooses_levels_too(young):
    x = pd.DataFrame({"a": [0.2, 0.5, 0.8], "b": 0.4})
    field = be.Observations(x[["a"]], dear(x), sd=0.02)
    posterior = be.Calibration(young, field, ["b"], discrepancy=None).sample(1, draws=100)
    assert list(posterior.propose(4, seed=1)) == ["a", "b"]
    assert (posterior.propose(4, seed=1, costs=[1, 1000]).mesh == 1).all()
    assert (posterior.propose(4, seed=1, costs=[10, 1]).mesh == 2).all()


def test_an_update_keeps_each_run_at_its_level(young):
    new = results(NEW[:4].assign(mesh=[1, 2, 1, 2]))
    new.loc[2:, "y"] = np.nan
    grown = young.update(new, "y")
    assert (len(grown.cheaper.x), len(grown.x), len(grown.failed)) == (15, 7, 1)
    np.testing.assert_allclose(grown.predict(new[:2].drop(columns="y")).mean, new.y[:2], atol=0.05)
    with pytest.raises(be.DataError, match="no fitted level in rows 0, 1, 2, 3 of the new runs"):
        young.update(new.assign(mesh=3), "y")


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        *((costs, "Give those of 1, 2") for costs in ({1: 1}, {1: 1, 2: 5, 3: 9}, [1], 5, "12")),
        *(([1, cost], "cost of level 2 is") for cost in (0, -1, np.nan, np.inf, "a", None, [1])),
    ],
)
def test_bad_costs_are_refused(young, costs, message):
    with pytest.raises(be.DataError, match=message):
        young.propose(2, costs=costs)


def test_costs_need_fidelities():
    with pytest.raises(be.DataError, match="several fidelities"):
        be.emulate(NEW[:9], cheap(NEW[:9]), method=QUICK, seed=1).propose(2, costs=[1])


def test_the_command_takes_costs(young, tmp_path, capsys):
    young.save(tmp_path / "fit.nc")
    words = ["propose", str(tmp_path / "fit.nc"), "-n", "3", "--seed", "1", "--cost"]
    assert main([*words, "1=1,2=10", "-o", str(tmp_path / "next.csv")]) == 0
    expected = young.propose(3, seed=1, costs={1: 1, 2: 10})
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "next.csv"), expected)
    for costs in ("1,10", "1=1,1=2", "1=1,2=dear"):
        assert main([*words, costs]) != 0 and "--cost has" in capsys.readouterr().err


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
