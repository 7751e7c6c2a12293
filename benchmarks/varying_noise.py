"""CRPS of new runs on simulators whose noise varies, for bayes_emul or for hetgpy.

    python -m benchmarks.varying_noise bayes_emul
    python -m benchmarks.varying_noise hetgpy

Each tool is imported only when it is asked for, so they may have separate environments.
A score is the CRPS over that of the true law, less 1: 0 is perfect.
"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
SEEDS = 3

# The mean, the noise's sd, and the numbers of inputs, settings and replicates.
PROBLEMS: dict[str, tuple[Callable[..., Floats], Callable[..., Floats], int, int, int]] = {
    "fan, replicated": (lambda a: np.sin(4 * a), lambda a: 0.02 + 0.5 * a**2, 1, 15, 8),
    "fan": (lambda a: np.sin(4 * a), lambda a: 0.02 + 0.5 * a**2, 1, 200, 1),
    "burst": (
        lambda a: np.exp(-4 * a) * np.cos(14 * a),
        lambda a: 0.03 + 0.3 * np.exp(-50 * (a - 0.5) ** 2), 1, 120, 1,
    ),
    "waves": (
        lambda a, b: np.sin(5 * a) * np.cos(3 * b) + b,
        lambda a, b: 0.05 * np.exp(2 * a * b + a), 2, 50, 5,
    ),
    "queue": (
        lambda a, b, c: (1 + c) / (1.2 - a * (0.5 + b / 2)),
        lambda a, b, c: 0.05 * (1 + c) / (1.2 - a * (0.5 + b / 2)) ** 1.5, 3, 60, 4,
    ),
    "Friedman": (
        lambda a, b, c, d, e: 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
        lambda a, b, c, d, e: 0.2 + 2 * d * e, 5, 250, 1,
    ),
}  # fmt: skip


def ours(x: Floats, y: Floats, new: Floats) -> tuple[Floats, Floats]:
    import bayes_emul as be

    prediction = be.emulate(x, y, seed=1, workers=1).predict(new)
    return prediction.mean, prediction.sd


def peer(x: Floats, y: Floats, new: Floats) -> tuple[Floats, Floats]:
    from hetgpy import hetGP

    model = hetGP()
    model.mleHetGP(x, y, covtype="Matern5_2", maxit=300, settings={"trace": -1})
    found = model.predict(new)
    return found["mean"], np.sqrt(found["sd2"] + found["nugs"])


def expected_crps(mean: Floats, sd: Floats, true_mean: Floats, true_sd: Floats) -> float:
    """Of Gaussian predictions, averaged exactly over new runs."""
    spread = np.hypot(sd, true_sd)
    distance = stats.foldnorm.mean(np.abs(mean - true_mean) / spread) * spread
    return float(np.mean(distance - sd / np.sqrt(np.pi)))


def main() -> None:
    predict = {"bayes_emul": ours, "hetgpy": peer}[sys.argv[1]]
    warnings.simplefilter("ignore")
    for name, (mean, sd, inputs, settings, replicates) in PROBLEMS.items():
        scores, start = [], time.process_time()
        for rng in map(np.random.default_rng, range(SEEDS)):
            x = stats.qmc.LatinHypercube(inputs, rng=rng).random(settings).repeat(replicates, 0)
            y, new = rng.normal(mean(*x.T), sd(*x.T)), rng.random((1_000, inputs))
            truth = mean(*new.T), sd(*new.T)
            scores.append(
                expected_crps(*predict(x, y, new), *truth) / expected_crps(*truth, *truth)
            )
        seconds = (time.process_time() - start) / SEEDS
        print(f"{name:16} {np.mean(scores) - 1:.3f} {seconds:5.1f} s", flush=True)


if __name__ == "__main__":
    main()
