"""Figures 1 and 2: how the pool of terms, and the cap on their number, shape the posterior."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bayes_emul as be
from case_studies.paper_simulations.settings import FUNCTIONS, PAPER_CHAOS
from case_studies.replication import PROBABILITY, Study, score


def wave(z: np.ndarray) -> np.ndarray:
    return z**3 + 4 * np.sin(3 * np.pi * z) / (1 + z**2)


def pool_size(study: Study) -> None:
    laws, seed, grid = {"z": (-1, 1)}, study.options.seed, np.linspace(-1, 1, 301)
    z = be.design(laws, 14, seed=seed)["z"].to_numpy()
    methods = {
        f"r = {r}": be.AdaptiveChaos(max_degree=r, max_terms=r, prior="flat") for r in (15, 30, 45)
    } | {"default": be.Stack()}
    figure, rows = Figure(figsize=(12, 7.5), layout="constrained"), {}
    panels = figure.subplots(3, len(methods), sharey="row", sharex="row").T
    for (top, middle, bottom), (name, method) in zip(panels, methods.items(), strict=True):
        emulator = study.emulate(z, wave(z), method, inputs=laws, seed=seed)
        prediction = emulator.predict(grid)
        rows[name] = _term_counts(top, emulator, name) | score(prediction, wave(grid))
        interval = np.array(prediction.interval(PROBABILITY))
        for panel, share in ((middle, 1), (bottom, 0)):
            panel.fill_between(grid, *(interval - (1 - share) * wave(grid)), alpha=0.4)
            panel.plot(grid, share * wave(grid), "k--", linewidth=1)
            panel.plot(z, share * wave(z), "k*")
            panel.set_xlabel("z")
        bottom.set_yscale("symlog", linthresh=0.01)
    panels[0, 1].set_ylabel("Function and 90% interval")
    panels[0, 2].set_ylabel("Interval less the function")
    figure.savefig(study.path("figure1.png"), dpi=150)
    table = pd.DataFrame(rows).T.rename_axis("pool")
    study.publish("figure1", "Figure 1: 14 runs; the published mode of k is 6 for each r", table)


def cap_on_terms(study: Study) -> None:
    problem, seed = FUNCTIONS["F4"], study.options.seed
    x, y, _ = problem.draw(100 if study.options.quick else 500, seed)
    methods = {f"k0 = {cap}": replace(PAPER_CHAOS, max_terms=cap) for cap in (5, 20, 30, 45)}
    methods["default"] = be.Stack()
    figure, rows = Figure(figsize=(13, 2.8), layout="constrained"), {}
    for panel, (name, method) in zip(figure.subplots(1, 5), methods.items(), strict=True):
        emulator = study.emulate(x, y, method, inputs=problem.inputs, seed=seed)
        rows[name] = _term_counts(panel, emulator, name)
        panel.set_xlim(0, max(panel.get_xlim()[1], 20))
    figure.savefig(study.path("figure2.png"), dpi=150)
    table = pd.DataFrame(rows).T.rename_axis("cap")
    study.publish("figure2", "Figure 2: F4; the published k is 4 to 8 once k0 is 20", table)


def _term_counts(panel: Axes, emulator: be.Emulator, title: str) -> dict:
    """Draw the posterior of k, and give its mode and mean."""
    counts = emulator.term_counts().iloc[:, 0]
    panel.bar(counts.index, counts)
    panel.locator_params("x", integer=True, min_n_ticks=1)
    panel.set(title=title, xlabel="Number of terms, k")
    if panel.get_subplotspec().is_first_col():
        panel.set_ylabel("Posterior probability")
    return {"mode of k": counts.idxmax(), "mean of k": counts @ counts.index}
