"""Compiling, sums, Cholesky factors and mixtures: the only code that knows numba."""
