"""Flags as the keys of a problem file, so that both take one path."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayes_emul.cli.messages import say
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage

if TYPE_CHECKING:
    from bayes_emul.api.problem import Problem

_PATH_KEYS = ("runs", "field", "emulator", "simulator")

KnownNames = Callable[[], Sequence[str]]
"""Gives the names of the columns. It is called only where a flag could be read in two ways."""


@dataclass(frozen=True)
class _Meant:
    """A flag's value that counts as given, even if it is false or empty."""

    value: Any


def is_problem_file(path: Path) -> bool:
    """Whether the file is a problem file rather than a table."""
    return path.suffix.lower() == ".toml"


def make_problem(file: Path | None, experiment: str | None = None, **flags: Any) -> Problem:
    """The problem in `file`, if any, with the flags that were given laid over it."""
    from bayes_emul.api.problem import Problem, read_problem
    from bayes_emul.io.problem.section import Section

    for key in _PATH_KEYS:
        if paths := flags.get(key):
            listed = paths if isinstance(paths, list) else [paths]
            texts = [str(Path(path).absolute() if file else path) for path in listed]
            flags[key] = texts if len(texts) > 1 else texts[0]
    problem = read_problem(file) if file else Problem(Section({}, Path()))
    return with_flags(problem, experiment, **flags)


def with_flags(problem: Problem, experiment: str | None = None, **flags: Any) -> Problem:
    """Lay the flags that were given over the top-level keys. Some experiment must use each."""
    given = {
        key: value.value if isinstance(value, _Meant) else value
        for key, value in flags.items()
        if _is_given(value)
    }
    experiments = problem.section.section("experiments")
    running = [name for name in experiments if experiment in (None, name)]
    for key, own in problem.stated_by_experiments(given).items():
        keeping = [name for name in own if name in running]
        if keeping and keeping == running:
            raise DataError(
                f"The flag for {key} would have no effect, since each experiment that is run "
                "states its own. Change it in the problem file."
            )
        if keeping:
            say(f"The flag for {key} does not apply to {', '.join(keeping)}: see the problem file.")
    return problem.overridden(given)


def _is_given(value: Any) -> bool:
    return value is not False and value not in (None, [], {})


def mention_unused(problem: Problem, command: str, used: Sequence[str]) -> None:
    """One problem file serves several commands, so each says which keys it leaves to others."""
    if unused := [key for key in problem.section if key not in used]:
        say(f"{command} does not use these keys of the problem file: {', '.join(unused)}.")


def columns_of(problem: Problem) -> KnownNames:
    """The names in the problem's files."""

    @cache
    def known() -> Sequence[str]:
        # The tables are read again when the problem is run, and any warning is given then.
        with stage("Reading the names of the columns"), warnings.catch_warnings(action="ignore"):
            return problem.column_names()

    return known


def names(flags: list[str] | None, known: KnownNames = tuple) -> list[str]:
    """The items of a repeated flag. Commas separate them, except in a known name or in brackets."""
    found: list[str] = []
    for flag in flags or ():
        pieces = flag.split(",")
        while pieces:
            count = _pieces_in_first_name(pieces, known)
            found.append(",".join(pieces[:count]).strip())
            del pieces[:count]
    return list(filter(None, found))


def numbers_or_names(flags: list[str] | None, known: KnownNames) -> list[float | str]:
    """The items of a repeated flag that takes numbers, percentages or the names of columns."""
    return [_number_or_text(item) for item in names(flags, known)]


def _pieces_in_first_name(pieces: list[str], known: KnownNames) -> int:
    if len(pieces) == 1:
        return 1
    most = 1 + max((name.count(",") for name in known()), default=0)
    for count in range(min(most, len(pieces)), 0, -1):
        item = ",".join(pieces[:count])
        if _is_known(item, known) or _is_known(item.rpartition("=")[0], known):
            return count
    depth = 0
    for count, piece in enumerate(pieces, start=1):
        depth += sum(map(piece.count, "([")) - sum(map(piece.count, ")]"))
        if depth <= 0:
            return count
    return len(pieces)


def _is_known(name: str, known: KnownNames) -> bool:
    from bayes_emul.io.tables.names import folded

    return folded(name) in map(folded, known())


def ranges(
    flags: list[str] | None, flag: str, known: KnownNames = tuple, default: str | None = None
) -> dict[str, Any]:
    """Uniform laws from `name=low:high`. A bare name gets `default`, if there is one."""
    laws: list[tuple[str, Any]] = []
    for item in names(flags, known):
        name, equals, bounds = item.rpartition("=")
        ends = [_number_or_text(end) for end in bounds.split(":")]
        if name and len(ends) == 2 and all(isinstance(end, float) for end in ends):
            laws.append((name.strip(), {"uniform": ends}))
        elif default and (not equals or _is_known(item, known)):
            laws.append((item, default))
        else:
            raise DataError(f"{flag} has {item!r}. Write a range as name=low:high.")
    return _each_once(laws, flag)


def treatments(
    bounds: list[str] | None,
    failed: list[str] | None,
    robust: bool | None,
    varying_noise: bool | None,
    known: KnownNames = tuple,
) -> dict[str, Any]:
    """The keys for the flags that say how to treat the outputs."""
    values = {
        "bounds": _bounds(names(bounds, known)) if bounds else None,
        "failed": _placeholders(names(failed)) if failed else None,
        "robust": robust,
        "varying_noise": varying_noise,
    }
    return {key: _Meant(value) for key, value in values.items() if value is not None}


def _bounds(items: list[str]) -> list[float] | dict[str, list[float]]:
    """From `low:high` for all the outputs, or `name=low:high` for some."""
    pairs = []
    for item in items:
        name, _, span = item.rpartition("=")
        low, colon, high = (part.strip() for part in span.partition(":"))
        ends = [
            _number_or_text(low) if low else -math.inf,
            _number_or_text(high) if high else math.inf,
        ]
        if not (
            colon and all(isinstance(end, float) for end in ends) and (name or len(items) == 1)
        ):
            raise DataError(f"--bounds has {item!r}. Write low:high once, or name=low:high.")
        pairs.append((name.strip(), ends))
    found = _each_once(pairs, "--bounds")
    return found.get("", found)


def _placeholders(items: list[str]) -> list[float | str]:
    values = [] if items == ["none"] else list(map(_number_or_text, items))
    for value in (value for value in values if isinstance(value, str)):
        raise DataError(f"--failed has {value!r}. Give numbers, or none.")
    return values


def fixed_values(flags: list[str] | None, known: KnownNames = tuple) -> dict[str, float | str]:
    """The value of each input, from items written as `name=value`."""
    values = []
    for item in names(flags, known):
        name, _, value = item.rpartition("=")
        if "=" in name and not _is_known(name, known):
            name, _, value = item.partition("=")
        if not (name and value):
            raise DataError(f"--fixed has {item!r}. Write name=value.")
        values.append((name.strip(), _number_or_text(value)))
    return _each_once(values, "--fixed")


def _each_once(pairs: Sequence[tuple[str, Any]], flag: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise DataError(f"{flag} names {name!r} twice. Keep one.")
    return found


def _number_or_text(text: str) -> float | str:
    """The number, if it is one."""
    try:
        return float(text)
    except ValueError:
        return text.strip()
