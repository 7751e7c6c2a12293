"""Orthonormal polynomials, pools of terms and quadrature."""
