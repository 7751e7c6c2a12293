"""Gaussian process emulation."""

from bayes_emul.emulators.methods.gaussian_process.method import GaussianProcess

__all__ = ["GaussianProcess"]
