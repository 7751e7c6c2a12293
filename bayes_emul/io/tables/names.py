"""Match the names that users type to the names that exist."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

from bayes_emul.data.columns import shortened, suggest
from bayes_emul.data.errors import DataError

LISTED_NAMES = 12


def folded(name: str) -> str:
    """The name without what people do not see as a difference: letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_name(name: str, names: Sequence[str]) -> str | None:
    """`name` as `names` spells it, or None. An exact match wins, so `T` and `t` can both exist."""
    if name in names:
        return name
    wanted = folded(name)
    matches = [other for other in names if folded(other) == wanted]
    if len(matches) > 1:
        raise DataError(f"{name!r} could mean any of {listed(matches)}. Spell it exactly.")
    return matches[0] if matches else None


def find_name(name: str, names: Sequence[str], kind: str) -> str:
    """As `match_name`, but an unknown name is an error that offers the nearest one."""
    match = match_name(name, names)
    if match is None:
        raise DataError(f"there is no {kind} {name!r}. {suggest(name, names)}")
    return match


def expand_names(patterns: Iterable[str], names: Sequence[str]) -> list[str]:
    """The patterns, with each one that holds a `*` replaced by the names that it matches."""
    found = (_matching(pattern, names) for pattern in patterns)
    return list(dict.fromkeys(itertools.chain.from_iterable(found)))


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    """Letter case is overlooked only as a last resort, or `V*` would take `velocity` too."""
    if "*" not in pattern or match_name(pattern, names) is not None:
        return [pattern]
    expression = ".*".join(map(re.escape, pattern.split("*")))
    for flags in (re.NOFLAG, re.IGNORECASE):
        if matches := [name for name in names if re.fullmatch(expression, name, flags)]:
            return matches
    return [pattern]


def listed(names: Iterable[str]) -> str:
    """Quoted names for a message, cut short when there are many."""
    return shortened([repr(name) for name in names], LISTED_NAMES)
