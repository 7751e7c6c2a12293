"""Refuse a method's settings that its other settings leave without effect.

The check stands apart from the methods, so that fits which were saved with such settings open.
"""

from dataclasses import fields
from typing import Any

from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.probabilistic_chaos import ProbabilisticChaos
from bayes_emul.emulators.methods.stack import Stack

# A method, some of its settings, and the other setting and value that they need.
_NEEDS = (
    (GaussianProcess, ("degree", "truncation"), "mean", "chaos"),
    (GaussianProcess, ("chains", "draws", "members"), "bayesian", True),
    (AdaptiveChaos, ("mean_terms",), "prior", "flat"),
)


def refuse_idle_settings(method: Any) -> None:
    """Check the method, and the methods inside it."""
    if isinstance(method, Stack):
        for member in method.members:
            refuse_idle_settings(member)
    if isinstance(method, ProbabilisticChaos):
        refuse_idle_settings(method.process)
    for kind, settings, other, value in _NEEDS:
        if not isinstance(method, kind) or getattr(method, other) == value:
            continue
        for field in fields(kind):
            if field.name in settings and getattr(method, field.name) != field.default:
                raise DataError(
                    f"{kind.__name__}'s {field.name} has no effect without {other}={value!r}. "
                    f"Add that, or leave out {field.name}."
                )
