"""Tables 6 and 7 and figure 5: calibration to the eight laboratory shots."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayes_emul as be
from case_studies.radiative_shock import runs
from case_studies.replication import PROBABILITY, Study, beside_published, score

SETTINGS = {"paper's settings": (runs.PAPER_CHAOS, "joint"), "default": (be.Stack(), "modular")}
DISCREPANCIES = {"with": be.GPDiscrepancy(), "without": None}
PUBLISHED_SCORES = {
    ("with", "published gPC"): (18.586, 63.565, np.nan),
    ("without", "published gPC"): (18.785, 63.544, np.nan),
}
PUBLISHED_PARAMETERS = {
    "Be.gamma": (1.432, 1.402, 1.469),
    "wall.opacity": (0.995, 0.725, 1.262),
    "flux.limiter": (0.060, 0.050, 0.072),
}


def leave_shots_out(study: Study) -> None:
    times, inputs = runs.shot_times(), runs.shot_inputs(study.options.shots)
    emulators, rows = _emulators(study), []
    shots = range(1 if study.options.quick else len(times))
    for shot, name, kind in product(shots, SETTINGS, DISCREPANCIES):
        held = np.arange(len(times)) == shot
        posterior = _calibrate(study, emulators, name, kind, ~held)
        new = None if inputs is None else inputs[held]
        scores = score(posterior.predict(new, kind="observation"), times[held])
        labels = {"seed": study.options.seed, "discrepancy": kind, "method": name}
        rows.append(labels | scores | {"converged": posterior.converged})
    table = beside_published(pd.DataFrame(rows), ["discrepancy", "method"], PUBLISHED_SCORES)
    caveat = "; their inputs are unknown here, so the rows are not comparable" * (inputs is None)
    study.publish("table6", f"Table 6: predicting each shot from the others (ps){caveat}", table)


def parameters(study: Study) -> None:
    emulators, everything = _emulators(study), np.ones(len(runs.shot_times()), bool)
    rows = [(key, "published gPC", *row, np.nan) for key, row in PUBLISHED_PARAMETERS.items()]
    draws = {}
    for name, kind in product(SETTINGS, reversed(DISCREPANCIES)):
        posterior = _calibrate(study, emulators, name, kind, everything)
        summary, label = posterior.summary(PROBABILITY), f"{name}, {kind} discrepancy"
        columns = ["mean", "lower", "upper", "r_hat"]
        rows += [(key, label, *summary.loc[key, columns]) for key in runs.PARAMETERS]
        if kind == "without":
            draws[name] = posterior.idata.posterior
    table = pd.DataFrame(rows, columns=["parameter", "method", *columns])
    published = table["parameter"].map({key: row[0] for key, row in PUBLISHED_PARAMETERS.items()})
    ranges = table["parameter"].map({key: np.ptp(law) for key, law in runs.PARAMETERS.items()})
    table["shift / prior range"] = ((table["mean"] - published) / ranges).round(3)
    table = table.sort_values("parameter", kind="stable").set_index(["parameter", "method"])
    study.publish("table7", "Table 7: the parameters, with 90% intervals", table, digits=4)
    _histograms(draws).savefig(study.path("figure5.png"), dpi=150)


def _emulators(study: Study) -> dict[str, be.Emulator]:
    x, y = runs.simulator_runs()
    return {
        name: study.emulate(x, y, method, inputs=runs.INPUTS, seed=study.options.seed)
        for name, (method, _) in SETTINGS.items()
    }


def _calibrate(
    study: Study, emulators: dict[str, be.Emulator], name: str, kind: str, used: np.ndarray
) -> be.Posterior:
    inputs = runs.shot_inputs(study.options.shots)
    field = be.Observations(
        None if inputs is None else inputs[used],
        runs.shot_times()[used],
        sd=runs.MEASUREMENT_SD,
        uncertain=runs.DESIGN if inputs is None else None,
    )
    settings = {"discrepancy": DISCREPANCIES[kind], "coupling": SETTINGS[name][1]}
    model = be.Calibration(emulators[name], field, runs.PARAMETERS, **settings)
    return study.sample(model, study.options.seed)


def _histograms(draws: dict) -> Figure:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for panel, (key, prior) in zip(figure.subplots(1, 3), runs.PARAMETERS.items(), strict=True):
        mean, lower, upper = PUBLISHED_PARAMETERS[key]
        panel.axvspan(lower, upper, color="grey", alpha=0.15, label="published 90% interval")
        panel.axvline(mean, color="grey", linestyle="--", label="published mean")
        for name, posterior in draws.items():
            values = posterior[key].to_numpy().ravel()
            panel.hist(values, 30, range=prior, density=True, histtype="step", label=name)
        panel.set(xlabel=key, xlim=prior, yticks=[])
    legend = panel.get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False)
    return figure
