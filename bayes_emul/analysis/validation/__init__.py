"""Judging emulators on runs that they did not see."""

from bayes_emul.analysis.validation.checks import validate
from bayes_emul.analysis.validation.result import Validation

__all__ = ["Validation", "validate"]
