"""Whether a calibration's chains agree."""

import numpy as np
import pandas as pd

from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.mcmc.running.diagnostics import ess_bulk, ess_tail, rhat


def convergence(model: Model, values: Values, chains: int) -> pd.DataFrame:
    """r_hat, ess_bulk and ess_tail, a row per element, from `chains` that stand end to end."""
    flat = model.unknowns.elements(values)
    draws = np.column_stack(list(flat.values())).reshape(chains, -1, len(flat))
    figures = {"r_hat": rhat(draws), "ess_bulk": ess_bulk(draws), "ess_tail": ess_tail(draws)}
    return pd.DataFrame(figures, index=list(flat))
