"""Resistance spot welds: 35 simulator runs and 120 measurements."""
