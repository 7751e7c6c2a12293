"""Errors with a cheap and a dear simulator, on the functions of mf2, for bayes_emul or SMT's MFK.

    python -m benchmarks.fidelities bayes_emul
    python -m benchmarks.fidelities smt

Each tool is imported only when it is asked for, so they may have separate environments.
The error is the RMSE in sds of the output, as a geometric mean over the seeds.
"""

import sys
import time
import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
Runs = tuple[Floats, Floats]
SEEDS = 5
DESIGNS = {  # the numbers of cheap and of dear runs
    "currin": (12, 5),
    "park91a": (30, 5),
    "borehole": (60, 5),
    "forrester": (11, 4),
    "park91b": (30, 5),
    "branin": (30, 8),
    "hartmann6": (80, 20),
}


def ours(cheap: Runs, dear: Runs, new: Floats) -> tuple[Floats, Floats]:
    import pandas as pd

    import bayes_emul as be

    x = pd.DataFrame(np.vstack([cheap[0], dear[0]])).add_prefix("x")
    laws = dict.fromkeys(x.columns, (0, 1))
    x["level"] = np.repeat([0, 1], [len(cheap[1]), len(dear[1])])
    y = np.append(cheap[1], dear[1])
    prediction = be.emulate(x, y, inputs=laws, fidelity="level", seed=1, workers=1).predict(new)
    return prediction.mean, prediction.sd


def peer(cheap: Runs, dear: Runs, new: Floats) -> tuple[Floats, Floats]:
    from smt.applications import MFK

    model = MFK(theta0=[1.0] * new.shape[1], print_global=False)
    model.set_training_values(*cheap, name=0)
    model.set_training_values(*dear)
    model.train()
    return model.predict_values(new)[:, 0], np.sqrt(np.abs(model.predict_variances(new)[:, 0]))


def main() -> None:
    import mf2

    predict = {"bayes_emul": ours, "smt": peer}[sys.argv[1]]
    warnings.simplefilter("ignore")
    for name, (cheap_runs, dear_runs) in DESIGNS.items():
        pair, figures, start = getattr(mf2, name), [], time.process_time()
        for rng in map(np.random.default_rng, range(SEEDS)):
            cheap = stats.qmc.LatinHypercube(pair.ndim, rng=rng).random(cheap_runs)
            # MFK needs the dear runs among the cheap ones.
            dear, new = cheap[:dear_runs], rng.random((1_000, pair.ndim))
            low, high, truth = (
                function(pair.l_bound + unit * (pair.u_bound - pair.l_bound))
                for function, unit in ((pair.low, cheap), (pair.high, dear), (pair.high, new))
            )
            mean, sd = predict((cheap, low), (dear, high), new)
            error = np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()
            figures.append((np.log(error), np.mean(np.abs(mean - truth) < 1.645 * sd)))
        error, coverage = np.mean(figures, axis=0)
        seconds = (time.process_time() - start) / SEEDS
        print(f"{name:10} {np.exp(error):8.2g} covers {coverage:.2f} {seconds:5.1f} s", flush=True)


if __name__ == "__main__":
    main()
