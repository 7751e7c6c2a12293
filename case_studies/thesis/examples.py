"""Sections 3.2.4 and 3.3.4: chaos and Gaussian processes on the same very small designs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayes_emul as be
from case_studies.common import publish_table
from case_studies.thesis.simulators import TOY, WAVE, thesis_processes


def run(options):
    orders = (2,) if options.quick else (2, 3, 4)
    fits = {(WAVE.name, order): fit_all(WAVE, order, options.seed) for order in orders}
    fits |= {(TOY.name, order): fit_all(TOY, order, options.seed) for order in (1, *orders)}
    rows = []
    for (name, order), emulators in fits.items():
        simulator = WAVE if name == WAVE.name else TOY
        x = be.design(simulator.inputs, 1000, kind="sobol", seed=options.seed + 1)
        errors = {
            label: np.sqrt(np.mean((emulator.predict(x).mean - simulator(x)) ** 2))
            for label, emulator in emulators.items()
        }
        runs = (order + 1) ** len(simulator.inputs)
        rows.append({"function": name, "order": order, "runs": runs, **errors})
    title = "RMSE on the examples of sections 3.2.4 and 3.3.4"
    publish_table(pd.DataFrame(rows), title, options.output / "examples.md", digits=2)
    plot_wave({order: fits[WAVE.name, order] for order in orders}).savefig(
        options.output / "wave.png", dpi=70
    )
    plot_toy(fits[TOY.name, orders[-1]]).savefig(options.output / "toy.png", dpi=70)


def fit_all(simulator, order, seed):
    """Each surrogate on a Sobol design and on a Gauss grid of (order + 1)^inputs runs."""
    grid = be.design(simulator.inputs, kind="gauss", degree=order)
    sobol = be.design(simulator.inputs, len(grid), kind="sobol", seed=seed)
    emulators = {}
    for name, x, chaos in (
        ("Sobol", sobol, be.PolynomialChaos(order)),
        ("Gauss", grid, be.PolynomialChaos(order, "tensor", "projection")),
    ):
        for label, method in ({"PC": chaos} | thesis_processes(simulator(x), "none")).items():
            emulators[f"{label}, {name}"] = simulator.emulate(x, method, seed)
    return emulators


def plot_wave(fits):
    figure, x = (
        Figure(figsize=(13, 2 * len(fits) + 0.5), layout="constrained"),
        np.linspace(-1, 1, 200),
    )
    rows = figure.subplots(len(fits), 6, sharex=True, sharey=True, squeeze=False)
    for row, (order, emulators) in zip(rows, fits.items(), strict=True):
        for axes, (label, emulator) in zip(row, emulators.items(), strict=True):
            prediction = emulator.predict({"x": x})
            if not emulator.needs_test_runs:
                axes.fill_between(x, *prediction.interval(0.95), alpha=0.25, linewidth=0)
            axes.plot(x, WAVE.function(x), "k", linewidth=1)
            axes.plot(x, prediction.mean)
            axes.plot(emulator.x, emulator.y, "ko", markersize=4)
            axes.set(title=label if order == min(fits) else "", ylim=(-2, 12))
        row[0].set_ylabel(f"order {order}")
    figure.supxlabel("x; the simulator is black, and bands are 95% intervals", fontsize="medium")
    return figure


def plot_toy(emulators):
    a, b = np.meshgrid(*2 * [np.linspace(-1, 1, 50)])
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for axes, (label, emulator) in zip(panels.flat, emulators.items(), strict=True):
        mean = emulator.predict({"a": a.ravel(), "b": b.ravel()}).mean.reshape(a.shape)
        levels = np.linspace(-3, 3, 13)
        filled = axes.contourf(a, b, mean, levels, cmap="RdBu_r", extend="both")
        axes.contour(a, b, TOY.function(a, b), levels, colors="k", linewidths=0.5)
        axes.plot(*emulator.x.T, "k.")
        axes.set_title(label)
    figure.colorbar(filled, ax=panels, label="surrogate (lines: the simulator)")
    figure.supxlabel("a")
    figure.supylabel("b")
    return figure
