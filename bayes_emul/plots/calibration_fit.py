"""Figures of how a calibrated model meets the field data."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.field import Cells
from bayes_emul.calibration.model.unknowns import thinned
from bayes_emul.calibration.results.forecast import Forecast
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.statement.error_model import LINKS
from bayes_emul.data.errors import DataError
from bayes_emul.plots.canvas import BLUE, GREY, ORANGE, legend_below, panels, plain
from bayes_emul.plots.time_axes import mark_times

_MOST_PANELS = 12
_MOST_ROWS = 300
_MOST_TICKS = 14
_LINE_POINTS = 60
_STYLES = {
    "simulator": (GREY, "calibrated simulator"),
    "reality": (BLUE, "reality"),
    "discrepancy": (BLUE, "discrepancy"),
}
_MARKS = {
    "field_outside": ("s", "outside the runs"),
    "unreachable": ("D", "out of reach"),
    "residuals": ("o", "far from the fit"),
}


class _View(NamedTuple):
    """One panel: which predictions and which measurements it shows, and where along its axis."""

    title: str
    axis: str
    predicted: tuple[np.ndarray | int | slice, ...]
    predicted_at: Floats
    rows: np.ndarray
    columns: np.ndarray
    measured_at: Floats
    joined: bool
    ticks: tuple[str, ...] = ()


def plot_fit(posterior: SampledPosterior, experiment: str | None = None) -> Figure:
    """The measurements, with 90% intervals for reality and for the calibrated simulator."""
    model = posterior.experiment(experiment)
    kinds = ("simulator", "reality") if model.discrepancy else ("simulator",)
    return _plot(posterior, model, kinds)


def plot_discrepancy(posterior: SampledPosterior, experiment: str | None = None) -> Figure:
    """Reality less the calibrated simulator, with its 90% interval."""
    model = posterior.experiment(experiment)
    if model.discrepancy is None:
        raise DataError("This model has no discrepancy. Give discrepancy=GPDiscrepancy().")
    return _plot(posterior, model, ("discrepancy",))


def _plot(posterior: SampledPosterior, model: ExperimentModel, kinds: tuple[str, ...]) -> Figure:
    design, views = _views(posterior, model)
    new, shape = Cells.product(design, model.outputs), (3, len(design), model.outputs.size)
    figure, axes = panels(len(views), size=(4.2, 3.2) if len(views) > 1 else (6.0, 4.0), columns=3)
    for kind in kinds:
        prediction = Forecast.of(posterior, model, new, kind).prediction()
        bands = prediction.quantile([0.05, 0.5, 0.95]).reshape(shape)
        colour, label = _STYLES[kind]
        for panel, view in zip(axes, views, strict=True):
            band = bands[(slice(None), *view.predicted)]
            nudge = kinds.index(kind) + 1 if len(kinds) > 1 else 0
            _draw_band(panel, view, band, colour if len(kinds) > 1 else BLUE, label, nudge)
    for panel, view in zip(axes, views, strict=True):
        if "discrepancy" in kinds:
            panel.axhline(0.0, color=GREY, lw=0.8)
        else:
            _draw_data(panel, view, posterior, model)
        panel.set(
            xlabel=plain(model.emulator.label(view.axis) if model.emulator else view.axis),
            ylabel=_quantity(model, view, kinds),
        )
        panel.set_title(plain(view.title), fontsize="medium")
        if view.joined and view.axis in model.space.times:
            mark_times(panel.xaxis, model.space.times[view.axis], *view.predicted_at[[0, -1]])
        if view.ticks:
            panel.set_xticks(view.predicted_at, map(plain, view.ticks), fontsize="small")
    legend_below(figure, axes, fontsize="small")
    dominated = _subjects(posterior, model, "emulator_error")
    if dominated and "discrepancy" not in kinds:
        named = f" for {', '.join(dominated)}" if model.outputs.size > 1 and all(dominated) else ""
        figure.suptitle(plain(f"Emulator error dominates{named}"), color=ORANGE, fontsize="medium")
    return figure


def _views(posterior: SampledPosterior, model: ExperimentModel) -> tuple[Floats, list[_View]]:
    """The settings at which to predict, and the panels. Uncertain inputs are at their medians."""
    measured_outputs, space = model.outputs, model.space
    drawn = model.design_at(thinned(posterior.values, 200), model.cells)
    settings = np.quantile(drawn, 0.5, axis=0, method="nearest")
    if measured_outputs.axes:
        return settings[:_MOST_PANELS], _curve_views(model, settings[:_MOST_PANELS])
    rows = np.unique(np.linspace(0, len(model.design) - 1, _MOST_ROWS).astype(int))
    shown, place = np.unique(model.field.setting_of_row[rows], return_inverse=True)
    design = settings[shown]
    varying = np.flatnonzero(np.ptp(design, axis=0) > 0)
    joined = len(varying) == 1 and not space.laws[varying[0]].discrete
    axis = ", ".join(space.names[j] for j in varying)
    ticks: tuple[str, ...] = ()
    if joined:
        along = design[:, varying[0]]
        at, measured = np.linspace(along.min(), along.max(), _LINE_POINTS), along[place]
        design = np.repeat(design[:1], _LINE_POINTS, axis=0)
        design[:, varying[0]] = at
    else:
        # Against one variable among several, the others would only look like scatter.
        at, measured = shown.astype(float), shown[place].astype(float)
        if len(shown) <= _MOST_TICKS and len(varying) <= 4:
            ticks = tuple("\n".join(space.show(int(j), s[j]) for j in varying) for s in design)
        else:
            axis = "distinct settings, in the order of the field data"
    return design, [
        _View("", axis, (slice(None), k), at, rows, np.full(len(rows), k), measured, joined, ticks)
        for k in range(min(measured_outputs.size, _MOST_PANELS))
    ]


def _curve_views(model: ExperimentModel, settings: Floats) -> list[_View]:
    measured_outputs, space, views = model.outputs, model.space, []
    along = (
        measured_outputs.positions[:, 0]
        if len(measured_outputs.axes) == 1
        else np.arange(float(measured_outputs.size))
    )
    axis = measured_outputs.axes[0] if len(measured_outputs.axes) == 1 else "output"
    for number, setting in enumerate(settings):
        own = np.flatnonzero(model.field.setting_of_row == number)[:20]
        stated = (f"{name} = {space.show(j, setting[j])}" for j, name in enumerate(space.names[:3]))
        title = ", ".join(stated)
        for group in np.unique(measured_outputs.groups):
            outputs = np.flatnonzero(measured_outputs.groups == group)
            outputs = outputs[np.argsort(along[outputs])]
            rows, columns = np.repeat(own, len(outputs)), np.tile(outputs, len(own))
            view = _View(
                title,
                axis,
                (number, outputs),
                along[outputs],
                rows,
                columns,
                along[columns],
                len(outputs) > 1,
            )
            views.append(view)
    return views[:_MOST_PANELS]


def _draw_band(panel: Axes, view: _View, band: Floats, colour: str, label: str, nudge: int) -> None:
    low, middle, high = band
    if view.joined:
        panel.fill_between(view.predicted_at, low, high, color=colour, alpha=0.25, lw=0)
        panel.plot(view.predicted_at, middle, color=colour, label=label)
        return
    gaps = np.diff(np.unique(view.predicted_at))
    at = view.predicted_at + (0.0, -0.2, 0.2)[nudge] * (gaps.min() if len(gaps) else 1.0)
    panel.vlines(
        at, low, high, colour, lw=float(np.clip(120 / len(at), 1, 5)), alpha=0.6, label=label
    )
    panel.plot(at, middle, "_", color=colour)
    if len(at) == 1:
        panel.set_xlim(at[0] - 1, at[0] + 1)


def _draw_data(
    panel: Axes, view: _View, posterior: SampledPosterior, model: ExperimentModel
) -> None:
    observations = model.observations
    y = observations.limited[view.rows, view.columns]
    y = y if observations.trials is None else y / observations.trials[view.rows, view.columns]
    errors = (
        None
        if observations.sd is None or len(y) > 60 or observations.error != "normal"
        else observations.sd[view.rows, view.columns]
    )
    panel.errorbar(
        view.measured_at, y, errors, fmt=".", color="black", ms=4, lw=0.8, label="measured"
    )
    sides = observations.sides[view.rows, view.columns]
    for side, marker in ((-1, "v"), (1, "^")):
        if (beyond := sides == side).any():
            panel.plot(
                view.measured_at[beyond],
                y[beyond],
                marker,
                color="black",
                mfc="none",
                label="beyond a limit",
            )
    for kind, (marker, label) in _MARKS.items():
        marked = _marked(posterior, model, kind, view)
        if marked.any():
            at = view.measured_at[marked]
            panel.plot(at, y[marked], marker, color=ORANGE, mfc="none", ms=8, label=label)


def _marked(posterior: SampledPosterior, model: ExperimentModel, kind: str, view: _View) -> Bools:
    marked = np.zeros(len(view.rows), dtype=bool)
    for finding in posterior.findings:
        if finding.kind == kind and finding.experiment == model.name:
            in_outputs = np.isin(view.columns, finding.outputs) if finding.outputs else True
            marked |= np.isin(view.rows, finding.rows) & in_outputs
    return marked


def _subjects(posterior: SampledPosterior, model: ExperimentModel, kind: str) -> list[str]:
    own = (finding for finding in posterior.findings if finding.experiment == model.name)
    return [finding.subject for finding in own if finding.kind == kind]


def _quantity(model: ExperimentModel, view: _View, kinds: tuple[str, ...]) -> str:
    name = "output" if model.outputs.axes else model.outputs.names[view.columns[0]]
    name = model.emulator.label(name) if model.emulator else name
    if "discrepancy" in kinds:
        link = LINKS[model.observations.error]
        name = f"discrepancy in {'' if link == 'none' else link + ' '}{name}"
    return plain(name)
