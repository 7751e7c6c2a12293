"""Figures of a `Validation`. `output` is a name or a position."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from bayes_emul.analysis.validation import Validation
from bayes_emul.plots.canvas import BLUE, GREY, ORANGE, panels, plain

_MOST_POINTS = 3_000


def plot_predictions(validation: Validation, output: str | int = 0) -> Figure:
    """Predicted against actual, with intervals; those that miss are orange."""
    points, label = _shown_points(validation, output), _label(validation, output)
    missed = (points["actual"] < points["lower"]) | (points["actual"] > points["upper"])
    figure, (axes,) = panels(size=(4.8, 4.4))
    ends = points["actual"].agg(["min", "max"])
    axes.plot(ends, ends, color=GREY, linewidth=1)
    names = f"with its {validation.probability:.0%} interval", "interval misses"
    for some, colour, name in zip((~missed, missed), (BLUE, ORANGE), names, strict=True):
        actual, mean, lower, upper = points[some][["actual", "mean", "lower", "upper"]].to_numpy().T
        axes.vlines(actual, lower, upper, color=colour, alpha=0.4, linewidth=1)
        axes.plot(actual, mean, ".", color=colour, markersize=5, label=name)
    if not validation.emulator.needs_test_runs:
        axes.legend(frameon=False, loc="upper left")
    axes.set(xlabel=f"Actual {label}", ylabel=f"Predicted {label}")
    return figure


def plot_errors(validation: Validation, output: str | int = 0) -> Figure:
    """Standardised errors against the prediction, pivoted-Cholesky errors, and their quantiles."""
    points, label = _shown_points(validation, output), _label(validation, output)
    if points["standardised_error"].isna().all():
        figure, (axes,) = panels()
        axes.axhline(0, color=GREY, linewidth=1)
        axes.plot(points["mean"], points["actual"] - points["mean"], ".", color=BLUE)
        axes.set(xlabel=f"Predicted {label}", ylabel="Error")
        return figure
    pivoted = validation.pivoted_errors(output).to_numpy()
    figure, (marginal, joint, quantiles) = panels(3, size=(3.7, 3.4))
    _errors(marginal, points["mean"].to_numpy(), points["standardised_error"].to_numpy())
    marginal.set(xlabel=f"Predicted {label}", ylabel="Standardised error")
    _errors(joint, np.arange(len(pivoted)) + 1, pivoted)
    joint.set(xlabel="Pivoting order", ylabel="Pivoted-Cholesky error")
    scores = special.ndtri((np.arange(len(pivoted)) + 0.5) / len(pivoted))
    quantiles.plot(scores, scores, color=GREY, linewidth=1)
    quantiles.plot(scores, np.sort(pivoted), ".", color=BLUE, markersize=4)
    quantiles.set(xlabel="Normal quantile", ylabel="Pivoted-Cholesky error")
    return figure


def plot_coverage(validation: Validation, output: str | int = 0) -> Figure:
    """The coverage of intervals of every probability, and the range that chance allows."""
    validation.emulator.require_error_estimate()
    nominal = np.linspace(0, 1, 101)
    needed = np.sort(np.abs(2 * validation.points(output)["cdf"].to_numpy() - 1))
    covered = np.searchsorted(needed, nominal, side="right") / len(needed)
    chance = 1.96 * np.sqrt(nominal * (1 - nominal) / len(np.unique(validation.groups)))
    figure, (axes,) = panels(size=(4.8, 4.4))
    band = nominal - chance, nominal + chance
    axes.fill_between(nominal, *band, color=GREY, alpha=0.2, linewidth=0, label="expected")
    axes.plot(nominal, covered, color=BLUE, label=_label(validation, output))
    axes.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="Probability of the interval", ylabel="Coverage")
    axes.legend(frameon=False, loc="lower right")
    return figure


def plot_density(validation: Validation, output: str | int = 0) -> Figure:
    """The output's density from the simulator and from the emulator, with intervals."""
    table = validation.density(output)
    figure, (axes,) = panels()
    for name, colour, style in (("simulator", GREY, "-"), ("emulator", BLUE, "--")):
        band = table[f"{name}_lower"], table[f"{name}_upper"]
        axes.fill_between(table.index, *band, color=colour, alpha=0.25, linewidth=0)
        axes.plot(table.index, table[name], style, color=colour, label=name)
    axes.set(xlabel=_label(validation, output), ylabel="Density", ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def _errors(axes: Axes, position: np.ndarray, errors: np.ndarray) -> None:
    axes.axhspan(-2, 2, color=GREY, alpha=0.15, linewidth=0)
    axes.scatter(position, errors, s=7, c=np.where(np.abs(errors) > 2, ORANGE, BLUE).tolist())


def _shown_points(validation: Validation, output: str | int) -> pd.DataFrame:
    points = validation.points(output)
    return points.sample(_MOST_POINTS, random_state=0) if len(points) > _MOST_POINTS else points


def _label(validation: Validation, output: str | int) -> str:
    return plain(validation.emulator.output_label(output))
