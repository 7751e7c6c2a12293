"""The simulator runs, the laboratory shots, and the paper's settings."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayes_emul as be
from case_studies.data import data_file

DESIGN = {"thickness": (18.0, 22.0), "laser.energy": (3610.0, 3990.0)}
PARAMETERS = {"Be.gamma": (1.4, 1.75), "wall.opacity": (0.7, 1.3), "flux.limiter": (0.05, 0.075)}
INPUTS = DESIGN | PARAMETERS
MEASUREMENT_SD = (10 + 50) / 3  # the paper's two bounds in ps, added and read as three sd
PAPER_CHAOS = be.AdaptiveChaos(max_degree=4, max_interaction=3, max_total_degree=8, prior="flat")

_DIAGNOSTICS = ["cmeasure.1", "measure.2", "measure.3"]


def simulator_runs() -> tuple[pd.DataFrame, np.ndarray]:
    """The 104 runs' inputs, and their breakout times in ps."""
    table = _table()
    return table[list(INPUTS)], table["breakout.time"].to_numpy()


def shot_times() -> np.ndarray:
    """Each shot's mean over three undocumented columns, which seem to be three diagnostics.

    Zero pads those columns and -2 marks a missing value. The inputs on the same rows belong to
    simulator runs, not to the shots.
    """
    readings = _table()[_DIAGNOSTICS]
    return readings.where(readings > 0).mean(axis="columns").dropna().to_numpy()


def shot_inputs(path: Path | None) -> pd.DataFrame | None:
    """The shots' true inputs, for a user who has them."""
    if path is None:
        return None
    table = be.read_table(path)
    if not set(DESIGN) <= set(table.columns) or len(table) != len(shot_times()):
        raise SystemExit(f"{path} needs the columns {' and '.join(DESIGN)}, and a row per shot.")
    return table[list(DESIGN)]


def _table() -> pd.DataFrame:
    return be.read_table(data_file("crash_breakout", "CRASHBreakout.csv"))
