"""Every other public call and command, on a small and a large input."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes_emul as be
from bayes_emul._numerics.arrays import Floats
from bayes_emul.cli import main
from bayes_emul.io.tables import csv_text
from benchmarks import workloads
from benchmarks.measuring import Results, timed

Calls = dict[str, Callable[[], Any]]
SIZES = {"small": (60, 5, 100, 10), "large": (600, 15, 10_000, 100)}
"""Runs, inputs, new points and field observations."""


def _emulator_calls(runs: int, inputs: int, points: int, folder: Path) -> Calls:
    x, y = workloads.runs(runs, inputs)
    emulator = be.emulate(x, y, seed=1)
    laws = dict.fromkeys(emulator.inputs.names, (0.0, 1.0))
    new = be.design(laws, points, kind="random", seed=1)
    fit, table = folder / "emulator.nc", folder / "new.csv"
    return {
        "design": lambda: be.design(laws, runs, seed=1),
        "emulate, PolynomialChaos": lambda: be.emulate(x, y, method=be.PolynomialChaos(degree=2)),
        "emulate, ProbabilisticChaos": lambda: be.emulate(x, y, method=be.ProbabilisticChaos()),
        "bayesian_quadrature": lambda: be.bayesian_quadrature(x, y, inputs=laws, seed=1),
        "predict, with intervals": lambda: emulator.predict(new).to_frame(),
        "predict, 100 joint draws": lambda: emulator.predict(new).sample(100, seed=1),
        "moments": emulator.moments,
        "sobol": emulator.sobol,
        "sobol, pairs": lambda: emulator.sobol(pairs=True),
        "shapley": emulator.shapley,
        "failure_probability": lambda: emulator.failure_probability(new),
        "emulator: propose 8": lambda: emulator.propose(8, seed=1),
        "emulator: update with 8": lambda: emulator.update(*workloads.runs(8, inputs, seed=1)),
        "emulate, two fidelities": lambda: _two_fidelities(x, y),
        "run, a function": lambda: be.run(lambda **row: sum(row.values()), new[: points // 10]),
        "main_effects": emulator.main_effects,
        "validate, test runs": lambda: (
            be.validate(emulator, *workloads.runs(points, inputs)).scores
        ),
        "validate, 2 folds": lambda: be.validate(emulator, folds=2).scores,
        "emulator: idata": lambda: emulator.idata,
        "emulator: print": lambda: repr(emulator),
        "emulator: save": lambda: emulator.save(fit),
        "emulator: load": lambda: be.load(fit),
        "emulator: report": lambda: be.write_report(emulator, folder / "emulator.html"),
        "write CSV": lambda: table.write_text(csv_text(new), encoding="utf-8"),
        "read_table": lambda: be.read_table(table),
        "bayes-emul predict": lambda: _command("predict", fit, table),
        "bayes-emul sobol": lambda: _command("sobol", fit),
        "bayes-emul shapley": lambda: _command("shapley", fit),
        "bayes-emul propose": lambda: _command("propose", fit, "--runs", 8),
    }


def _two_fidelities(x: Floats, y: Floats) -> be.Emulator:
    """Every sixth run is a dear one."""
    table = pd.DataFrame(x).add_prefix("x").assign(level=1 * (np.arange(len(x)) % 6 == 0))
    return be.emulate(table, y + table["level"] * (0.2 * y + x[:, 0]), fidelity="level", seed=1)


def _posterior_calls(observations: int, points: int, folder: Path) -> Calls:
    data = workloads.field_problem(observations)
    model = workloads.field_calibration(workloads.field_emulator(data), data)
    posterior, fit = model.sample(seed=1), folder / "posterior.nc"
    new = np.random.default_rng(1).uniform(-0.9, 0.9, (points // 10, 2))
    field = be.Observations(data["field_x"], data["field_y"], sd=0.05)
    return {
        "prior_predictive": lambda: model.prior_predictive(seed=1),
        "history_match, and 40 runs": lambda: be.history_match(
            posterior.emulator, field, ["x3"], seed=1
        ).propose(40),
        "posterior: propose 8": lambda: posterior.propose(8, seed=1),
        "posterior: propagate": lambda: posterior.propagate(lambda x3: x3**2).to_frame(),
        "posterior: predict, a tenth of the points": lambda: posterior.predict(new).to_frame(),
        "posterior: idata": lambda: posterior.idata,
        "posterior: summary": posterior.summary,
        "posterior: extend by 200 draws": lambda: posterior.extend(200),
        "posterior: save": lambda: posterior.save(fit),
        "posterior: load": lambda: be.load(fit),
        "posterior: report": lambda: be.write_report(posterior, folder / "posterior.html"),
        "compare_discrepancies": lambda: be.compare_discrepancies(model, seed=1),
    }


def _command(*arguments: object) -> None:
    if main([str(argument) for argument in arguments]):
        raise RuntimeError(f"bayes-emul {arguments[0]} failed")


def _seconds(runs: int, inputs: int, points: int, observations: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        calls = _emulator_calls(runs, inputs, points, Path(folder))
        calls |= _posterior_calls(observations, points, Path(folder))
        return {name: timed(call)[1] for name, call in calls.items()}


def run(results: Results) -> None:
    first = _seconds(25, 5, 20, 5)  # pays for the imports and any compilation
    sizes = {} if results.quick else SIZES
    columns = {name: _seconds(*size) for name, size in sizes.items()} or {"quick": first}
    described = "; ".join(
        "{}: {} runs, {} inputs, {:,} points, {} observations".format(name, *size)
        for name, size in sizes.items()
    )
    results.table(
        f"Other calls ({described or 'tiny sizes'})", pd.DataFrame(columns).rename_axis("call")
    )
