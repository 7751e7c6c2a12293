"""A column that plays no part is always mentioned, since it may have been meant as an input."""

from collections.abc import Iterable

from bayes_emul.data.columns import shortened
from bayes_emul.data.errors import BayesEmulWarning, warn

_LISTED = 12


def warn_of_unused(columns: Iterable[str], known: Iterable[str], what: str, remedy: str) -> None:
    """Warn of the `columns` of the table `what` that are not among the `known` ones."""
    known = set(known)
    if unused := [repr(name) for name in columns if name not in known]:
        names = shortened(unused, _LISTED)
        subject = f"Columns {names} of {what} are" if unused[1:] else f"Column {names} of {what} is"
        warn(f"{subject} not used. {remedy}", BayesEmulWarning)


def inputs_are(names: Iterable[str]) -> str:
    """The remedy for a table of new points."""
    return f"The only inputs are: {shortened(list(names), _LISTED) or 'none'}."
