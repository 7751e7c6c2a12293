"""A Gaussian process that learns where the output has fronts: steps, kinks and ridges."""

from bayes_emul.emulators.methods.fronts.method import Fronts

__all__ = ["Fronts"]
