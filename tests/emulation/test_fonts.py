"""Names in any script are drawn with an installed font, or else there is one warning."""

import io
import warnings

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager

import bayes_emul as be
from bayes_emul.plots import fonts

NAMES = ["温度", "压力"]


@pytest.fixture(autouse=True)
def only_the_fonts_of_matplotlib(monkeypatch):
    own = [font for font in fontManager.ttflist if matplotlib.get_data_path() in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    fonts._families_for.cache_clear()
    yield
    fonts._families_for.cache_clear()


def install_font(path):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    font = FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(character): "triangle" for character in "".join(NAMES)})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (900, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangles", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    fontManager.addfont(path)


def warnings_of_a_figure():
    runs = be.design(dict.fromkeys(NAMES, (0, 1)), 12, seed=1)
    emulator = be.emulate(runs, runs.sum(axis=1), method=be.PolynomialChaos(degree=1))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        be.plots.plot_sobol(emulator).savefig(io.BytesIO(), format="png")
    return [str(each.message) for each in caught if issubclass(each.category, UserWarning)]


def test_an_installed_font_is_used(tmp_path):
    install_font(tmp_path / "triangles.ttf")
    # matplotlib warns of each character that it has to draw as a box.
    assert warnings_of_a_figure() == []


def test_with_no_font_there_is_one_warning():
    (message,) = warnings_of_a_figure()
    assert "No installed font" in message
