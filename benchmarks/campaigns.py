"""How many simulator runs a posterior, or an emulator, takes when the runs are chosen."""

from functools import partial
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import bayes_emul as be
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.results.assembling import draw_posterior
from bayes_emul.campaigns.focus.wave import Wave
from bayes_emul.mcmc.running.execution import Execution
from benchmarks import campaign_problems as problems
from benchmarks.campaign_problems import Problem, gskl
from benchmarks.measuring import Results, geometric_mean, timed

_CLOSE = 0.05
_MOST_RUNS = 200
_BUDGETS = np.unique(np.round(8 * 1.1 ** np.arange(34))).astype(int).tolist()


def calibration(problem: Problem) -> Any:
    """As a user would state it."""
    settings: dict[str, Any] = {"sd": problem.sd}
    if problem.error == "binomial":
        settings = {"trials": 1000}
    elif problem.sd is None:
        halves = np.repeat([0, 1], len(problem.y) // 2)
        settings = {
            "noise_sd": problems.NOISE_PRIOR,
            "output_groups": halves,
            "autocorrelation": False,
        }
    field = be.Observations(None, problem.y[None], error=problem.error, **settings)

    def simulator(**values: float) -> np.ndarray:
        return problem.simulate(np.array([values[name] for name in problem.priors]))

    return be.Calibration(simulator, field, problem.priors, discrepancy=None)


def draws_of(posterior: Any, problem: Problem) -> np.ndarray:
    """On the scale of the reference draws."""
    table = np.hstack(
        [own.reshape(own.shape[0] * own.shape[1], -1) for own in posterior.draws.values()]
    )
    return table if problem.reference is None else np.log(table)


def reference_of(problem: Problem) -> np.ndarray:
    """The published draws, or else ours from the simulator itself."""
    if problem.reference is not None:
        return problem.reference
    return draws_of(calibration(problem).sample(seed=0, draws=4000), problem)


def runs_needed(
    problem: Problem, reference: np.ndarray, seed: int, batch: int | None
) -> tuple[float, float, int]:
    """The least budget on a grid from which on gsKL is at most 0.05, or inf if it ends worse.

    One campaign is run to its end, whose seconds and runs come too. Its waves are kept, and
    sampled as if the budget had ended with them.
    """
    waves, after = dict[int, Wave](), Wave.after

    def kept(fitter: Any, x: np.ndarray, *others: Any) -> Wave:
        waves[len(x)] = after(fitter, x, *others)
        return waves[len(x)]

    with mock.patch.object(Wave, "after", kept):
        sample = calibration(problem).sample
        posterior, seconds = timed(sample, seed=seed, batch=batch, budget=_MOST_RUNS)
    ends, least = np.array(list(waves)), np.inf
    cuts = {int(ends[ends >= budget][0]) for budget in _BUDGETS if budget <= ends[-1]}
    for runs in sorted(cuts | {int(ends[-1])}, reverse=True):
        if runs < ends[-1]:
            model = Model.of(waves[runs].final_statement(settled=False))
            posterior = draw_posterior(model, Execution.create(seed), 4, 1000)
        if gskl(draws_of(posterior, problem), reference) > _CLOSE:
            break
        least = runs
    return least, seconds, int(ends[-1])


def sbibm(results: Results) -> None:
    """Against the published posteriors."""
    for task, budget in (("lotka_volterra", 75), ("sir", 40)):
        rows = []
        for number in range(1, 2 if results.quick else 11):
            problem = problems.sbibm(task, number)
            posterior, seconds = timed(calibration(problem).sample, seed=number, budget=budget)
            error = gskl(draws_of(posterior, problem), problem.reference)
            rows.append((number, len(posterior.runs), posterior.campaign.settled, error, seconds))
        table = pd.DataFrame(rows, columns=["observation", "runs", "settled", "gsKL", "seconds"])
        results.table(f"{task}, with a budget of {budget}", table)
        results.target(f"{task}: median gsKL", table["gsKL"].median(), most=0.01)
        results.target(f"{task}: largest gsKL", table["gsKL"].max(), most=0.1)


def further(results: Results, seeds: int = 3) -> None:
    """The runs to reach gsKL 0.05. `python -m benchmarks.peer_campaigns` has the peers'."""
    rows, batches = [], {"default batches": None, "single runs": 1, "batches of 8": 8}
    for name, problem in list(problems.further_problems().items())[: 1 if results.quick else None]:
        reference = reference_of(problem)
        for label, seed in product(batches, range(1 if results.quick else seeds)):
            if batches[label] and problem.reference is not None:
                continue  # lynx and hare, whose many waves would take most of an hour
            rows.append((name, label, *runs_needed(problem, reference, seed, batches[label])))
    table = pd.DataFrame(rows, columns=["problem", "batch", "needed", "seconds", "made"])
    grouped = table.groupby(["problem", "batch"], sort=False)
    results.table("Runs to reach gsKL 0.05", grouped.agg(lambda own: str(own.round().tolist())))
    medians = grouped["needed"].median().unstack().dropna()
    ratio = geometric_mean(medians["batches of 8"] / medians["single runs"])
    results.target("runs in batches of 8 over single runs", ratio, most=1.3)


def coverage(results: Results, count: int = 100) -> None:
    """Truths from the prior, each with budgets from far too small to ample."""
    families, rows = [problems.LOTKA_VOLTERRA, problems.SIR, *problems.MADE_UP.values()], []
    for seed in range(2 if results.quick else count):
        family, rng = families[seed % len(families)], np.random.default_rng([1, seed])
        problem = family.observed(truth := family.draw(rng), rng)
        sample = partial(calibration(problem).sample, seed=seed, draws=250)
        exact = draws_of(sample(), problem)
        rows.append(("the simulator itself", _held(exact, truth), np.nan, np.nan))
        settled = False
        for each in (3, 6, 20):
            if not settled:  # or else a larger budget would change nothing
                posterior = sample(budget=each * len(truth))
                draws, settled = draws_of(posterior, problem), posterior.campaign.settled
            shift = np.max(np.abs(draws.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0))
            rows.append((str(each), _held(draws, truth), settled, shift if settled else np.nan))
    table = pd.DataFrame(rows, columns=["runs per parameter", "coverage", "settled", "shift"])
    means = table.groupby("runs per parameter", sort=False).agg(
        {"coverage": "mean", "settled": "mean", "shift": "max"}
    )
    results.table("90% intervals over problems drawn from the prior", means.reset_index())
    results.target("coverage at the worst budget", means["coverage"][1:].min(), least=0.85)
    results.target("largest shift of a settled mean, in sds", table["shift"].max(), most=1)


def _held(draws: np.ndarray, truth: np.ndarray) -> float:
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    return float(np.mean((low <= truth) & (truth <= high)))


def emulation(results: Results, seeds: int = 3) -> None:
    """Four batches after a small hypercube, against hypercubes of the same size and of twice it."""
    functions = {
        "peak": (3, lambda x: 1 / (1 + np.sum((x - [0.35, 0.6, 0.55]) ** 2, axis=1) / 0.03)),
        "corner peak": (3, lambda x: (1 + x @ [2.0, 1.0, 1.5]) ** -4.0),
        "Gramacy and Lee": (
            2,
            lambda x: (8 * x[:, 0] - 2) * np.exp(-np.sum((8 * x - 2) ** 2, axis=1)),
        ),
        "smooth wave": (2, lambda x: np.sin(5 * x[:, 0] + x[:, 1]) + np.cos(4 * x.prod(axis=1))),
        "Friedman": (
            5,
            lambda x: (
                10 * np.sin(np.pi * x[:, 0] * x[:, 1])
                + 20 * (x[:, 2] - 0.5) ** 2
                + x[:, 3:] @ [10, 5]
            ),
        ),
    }
    rows = [
        {"function": name, **_emulation_errors(size, function, seed)}
        for name, (size, function) in list(functions.items())[: 1 if results.quick else None]
        for seed in range(1 if results.quick else seeds)
    ]
    table = pd.DataFrame(rows).groupby("function", sort=False).agg(geometric_mean)
    results.table("RMSE over the output's sd, at 20 runs per input", table.reset_index())


def _emulation_errors(size: int, function: Any, seed: int) -> dict[str, float]:
    laws = {f"x{j}": (0, 1) for j in range(size)}
    test = be.design(laws, 2000, kind="random", seed=99)
    truth = function(test.to_numpy())

    def fit(runs: int) -> Any:
        x = be.design(laws, runs, seed=seed)
        return be.emulate(x, function(x.to_numpy()), inputs=laws, seed=seed)

    chosen = fit(8 * size)
    for wave in range(4):
        x = chosen.propose(3 * size, seed=wave)
        chosen = chosen.update(x, function(x.to_numpy()))
    fits = {
        "chosen": chosen,
        "hypercube": fit(20 * size),
        "hypercube of twice the runs": fit(40 * size),
    }
    return {
        k: np.sqrt(np.mean((f.predict(test).mean - truth) ** 2)) / truth.std()
        for k, f in fits.items()
    }


def run(results: Results) -> None:
    for section in (sbibm, further, coverage, emulation):
        section(results)
