"""Campaigns against posteriors that a grid gives exactly."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_emul as be
from bayes_emul.api import campaign
from bayes_emul.campaigns.focus.particles import track_posterior
from bayes_emul.campaigns.focus.processes import JointProcesses
from bayes_emul.campaigns.focus.wave import Wave
from bayes_emul.cli import main
from bayes_emul.data.inputs import InputSpace
from bayes_emul.mcmc.samplers.target import Target

PRIORS = {"a": (0.5, 3), "k": (0.2, 3)}
T = np.linspace(0.2, 2, 6)
Y = 1.6 * np.exp(-1.1 * T) + np.random.default_rng(1).normal(0, 0.03, 6)
QUICK = {"seed": 1, "workers": 1}
pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.data.errors.BayesEmulWarning")


def decay(t, a, k):
    return a * np.exp(-k * t)


def assert_exact(posterior, log_likelihood=None, within=0.15):
    a, k = np.meshgrid(np.linspace(0.5, 3, 400), np.linspace(0.2, 3, 400))
    mean = decay(T, a[..., None], k[..., None])
    logs = (
        stats.norm.logpdf(Y, mean, 0.03) if log_likelihood is None else log_likelihood(mean)
    ).sum(axis=2)
    for name, grid in {"a": a, "k": k}.items():
        centre = np.average(grid, weights=np.exp(logs - logs.max()))
        sd = np.average((grid - centre) ** 2, weights=np.exp(logs - logs.max())) ** 0.5
        assert abs(posterior.draws[name].mean() - centre) < within * sd
        assert posterior.draws[name].std() == pytest.approx(sd, rel=within)


def test_the_joint_fit_has_the_right_gradient_and_processes():
    rng, space = (
        np.random.default_rng(0),
        InputSpace.from_laws({"a": (0, 1), "c": be.Categorical(["x", "z"])}),
    )
    z = space.standardise(space.from_unit(rng.random((12, 2))))
    values = np.array([np.sin(2 * z[:, 0]) + z[:, 1], z[:, 0] ** 2])
    joint, scores = (
        JointProcesses(space, z, values, 1 + 9 * rng.random(12), True),
        rng.normal(0, 0.5, (3, 6)),
    )
    nudges = 1e-5 * np.eye(18)
    slopes = [
        (joint.cost(scores.ravel() + h)[0] - joint.cost(scores.ravel() - h)[0]) / 2e-5
        for h in nudges
    ]
    np.testing.assert_allclose(joint.cost(scores.ravel())[1], slopes, atol=1e-5)
    without = JointProcesses(space, z[1:], values[:, 1:], joint.remoteness[1:], True)
    for whole, rest, own in zip(
        joint.surrogates(scores), without.surrogates(scores), values, strict=True
    ):
        assert whole.held_out_errors[0] == pytest.approx(own[0] - rest.mean(z[:1])[0])


def test_the_particles_follow_a_posterior_that_has_moved():
    rng, precision = np.random.default_rng(0), 400.0
    earlier = rng.normal(-1, 0.05, (200, 3))

    class Moved(Target):
        size = 3

        def log_likelihood(self, u):
            return -precision / 2 * np.sum((u - 1) ** 2, axis=1)

    found = [track_posterior(Moved(), earlier, rng) for _ in range(8)]
    scores = (np.vstack(found) - precision / (precision + 1)) * np.sqrt(precision + 1)
    assert np.abs(scores.mean(axis=0)).max() < 0.15 and np.abs(scores.std(axis=0) - 1).max() < 0.1


def test_a_function_of_the_design_is_called_once_for_all_settings(tmp_path):
    calls = []

    def simulator(t, a, k, offset):
        calls.append((a, k))
        if len(calls) == 9:
            raise KeyboardInterrupt
        return decay(t, a, k) + offset

    field = be.Observations({"t": T}, Y + 1, sd=0.03)
    model = be.Calibration(simulator, field, PRIORS, discrepancy=None, fixed={"offset": 1})
    with pytest.raises(KeyboardInterrupt):
        model.sample(budget=40, checkpoint=tmp_path, **QUICK)
    posterior = model.sample(budget=40, checkpoint=tmp_path, seed=2)
    assert posterior.campaign.settled and posterior.campaign.emulator_share < 0.02
    assert len(posterior.runs) == len(set(calls)) == len(calls) - 1 < 40
    assert_exact(posterior)
    assert not posterior.warnings
    posterior.save(tmp_path / "fit.nc")
    loaded, between = be.load(tmp_path / "fit.nc"), {"t": [0.35, 1.0]}
    pd.testing.assert_frame_equal(loaded.runs, posterior.runs)
    exact = decay(np.array(between["t"]), *(posterior.draws[n].reshape(-1, 1) for n in "ak")) + 1
    np.testing.assert_allclose(loaded.predict(between).mean, exact.mean(axis=0), atol=0.01)
    assert "settled after" in repr(loaded.extend(100)) and len(calls) == len(posterior.runs) + 1
    assert_member_is_consistent(loaded.emulator)


def assert_member_is_consistent(emulator):
    member, z = emulator.surrogates[0], emulator.inputs.standardise(emulator.x[:6])
    quick = member.restricted(z, np.array([False, True, True]))(z[None])
    np.testing.assert_allclose(quick.covariance()[0], member.covariance(z), rtol=1e-4, atol=1e-12)
    z = z + 0.1
    for j, step in enumerate(1e-4 * np.eye(3)):
        slopes, other = member.slopes(z[None], j), member.at(z[None] + 0.3)
        above, below = member.at(z[None] + step), member.at(z[None] - step)
        np.testing.assert_allclose(slopes.mean, (above.mean - below.mean) / 2e-4, atol=1e-3)
        crossed = (above.covariance(other) - below.covariance(other)) / 2e-4
        np.testing.assert_allclose(
            slopes.covariance(other), crossed, atol=0.02 * np.abs(crossed).max()
        )


def test_a_few_far_draws_where_the_emulator_is_unsure_call_for_runs(monkeypatch):
    found, check = [], Wave.doubtful

    def with_strays(wave, draws):
        strays = {name: np.append(own, [0.6] * 2) for name, own in draws.items()}
        found.append((check(wave, draws), check(wave, strays)))
        return found[-1][len(found) == 1]

    monkeypatch.setattr(Wave, "doubtful", with_strays)
    field = be.Observations(None, np.sin(3 * Y)[None], sd=0.01)
    model = be.Calibration(lambda a, k: np.sin(3 * decay(T, a, k)), field, PRIORS)
    runs = model.sample(budget=80, draws=250, **QUICK).runs
    assert found[0][0] is None and list(found[0][1]["a"]) == [0.6, 0.6]
    assert runs.query("a == 0.6 and k == 0.6").shape[0] == 1


def test_chains_that_lose_a_mode_are_run_again(monkeypatch):
    attempts, draw = [], campaign.draw_posterior

    def losing(*arguments):
        attempts.append(posterior := draw(*arguments))
        one_sided = {"a": np.abs(posterior.sampled["a"])}
        return posterior if attempts[1:] else replace(posterior, sampled=one_sided)

    monkeypatch.setattr(campaign, "draw_posterior", losing)
    model = be.Calibration(lambda a: a * a, be.Observations(None, [1.0], sd=0.1), {"a": (-2, 3)})
    posterior = model.sample(budget=25, draws=250, **QUICK)
    assert len(attempts) == 2 and np.mean(posterior.draws["a"] < 0) > 0.3


def test_a_small_budget_is_kept_to_and_owned_up_to():
    calls = []

    def simulator(a, k):
        calls.append(a)
        return decay(T, a, k) ** 3

    with pytest.warns(be.ModelWarning, match="budget of 6 runs was spent"):
        posterior = be.Calibration(simulator, be.Observations(None, Y**3, sd=0.003), PRIORS).sample(
            budget=6, **QUICK
        )
    assert len(calls) == 6 and not posterior.campaign.settled
    assert posterior.campaign.emulator_share > 0.5


def test_counts_and_a_region_that_crashes():
    counts = np.random.default_rng(1).poisson(decay(T, 1.6, 1.1) * 200)

    def simulator(a, k):
        if a > 2.3:
            raise RuntimeError("diverged")
        return 200 * decay(T, a, k)

    model = be.Calibration(simulator, be.Observations(None, counts, error="poisson"), PRIORS)
    with pytest.warns(be.BayesEmulWarning) as caught:
        posterior = model.sample(budget=40, batch=4, **QUICK)
    assert any("RuntimeError: diverged" in str(each.message) for each in caught)
    assert ((posterior.runs["status"] == "crashed") == (posterior.runs["a"] > 2.3)).all()
    assert_exact(posterior, lambda mean: stats.poisson.logpmf(counts, 200 * mean))


@pytest.mark.parametrize("seed", range(3))
def test_a_posterior_that_reaches_up_to_a_region_that_crashes(seed):
    def simulator(a, k):
        return decay(T, a, k) if a < 1.62 else np.full(len(T), np.nan)

    field = be.Observations(None, Y, sd=0.03)
    model = be.Calibration(simulator, field, PRIORS, discrepancy=None)
    found, exact = model.sample(budget=60, seed=seed, workers=1), model.sample(**QUICK)
    for name, draws in exact.draws.items():
        assert found.draws[name].mean() == pytest.approx(draws.mean(), abs=0.5 * draws.std())


def test_repeated_measurements_of_one_output_with_two_modes():
    field = be.Observations(None, [0.95, 1.05, 1.0], sd=0.1)
    with pytest.warns(be.ModelWarning, match="2 separate modes"):
        posterior = be.Calibration(lambda a: a * a, field, {"a": (-2, 3)}).sample(
            budget=25, **QUICK
        )
    assert np.mean(posterior.draws["a"] > 0) == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("by_setting", [False, True])
def test_a_program_from_the_command_line(by_setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = "[float(sys.argv[3])]" if by_setting else "[n / 20 for n in range(45)]"
    Path("model.py").write_text(
        "import math, sys\na, k = map(float, sys.argv[1:3])\nprint('t,y')\n"
        f"for t in {times}:\n    print(t, a * math.exp(-k * t), sep=',')\n"
    )
    arguments = [sys.executable, "-S", "model.py", "{a}", "{k}", *["{t}"] * by_setting]
    pd.DataFrame({"t": T, "y": Y}).to_csv("field.csv", index=False)
    Path("p.toml").write_text(f"field = 'field.csv'\n[command]\narguments = {arguments}\n")
    line = "calibrate p.toml --output y --parameters a=0.5:3,k=0.2:3 --sd 0.03 --discrepancy none"
    assert main([*line.split(), "-o", "out"]) == 1
    assert (
        main([*line.split(), *["--budget", "70", "--batch", "4", "--seed", "1", "-o", "out"]]) == 0
    )
    posterior = be.load("out/posterior.nc")
    assert_exact(posterior)
    assert ("t" in posterior.runs) == by_setting
    assert len(list(Path("out/runs").glob("run-*"))) == len(posterior.runs)
    assert "wave by wave" in Path("out/report.html").read_text()


@pytest.mark.slow
def test_a_noisy_simulator():
    rng = np.random.default_rng(0)
    field = be.Observations(None, Y[None], sd=0.03)
    model = be.Calibration(lambda a, k: decay(T, a, k) + rng.normal(0, 0.04, 6), field, PRIORS)
    posterior = model.sample(budget=100, batch=10, stochastic=True, **QUICK)
    assert_exact(posterior, lambda mean: stats.norm.logpdf(Y, mean, 0.05), within=0.35)


def test_a_mean_of_realisations_needs_a_noisy_simulator():
    rng, field = np.random.default_rng(0), be.Observations(None, Y[None], sd=0.03, realisations=4)
    model = be.Calibration(lambda a, k: decay(T, a, k) + rng.normal(0, 0.04, 6), field, PRIORS)
    for settings in ({}, {"budget": 10}):
        with pytest.raises(be.DataError, match="realisations counts"):
            model.sample(**settings, **QUICK)
    posterior = model.sample(budget=20, batch=10, draws=50, stochastic=True, **QUICK)
    assert posterior.experiment().observations.realisations == 4 and len(posterior.runs) == 20


def test_proposals_by_hand_lie_at_the_settings_and_near_the_posterior():
    laws, field = {"t": (0, 2), **PRIORS}, be.Observations({"t": T}, Y, sd=0.03)
    x = be.design(laws, 14, seed=1)
    method = be.GaussianProcess(kernel="matern52")
    emulator = be.emulate(x, decay(**x), inputs=laws, method=method, transform=None, **QUICK)
    for wave in range(3):
        model = be.Calibration(emulator, field, ["a", "k"], discrepancy=None, constraints="k < 2")
        posterior = model.sample(draws=250, **QUICK)
        x = posterior.propose(12, seed=wave)
        assert np.isin(x["t"], T).all() and (x["k"] < 2).all() and not x.duplicated().any()
        emulator = emulator.update(x, decay(**x))
    assert len(posterior.runs) == 38 and posterior.emulator is model.experiments[""].simulator
    assert_exact(
        be.Calibration(emulator, field, ["a", "k"], discrepancy=None).sample(**QUICK), within=0.25
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 2}, "budget is 2"),
        ({"budget": 20, "batch": 30}, "batch is 30"),
        ({"batch": 4}, "Give budget="),
        ({"budget": 20}, "Every run of the first wave failed.*ZeroDivisionError"),
    ],
)
def test_refusals(settings, message):
    model = be.Calibration(lambda a, k: 1 / 0, be.Observations(None, Y, sd=0.03), PRIORS)
    with pytest.raises(be.DataError, match=message):
        model.sample(**settings)
