"""How many simulator runs a posterior, or an emulator, takes when the runs are chosen."""

import tempfile
from typing import Any

import numpy as np
import pandas as pd

import bayes_emul as be
from benchmarks import campaign_problems as problems
from benchmarks.campaign_problems import Problem, gskl
from benchmarks.measuring import Results, geometric_mean, timed

_CLOSE = 0.05
_BUDGETS = np.unique(np.round(8 * 1.15 ** np.arange(24))).astype(int).tolist()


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


def runs_needed(problem: Problem, reference: np.ndarray, seed: int, batch: int | None) -> float:
    """The least budget on a grid from which on gsKL is at most 0.05; inf if it ends worse.

    One campaign is run to its end, and cut short at each smaller budget by resuming its folder.
    """
    with tempfile.TemporaryDirectory() as folder:
        model, least = calibration(problem), np.inf
        settings = {"seed": seed, "batch": batch, "checkpoint": folder, "draws": 2000}
        posterior = model.sample(budget=_BUDGETS[-1], **settings)
        ends = posterior.campaign.waves["runs"].to_numpy()
        cuts = {int(ends[ends >= budget][0]) for budget in _BUDGETS if budget <= ends[-1]}
        for budget in sorted(cuts | {int(ends[-1])}, reverse=True):
            posterior = posterior if budget == ends[-1] else model.sample(budget=budget, **settings)
            if gskl(draws_of(posterior, problem), reference) > _CLOSE:
                break
            least = budget
    return least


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
    """The runs to reach gsKL 0.05. `python -m benchmarks.peer_campaigns` has PyVBMC's."""
    rows = []
    for name, problem in list(problems.further_problems().items())[: 1 if results.quick else None]:
        reference, row = reference_of(problem), {"problem": name}
        for label, batch in (("default batches", None), ("single runs", 1), ("batches of 8", 8)):
            counts = [
                runs_needed(problem, reference, seed, batch)
                for seed in range(1 if results.quick else seeds)
            ]
            row[label] = np.median(counts)
        rows.append(row)
    results.table("Runs to reach gsKL 0.05", table := pd.DataFrame(rows))
    ratio = geometric_mean(table["batches of 8"] / table["single runs"])
    results.target("runs in batches of 8 over single runs", ratio, most=1.3)


def coverage(results: Results, count: int = 100) -> None:
    """Truths from the prior, and budgets from far too small to ample."""
    families, rows = [problems.LOTKA_VOLTERRA, problems.SIR, *problems.MADE_UP.values()], []
    for seed in range(2 if results.quick else count):
        family, rng = families[seed % len(families)], np.random.default_rng([1, seed])
        problem = family.observed(truth := family.draw(rng), rng)
        each = (3, 5, 8, 20)[seed % 4]
        posterior = calibration(problem).sample(seed=seed, budget=each * len(truth), draws=400)
        draws = draws_of(posterior, problem)
        low, high = np.quantile(draws, [0.05, 0.95], axis=0)
        shift = shift_from_exact(problem, draws) if posterior.campaign.settled else np.nan
        rows.append(
            (each, np.mean((low <= truth) & (truth <= high)), posterior.campaign.settled, shift)
        )
    table = pd.DataFrame(rows, columns=["runs per parameter", "coverage", "settled", "shift"])
    means = table.groupby("runs per parameter").agg(
        {"coverage": "mean", "settled": "mean", "shift": "max"}
    )
    results.table("90% intervals over problems drawn from the prior", means.reset_index())
    results.target("coverage at the worst budget", means["coverage"].min(), least=0.85)
    results.target("largest shift of a settled mean, in sds", table["shift"].max(), most=1)


def shift_from_exact(problem: Problem, draws: np.ndarray) -> float:
    """How far the means are from those that the simulator itself gives, in that posterior's sds."""
    exact = draws_of(calibration(problem).sample(seed=0, draws=250), problem)
    return float(np.max(np.abs(draws.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)))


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
