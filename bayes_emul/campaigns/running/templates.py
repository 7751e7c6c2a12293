"""Placeholders such as `{rate}` and `{rate:.3e}`, in arguments and input files.

Other braces are left alone, so that JSON, C and shell scripts can be templates as they are.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from bayes_emul.data.errors import DataError

_FORMAT = r"(?::(?P<format>[<>^]?[+#0-9,_.]*[deEfFgGs%]?))?"
_IDENTIFIER = r"[^\W\d]\w*"


def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"\{{(?P<literal>\{{(?:{name})\}})\}}|\{{(?P<name>{name}){_FORMAT}\}}")


def _pattern_of(names: Collection[str]) -> re.Pattern[str]:
    return _pattern("|".join([*map(re.escape, sorted(names, key=len, reverse=True)), _IDENTIFIER]))


def placeholders(text: str, names: Collection[str] = ()) -> list[str]:
    """The inputs that `text` asks for: any of `names`, and any single word but a shell's `${X}`."""
    return [
        found["name"]
        for found in _pattern_of(names).finditer(text)
        if found["name"] and (found["name"] in names or not text.endswith("$", 0, found.start()))
    ]


def fill(text: str, values: Mapping[str, Any]) -> str:
    """`text` with the values in place. A value is never searched for placeholders in its turn."""

    def replacement(found: re.Match[str]) -> str:
        if found["name"] not in values:
            return found["literal"] or found[0]
        value = values[found["name"]]
        try:
            return as_text(value, found["format"] or "")
        except ValueError, TypeError:
            raise DataError(f"{found[0]} cannot show {value!r}. Change its format.") from None

    return _pattern_of(values).sub(replacement, text)


def as_text(value: Any, form: str = "") -> str:
    """Numbers keep every digit, and whole ones have no point, so that they read as integers."""
    if not isinstance(value, float):
        return format(value, form) if form else str(value)
    if form.endswith("d") and value.is_integer():
        return format(int(value), form)
    return format(value, form) if form else repr(float(value)).removesuffix(".0")
