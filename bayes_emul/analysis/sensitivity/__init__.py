"""What an emulator says of its outputs under the inputs' laws: moments, indices and effects."""

from bayes_emul.analysis.sensitivity.effects import main_effects
from bayes_emul.analysis.sensitivity.tables import moments, shapley, sobol

__all__ = ["main_effects", "moments", "shapley", "sobol"]
