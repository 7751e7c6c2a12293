"""Installed fonts for the characters that a figure's own font lacks, such as Chinese ones."""

import contextlib
import functools

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> bool:
    """Let each text fall back on fonts that have its characters. Say whether all were found."""
    for panel in figure.axes:
        # Ticks get their text only when asked for it.
        panel.get_xticklabels()
        panel.get_yticklabels()
    complete = True
    for text in figure.findobj(Text):
        unusual = frozenset(c for c in text.get_text() if not c.isascii() and c.isprintable())
        if unusual:
            own = font_manager.findfont(text.get_fontproperties())
            families, found = _families_for(_lacking(own, unusual))
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
            complete &= found
    return complete


def _lacking(path: str, characters: frozenset[str]) -> frozenset[str]:
    with contextlib.suppress(OSError, RuntimeError):  # the font has gone, or is damaged
        font = font_manager.get_font(path)
        return frozenset(c for c in characters if not font.get_char_index(ord(c)))
    return characters


@functools.lru_cache(maxsize=1024)
def _families_for(characters: frozenset[str]) -> tuple[tuple[str, ...], bool]:
    """Families that have some of the characters, plain ones first, and whether they have all."""
    families = []
    for font in sorted(font_manager.fontManager.ttflist, key=_plainness):
        # A "last resort" font has a box for every character.
        if characters and "lastresort" not in font.name.lower().replace(" ", ""):
            lacking = _lacking(font.fname, characters)
            families += [font.name] * (lacking != characters)
            characters = lacking
    return tuple(families), not characters


def _plainness(font: font_manager.FontEntry) -> tuple[bool, bool, str]:
    return (font.style, font.weight) != ("normal", 400), "Sans" not in font.name, font.name
