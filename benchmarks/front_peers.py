"""The CRPS of dgpsi and stochtree on the functions with fronts.

    python -m benchmarks.front_peers export runs.npz
    other-python benchmarks/front_peers.py dgpsi runs.npz

The second step needs only numpy and the peer, which can have an environment of its own.
"""

import sys
import time

import numpy as np


def export(path: str) -> None:
    """Write the first data set of each function, with outputs in sds of the test outputs."""
    from benchmarks.front_functions import UNSEEN

    arrays = {}
    for case in sorted(UNSEEN, key=lambda case: case.runs**2 * len(case.laws)):
        (x, y), (new, _, truth) = case.training(0), case.test(0)
        arrays[f"{case.name}/runs"] = np.column_stack([x, (y - y.mean()) / truth.std()])
        arrays[f"{case.name}/tests"] = np.column_stack([new, (truth - y.mean()) / truth.std()])
    np.savez(path, allow_pickle=False, **arrays)


def dgpsi(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return draws (points, draws) from its default two-layer deep Gaussian process."""
    import dgpsi

    dgpsi.nb_seed(0)
    model = dgpsi.dgp(x, y[:, None])
    model.train(disable=True)
    mean, variance = dgpsi.emulator(model.estimate()).predict(new)
    return mean + np.sqrt(variance) * np.random.default_rng(0).standard_normal(1000)


def stochtree(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return draws (points, draws) from its default trees, with five times the default chain."""
    from stochtree import BARTModel

    model = BARTModel()
    model.sample(x, y, X_test=new, num_mcmc=500, general_params={"random_seed": 0})
    noise = np.random.default_rng(0).standard_normal(model.y_hat_test.shape)
    return model.y_hat_test + np.sqrt(model.global_var_samples) * noise


def main(task: str, path: str) -> None:
    """Export the runs, or print a peer's CRPS and CPU seconds on each function."""
    if task == "export":
        return export(path)
    arrays, peer = np.load(path), {"dgpsi": dgpsi, "stochtree": stochtree}[task]
    for name in dict.fromkeys(key.partition("/")[0] for key in arrays):
        runs, tests, start = arrays[f"{name}/runs"], arrays[f"{name}/tests"], time.process_time()
        draws = np.sort(peer(runs[:, :-1], runs[:, -1], tests[:, :-1]), axis=1)
        ranks = 2 * (np.arange(draws.shape[1]) + 0.5) / draws.shape[1] - 1
        crps = np.mean(np.abs(draws - tests[:, -1:]) - ranks * draws)
        print(f"{name},{crps:.4f},{time.process_time() - start:.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
