"""Probability laws of inputs and parameters, in one form whatever library stated them."""

from bayes_emul.data.laws.conversion import as_distribution
from bayes_emul.data.laws.kinds import Categorical, Distribution, Finite, Named, Tabulated

__all__ = ["Categorical", "Distribution", "Finite", "Named", "Tabulated", "as_distribution"]
