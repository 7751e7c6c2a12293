"""How a class is declared for saving, and the passage between objects and plain records.

A record has the names of the file format, which never change. Only the declarations in `kinds/`
know the classes and attributes that those names stand for today.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import read_only
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import assign

REQUIRED: Any = object()


@dataclass(frozen=True)
class Field:
    """One named part of a kind.

    It may hold None, numbers, text, arrays, objects of other kinds, and tuples or dicts of those.

    Attributes:
        meaning: Its line in docs/file-format.md.
        axes: The names of its arrays' leading axes, as in "run input".
        attribute: The attribute that holds it, if that has another name.
        absent: What a file from before the field existed means. Give a literal, never a default
            that the code might change.
        listed: The type of the entries of a short vector, which is then stored as a list.
        read_only: Whether its arrays are handed to users, and so may not be written to.
        of: Computes it from the object. It is then for other readers of the file, or for `build`.
        discardable: Whether it is read as None when this release cannot make sense of it.
    """

    meaning: str
    axes: str = ""
    _: KW_ONLY
    attribute: str | None = None
    absent: Any = REQUIRED
    listed: type | None = None
    read_only: bool = False
    of: Callable[[Any], Any] | None = None
    discardable: bool = False


@dataclass(frozen=True)
class Kind:
    """A class that a file may hold, under a `name` that is part of the format.

    Attributes:
        fields: By their names in the file.
        build: Makes the object from its fields, given by attribute. Without it they are set
            directly, since a constructor takes what users write and fills in today's defaults.
        derived: The attributes that are not stored, because `build` finds them again.
    """

    name: str
    cls: type
    meaning: str
    fields: Mapping[str, Field]
    _: KW_ONLY
    build: Callable[..., Any] | None = None
    derived: tuple[str, ...] = ()


@dataclass(eq=False)
class Record:
    """An object as a file holds it. `axes` names the axes of each field's arrays."""

    kind: str
    fields: dict[str, Any]
    axes: Mapping[str, str] | None = None


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """`function` of everything inside tuples, lists and dicts. Lists become tuples."""
    if isinstance(value, Mapping):
        return {key: mapped(function, item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return tuple(mapped(function, item) for item in value)
    return function(value)


def records_in(value: Any) -> list[Record]:
    """Every record at or inside `value`, once each and in the order of the fields."""
    found: dict[Record, None] = {}

    def visit(item: Any) -> None:
        if isinstance(item, Record) and item not in found:
            found[item] = None
            mapped(visit, item.fields)

    mapped(visit, value)
    return list(found)


def to_record(fit: Any, kinds: Mapping[str, Kind]) -> Record:
    """The fit as records. An object that it holds twice is one record."""
    by_class = {kind.cls: kind for kind in kinds.values()}
    # By id; holding the object keeps a temporary's id from being used again.
    made: dict[int, tuple[Record, Any]] = {}

    def convert(value: Any) -> Any:
        if isinstance(value, np.generic) and type(value) not in by_class:
            return value.item()
        if isinstance(value, str | int | float | np.ndarray | None):
            return value
        if id(value) not in made:
            kind = _kind_of(type(value), by_class)
            fields = {
                name: mapped(convert, _stored(value, name, field))
                for name, field in kind.fields.items()
            }
            axes = {name: field.axes for name, field in kind.fields.items()}
            made[id(value)] = Record(kind.name, fields, axes), value
        return made[id(value)][0]

    return convert(fit)


def _kind_of(cls: type, by_class: Mapping[type, Kind]) -> Kind:
    # The classes that users hold only add methods to a plain value.
    is_face = cls.__module__.startswith("bayes_emul.api.")
    for candidate in cls.__mro__ if is_face else [cls]:
        if candidate in by_class:
            return by_class[candidate]
    raise TypeError(
        f"A fit that holds a {cls.__name__} cannot be saved: only the classes declared in "
        "bayes_emul.io.storage.kinds are. If it is a function's fixed input, give it to the "
        "function with functools.partial instead."
    )


def _stored(owner: Any, name: str, field: Field) -> Any:
    value = field.of(owner) if field.of else getattr(owner, field.attribute or name)
    return np.asarray(value).tolist() if field.listed else value


def from_record(
    record: Record, kinds: Mapping[str, Kind], finish: Callable[[Any], Any] = lambda built: built
) -> Any:
    """The object that a record stands for. `finish` may replace each object as it is built."""
    built: dict[Record, Any] = {}

    def convert(value: Any) -> Any:
        if not isinstance(value, Record):
            return value
        if value not in built:
            kind = _known_kind(value, kinds)
            attributes = {
                field.attribute or name: restore(_read(value, name, field), field)
                for name, field in kind.fields.items()
                if kind.build or not field.of
            }
            built[value] = finish(_build(kind, attributes))
        return built[value]

    def restore(value: Any, field: Field) -> Any:
        try:
            return _restored(mapped(convert, value), field)
        except DataError, KeyError:
            if field.discardable:
                return None
            raise

    return convert(record)


def _known_kind(record: Record, kinds: Mapping[str, Kind]) -> Kind:
    """What is unknown here may change what the rest means, so it is never passed over."""
    kind = kinds.get(record.kind)
    unknown = [
        f"{record.kind}.{name}" for name in record.fields if kind and name not in kind.fields
    ]
    if kind is None or unknown:
        name = unknown[0] if unknown else record.kind
        raise DataError(f"The file holds a {name!r}, which is unknown here. Upgrade bayes_emul.")
    return kind


def _read(record: Record, name: str, field: Field) -> Any:
    return (
        record.fields[name] if field.absent is REQUIRED else record.fields.get(name, field.absent)
    )


def _restored(value: Any, field: Field) -> Any:
    if field.listed and value is not None:
        value = np.array(value, dtype=field.listed)
    return mapped(_protected, value) if field.read_only else value


def _protected(value: Any) -> Any:
    return read_only(value) if isinstance(value, np.ndarray) else value


def _build(kind: Kind, attributes: dict[str, Any]) -> Any:
    if kind.build:
        return kind.build(**attributes)
    instance: Any = object.__new__(kind.cls)
    assign(instance, **attributes)
    return instance
