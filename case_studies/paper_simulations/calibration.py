"""Tables 3 and 4 and figure 3: predicting field observations after calibration."""

import time
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import bayes_emul as be
from case_studies.paper_simulations.settings import COUPLINGS, FUNCTIONS, METHODS
from case_studies.replication import PROBABILITY, Study, beside_published, score

FIELD_POINTS = 20
LENGTHS = {"joint": {"chains": 2, "draws": 200}, "modular": {}}
"""The scores are averages over hundreds of fits, for which short joint chains are enough."""
CASES = {
    "F2, one parameter": ("F2", ["x2"]),
    "F3, one parameter": ("F3", ["x3"]),
    "F3, two parameters": ("F3", ["x2", "x3"]),
}
TABLE_3 = {
    ("F2, one parameter", "published gPC"): (0.029, 0.391, 0.999),
    ("F2, one parameter", "published GP"): (0.157, 4.083, 0.999),
    ("F3, one parameter", "published gPC"): (0.071, 0.459, 0.964),
    ("F3, one parameter", "published GP"): (0.074, 1.012, 0.981),
    ("F3, two parameters", "published gPC"): (0.223, 1.149, 0.939),
    ("F3, two parameters", "published GP"): (0.217, 1.435, 0.959),
}
TABLE_4 = {
    ("with", "published gPC"): (0.451, 3.319, 0.980),
    ("without", "published gPC"): (1.668, 5.775, 0.836),
}
DISCREPANCIES = {"without": None, "with": be.GPDiscrepancy()}


def without_discrepancy(study: Study) -> None:
    cases = list(CASES)[-1:] if study.options.quick else CASES

    def trial(seed: int) -> list[dict]:
        return [
            {"case": case, "method": name} | _exact_simulator(study, case, name, seed)
            for case, name in product(cases, METHODS)
        ]

    table = beside_published(study.replicate("table3", 30, trial), ["case", "method"], TABLE_3)
    study.publish("table3", "Table 3: predicting 70 field observations", table)


def with_discrepancy(study: Study) -> None:
    first: dict[tuple[str, str], tuple[be.Prediction, np.ndarray]] = {}

    def trial(seed: int) -> list[dict]:
        rng, laws = np.random.default_rng(seed), {"x": (-1, 1), "count": stats.poisson(4)}
        runs = pd.DataFrame({"x": rng.uniform(-1, 1, 170), "count": rng.poisson(4, 170)})
        x = pd.DataFrame({"x": rng.uniform(-1, 1, FIELD_POINTS + 100)})
        reality = _counts_model(x.x, rng.poisson(4)) + 1.8 * (1 + np.sin(2 * np.pi * x.x)) ** 2
        y, rows = reality.to_numpy() + rng.normal(0, 0.05, len(x)), []
        for name, method in METHODS.items():
            outputs = _counts_model(runs.x, runs["count"]).to_numpy()
            emulator = study.emulate(runs, outputs, method, inputs=laws, seed=seed)
            for kind, discrepancy in DISCREPANCIES.items():
                priors = {"count": laws["count"]}
                prediction, facts = _predict(study, emulator, name, x, y, priors, discrepancy)
                first.setdefault((name, kind), (prediction, y[FIELD_POINTS:]))
                scores = score(prediction, y[FIELD_POINTS:])
                rows.append({"discrepancy": kind, "method": name} | scores | facts)
        return rows

    trials = study.replicate("table4", 50, trial)
    table = beside_published(trials, ["discrepancy", "method"], TABLE_4)
    study.publish("table4", "Table 4: a discrepancy and a Poisson parameter", table)
    _sorted_predictions(first).savefig(study.path("figure3.png"), dpi=150)


def _counts_model(x: pd.Series, count: object) -> pd.Series:
    return 2 + 0.2 * x**2 + 1.5 * np.log(1 + count**2)


def _exact_simulator(study: Study, case: str, name: str, seed: int) -> dict:
    function, parameters = CASES[case]
    problem, rng = FUNCTIONS[function], np.random.default_rng([seed, 1])
    runs, outputs, _ = problem.draw(125, seed)
    x = pd.DataFrame({key: rng.uniform(-1, 1, FIELD_POINTS + 70) for key in problem.inputs})
    x = x.assign(**{key: rng.uniform(-0.8, 0.8) for key in parameters})
    truth = problem.function(*x.to_numpy().T)
    y = truth + rng.normal(0, 0.01, len(x))
    emulator = study.emulate(runs, outputs, METHODS[name], inputs=problem.inputs, seed=seed)
    priors = dict.fromkeys(parameters, (-1, 1))
    prediction, facts = _predict(study, emulator, name, x.drop(columns=parameters), y, priors, None)
    return score(prediction, y[FIELD_POINTS:], truth[FIELD_POINTS:]) | facts


def _predict(
    study: Study,
    emulator: be.Emulator,
    name: str,
    x: pd.DataFrame,
    y: np.ndarray,
    priors: dict,
    discrepancy: be.GPDiscrepancy | None,
) -> tuple[be.Prediction, dict]:
    """Calibrate to the first field points, with the noise learned, and predict the rest."""
    start = time.process_time()
    field = be.Observations(x[:FIELD_POINTS], y[:FIELD_POINTS])
    settings = {"discrepancy": discrepancy, "coupling": COUPLINGS[name]}
    model = be.Calibration(emulator, field, priors, **settings)
    posterior = study.sample(model, emulator.seed, **LENGTHS[model.coupling])
    facts = {"seconds": time.process_time() - start, "converged": posterior.converged}
    return posterior.predict(x[FIELD_POINTS:], kind="observation"), facts


def _sorted_predictions(predictions: dict) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for panel, ((name, kind), (prediction, y)) in zip(panels, predictions.items(), strict=True):
        order, ranks = np.argsort(y), np.arange(len(y)) + 1
        lower, upper = prediction.interval(PROBABILITY)
        panel.fill_between(ranks, lower[order], upper[order], alpha=0.3, label="90% interval")
        panel.plot(ranks, prediction.mean[order], label="mean")
        panel.plot(ranks, y[order], "k.", markersize=3, label="observed")
        panel.set_title(f"{name}, {kind} discrepancy")
    panels[1].legend(frameon=False, loc="upper left")
    figure.supxlabel("Test points, in order of their value", fontsize="medium")
    return figure
