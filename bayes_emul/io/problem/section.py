"""One table of a problem file, whose keys and values are checked as they are read."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError

_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Section:
    """`values` lie at the dotted `place` in a file whose paths are relative to `folder`."""

    values: Mapping[str, Any]
    folder: Path
    place: str = ""

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def where(self, key: str) -> str:
        """The key's full dotted name."""
        return f"{self.place}.{key}" if self.place else key

    def allow(self, keys: Collection[str]) -> Section:
        """This section, once it is known to have no other keys."""
        for key in self.values:
            if key not in keys:
                raise DataError(f"Unknown key {self.where(key)!r}. {suggest(key, keys)}")
        return self

    def get(self, key: str, *kinds: type, default: Any = None) -> Any:
        """The value, which must be of one of `kinds`."""
        value = self.values.get(key, default)
        if key in self.values and not is_kind(value, *kinds):
            wanted = " or ".join(_KINDS[kind] for kind in kinds)
            raise DataError(f"{self.where(key)} is {value!r}. Give {wanted}.")
        return value

    def require(self, key: str, *kinds: type) -> Any:
        """As `get`, for a key that must be there."""
        if key not in self.values:
            raise DataError(f"{self.where(key)} is missing. Add it.")
        return self.get(key, *kinds)

    def items_of(self, key: str, *kinds: type) -> list[Any]:
        """A list of values of these kinds. A lone value is a list of one, and no key of none."""
        value = self.get(key, list, *kinds, default=[])
        items = value if isinstance(value, list) else [value]
        return [replace(self, values={key: item}).get(key, *kinds) for item in items]

    def at_most_one(self, key: str) -> list[str]:
        """A name as a list of one, or none if the key is absent."""
        if len(names := self.items_of(key, str)) > 1:
            raise DataError(f"{self.where(key)} is {names}. Name one column.")
        return names

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        """One of some words."""
        word = self.get(key, str, default=default)
        if word not in choices:
            raise DataError(f"{self.where(key)} is {word!r}. {suggest(word, choices)}")
        return str(word)

    def section(self, key: str, shorthand: str | None = None) -> Section:
        """The table at `key`, empty if absent. Text stands for `{shorthand = text}`."""
        value = self.get(key, *((dict, str) if shorthand else (dict,)), default={})
        return self.nested(key, value, shorthand)

    def nested(self, key: str, value: Any, shorthand: str | None = None) -> Section:
        """`value`, found at `key` or in the list there, as a section."""
        values = {shorthand: value} if shorthand and isinstance(value, str) else value
        return Section(values, self.folder, self.where(key))

    def path(self, key: str) -> Path:
        """A path, taken from the problem file's folder."""
        return self.folder / Path(self.require(key, str)).expanduser()


def is_kind(value: Any, *kinds: type) -> bool:
    """Like isinstance, but a whole number is a number and `true` is not."""
    return type(value) in kinds or (float in kinds and type(value) is int)
