"""The kernel of a process with fronts."""

from bayes_emul.emulators.members.fronts import FrontKernel
from bayes_emul.io.storage.kinds.members import TERMS
from bayes_emul.io.storage.schema import Field, Kind

KINDS = [
    Kind(
        "front_kernel",
        FrontKernel,
        "A `kernel` of the inputs followed by two coordinates for each front: a polynomial `u`, "
        "and `s u / sqrt(1 + (s u)^2)` for its sharpness `s`.",
        {
            "inner": Field("That `kernel`"),
            "basis": Field("The `basis`"),
            "terms": TERMS,
            "coefficients": Field("Of each front's polynomial", "front term"),
            "sharpness": Field("For each front", listed=float),
        },
    ),
]
