"""Figures of a fitted emulator. `output` is a name or a position."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayes_emul.analysis.sensitivity import main_effects, shapley, sobol
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.emulators.results.summaries import term_count_table
from bayes_emul.plots.canvas import BLUE, ORANGE, panels, plain
from bayes_emul.plots.time_axes import mark_times

_MOST_BARS = 20
_MOST_PANELS = 12
_MOST_POSITIONS, _MOST_LINES = 40, 8


def plot_sobol(emulator: FittedEmulator, output: str | int = 0, probability: float = 0.9) -> Figure:
    """First-order and total indices with intervals, for the 20 inputs that matter most."""
    table = sobol(emulator, probability, output, False).sort_values("total").tail(_MOST_BARS)
    figure, (axes,) = panels(size=(5.6, 1.4 + 0.36 * len(table)))
    rows = np.arange(len(table))
    for kind, name, shift, colour in (
        ("first", "alone (first-order)", 0.2, BLUE),
        ("total", "with interactions (total)", -0.2, ORANGE),
    ):
        axes.barh(rows + shift, table[kind], 0.38, color=colour, label=name)
        ends = table[f"{kind}_lower"], table[f"{kind}_upper"]
        axes.hlines(rows + shift, *ends, color="black", linewidth=1)
    axes.set_yticks(rows, [plain(name) for name in table.index])
    name = plain(emulator.output_label(output))
    axes.set(xlabel=f"Share of the variance of {name}, for {table.columns.name}", xlim=(0, None))
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def plot_sobol_along(emulator: FittedEmulator, probability: float = 0.9) -> Figure:
    """The total indices along a curve's coordinate, for the 8 inputs that matter most."""
    outputs = emulator.outputs
    if outputs.coordinate is None or outputs.coordinate.ndim > 1:
        raise DataError(
            "This emulator is not of a curve. Fit it with coordinate=, or use plot_sobol."
        )
    varying = np.flatnonzero(~outputs.constant)
    varying = varying[np.argsort(outputs.coordinate[varying])]
    shown = varying[
        np.unique(np.linspace(0, len(varying) - 1, _MOST_POSITIONS).round().astype(int))
    ]
    table = sobol(emulator, probability, shown.tolist(), False)
    totals, lowers, uppers = (
        table[key].to_numpy().reshape(len(shown), -1)
        for key in ("total", "total_lower", "total_upper")
    )
    figure, (axes,) = panels(size=(6.4, 3.6))
    for j in np.argsort(-totals.max(axis=0))[:_MOST_LINES]:
        along = outputs.coordinate[shown]
        (line,) = axes.plot(along, totals[:, j], label=plain(emulator.inputs.names[j]))
        axes.fill_between(
            along, lowers[:, j], uppers[:, j], color=line.get_color(), alpha=0.2, lw=0
        )
    axis = plain(emulator.label(outputs.coordinate_names[0]))
    axes.set(xlabel=axis, ylabel="Share of the variance (total index)", ylim=(0, 1.02))
    figure.legend(frameon=False, loc="outside right upper")
    return figure


def plot_shapley(
    emulator: FittedEmulator, output: str | int = 0, probability: float = 0.9
) -> Figure:
    """Shapley effects with intervals, for the 20 inputs that matter most."""
    table = shapley(emulator, probability, output).sort_values("estimate").tail(_MOST_BARS)
    figure, (axes,) = panels(size=(5.6, 1.2 + 0.28 * len(table)))
    rows = np.arange(len(table))
    axes.barh(rows, table["estimate"], 0.7, color=BLUE)
    axes.hlines(rows, table["lower"], table["upper"], color="black", linewidth=1)
    axes.set_yticks(rows, [plain(name) for name in table.index])
    name = plain(emulator.output_label(output))
    axes.set(xlabel=f"Share of the variance of {name} (Shapley effect)", xlim=(0, None))
    return figure


def plot_main_effects(
    emulator: FittedEmulator,
    output: str | int = 0,
    inputs: Sequence[str] | None = None,
    probability: float = 0.9,
) -> Figure:
    """The output's mean as each input varies; by default the 12 inputs that matter most."""
    if inputs is None and emulator.inputs.size > _MOST_PANELS:
        if emulator.inputs.dependent:
            shares = shapley(emulator, probability, output)["estimate"]
        else:
            shares = sobol(emulator, probability, output, False)["total"]
        inputs = list(shares.nlargest(_MOST_PANELS).index)
    table = main_effects(emulator, probability, output, inputs)
    effects = dict(list(table.groupby("input", sort=False)))
    figure, axes = panels(len(effects), size=(2.8, 2.6), sharey=True)
    for panel, (name, effect) in zip(axes, effects.items(), strict=True):
        j = emulator.inputs.names.index(str(name))
        law, categorical = emulator.inputs.margin(j), emulator.inputs.categorical[j]
        values = [plain(value) if categorical else value for value in effect["value"]]
        if scale := emulator.inputs.times.get(str(name)):
            values = scale.encode(effect["value"], "the effects").tolist()
            mark_times(panel.xaxis, scale, min(values), max(values))
        if law.discrete:
            panel.vlines(values, effect["lower"], effect["upper"], color=BLUE)
        else:
            panel.fill_between(values, effect["lower"], effect["upper"], color=BLUE, alpha=0.25)
        panel.plot(values, effect["estimate"], "o" if law.discrete else "-", color=BLUE)
        panel.set_xlabel(plain(emulator.label(str(name))))
    label = emulator.output_label(output)
    figure.supylabel(f"Mean of {plain(label)}", fontsize="medium")
    return figure


def plot_term_counts(emulator: FittedEmulator) -> Figure:
    """The posterior of k, the number of polynomial terms, for the first 12 latent outputs."""
    table = term_count_table(emulator).iloc[:, :_MOST_PANELS]
    size = (4.8, 3.4) if table.shape[1] == 1 else (2.8, 2.5)
    figure, axes = panels(table.shape[1], size)
    for panel, (name, probabilities) in zip(axes, table.items(), strict=True):
        seen = probabilities[probabilities > 0]
        panel.bar(seen.index, seen, 0.9 if len(seen) < 30 else 1.0, color=BLUE)
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        panel.set(xlabel="Number of terms, k", ylabel="Posterior probability", title=plain(name))
    return figure
