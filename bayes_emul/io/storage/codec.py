"""A fit as a JSON manifest and one block of array bytes, and back.

The manifest lists nodes, children before parents, with the fit itself last. A value is a JSON
scalar, or `[i]` for node `i`, so whatever the fit shares is stored once.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_emul.io.storage.classes import class_of, tag_of

Node = dict[str, Any]
Bytes = NDArray[np.uint8]
_PLAIN_KINDS = "biufUMm"
_SEQUENCES = {"tuple": tuple, "list": list}
_MAPPINGS: dict[str, Any] = {"dict": dict, "mappingproxy": MappingProxyType}


def encode(fit: Any) -> tuple[list[Node], Bytes]:
    """The manifest and the arrays' bytes."""
    encoder = _Encoder()
    encoder.value(fit)
    return encoder.nodes, np.frombuffer(encoder.block, np.uint8)


class _Encoder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.block = bytearray()
        # By id; holding the value keeps a temporary's id from being used again.
        self._seen: dict[int, tuple[int, Any]] = {}

    def value(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str | int | float | None):
            return value
        if id(value) not in self._seen:
            self.nodes.append(self._node(value))
            self._seen[id(value)] = len(self.nodes) - 1, value
        return [self._seen[id(value)][0]]

    def _node(self, value: Any) -> Node:
        kind = type(value).__name__
        if isinstance(value, np.ndarray):
            return self._array(value)
        if kind in _SEQUENCES:
            return {"kind": kind, "items": [self.value(item) for item in value]}
        if kind in _MAPPINGS:
            items = [[self.value(key), self.value(item)] for key, item in value.items()]
            return {"kind": kind, "items": items}
        tag = tag_of(type(value))
        if tag is not None:
            fields = {name: self._field(value, name) for name in field_names(type(value))}
            return {"kind": "object", "class": tag, "fields": fields}
        raise TypeError(
            f"A fit that holds a {kind} cannot be saved: only the classes listed in "
            "bayes_emul.io.storage.classes are."
        )

    def _field(self, owner: Any, name: str) -> Any:
        value = getattr(owner, name)
        if name == "function" and callable(value):
            return {"function": getattr(value, "__name__", type(value).__name__)}
        return self.value(value)

    def _array(self, array: NDArray[Any]) -> Node:
        """Order and writability are kept: they decide the order of sums and what is compiled."""
        node: Node = {"kind": "array", "shape": array.shape, "writeable": array.flags.writeable}
        if array.dtype.kind not in _PLAIN_KINDS:
            return node | {"items": [self.value(item) for item in array.ravel().tolist()]}
        transposed = array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1])
        order: Any = "F" if transposed and not array.flags.c_contiguous else "C"
        node |= {"dtype": array.dtype.str, "order": order, "offset": len(self.block)}
        self.block += array.tobytes(order)
        return node


def field_names(cls: Any) -> list[str]:
    """What is stored of an instance."""
    return [field.name for field in dataclasses.fields(cls)]


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    if field.default is dataclasses.MISSING:
        raise KeyError(field.name)
    return field.default


class Decoder:
    """Rebuilds a fit. `supply(name, owner's tag, experiment)` gives each user's function."""

    def __init__(
        self, nodes: list[Node], block: Bytes, supply: Callable[[str, str, str], Any]
    ) -> None:
        self._nodes, self._block, self._supply = nodes, block, supply
        self._built: dict[int, Any] = {}

    def root(self) -> Any:
        """The fit."""
        return self._value([len(self._nodes) - 1], "")

    def _value(self, value: Any, key: str) -> Any:
        """`key` is that of the nearest enclosing dict, which for a simulator is its experiment."""
        if not isinstance(value, list):
            return value
        (index,) = value
        if index not in self._built:
            self._built[index] = self._build(self._nodes[index], key)
        return self._built[index]

    def _build(self, node: Node, key: str) -> Any:
        kind = node["kind"]
        if kind == "array":
            return self._array(node)
        if kind == "object":
            return self._object(node["class"], node["fields"], key)
        if kind in _SEQUENCES:
            return _SEQUENCES[kind](self._value(item, key) for item in node["items"])
        pairs = {self._value(name, key): self._value(item, name) for name, item in node["items"]}
        return _MAPPINGS[kind](pairs)

    def _object(self, tag: str, fields: Mapping[str, Any], key: str) -> Any:
        # Fields are set directly, since a constructor takes what users write, not what is kept.
        cls = class_of(tag)
        instance: Any = object.__new__(cls)
        for field in dataclasses.fields(cls):
            name, stored = field.name, fields.get(field.name)
            if name not in fields:  # It was added after the file was written.
                value = _default(field)
            elif isinstance(stored, dict):
                value = self._supply(stored["function"], tag, key)
            else:
                value = self._value(stored, key)
            object.__setattr__(instance, name, value)
        return instance

    def _array(self, node: Node) -> NDArray[Any]:
        shape = tuple(node["shape"])
        if "items" in node:
            items = [self._value(item, "") for item in node["items"]]
            array = np.fromiter(items, object, len(items)).reshape(shape)
        else:
            dtype = np.dtype(node["dtype"])  # frombuffer refuses any type that holds objects
            flat = np.frombuffer(self._block, dtype, math.prod(shape), node["offset"])
            array = flat.astype(dtype.newbyteorder("=")).reshape(shape, order=node["order"])
        array.flags.writeable = node["writeable"]
        return array
