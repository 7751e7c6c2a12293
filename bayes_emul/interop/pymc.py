"""Any fitted emulator as differentiable PyTensor expressions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.emulator_error import error_kernel, error_root, linearised
from bayes_emul.calibration.statement.outputs import MeasuredOutputs
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit
from bayes_emul.data.unused import inputs_are, warn_of_unused
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.interop.pytensor_op import NumpyOp, Tensor

_STEP = 1e-6


def to_pytensor(
    emulator: FittedEmulator, inputs: Mapping[str, Any], *, noise: bool = True
) -> tuple[Tensor, Tensor]:
    """The emulator's mean and covariance at n points, as `Calibration` uses them.

    Args:
        emulator: Any fitted emulator. Under `transform="log"`, the results are for the logarithm.
        inputs: Every input by name: numbers, arrays of length n, or PyTensor scalars or vectors.
            A symbolic category is the position of its level.
        noise: Whether to add a deterministic simulator's nugget and the truncation error of
            principal components, both correlated over about the spacing of the runs.

    Returns:
        The mean, (n,) or (n, outputs), and the covariance of its values taken row by row.
    """
    emulator.require_error_estimate()
    space, outputs = emulator.inputs, emulator.outputs.size
    for name in (name for name in space.names if name not in inputs):
        raise DataError(f"Input {name!r} is missing. Add it. {suggest(name, map(str, inputs))}")
    warn_of_unused(map(str, inputs), space.names, "the inputs", inputs_are(space.names))
    coded = [
        inputs[name] if isinstance(inputs[name], Variable) else space.encode_column(j, inputs[name])
        for j, name in enumerate(space.names)
    ]
    lengths = {len(column) for column in coded if isinstance(column, np.ndarray)} - {1}
    if len(lengths) > 1:
        raise DataError(f"The inputs differ in length: {sorted(lengths)}. Make them equal.")
    check_limit(max(lengths, default=1) * outputs, MAX_CORRELATED_VALUES, "values", "Use fewer.")
    symbolic = [j for j, column in enumerate(coded) if isinstance(column, Variable)]
    columns = [c if j in symbolic or len(c) > 1 else c[0] for j, c in enumerate(coded)]
    x = pt.stack(
        pt.broadcast_arrays(*(pt.atleast_1d(pt.as_tensor(c).astype("float64")) for c in columns)),
        axis=1,
    )
    mean: Tensor
    covariance: Tensor
    slope: Tensor
    law = _ModelledLaw(emulator, symbolic, noise)
    mean, covariance = NumpyOp(law.moments, (2, 2), law.gradient).outputs(x)
    if not (emulator.outputs.is_linear or emulator.options.transform == "log"):
        variance = pt.diag(covariance).reshape((-1, outputs))
        scale = _UserScale(emulator)
        mean, slope = NumpyOp(scale.linearise, (2, 2), scale.gradient).outputs(mean, variance)
        covariance = covariance * pt.outer(slope.ravel(), slope.ravel())
    return (mean[:, 0] if outputs == 1 else mean), covariance


class _ModelledLaw:
    """An emulator's moments on its own scale, and their slopes in the `symbolic` inputs."""

    def __init__(self, emulator: FittedEmulator, symbolic: list[int], noise: bool) -> None:
        self.emulator, self.kernel = emulator, error_kernel(emulator)
        self.symbolic = [j for j in symbolic if not emulator.inputs.categorical[j]]
        root = error_root(emulator, MeasuredOutputs.of_emulator(emulator).basis)
        self.error = noise * root.T @ root

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        outputs, z = self.emulator.outputs, self.emulator.inputs.standardise(x)
        mean = np.tile(outputs.centre, (len(x), 1))
        covariance: np.ndarray = np.kron(self.kernel.matrix(z, z), self.error)
        for surrogate, loadings in zip(self.emulator.surrogates, outputs.loadings, strict=True):
            latent = surrogate.at(z[None])
            mean += np.outer(latent.mean[0], loadings)
            covariance += np.kron(latent.covariance()[0], np.outer(loadings, loadings))
        return mean, covariance

    def gradient(self, x: Floats, on_mean: Floats, on_covariance: Floats) -> tuple[Floats]:
        space, outputs = self.emulator.inputs, self.emulator.outputs
        z, slopes = space.standardise(x), np.zeros(x.shape)
        # A point moves both its row and its column of the covariance.
        both = (on_covariance + on_covariance.T).reshape(2 * on_mean.shape)
        for j in self.symbolic:
            slopes[:, j] = np.einsum("ikml,kl,im->i", both, self.error, self.kernel.slope(z, z, j))
        for surrogate, loadings in zip(self.emulator.surrogates, outputs.loadings, strict=True):
            here, weights = surrogate.at(z[None]), loadings @ (both @ loadings)
            for j in self.symbolic:
                along = surrogate.slopes(z[None], j)
                slopes[:, j] += along.mean[0] * (on_mean @ loadings)
                slopes[:, j] += np.sum(along.covariance(here)[0] * weights, axis=1)
        for j in self.symbolic:
            step = _STEP * np.minimum(
                np.abs(x[:, j]) + _STEP * np.ptp(self.emulator.x[:, j]),
                np.ptp(self.emulator.x[:, j]) or 1.0,
            )
            above, below = (space.standardise_column(j, x[:, j] + s) for s in (step, -step))
            slopes[:, j] *= (above - below) / (2 * step)
        return (slopes,)


class _UserScale:
    """The mean in the user's units, and the slope that takes a covariance there."""

    def __init__(self, emulator: FittedEmulator) -> None:
        self.outputs = emulator.outputs

    def linearise(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return linearised(self.outputs.backward, mean, variance)

    def gradient(self, mean: Floats, variance: Floats, *weights: Floats) -> tuple[Floats, Floats]:
        def slope(by_mean: Any, by_variance: Any) -> Floats:
            ends = (self.linearise(mean + s * by_mean, variance + s * by_variance) for s in (1, -1))
            above, below = (np.sum(np.multiply(each, weights), axis=0) for each in ends)
            return np.nan_to_num((above - below) / (2 * (by_mean + by_variance)))

        return slope(1e-4 * self.outputs.scales, 0.0), slope(0.0, 1e-2 * variance)
