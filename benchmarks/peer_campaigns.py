"""The runs that PyVBMC and GPry take to reach gsKL 0.05, on the problems of `benchmarks.campaigns`.

    python -m benchmarks.peer_campaigns references FOLDER
    python -m benchmarks.peer_campaigns pyvbmc FOLDER [SEEDS]  where pyvbmc is
    python -m benchmarks.peer_campaigns gpry FOLDER [SEEDS]    where gpry, h5py and numpy<2.4 are

Both work on the priors' normal scores, start within one sd of their centre, and get 200 runs.
Each is credited with the first iteration that is so close, even if a later one is not.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

from benchmarks.campaign_problems import NOISE_PRIOR, Problem, further_problems, gskl

_CLOSE = 0.05
_FAILED = -1e3  # PyVBMC takes no infinite value
_DRAWS = 20_000
_MOST_RUNS, _GPRY_BOUND = 200, 4.0


class Scored:
    """A `problem` and its `reference` draws, in the normal scores of its priors."""

    def __init__(self, problem: Problem, reference: np.ndarray) -> None:
        self.problem, self.reference, self.size = problem, reference, reference.shape[1]
        self.laws = [*problem.priors.values(), *[NOISE_PRIOR] * (self.size - len(problem.priors))]

    def values(self, scores: np.ndarray) -> np.ndarray:
        shares = special.ndtr(np.clip(np.atleast_2d(scores), -7, 7))
        return np.column_stack([law.ppf(own) for law, own in zip(self.laws, shares.T, strict=True)])

    def log_joint(self, scores: np.ndarray, failed: float = -np.inf) -> float:
        found = self.problem.log_likelihood(self.values(scores)[0])
        return (found if np.isfinite(found) else failed) - float(np.sum(np.square(scores))) / 2

    def reference_scores(self) -> np.ndarray:
        values = self.reference if self.problem.reference is None else np.exp(self.reference)
        shares = [law.cdf(own) for law, own in zip(self.laws, values.T, strict=True)]
        return special.ndtri(np.column_stack(shares))

    def is_close(self, scores: np.ndarray) -> bool:
        draws = self.values(scores)
        draws = draws if self.problem.reference is None else np.log(draws)
        return len(np.unique(draws[:, 0])) > self.size and gskl(draws, self.reference) <= _CLOSE


def pyvbmc(scored: Scored, seed: int) -> float:
    """With its defaults."""
    from pyvbmc import VBMC

    np.random.seed(seed)  # noqa: NPY002  (it draws from the global state)
    ones, log_joint = np.ones((1, scored.size)), partial(scored.log_joint, failed=_FAILED)
    options = {"display": "off", "max_fun_evals": _MOST_RUNS}
    fit = VBMC(log_joint, 0 * ones, -np.inf * ones, np.inf * ones, -ones, ones, options)
    final, summary = fit.optimize()
    history = zip(fit.iteration_history["func_count"], fit.iteration_history["vp"], strict=True)
    stages = [*history, (summary["func_count"], final)]
    return next((runs for runs, own in stages if scored.is_close(own.sample(_DRAWS)[0])), np.inf)


class _Finished(Exception):
    """Ends GPry's loop with the runs that it needed, before its final nested sampling."""


def gpry(scored: Scored, seed: int) -> float:
    """With its batch optimiser, as its default acquisition is far slower.

    Each surrogate is sampled by importance sampling about the reference, which can only flatter it.
    """
    from gpry.gp_acquisition import GPAcquisitionError
    from gpry.run import Runner

    rng, scores = np.random.default_rng(seed), scored.reference_scores()
    near = stats.multivariate_t(scores.mean(axis=0), np.cov(scores.T), df=5, seed=rng)

    def judge(runner: Any) -> None:
        points = near.rvs(5 * _DRAWS)
        points = points[np.abs(points).max(axis=1) < _GPRY_BOUND]
        logs = np.concatenate([runner.surrogate.predict(own) for own in np.array_split(points, 20)])
        weights = special.softmax(np.maximum(logs, -1e300) - near.logpdf(points))
        if scored.is_close(rng.choice(points, _DRAWS, p=weights)):
            raise _Finished(runner.surrogate.n_total)
        if runner.surrogate.n_total >= _MOST_RUNS:
            raise _Finished(np.inf)

    runner = Runner(
        lambda u: scored.log_joint(u),
        bounds=[[-_GPRY_BOUND, _GPRY_BOUND]] * scored.size,
        ref_bounds=[[-1.0, 1.0]] * scored.size,
        params=[f"u{j}" for j in range(scored.size)],
        gp_acquisition="BatchOptimizer",
        convergence_criterion=False,
        options=dict.fromkeys(("max_total", "max_initial"), _MOST_RUNS),
        callback=judge,
        seed=seed,
        verbose=0,
    )
    try:
        runner.run()
    except _Finished as finished:
        return float(finished.args[0])
    except (GPAcquisitionError, RuntimeError) as error:  # it gives up, mostly in its first runs
        print(error, file=sys.stderr)
    return np.inf


def main(task: str, folder: str, seeds: str = "3") -> None:
    warnings.simplefilter("ignore")
    for name, problem in further_problems().items():
        path = Path(folder, f"{name}.npy")
        if task == "references":
            from benchmarks.campaigns import reference_of

            np.save(path, reference_of(problem))
            continue
        scored, peer = Scored(problem, np.load(path)), {"pyvbmc": pyvbmc, "gpry": gpry}[task]
        print(name, [peer(scored, seed) for seed in range(int(seeds))], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
