"""The one migration: a file of format 1 as the records of format 2.

Such a file has a JSON manifest of nodes, and one block of array bytes. A value in the manifest is
a scalar, or `[i]` for node `i`. The last node is the fit.
"""

import hashlib
import json
import math
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np

from bayes_emul.io.storage.schema import Record
from bayes_emul.io.storage.version1_posterior import migrated_posterior

_Fields = dict[str, Any]


def read_version1(file: h5py.File) -> Record:
    """The fit in an open file."""
    text, block = file["manifest"][:], file["arrays"][:]
    digest = hashlib.sha256(text.data)
    digest.update(block.data)
    if digest.hexdigest() != file.attrs["sha256"]:
        raise ValueError("The checksum is wrong.")
    built: list[Any] = []

    def value(item: Any) -> Any:
        if isinstance(item, dict):
            return item["function"]
        return built[item[0]] if isinstance(item, list) else item

    for node in json.loads(text.tobytes()):
        built.append(_convert(node, value, block))
    fit = built[-1]
    return migrated_posterior(fit, file["posterior"]) if fit.kind == "posterior" else fit


def _convert(node: _Fields, value: Callable[[Any], Any], block: np.ndarray) -> Any:
    match node:
        case {"kind": "tuple" | "list", "items": items}:
            return tuple(map(value, items))
        case {"kind": "dict" | "mappingproxy", "items": items}:
            return {value(key): value(item) for key, item in items}
        case {"kind": "array", "items": items, "shape": shape}:
            return np.fromiter(map(value, items), object, len(items)).reshape(shape)
        case {"kind": "array", "shape": shape}:
            dtype = np.dtype(node["dtype"])  # frombuffer refuses any type that holds objects
            flat = np.frombuffer(block, dtype, math.prod(shape), node["offset"])
            return flat.astype(dtype.newbyteorder("=")).reshape(shape, order=node["order"])
    kind, *changes = _CLASSES[node["class"]]
    fields = {name: value(item) for name, item in node["fields"].items()}
    for change in changes:
        change(fields)
    return Record(kind, fields)


def _renamed(**names: str) -> Callable[[_Fields], None]:
    return lambda fields: fields.update({new: fields.pop(old) for old, new in names.items()})


def _without_factor(fields: _Fields) -> None:
    del fields["whitened_trend"]
    # These sums must lose less than the jitter, which is only some tens of roundings.
    rows = fields.pop("cholesky")
    fields["diagonal"] = np.array([math.fsum(row[: k + 1] ** 2) for k, row in enumerate(rows)])


def _with_transform(fields: _Fields) -> None:
    size = len(fields["names"])
    numbers = {"origins": 0.0, "widths": 1.0, "floors": -math.inf, "ceilings": math.inf}
    arrays = {name: np.full(size, value) for name, value in numbers.items()}
    kinds = (fields["transform"] or "none",) * size
    fields["transform"] = Record("transform", {"kinds": kinds, **arrays})


def _with_options(fields: _Fields) -> None:
    log = "log" in fields["outputs"].fields["transform"].fields["kinds"]
    fixed = {"bounds": None, "robust": False, "varying_noise": False}
    fields["options"] = Record("fit_options", {"transform": "log" if log else None, **fixed})


_CLASSES: dict[str, tuple[Any, ...]] = {
    "NamedLaw": ("scipy_law",),
    "TabulatedLaw": ("tabulated_law",),
    "FiniteLaw": ("finite_law",),
    "CategoricalLaw": ("categorical_law",),
    "InputSpace": ("inputs", _renamed(declared="stated")),
    "OutputSpace": ("outputs", _with_transform),
    "Emulator": ("emulator", _renamed(surrogates="latents"), _with_options),
    "Surrogate": ("mixture",),
    "Basis": ("basis",),
    "Ensemble": ("polynomial_draws", _renamed(centre="mean", nuggets="squared_noise_scales")),
    "Process": ("process", _renamed(local="kernel_part", scale_variance="variance")),
    "LocalProcess": ("kernel_part", _without_factor),
    "Kernel": ("kernel", _renamed(doubt="extrapolation_sd")),
    "Warp": ("warp",),
    "AdaptiveChaos": ("AdaptiveChaos",),
    "GaussianProcess": ("GaussianProcess",),
    "PolynomialChaos": ("PolynomialChaos",),
    "ProbabilisticChaos": ("ProbabilisticChaos",),
    "Stack": ("Stack",),
    "Posterior": ("posterior",),
    "Calibration": ("calibration",),
    "Experiment": ("experiment",),
    "FunctionSimulator": ("function",),
    "Observations": ("observations",),
    "GPDiscrepancy": ("GPDiscrepancy",),
    "ScaledGPDiscrepancy": ("ScaledGPDiscrepancy",),
    "OrthogonalGPDiscrepancy": ("OrthogonalGPDiscrepancy",),
    "Population": ("population",),
    "Constraint": ("constraint",),
    "Finding": ("finding", _renamed(kind="topic")),
    **dict.fromkeys(["Run", "Chains", "ChainEnd", "Tuning", "Proposal"], ("sampler state",)),
}
"""For each class of format 1, its kind in format 2, and what changes in its fields."""
