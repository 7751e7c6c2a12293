"""Bridges to ArviZ and PyMC: the only code that knows their versions."""
