"""Records as netCDF groups, and back. docs/file-format.md states the layout.

A record that holds arrays is a group, with a variable for each array. All its fields stand in
one JSON attribute, where an array or another group appears as a path.
"""

import hashlib
import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_emul.io.storage.schema import Record

ROOT = "/fit"
_SHARED_BYTES = 16_000
"""Equal arrays of one name are stored once from this size on. Smaller ones cost next to nothing."""


@dataclass
class Group:
    """A netCDF group: its record's kind, the fields as JSON, and arrays with their axes' names."""

    kind: str
    text: str = ""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    axes: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def checksum(self) -> str:
        """The SHA-256 of the JSON, then of each array's little-endian bytes, in order of name."""
        digest = hashlib.sha256(self.text.encode())
        for name in sorted(self.arrays):
            array = self.arrays[name]
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
        return digest.hexdigest()


def to_groups(record: Record) -> dict[str, Group]:
    """The groups by path, with parents before their children."""
    writer = _Writer()
    writer.paths[record] = ROOT
    writer.write(record, {})
    return writer.groups


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, Record):
        value = value.fields
    if isinstance(value, dict | tuple):
        return any(map(_holds_arrays, value.values() if isinstance(value, dict) else value))
    return isinstance(value, np.ndarray)


@dataclass
class _Place:
    """The group that is being written, the names that it has used, and the sizes of its axes."""

    path: str
    group: Group
    sizes: dict[str, int]
    children: dict[str, Record] = field(default_factory=dict)

    def new_name(self, wanted: str) -> str:
        name = re.sub(r"[^A-Za-z0-9_]+", "_", wanted)[:64].rstrip("_")
        while any(name in taken for taken in (self.group.arrays, self.children, self.sizes)):
            name += "_"
        return name

    def axis(self, name: str, size: int) -> str:
        """In xarray a name has one size throughout a group and the groups above it."""
        while (
            name in self.group.arrays or name in self.children or self.sizes.get(name, size) != size
        ):
            name += "_"
        self.sizes[name] = size
        return name


class _Writer:
    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.paths: dict[Record, str] = {}
        self._stored: dict[tuple[Any, ...], str] = {}

    def write(self, record: Record, sizes: Mapping[str, int]) -> None:
        place = _Place(self.paths[record], Group(record.kind), dict(sizes))
        self.groups[place.path] = place.group
        fields = {
            name: self._value(value, place, name, (record.axes or {}).get(name, "").split())
            for name, value in record.fields.items()
        }
        place.group.text = json.dumps(fields)
        for child in place.children.values():
            self.write(child, place.sizes)

    def _value(self, value: Any, place: _Place, name: str, axes: list[str]) -> Any:
        if isinstance(value, tuple):
            return [self._value(item, place, f"{name}_{k}", axes) for k, item in enumerate(value)]
        if isinstance(value, dict):
            items = {k: self._value(item, place, f"{name}_{k}", axes) for k, item in value.items()}
            plain = all(isinstance(key, str) and not key.startswith("@") for key in items)
            return items if plain else {"@items": list(items.items())}
        if isinstance(value, np.ndarray):
            return self._array(value, place, name, axes)
        if not isinstance(value, Record):
            return value
        if not _holds_arrays(value):
            return {"@kind": value.kind} | self._value(value.fields, place, name, axes)
        if value not in self.paths:
            name = place.new_name(name)
            place.children[name], self.paths[value] = value, f"{place.path}/{name}"
        return {"@group": self.paths[value]}

    def _array(self, array: np.ndarray, place: _Place, name: str, axes: list[str]) -> Any:
        # netCDF has no axis of length 0, and its text cannot hold every character.
        if array.dtype.kind not in "biuf" or array.size == 0 or array.ndim == 0:
            entries = array.view(np.int64) if array.dtype.kind in "Mm" else array
            listed = [
                e.item() if isinstance(e, np.generic) else e for e in entries.ravel().tolist()
            ]
            return {"@values": listed, "dtype": array.dtype.str, "shape": array.shape}
        # The order in memory decides the order of sums, and so a prediction's last digits.
        by_column = array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1])
        order = {"order": "F"} if by_column and not array.flags.c_contiguous else {}
        array = np.ascontiguousarray(array)
        key = name, array.shape, array.dtype, hashlib.sha256(array.data).digest()
        if array.nbytes < _SHARED_BYTES or key not in self._stored:
            unnamed = (f"{place.new_name(name)}_axis_{k}" for k in range(len(axes), array.ndim))
            names = [*axes, *unnamed]
            named = tuple(map(place.axis, names, array.shape, strict=False))
            name = place.new_name(name)
            place.group.arrays[name], place.group.axes[name] = array, named
            self._stored[key] = f"{place.path}/{name}"
        return {"@array": self._stored[key]} | order


def from_groups(groups: Mapping[str, Group]) -> Record:
    """The record of the whole fit."""
    records: dict[str, Record] = {}

    def record_at(path: str) -> Record:
        if path not in records:
            records[path] = Record(groups[path].kind, convert(json.loads(groups[path].text)))
        return records[path]

    def convert(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(convert, value))
            case {"@group": path}:
                return record_at(path)
            case {"@array": path}:
                group, name = posixpath.split(path)
                return np.asarray(groups[group].arrays[name], order=value.get("order", "C"))
            case {"@values": entries, "dtype": dtype, "shape": shape}:
                return np.fromiter(convert(entries), dtype, len(entries)).reshape(shape)
            case {"@items": items}:
                return dict(convert(items))
            case {"@kind": kind, **fields}:
                return Record(kind, convert(fields))
            case dict():
                return {key: convert(item) for key, item in value.items()}
        return value

    return record_at(ROOT)
