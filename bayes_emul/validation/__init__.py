"""Judging emulators on runs that they did not see."""

from bayes_emul.validation.checks import compare_methods, validate
from bayes_emul.validation.result import Validation

__all__ = ["Validation", "compare_methods", "validate"]
