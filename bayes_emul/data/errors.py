"""The package's error and warning types."""

import sys
import warnings
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parents[1])


class DataError(ValueError):
    """Something that the user supplied cannot be used. The message gives the remedy."""


class BayesEmulWarning(UserWarning):
    """The base of every warning that this package raises."""


class ConvergenceWarning(BayesEmulWarning):
    """The chains disagree, or hold too few effective draws."""


class ExtrapolationWarning(BayesEmulWarning):
    """An answer was asked for where there are no simulator runs."""


class ModelWarning(BayesEmulWarning):
    """The data and the model's assumptions are at odds."""


def warn(message: str, category: type[BayesEmulWarning]) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
