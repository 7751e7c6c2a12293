"""Polynomial chaos whose set of terms is sampled by reversible jump."""

from bayes_emul.emulators.methods.adaptive.method import AdaptiveChaos

__all__ = ["AdaptiveChaos"]
