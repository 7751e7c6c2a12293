"""Choosing simulator runs."""
