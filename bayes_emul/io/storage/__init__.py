"""Saved fits: one versioned netCDF file, which holds data and never code."""

from bayes_emul.io.storage.fits import load, save

__all__ = ["load", "save"]
