"""Figures of a campaign's waves, and of what history matching leaves."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import binned_statistic_2d

from bayes_emul._numerics.arrays import Floats
from bayes_emul.campaigns.focus.record import Campaign
from bayes_emul.campaigns.matching.match import MatchedSet
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.plots.canvas import BLUE, GREY, ORANGE, panels, plain

_MOST_WAVE_PANELS, _MOST_MATCHED = 11, 5
_BINS = 20
_LEVELS = np.array([0, 1 / 3, 2 / 3, 1, 4 / 3, 2, 4])  # of the cutoff
_TAIL = 0.002  # of an unbounded law, which the axes leave out


def plot_waves(posterior: Any) -> Figure:
    """Each parameter's runs and 90% interval as the runs accumulate, and the emulator's error."""
    campaign: Campaign | None = getattr(posterior, "campaign", None)
    if campaign is None:
        raise DataError("This fit has no waves. They come from Calibration.sample(budget=).")
    names, counts = campaign.parameters[:_MOST_WAVE_PANELS], campaign.waves["runs"].to_numpy()
    figure, axes = panels(len(names) + 1, (3.6, 2.7), 3)
    made, failed = counts[campaign.wave_of_run - 1], campaign.statuses != "ok"
    for j, (name, panel) in enumerate(zip(names, axes, strict=False)):
        values, (low, middle, high) = campaign.inputs[name], campaign.intervals[:, j].T
        if values.dtype.kind == "U":  # a category has no interval
            values = np.array(list(map(plain, values)))
        else:
            panel.fill_between(counts, low, high, color=BLUE, alpha=0.3, lw=0, label="90% interval")
            panel.plot(counts, middle, color=BLUE)
        panel.plot(made[~failed], values[~failed], ".", color=GREY, ms=4, label="run")
        if failed.any():
            panel.plot(made[failed], values[failed], "x", color=ORANGE, ms=4, label="failed run")
        panel.set(xlabel="runs", ylabel=plain(name))
    axes[0].legend(frameon=False, fontsize="small")
    axes[-1].semilogy(counts, campaign.errors, color=BLUE, label="claimed")
    axes[-1].semilogy(counts, campaign.surprises, "o", color=ORANGE, ms=4, label="of new runs")
    axes[-1].set(xlabel="runs", ylabel="emulator's error, in data sds")
    axes[-1].legend(frameon=False, fontsize="small")
    return figure


def plot_match(match: MatchedSet, parameters: Sequence[str] | None = None) -> Figure:
    """Pairs of parameters: the least implausibility below the diagonal, and the depth above it.

    The depth is the share of the other parameters' space that is left. The diagonal has it for one
    parameter. By default the five that are most confined are drawn.
    """
    space = match.parameters
    seen, left = match.coded(match.seen), match.coded(match.points)
    for name in (name for name in parameters or () if name not in space.names):
        raise DataError(f"There is no parameter {name!r}. {suggest(name, space.names)}")
    shown = [space.names.index(name) for name in parameters] if parameters else _confined(match)
    figure, axes = panels(len(shown) ** 2, (2.6, 2.3) if shown[1:] else (4.8, 3.4), len(shown))
    edges = {j: _edges(match, j, left[:, j]) for j in shown}
    shares = {j: np.maximum(np.diff(space.laws[j].cdf(edges[j])), 1e-300) for j in shown}
    weights = np.full(len(left), match.fraction / max(len(left), 1))
    norm = BoundaryNorm(match.cutoff * _LEVELS, 256, extend="max")
    least, depths = None, []
    for panel, (row, column) in zip(axes, product(shown, shown), strict=True):
        bins = edges[column], edges[row]
        if row == column:
            depth = np.histogram(left[:, row], bins[0], weights=weights)[0] / shares[row]
            panel.stairs(np.minimum(depth, 1), bins[0], fill=True, color=BLUE)
            panel.set(ylabel="depth", xlim=bins[0][[0, -1]], ylim=(0, None))
        elif shown.index(row) > shown.index(column):
            scores = np.minimum(match.scores, 1e300)
            table = binned_statistic_2d(seen[:, column], seen[:, row], scores, "min", bins)[0]
            least = panel.pcolormesh(*bins, table.T, cmap="viridis_r", norm=norm)
        else:
            table = np.histogram2d(left[:, column], left[:, row], bins, weights=weights)[0]
            table = np.minimum(table / np.outer(shares[column], shares[row]), 1)
            depths.append(panel.pcolormesh(*bins, np.ma.masked_equal(table.T, 0), cmap="Blues"))
        _label(panel.xaxis, match, column)
        if row != column:
            _label(panel.yaxis, match, row)
    if least is not None:
        figure.colorbar(least, ax=axes, label="least implausibility", shrink=0.7, format="%.3g")
    if depths and len(left):
        shared = PowerNorm(0.5, 0, np.max([mesh.norm.vmax or 0.0 for mesh in depths]))
        for mesh in depths:
            mesh.set_norm(shared)
        figure.colorbar(depths[0], ax=axes, label="depth", shrink=0.7)
    return figure


def _confined(match: MatchedSet) -> list[int]:
    """The parameters whose normal scores vary least within the set, in their own order."""
    points = match.points if len(match.points) else match.seen[np.argsort(match.scores)[:100]]
    laws, coded = match.parameters.laws, match.coded(points)
    spreads = [law.cdf(column).std() for law, column in zip(laws, coded.T, strict=True)]
    return sorted(np.argsort(spreads)[:_MOST_MATCHED].tolist())


def _edges(match: MatchedSet, j: int, left: Floats) -> Floats:
    """Over the whole range, unless the set would then fall within a few bins."""
    law = match.parameters.laws[j]
    if law.discrete and len(atoms := law.nodes()[0]) <= _BINS:
        return np.concatenate([atoms[:1] - 0.5, (atoms[1:] + atoms[:-1]) / 2, atoms[-1:] + 0.5])
    low, high = np.where(np.isfinite(law.support), law.support, law.ppf([_TAIL, 1 - _TAIL]))
    if len(left) and 0 < (width := np.ptp(left)) < 4 * (high - low) / _BINS:
        first, last = law.support
        low, high = max(left.min() - width, first), min(left.max() + width, last)
    return np.linspace(low, high, _BINS + 1)


def _label(axis: Any, match: MatchedSet, j: int) -> None:
    space = match.parameters
    axis.set_label_text(plain(space.names[j]))
    axis.set_major_locator(MaxNLocator(3, integer=space.laws[j].discrete))
    if space.categorical[j]:
        codes = space.laws[j].nodes()[0]
        axis.set_ticks(codes, [plain(space.show(j, code)) for code in codes])
    elif space.names[j] in space.times:
        axis.set_major_formatter(lambda value, _: space.show(j, value))
