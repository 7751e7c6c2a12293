"""Calibration: a simulator's parameters from field measurements."""
