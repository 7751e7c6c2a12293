"""The settings of methods."""

from bayes_emul.emulators.methods.adaptive.method import AdaptiveChaos
from bayes_emul.emulators.methods.fronts.method import Fronts
from bayes_emul.emulators.methods.gaussian_process.method import GaussianProcess
from bayes_emul.emulators.methods.polynomial_chaos import PolynomialChaos
from bayes_emul.emulators.methods.probabilistic_chaos import ProbabilisticChaos
from bayes_emul.emulators.methods.stack.method import Stack
from bayes_emul.io.storage.schema import Field, Kind

_ARGUMENT = "The argument of that name"


def _settings(cls: type, arguments: str, **added: object) -> Kind:
    """`added` has each later argument, with the value that earlier files mean."""
    fields = dict.fromkeys(arguments.split(), Field(_ARGUMENT))
    fields |= {name: Field(_ARGUMENT, absent=value) for name, value in added.items()}
    return Kind(cls.__name__, cls, f"`be.{cls.__name__}`.", fields)


KINDS = [
    _settings(
        AdaptiveChaos,
        "max_degree max_interaction max_total_degree max_terms prior mean_terms noise nugget "
        "chains draws warmup retry",
    ),
    _settings(
        GaussianProcess,
        "kernel radial power flexible mean degree truncation nugget variance lengths starts prior "
        "widen bayesian chains draws members",
        exact_runs=5_000,
    ),
    _settings(Fronts, "max_fronts"),
    _settings(PolynomialChaos, "degree truncation estimator"),
    _settings(ProbabilisticChaos, "degree truncation process"),
    _settings(Stack, "members folds"),
]
