"""Flags as the keys of a problem file, so that both take one path."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayes_emul.data.errors import DataError

if TYPE_CHECKING:
    from bayes_emul.api.problem import Problem

_PATH_KEYS = ("runs", "field", "emulator", "simulator")


def is_problem_file(path: Path) -> bool:
    """Whether the file is a problem file rather than a table."""
    return path.suffix.lower() == ".toml"


def make_problem(file: Path | None, **flags: Any) -> "Problem":
    """The problem in `file`, if any, with the flags that were given laid over it."""
    from bayes_emul.api.problem import Problem, read_problem
    from bayes_emul.io.problem.section import Section

    given = {key: value for key, value in flags.items() if _is_given(value)}
    for key in given.keys() & _PATH_KEYS:
        paths = given[key] if isinstance(given[key], list) else [given[key]]
        texts = [str(Path(path).absolute() if file else path) for path in paths]
        given[key] = texts if len(texts) > 1 else texts[0]
    return (read_problem(file) if file else Problem(Section({}, Path()))).overridden(given)


def _is_given(value: Any) -> bool:
    return value is not False and value not in (None, [], {})


def names(flags: list[str] | None) -> list[str]:
    """The names in a repeated, comma-separated flag. Commas inside brackets belong to a name."""
    found: list[str] = []
    for flag in flags or ():
        name = ""
        for piece in flag.split(","):
            name += piece
            if sum(map(name.count, "([")) > sum(map(name.count, ")]")):
                name += ","
            elif name.strip():
                found.append(name.strip())
                name = ""
        found += [name[:-1].strip()] if name.strip() else []
    return found


def ranges(flags: list[str] | None, flag: str, default: str | None = None) -> dict[str, Any]:
    """Uniform laws from `name=low:high`. A bare name gets `default`, if there is one."""
    laws: dict[str, Any] = {}
    for item in names(flags):
        name, equals, bounds = item.partition("=")
        ends = [number_or_text(end) for end in bounds.split(":")]
        if default and not equals:
            laws[name] = default
        elif len(ends) == 2 and all(isinstance(end, float) for end in ends):
            laws[name.strip()] = {"uniform": ends}
        else:
            raise DataError(f"{flag} has {item!r}. Write a range as name=low:high.")
    return laws


def fixed_values(flags: list[str] | None) -> dict[str, float | str]:
    """From `name=value`."""
    pairs = [item.partition("=") for item in names(flags)]
    for name, _, value in pairs:
        if not value:
            raise DataError(f"--fixed has {name!r}. Write {name}=value.")
    return {name.strip(): number_or_text(value) for name, _, value in pairs}


def number_or_text(text: str) -> float | str:
    """The number, if it is one."""
    try:
        return float(text)
    except ValueError:
        return text.strip()
