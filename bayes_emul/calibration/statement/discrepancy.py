"""The ways to say how reality may differ from the simulator."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from bayes_emul.calibration.statement.error_model import Scales, read_scales
from bayes_emul.calibration.statement.priors import as_prior, is_number
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import assign
from bayes_emul.data.laws import Distribution

KERNELS = ("squared_exponential", "matern52", "matern32", "exponential")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class GPDiscrepancy:
    """A zero-mean Gaussian process over the design variables, and along a curve's coordinate.

    The default kernel is `variance * exp(-d^2 / (2 length^2))`. For `variance` and `length`, a
    number fixes the value in the user's units, a distribution is its prior, and None asks for a
    scale-free prior. With several variables `length` is a dict, and with outputs in different
    units `variance` may be one. `sd` states the variance's square root instead.

    Example:
        >>> GPDiscrepancy(variance=0.25, length=(0.5, 2.0))
        GPDiscrepancy(squared_exponential, variance fixed at 0.25, length uniform(0.5, 2))
    """

    label: ClassVar[str] = "GP"

    kernel: str
    variance: Scales | None
    length: Scales | None
    sd: Scales | None

    def __init__(
        self,
        kernel: str = "squared_exponential",
        variance: Any = None,
        length: Any = None,
        *,
        sd: Any = None,
    ) -> None:
        if variance is not None and sd is not None:
            raise DataError("The discrepancy has both a variance and an sd. Keep one of the two.")
        if kernel not in KERNELS:
            raise DataError(f"There is no kernel {kernel!r}. {suggest(str(kernel), KERNELS)}")
        assign(
            self,
            kernel=kernel,
            variance=read_scales(variance, "the discrepancy's variance"),
            length=read_scales(length, "the discrepancy's length"),
            sd=read_scales(sd, "the discrepancy's sd"),
        )

    def __repr__(self) -> str:
        stated = [self.kernel]
        for name, laws in (("variance", self.variance), ("sd", self.sd), ("length", self.length)):
            if isinstance(laws, dict):
                stated += [f"{name} of {key} {law.describe()}" for key, law in laws.items()]
            elif laws is not None:
                stated.append(f"{name} {laws.describe()}")
        return f"{type(self).__name__}({', '.join(stated)})"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ScaledGPDiscrepancy(GPDiscrepancy):
    """Gu and Wang's scaled process, which favours a discrepancy of small mean square.

    The process's density is multiplied by `exp(-shrinkage * mean(delta^2) / (2 variance))`, with
    the mean taken over the n distinct measured values. `shrinkage` is n / 2 unless given.
    """

    label: ClassVar[str] = "scaled GP"

    shrinkage: float | None

    def __init__(
        self,
        kernel: str = "squared_exponential",
        variance: Any = None,
        length: Any = None,
        *,
        sd: Any = None,
        shrinkage: float | None = None,
    ) -> None:
        super().__init__(kernel, variance, length, sd=sd)
        if shrinkage is not None and not (is_number(shrinkage) and 0 < shrinkage < float("inf")):
            raise DataError(f"shrinkage is {shrinkage!r}. Give a positive number.")
        assign(self, shrinkage=None if shrinkage is None else float(shrinkage))


@dataclass(frozen=True, eq=False, init=False, repr=False)
class OrthogonalGPDiscrepancy(GPDiscrepancy):
    """Plumlee's process, which is orthogonal to the simulator's gradient in its parameters.

    The parameters then mean the least-squares fit of the simulator to reality over `domain`: a
    range or law for each design variable, by default the range of the field data.
    """

    label: ClassVar[str] = "orthogonal GP"

    domain: dict[str, Distribution]

    def __init__(
        self,
        kernel: str = "squared_exponential",
        variance: Any = None,
        length: Any = None,
        *,
        sd: Any = None,
        domain: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(kernel, variance, length, sd=sd)
        if domain is not None and not isinstance(domain, Mapping):
            raise DataError("domain takes a dict from design variables to ranges: {'x': (0, 1)}.")
        assign(self, domain={name: as_prior(law, name) for name, law in (domain or {}).items()})
