"""The runs that PyVBMC takes to reach gsKL 0.05, on the problems of `benchmarks.campaigns`.

    python -m benchmarks.peer_campaigns references FOLDER    with this package installed
    python -m benchmarks.peer_campaigns pyvbmc FOLDER [SEEDS]    where pyvbmc is

It works on the priors' normal scores, from their centre, and with its defaults.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.campaign_problems import NOISE_PRIOR, Problem, further_problems, gskl

_CLOSE = 0.05
_FAILED = -1e3  # it takes no infinite value


def pyvbmc_runs(problem: Problem, reference: np.ndarray, seed: int) -> tuple[float, int]:
    """The runs from which on it stays that close, or inf; and those that it made in all."""
    from pyvbmc import VBMC

    laws = [*problem.priors.values(), *[NOISE_PRIOR] * (reference.shape[1] - len(problem.priors))]

    def values(scores: np.ndarray) -> np.ndarray:
        shares = special.ndtr(np.clip(np.atleast_2d(scores), -7, 7))
        return np.column_stack([law.ppf(own) for law, own in zip(laws, shares.T, strict=True)])

    def log_joint(scores: np.ndarray) -> float:
        found = problem.log_likelihood(values(scores)[0])
        return (found if np.isfinite(found) else _FAILED) - float(np.sum(scores**2)) / 2

    np.random.seed(seed)  # noqa: NPY002  (it draws from the global state)
    ones = np.ones((1, len(laws)))
    fit = VBMC(log_joint, 0 * ones, -np.inf * ones, np.inf * ones, -ones, ones, {"display": "off"})
    final, summary = fit.optimize()
    stages = [*zip(fit.iteration_history["func_count"], fit.iteration_history["vp"], strict=True)]
    least = np.inf
    for count, posterior in [(summary["func_count"], final), *stages[-2::-1]]:
        draws = values(posterior.sample(20_000)[0])
        if gskl(draws if problem.reference is None else np.log(draws), reference) > _CLOSE:
            break
        least = count
    return least, summary["func_count"]


def main(task: str, folder: str, seeds: str = "3") -> None:
    for name, problem in further_problems().items():
        path = Path(folder, f"{name}.npy")
        if task == "references":
            from benchmarks.campaigns import reference_of

            np.save(path, reference_of(problem))
        else:
            counts = [pyvbmc_runs(problem, np.load(path), seed) for seed in range(int(seeds))]
            print(name, counts, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
