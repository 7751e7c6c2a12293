"""Recognise a row of units, which stands below the column names and is no data."""

import re

_SYMBOL = (
    r"[pnµμumcdhkMG]?(m|g|s|N|Pa|J|W|V|A|K|L|l|Hz|eV|mol|bar|rad|Wh|T|M|Ω|ohm)"
    r"|[°º]\s?[CFK]?|deg\s?[CFK]?|C|F|%|min|sec|h|hrs?|d|yr|in|ft|lbf?|psi|ksi|atm|rpm|pp[mb]|dB"
    r"|(second|minute|hour|day|year|met(er|re)|degree)s?|kelvin|percent"
)
_FACTOR = rf"({_SYMBOL})(\^?-?\d|[²³])?"
_UNIT = re.compile(rf"(1?/)?{_FACTOR}([/*·. ]{_FACTOR})*|\[.*\]|\(.*\)")
_NO_UNIT = re.compile(r"-*|–|1|n/?a|none|units?:?", re.IGNORECASE)  # noqa: RUF001


def are_units(texts: list[str]) -> bool:
    """Whether each cell is a unit or says that there is none. `m g h` could well be names."""
    units = [text for text in texts if not _NO_UNIT.fullmatch(text)]
    plain_letters = all(re.fullmatch(r"[A-Za-z]\d?", unit) for unit in units)
    return not plain_letters and all(map(_UNIT.fullmatch, units))
