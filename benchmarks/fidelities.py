"""Errors with a cheap and a dear simulator, for bayes_emul, SMT's MFK or emukit's NARGP.

    python -m benchmarks.fidelities bayes_emul [FUNCTION...]
    python -m benchmarks.fidelities smt [FUNCTION...]
    python -m benchmarks.fidelities emukit [FUNCTION...]
    python -m benchmarks.fidelities useless    # against the dear runs alone
    python -m benchmarks.fidelities costs      # chosen levels against dear runs, at equal cost

Each tool is imported only when it is asked for, so they may have separate environments.
The error is the RMSE in sds of the output, as a geometric mean over the seeds.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
Runs = tuple[Floats, Floats]
Function = Callable[[Floats], Floats]
SEEDS, USELESS_SEEDS = 5, 15  # a tenth is a small difference between two fits of so few runs
DESIGNS = {  # the numbers of cheap and of dear runs
    "currin": (12, 5),
    "park91a": (30, 5),
    "borehole": (60, 5),
    "forrester": (11, 4),
    "park91b": (30, 5),
    "branin": (30, 8),
    "hartmann6": (80, 20),
}
COSTS, WAVES, WAVE_COST = (1, 10), 2, 20


def from_mf2(name: str) -> tuple[int, Function, Function]:
    """The number of inputs, and the cheap and the dear function on the unit cube."""
    import mf2

    pair = getattr(mf2, name)
    low, span = pair.l_bound, pair.u_bound - pair.l_bound
    return pair.ndim, lambda x: pair.low(low + span * x), lambda x: pair.high(low + span * x)


def wave(x: Floats) -> Floats:
    return np.exp(x[:, 0]) * np.sin(4 * x[:, 1] + x[:, 0])


USELESS: dict[str, Function] = {  # cheap functions for `wave`
    "rough": lambda x: np.sin(40 * x[:, 0] * x[:, 1]),
    "unrelated": lambda x: np.cos(5 * x[:, 1]) + x[:, 0] ** 2,
    "half wrong": lambda x: wave(x) * np.tanh(20 * (0.5 - x[:, 0])),
}


def hypercube(function: Function, size: int, count: int, rng: np.random.Generator) -> Runs:
    x = stats.qmc.LatinHypercube(size, rng=rng).random(count)
    return x, function(x)


def log_error(mean: Floats, truth: Floats) -> float:
    return float(np.log(np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()))


def emulate(*levels: Runs, **settings: Any) -> Any:
    import pandas as pd

    import bayes_emul as be

    x = pd.DataFrame(np.vstack([x for x, _ in levels])).add_prefix("x")
    laws = dict.fromkeys(x.columns, (0, 1))
    if len(levels) > 1:
        x["level"] = np.repeat(range(len(levels)), [len(y) for _, y in levels])
        settings["fidelity"] = "level"
    y = np.concatenate([y for _, y in levels])
    return be.emulate(x, y, inputs=laws, seed=1, workers=1, **settings)


def ours(cheap: Runs, dear: Runs, new: Floats) -> tuple[Floats, Floats]:
    prediction = emulate(cheap, dear).predict(new)
    return prediction.mean, prediction.sd


def mfk(cheap: Runs, dear: Runs, new: Floats) -> tuple[Floats, Floats]:
    from smt.applications import MFK

    model = MFK(theta0=[1.0] * new.shape[1], print_global=False)
    model.set_training_values(*cheap, name=0)
    model.set_training_values(*dear)
    model.train()
    return model.predict_values(new)[:, 0], np.sqrt(np.abs(model.predict_variances(new)[:, 0]))


def nargp(cheap: Runs, dear: Runs, new: Floats) -> tuple[Floats, Floats]:
    """With standardised outputs, a length for each input, and no noise."""
    import GPy
    from emukit.multi_fidelity.convert_lists_to_array import convert_xy_lists_to_arrays
    from emukit.multi_fidelity.models import non_linear_multi_fidelity_model as emukit

    np.random.seed(1)  # noqa: NPY002 (GPy draws its restarts from the global state)
    x, y = convert_xy_lists_to_arrays(
        [cheap[0], dear[0]], [stats.zscore(y)[:, None] for _, y in (cheap, dear)]
    )
    kernels = emukit.make_non_linear_kernels(GPy.kern.RBF, 2, new.shape[1], ARD=True)
    model = emukit.NonLinearMultiFidelityModel(x, y, 2, kernels)
    for level in model.models:
        level.Gaussian_noise.variance.fix(0)
    model.optimize()
    mean, variance = model.predict(np.column_stack([new, np.ones(len(new))]))
    return dear[1].mean() + dear[1].std() * mean[:, 0], dear[1].std() * np.sqrt(variance[:, 0])


def accuracy(tool: str, names: list[str]) -> None:
    predict = {"bayes_emul": ours, "smt": mfk, "emukit": nargp}[tool]
    for name in names or DESIGNS:
        (size, low, high), (cheap_runs, dear_runs) = from_mf2(name), DESIGNS[name]
        figures, start = [], time.process_time()
        for rng in map(np.random.default_rng, range(SEEDS)):
            cheap = hypercube(low, size, cheap_runs, rng)
            # MFK needs the dear runs among the cheap ones.
            dear, new = cheap[0][:dear_runs], rng.random((1_000, size))
            (mean, sd), truth = predict(cheap, (dear, high(dear)), new), high(new)
            figures.append((log_error(mean, truth), np.mean(np.abs(mean - truth) < 1.645 * sd)))
        error, coverage = np.mean(figures, axis=0)
        seconds = (time.process_time() - start) / SEEDS
        print(f"{name:10} {np.exp(error):8.2g} covers {coverage:.2f} {seconds:5.1f} s", flush=True)


def useless() -> None:
    """The error with 30 useless cheap runs, over that of the dear runs alone."""
    for count in (6, 15):
        ratios = []
        for rng in map(np.random.default_rng, range(USELESS_SEEDS)):
            dear, new = hypercube(wave, 2, count, rng), rng.random((1_000, 2))
            both = (emulate(hypercube(low, 2, 30, rng), dear) for low in USELESS.values())
            errors = [log_error(fit.predict(new).mean, wave(new)) for fit in (emulate(dear), *both)]
            ratios.append(np.subtract(errors[1:], errors[0]))
        for name, ratio in zip(USELESS, np.exp(np.mean(ratios, axis=0)), strict=True):
            print(f"{name:10} {count:3} dear runs {ratio:5.2f}", flush=True)


def spend(emulator: Any, functions: list[Function], costs: Any) -> tuple[Any, float]:
    """The emulator after the waves, and the share of their cost that went on dear runs."""
    on_dear = 0
    for seed in range(WAVES):
        x = emulator.propose(WAVE_COST, seed, costs=costs)
        levels = x["level"].to_numpy() if costs else np.ones(len(x), dtype=int)
        kept = np.cumsum(np.take(COSTS, levels)) <= WAVE_COST
        x, levels = x[kept], levels[kept]
        y = np.choose(levels, [f(x.filter(like="x").to_numpy()) for f in functions])
        emulator, on_dear = emulator.update(x, y, workers=1), on_dear + COSTS[1] * levels.sum()
    return emulator, on_dear / (WAVES * WAVE_COST)


def chosen_levels() -> None:
    """From 4 cheap runs per input and 6 dear ones. A wave stops at the first run over its cost."""
    import bayes_emul as be

    pairs = {name: from_mf2(name) for name in ("currin", "park91a", "park91b", "borehole")}
    pairs |= {name: (2, USELESS[name], wave) for name in ("rough", "unrelated")}
    for name, (size, low, high) in pairs.items():
        figures = []
        for rng in map(np.random.default_rng, range(SEEDS)):
            runs = hypercube(low, size, 4 * size, rng), hypercube(high, size, 6, rng)
            first, new = emulate(*runs, method=be.GaussianProcess()), rng.random((1_000, size))
            (mixed, share), (dear, _) = (spend(first, [low, high], each) for each in (COSTS, None))
            errors = [log_error(fit.predict(new).mean, high(new)) for fit in (first, mixed, dear)]
            figures.append([*errors, share])
        *errors, share = np.mean(figures, axis=0)
        before, chosen, dear_only = np.exp(errors)
        print(
            f"{name:10} before {before:.2g}, chosen {chosen:.2g}, dear only {dear_only:.2g}, "
            f"share on dear runs {share:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if study := {"useless": useless, "costs": chosen_levels}.get(sys.argv[1]):
        study()
    else:
        accuracy(sys.argv[1], sys.argv[2:])
