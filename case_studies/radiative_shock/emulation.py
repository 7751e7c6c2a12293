"""Table 5 and figure 4: emulators of the 104 runs, over random splits into 93 and 11."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayes_emul as be
from case_studies.radiative_shock.runs import INPUTS, PAPER_CHAOS, simulator_runs
from case_studies.replication import Study, beside_published, score_emulator

METHODS = {
    "gPC, paper's settings": PAPER_CHAOS,
    "exponential GP": be.GaussianProcess(kernel="exponential"),
    "quadratic": be.PolynomialChaos(degree=2),
    "adaptive chaos": be.AdaptiveChaos(),
    "Student-t residuals": be.AdaptiveChaos(noise="student"),
    "default": be.Stack(),
}
PUBLISHED = {
    ("published gPC",): (4.736, 17.403, 0.900),
    ("published GP",): (5.120, 22.174, 0.902),
}


def random_splits(study: Study) -> None:
    x, y = simulator_runs()

    def trial(seed: int) -> list[dict]:
        held = np.random.default_rng(seed).permutation(len(y)) < 11
        return [
            {"method": name} | score_emulator(study, x, y, held, method, inputs=INPUTS, seed=seed)
            for name, method in METHODS.items()
        ]

    trials = study.replicate("table5", 40, trial)
    table = beside_published(trials, ["method"], PUBLISHED)
    study.publish("table5", "Table 5: predicting 11 held-out runs (ps)", table)
    _box_plots(trials).savefig(study.path("figure4.png"), dpi=150)


def _box_plots(trials: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    labels = {"bias": "Mean absolute error (ps)", "width": "Width of the 90% interval (ps)"}
    panels = figure.subplots(1, 2, sharey=True)
    for k, (panel, (score, label)) in enumerate(zip(panels, labels.items(), strict=True)):
        values = [trials.loc[trials["method"] == name, score] for name in METHODS]
        panel.boxplot(values, orientation="horizontal", manage_ticks=False)
        panel.axvline(PUBLISHED["published gPC",][k], color="grey", ls="--", label="published gPC")
        panel.set_xlabel(label)
    panels[0].set_yticks(range(1, len(METHODS) + 1), list(METHODS))
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", frameon=False)
    return figure
