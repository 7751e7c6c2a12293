"""The kernel of a process with fronts."""

from bayes_emul.emulators.members.fronts import Band, FrontKernel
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
            "bands": Field("Each `band` is added to the kernel"),
        },
    ),
    Kind(
        "band",
        Band,
        "An error beside one front, whose points are the inputs followed by that front's `u`. Its "
        "sd is `height (1 - (u / width)^2)^2 sqrt(0.95 - c^2)`, or 0 where either bracket is "
        "negative. `c` is the greatest correlation with one of its runs.",
        {
            "front": Field("The front's position"),
            "height": Field("In the kernel's units"),
            "width": Field("In those of `u`"),
            "runs": Field("The points of the runs within it", "run coordinate"),
            "kernel": Field("The `kernel` that is its correlation"),
        },
    ),
]
