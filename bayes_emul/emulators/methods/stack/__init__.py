"""The default method: several emulators, weighted on held-out runs."""

from bayes_emul.emulators.methods.stack.method import Stack

__all__ = ["Stack"]
