"""The only classes that a file may hold.

A tag is part of the file format and never changes. When a class moves or is renamed, change only
its address here. When its fields change, raise the version in `versions.py` and add a migration.
"""

import importlib

from bayes_emul.data.errors import DataError

ADDRESSES = {
    "NamedLaw": "data.laws.kinds:Named",
    "TabulatedLaw": "data.laws.kinds:Tabulated",
    "FiniteLaw": "data.laws.kinds:Finite",
    "CategoricalLaw": "data.laws.kinds:Categorical",
    "InputSpace": "data.inputs:InputSpace",
    "TimeScale": "data.times:TimeScale",
    "OutputSpace": "data.outputs:OutputSpace",
    "Basis": "basis.polynomials:Basis",
    "Emulator": "api.emulator:Emulator",
    "Surrogate": "emulators.members.surrogate:Surrogate",
    "Ensemble": "emulators.members.ensemble:Ensemble",
    "Process": "emulators.members.process:Process",
    "LocalProcess": "emulators.members.process:Local",
    "Kernel": "kernels.kernel:Kernel",
    "Warp": "kernels.kernel:Warp",
    "AdaptiveChaos": "emulators.methods.adaptive.method:AdaptiveChaos",
    "GaussianProcess": "emulators.methods.gaussian_process.method:GaussianProcess",
    "PolynomialChaos": "emulators.methods.polynomial_chaos:PolynomialChaos",
    "ProbabilisticChaos": "emulators.methods.probabilistic_chaos:ProbabilisticChaos",
    "Stack": "emulators.methods.stack.method:Stack",
    "Chains": "mcmc.running.driver:Chains",
    "ChainEnd": "mcmc.running.chain:ChainEnd",
    "Tuning": "mcmc.samplers.annealing:Tuning",
    "Proposal": "mcmc.samplers.proposal:Proposal",
    "Posterior": "calibration.posterior:Posterior",
    "Calibration": "calibration.calibration:Calibration",
    "Experiment": "calibration.statement.experiment:Experiment",
    "FunctionSimulator": "calibration.statement.experiment:FunctionSimulator",
    "Observations": "calibration.statement.observations:Observations",
    "GPDiscrepancy": "calibration.statement.discrepancy:GPDiscrepancy",
    "ScaledGPDiscrepancy": "calibration.statement.discrepancy:ScaledGPDiscrepancy",
    "OrthogonalGPDiscrepancy": "calibration.statement.discrepancy:OrthogonalGPDiscrepancy",
    "Population": "calibration.statement.priors:Population",
    "Constraint": "calibration.statement.constraints:Constraint",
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
