"""Our own numerical code as a PyTensor operation, so that no mathematics is stated twice."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

Tensor = Any
Arrays = Callable[..., Sequence[Any]]


class NumpyOp(Op):
    """`forward(*inputs)` gives outputs with these numbers of axes, `ndims`.

    `backward(*inputs, *weights)` gives the gradient, in each input, of the outputs' weighted sum.
    """

    def __init__(
        self, forward: Arrays, ndims: Sequence[int], backward: Arrays | None = None
    ) -> None:
        self.forward, self.ndims, self.backward = forward, ndims, backward

    def make_node(self, *inputs: Tensor) -> Any:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * ndim) for ndim in self.ndims]
        return Apply(self, [pt.as_tensor(each).astype("float64") for each in inputs], outputs)

    def outputs(self, *inputs: Tensor) -> list[Tensor]:
        """The operation's symbolic results."""
        return list(self.make_node(*inputs).outputs)

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        with np.errstate(all="ignore"):
            results = self.forward(*(np.asarray(each, dtype=float) for each in inputs))
        for cell, result in zip(output_storage, results, strict=True):
            cell[0] = np.array(result, dtype=float, order="C")

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        """The gradients, by the name that PyTensor 3 calls."""
        if self.backward is None:
            raise NotImplementedError("Only first derivatives are available.")
        pairs = zip(outputs, cotangents, strict=True)
        weights = [
            pt.zeros_like(out) if isinstance(w.type, DisconnectedType) else w for out, w in pairs
        ]
        found = NumpyOp(self.backward, [each.ndim for each in inputs]).outputs(*inputs, *weights)
        return [
            pt.specify_shape(each, given.type.shape)
            for each, given in zip(found, inputs, strict=True)
        ]

    if not hasattr(Op, "pullback"):
        L_op = pullback  # type: ignore[assignment]
