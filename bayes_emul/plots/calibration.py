"""Figures of a calibration's parameters. What a finding concerns is marked in orange."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.results.summaries import note_on
from bayes_emul.data.laws import Categorical, Distribution
from bayes_emul.plots.calibration_fit import plot_discrepancy, plot_fit
from bayes_emul.plots.canvas import BLUE, GREY, ORANGE, legend_below, panels, plain

__all__ = [
    "plot_comparison",
    "plot_discrepancy",
    "plot_fit",
    "plot_pairs",
    "plot_parameters",
    "plot_trace",
]

_MOST_PANELS = 24
_MOST_PAIRED = 8
_BINS = 40


class Comparison(Protocol):
    """What `compare_discrepancies` returns."""

    @property
    def posteriors(self) -> Mapping[str, SampledPosterior]:
        """By the discrepancy's label."""


def plot_parameters(posterior: SampledPosterior) -> Figure:
    """Each parameter's posterior against its prior, with the range that the runs cover."""
    model = posterior.exact_model
    draws, prior = _parameters(posterior), model.unknowns.elements(posterior.prior)
    figure, axes = panels(len(draws), size=(3.6, 2.8) if len(draws) > 1 else (5.0, 3.4))
    for panel, (name, values) in zip(axes, draws.items(), strict=True):
        edges = _edges(posterior, name, values, prior[name])
        panel.stairs(
            _prior_density(posterior, name, prior[name], edges), edges, color=GREY, label="prior"
        )
        panel.stairs(
            _density(values, edges), edges, fill=True, color=BLUE, alpha=0.7, label="posterior"
        )
        panel.set(xlabel=_label(posterior, name), yticks=[], xlim=(edges[0], edges[-1]))
        panel.spines["left"].set_visible(False)
        _tick(panel, posterior, name)
        _shade_beyond_runs(panel, posterior, name)
        panel.set_title(note_on(posterior, name), color=ORANGE, fontsize="medium")
    legend_below(figure, axes)
    return figure


def plot_pairs(posterior: SampledPosterior) -> Figure:
    """Draws of each pair of parameters; of many, those that are most correlated with another."""
    draws = _parameters(posterior)
    if len(draws) == 1:
        scales = _parameters(posterior, ("scale",))
        draws |= {name: values for name, values in scales.items() if "_length" not in name}
    names = list(draws)
    if len(names) > _MOST_PAIRED:
        with np.errstate(all="ignore"):
            links = np.abs(np.nan_to_num(np.corrcoef(list(draws.values()))) - np.eye(len(names)))
        names = [names[k] for k in np.sort(np.argsort(-links.max(axis=1))[:_MOST_PAIRED])]
    count, side = len(names), max(1.5, 4.5 / len(names))
    figure, axes = panels(count * count, size=(side, side), columns=count)
    shown = slice(None, None, max(1, len(draws[names[0]]) // 1500))
    for index, panel in enumerate(axes):
        row, column = divmod(index, count)
        if column > row:
            panel.remove()
            continue
        across, up = draws[names[column]], draws[names[row]]
        if row == column:
            panel.hist(
                across, _edges(posterior, names[row], across).tolist(), color=BLUE, alpha=0.7
            )
            panel.set_title(note_on(posterior, names[row]), color=ORANGE, fontsize="small")
        else:
            panel.plot(across[shown], up[shown], ".", color=BLUE, ms=2, alpha=0.25, rasterized=True)
            panel.set_ylim(*_edges(posterior, names[row], up)[[0, -1]])
        panel.set_xlim(*_edges(posterior, names[column], across)[[0, -1]])
        panel.locator_params(nbins=3)
        left, bottom = column == 0 and row > 0, row == count - 1
        panel.tick_params(labelbottom=bottom, labelleft=left, left=row > column, labelsize="small")
        panel.set_xlabel(_wrapped(names[column]) if bottom else "", fontsize="small")
        panel.set_ylabel(_wrapped(names[row]) if left else "", fontsize="small")
    return figure


def plot_trace(posterior: SampledPosterior) -> Figure:
    """Each chain's draws in order. Chains that have converged look alike."""
    draws = _parameters(posterior, ("parameter", "population", "scale"))
    figure, axes = panels(len(draws), size=(3.8, 2.2), columns=3)
    step = max(1, posterior.shape[1] // 500)
    for panel, (name, values) in zip(axes, draws.items(), strict=True):
        chains = values.reshape(-1, posterior.shape[1])[:, ::step]
        panel.plot(step * np.arange(chains.shape[1]), chains.T, lw=0.5, alpha=0.6, rasterized=True)
        rhat, effective = (posterior.convergence[column][name] for column in ("r_hat", "ess_bulk"))
        colour = ORANGE if rhat > 1.01 or effective < 400 else "black"
        title = f"{plain(name)}\nR-hat {rhat:.3f}, {effective:.0f} effective draws"
        panel.set_title(title, color=colour, fontsize="small")
        panel.set_xlabel("draw")
    return figure


def plot_comparison(comparison: Comparison) -> Figure:
    """Each parameter's median and 50% and 90% intervals, under each discrepancy."""
    draws = {label: _parameters(each) for label, each in comparison.posteriors.items()}
    first = next(iter(comparison.posteriors.values()))
    names = list(_parameters(first))
    figure, axes = panels(len(names), size=(4.2, 1.2 + 0.45 * len(draws)), columns=3, sharey=True)
    for panel, name in zip(axes, names, strict=True):
        for height, (label, own) in enumerate(draws.items()):
            low, lower, middle, upper, high = np.quantile(own[name], [0.05, 0.25, 0.5, 0.75, 0.95])
            note = note_on(comparison.posteriors[label], name)
            colour = ORANGE if note else BLUE
            panel.hlines([height] * 2, [low, lower], [high, upper], colour, linewidths=[1.2, 4])
            panel.plot(middle, height, "o", color=colour, markerfacecolor="white")
            panel.text(middle, height - 0.2, note, color=ORANGE, ha="center", fontsize="x-small")
        panel.set_yticks(range(len(draws)), [plain(label) for label in draws])
        panel.set(xlabel=_label(first, name), ylim=(len(draws) - 0.5, -0.6))
        _tick(panel, first, name)
    return figure


def _parameters(
    posterior: SampledPosterior, roles: tuple[str, ...] = ("parameter", "population")
) -> dict[str, Floats]:
    flat = posterior.exact_model.unknowns.elements(posterior.values, roles)
    return dict(list(flat.items())[:_MOST_PANELS])


def _edges(
    posterior: SampledPosterior, name: str, draws: Floats, prior: Floats | None = None
) -> Floats:
    """Bins for the posterior, which also span the prior unless that would hide the posterior."""
    law = posterior.exact_model.laws.get(name)
    low, high = np.quantile(draws, [0.002, 0.998])
    if prior is not None:
        reach = 2.0 * (high - low) + (5.0 if law is not None and law.discrete else 0.0)
        first, last = np.quantile(prior, [0.0005, 0.9995])
        low, high = min(low, max(first, low - reach)), max(high, min(last, high + reach))
    if law is not None and law.discrete:
        atoms = law.nodes()[0]
        atoms = atoms[(atoms >= np.floor(low)) & (atoms <= np.ceil(high))]
        if len(atoms) <= 2 * _BINS:
            half = np.diff(atoms).min() / 2 if len(atoms) > 1 else 0.5
            return np.concatenate(
                [[atoms[0] - half], (atoms[1:] + atoms[:-1]) / 2, [atoms[-1] + half]]
            )
    return np.histogram_bin_edges(draws, _BINS, (low, high))


def _density(draws: Floats, edges: Floats) -> Floats:
    return np.histogram(draws, edges)[0] / (len(draws) * np.diff(edges))


def _prior_density(posterior: SampledPosterior, name: str, draws: Floats, edges: Floats) -> Floats:
    """Exact, unless a constraint or a population shapes the prior."""
    law = posterior.calibration.parameters.get(name)
    if isinstance(law, Distribution) and not posterior.calibration.constraints:
        if law.period:
            return np.full(len(edges) - 1, 1 / law.period)
        return np.diff(law.cdf(edges)) / np.diff(edges)
    return _density(draws, edges)


def _wrapped(name: str) -> str:
    return plain(name.replace("[", "\n[") if len(name) > 16 else name)


def _tick(panel: Axes, posterior: SampledPosterior, name: str) -> None:
    law = posterior.calibration.parameters.get(name)
    if isinstance(law, Categorical):
        panel.set_xticks(range(len(law.levels)), [plain(level) for level in law.levels])
    else:
        panel.xaxis.set_major_locator(MaxNLocator(4))


def _label(posterior: SampledPosterior, name: str) -> str:
    emulators = (each.emulator for each in posterior.exact_model.experiments)
    return plain(next((emulator.label(name) for emulator in emulators if emulator), name))


def _shade_beyond_runs(panel: Axes, posterior: SampledPosterior, name: str) -> None:
    left, right = panel.get_xlim()
    for each in posterior.exact_model.experiments:
        if each.emulator and name in each.experiment.parameters:
            space = each.emulator.inputs
            j = space.names.index(name)
            for start, stop in ((left, space.lows[j]), (space.highs[j], right)):
                if start < stop and not space.laws[j].discrete:
                    panel.axvspan(start, stop, color=ORANGE, alpha=0.12, lw=0, label="no runs")
