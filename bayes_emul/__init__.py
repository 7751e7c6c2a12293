"""Bayesian emulation and calibration of expensive simulators."""
