"""The error of the default emulator, or of gpboost, as the runs of the piston function grow.

python -m benchmarks.many_runs 1000 2000 2500 10000 100000
python -m benchmarks.many_runs --method gpboost 100000
"""

import argparse
import resource
import time

import numpy as np

import bayes_emul as be
from benchmarks.suite import score
from benchmarks.suite_functions import Case, piston


def gpboost(case: Case, fitted_runs: int | None) -> dict[str, float]:
    """Score its Vecchia approximation, with a Matern 5/2 kernel and a length for each input."""
    import gpboost

    (x, y), (new, _, truth) = case.training(0), case.test(0)
    x, new = ((each - x.mean(axis=0)) / x.std(axis=0) for each in (x, new))
    start = time.process_time()
    settings = {"cov_function": "matern_ard", "cov_fct_shape": 2.5, "gp_approx": "vecchia"}
    standard = (y - y.mean()) / y.std()
    part = gpboost.GPModel(gp_coords=x[:fitted_runs], **settings)
    part.fit(y=standard[:fitted_runs])
    whole = gpboost.GPModel(gp_coords=x, **settings)
    parameters = np.ravel(part.get_cov_pars(format_pandas=False))
    predicted = whole.predict(y=standard, gp_coords_pred=new, cov_pars=parameters)["mu"]
    mean, seconds = y.mean() + y.std() * predicted, time.process_time() - start
    return {"error": np.mean(np.abs(mean - truth)) / truth.std(), "seconds": seconds}


def main() -> None:
    """Print a line for each number of runs. The peak memory is that of all lines so far."""
    parser = argparse.ArgumentParser("python -m benchmarks.many_runs", description=__doc__)
    parser.add_argument("runs", type=int, nargs="+")
    parser.add_argument(
        "--method", choices=("Stack", "GaussianProcess", "gpboost"), default="Stack"
    )
    parser.add_argument("--fitted-runs", type=int, help="the runs that set gpboost's kernel")
    options = parser.parse_args()
    for case in map(piston, options.runs):
        peer = options.method == "gpboost"
        scores = (
            gpboost(case, options.fitted_runs)
            if peer
            else score(case, 0, getattr(be, options.method)())
        )
        scores["GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        shown = (name for name in ("error", "coverage", "seconds", "GB") if name in scores)
        print(case.runs, *(f"{name} {scores[name]:.3g}" for name in shown), flush=True)


if __name__ == "__main__":
    main()
