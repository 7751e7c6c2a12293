"""Match the names that users type to the names that exist."""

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


def listed(names: Iterable[str]) -> str:
    """Quoted names for a message, cut short when there are many."""
    return shortened([repr(name) for name in names], LISTED_NAMES)
