"""A whole calibration in a few lines, of a simulator whose true parameters are known."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import bayes_emul as be
from bayes_emul.data.atomic import atomic_file
from bayes_emul.plots.calibration import plot_parameters

RANGES = {"height": (1.0, 40.0), "gravity": (8.0, 12.0), "drag": (0.01, 0.1)}
TRUTH = {"gravity": 9.81, "drag": 0.04}
RUNS, DROPS, TIMING_ERROR = 60, 24, 0.02


def fall_time(height: Any, gravity: Any, drag: Any) -> Any:
    """Seconds for a ball to fall `height` metres, slowed by `drag` times its speed squared."""
    return np.arccosh(np.exp(drag * height)) / np.sqrt(gravity * drag)


def run_demo(figure: Path, seed: int, progress: bool | None, say: Callable[[str], None]) -> None:
    """Print the posterior beside the true values, and draw it. `say` takes the commentary."""
    say(f"[1/3] Emulating the fall of a ball from {RUNS} simulator runs")
    runs = be.design(RANGES, RUNS, seed=seed)
    times = {"time": fall_time(**runs)}
    emulator = be.emulate(runs, times, inputs=RANGES, seed=seed, progress=progress)

    say(f"[2/3] Calibrating gravity and drag against {DROPS} timed drops")
    heights = np.linspace(2.0, 38.0, DROPS)
    exact = fall_time(heights, **TRUTH)
    measured = np.random.default_rng(seed).normal(exact, TIMING_ERROR)
    field = be.Observations({"height": heights}, {"time": measured}, sd=TIMING_ERROR)
    model = be.Calibration(emulator, field, parameters=["gravity", "drag"], discrepancy=None)
    posterior = model.sample(seed=seed, progress=progress)

    summary = posterior.summary().loc[list(TRUTH), :"ess_bulk"].rename_axis(None)
    summary.insert(0, "true value", list(TRUTH.values()))
    print(summary.to_string(float_format="{:.4g}".format), flush=True)

    say(f"[3/3] Drawing the priors and the posterior in {figure}")
    drawing = plot_parameters(posterior)
    for axes, value in zip(drawing.axes, TRUTH.values(), strict=False):
        axes.axvline(value, color="black", linestyle="--", linewidth=1)
    drawing.suptitle("A falling ball; dashed lines mark the true values")
    with atomic_file(figure) as file:
        drawing.savefig(file, format=figure.suffix[1:].lower() or "png", dpi=130)
