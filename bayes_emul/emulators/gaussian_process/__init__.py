"""Gaussian process emulation."""

from bayes_emul.emulators.gaussian_process.method import GaussianProcess

__all__ = ["GaussianProcess"]
