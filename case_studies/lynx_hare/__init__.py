"""Lynx and hare pelts: a differential equation against 21 years of counts."""
