"""The only classes that a file may hold.

A tag is part of the file format and never changes. When a class moves or is renamed, change only
its address here. When its fields change, raise the version in `versions.py` and add a migration.
"""

import importlib

from bayes_emul.errors import DataError

ADDRESSES = {
    "NamedLaw": "distributions.laws:Named",
    "TabulatedLaw": "distributions.laws:Tabulated",
    "FiniteLaw": "distributions.laws:Finite",
    "CategoricalLaw": "distributions.laws:Categorical",
    "InputSpace": "inputs:InputSpace",
    "OutputSpace": "outputs:OutputSpace",
    "Basis": "basis.polynomials:Basis",
    "Emulator": "emulators.emulator:Emulator",
    "Surrogate": "emulators.surrogate:Surrogate",
    "Ensemble": "emulators.ensemble:Ensemble",
    "Process": "emulators.process:Process",
    "LocalProcess": "emulators.process:Local",
    "Kernel": "emulators.kernels:Kernel",
    "Warp": "emulators.kernels:Warp",
    "AdaptiveChaos": "emulators.adaptive.method:AdaptiveChaos",
    "GaussianProcess": "emulators.gaussian_process.method:GaussianProcess",
    "PolynomialChaos": "emulators.polynomial_chaos:PolynomialChaos",
    "ProbabilisticChaos": "emulators.probabilistic_chaos:ProbabilisticChaos",
    "Stack": "emulators.stack:Stack",
    "Chains": "mcmc.driver:Chains",
    "ChainEnd": "mcmc.chain:ChainEnd",
    "Tuning": "mcmc.annealing:Tuning",
    "Proposal": "mcmc.proposal:Proposal",
    "Posterior": "calibration.posterior:Posterior",
    "Calibration": "calibration.calibration:Calibration",
    "Experiment": "calibration.experiment:Experiment",
    "FunctionSimulator": "calibration.experiment:FunctionSimulator",
    "Observations": "calibration.observations:Observations",
    "GPDiscrepancy": "calibration.discrepancy:GPDiscrepancy",
    "ScaledGPDiscrepancy": "calibration.discrepancy:ScaledGPDiscrepancy",
    "OrthogonalGPDiscrepancy": "calibration.discrepancy:OrthogonalGPDiscrepancy",
    "Population": "calibration.priors:Population",
    "Constraint": "calibration.constraints:Constraint",
    "Finding": "calibration.findings:Finding",
    "Run": "calibration.sampling:Run",
}
_TAGS = {f"bayes_emul.{address}": tag for tag, address in ADDRESSES.items()}


def tag_of(cls: type) -> str | None:
    """The class's tag, or None if it is not stored."""
    return _TAGS.get(f"{cls.__module__}:{cls.__qualname__}")


def class_of(tag: str) -> type:
    """The class with this tag."""
    if tag not in ADDRESSES:
        raise DataError(f"The file holds a {tag!r}, which is unknown here. Upgrade bayes_emul.")
    module, _, name = ADDRESSES[tag].partition(":")
    return getattr(importlib.import_module(f"bayes_emul.{module}"), name)
