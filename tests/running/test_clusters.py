"""A real Dask cluster on this machine gives the results of a single process."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bayes_emul as be
from bayes_emul.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
X = pd.DataFrame(np.random.default_rng(0).uniform(size=(30, 2)), columns=["x", "slope"])
Y = pd.DataFrame({"y": np.sin(3 * X["x"]) * X["slope"], "z": np.exp(X["x"] - X["slope"])})
CHAOS = be.AdaptiveChaos(max_terms=12, warmup=20, draws=40, retry=False)
STACK = be.Stack([CHAOS, be.GaussianProcess(kernel="matern52")], folds=2)


@pytest.fixture(scope="module")
def client():
    be.emulate(X, Y["y"], method=STACK, seed=1)  # compiles once, so that no worker has to
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def assert_same_draws(first, second):
    np.testing.assert_array_equal(*(fit.predict(X / 2).sample(9, 1) for fit in (first, second)))


@pytest.mark.parametrize("outputs", [["y"], ["y", "z"]], ids=["folds and chains", "outputs"])
def test_an_emulator(client, outputs):
    remote = be.emulate(X, Y[outputs], method=STACK, seed=1, executor=client.get_executor())
    assert_same_draws(remote, be.emulate(X, Y[outputs], method=STACK, seed=1))


def test_a_calibration_of_a_local_function(client):
    field = be.Observations({"x": [1.0, 2.0, 3.0]}, [2.1, 3.9, 6.3], sd=0.1)
    model = be.Calibration(lambda x, slope: slope * x, field, {"slope": (0, 5)}, discrepancy=None)
    remote = model.sample(seed=1, draws=100, executor=client)
    assert remote.summary().equals(model.sample(seed=1, draws=100).summary())


def test_commands_take_a_schedulers_address(client, tmp_path, capsys):
    be.emulate(X, Y["y"], method=CHAOS, seed=1).save(tmp_path / "fit.nc")
    command = ["validate", str(tmp_path / "fit.nc"), "--folds", "2"]
    assert main(command) == 0
    alone = capsys.readouterr().out
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out == alone


class KillingExecutor:
    """Passes tasks on; the worker that runs the sixth is killed in the middle of it, once."""

    def __init__(self, client, marker):
        self.executor, self.marker, self.count = client.get_executor(pure=False), marker, 0

    def submit(self, function, *arguments):
        self.count += 1
        marker, doomed = self.marker, self.count == 6

        def task(*arguments):
            result = function(*arguments)
            if doomed and not marker.exists():
                marker.write_text(str(os.getpid()))
                signal.raise_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
            return result

        return self.executor.submit(task, *arguments)


def test_a_worker_killed_in_the_middle_of_a_run(client, tmp_path):
    workers = set(client.run(os.getpid).values())
    executor = KillingExecutor(client, tmp_path / "killed")
    remote = be.emulate(X, Y["y"], method=CHAOS, seed=1, executor=executor)
    assert int(executor.marker.read_text()) in workers
    assert_same_draws(remote, be.emulate(X, Y["y"], method=CHAOS, seed=1))
