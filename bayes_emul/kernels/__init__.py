"""Covariance kernels, which emulators and discrepancies share."""
