"""Probability laws of inputs and parameters, in one form whatever library stated them."""

from bayes_emul.data.laws.conversion import as_distribution
from bayes_emul.data.laws.copulas import Copula
from bayes_emul.data.laws.joint import JointLaw
from bayes_emul.data.laws.joint_conversion import Joints, as_joint, named_in, split_joints
from bayes_emul.data.laws.kinds import (
    Categorical,
    Distribution,
    Finite,
    Named,
    Periodic,
    Tabulated,
)

__all__ = [
    "Categorical",
    "Copula",
    "Distribution",
    "Finite",
    "JointLaw",
    "Joints",
    "Named",
    "Periodic",
    "Tabulated",
    "as_distribution",
    "as_joint",
    "named_in",
    "split_joints",
]
