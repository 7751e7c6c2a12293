"""Polynomial chaos whose set of terms is sampled by reversible jump."""

from bayes_emul.emulators.adaptive.method import AdaptiveChaos

__all__ = ["AdaptiveChaos"]
