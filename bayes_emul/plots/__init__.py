"""Figures of emulators, their validation and calibrations. None touches pyplot's state."""

from bayes_emul.plots.calibration import (
    plot_comparison,
    plot_discrepancy,
    plot_fit,
    plot_pairs,
    plot_parameters,
    plot_trace,
)
from bayes_emul.plots.campaigns import plot_match, plot_waves
from bayes_emul.plots.emulator import (
    plot_main_effects,
    plot_shapley,
    plot_sobol,
    plot_sobol_along,
    plot_term_counts,
)
from bayes_emul.plots.validation import (
    plot_coverage,
    plot_density,
    plot_errors,
    plot_predictions,
)

__all__ = [
    "plot_comparison",
    "plot_coverage",
    "plot_density",
    "plot_discrepancy",
    "plot_errors",
    "plot_fit",
    "plot_main_effects",
    "plot_match",
    "plot_pairs",
    "plot_parameters",
    "plot_predictions",
    "plot_shapley",
    "plot_sobol",
    "plot_sobol_along",
    "plot_term_counts",
    "plot_trace",
    "plot_waves",
]
