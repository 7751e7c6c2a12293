"""What every figure shares: its colours, its grid of panels, and plain labels."""

import io
import warnings
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_emul.data.errors import BayesEmulWarning, warn
from bayes_emul.plots.fonts import add_fallback_fonts

BLUE = "#1f6fb2"
ORANGE = "#d9730d"
GREY = "#777777"


class _Figure(Figure):
    """Shows itself in a notebook, which a figure made without pyplot does not.

    It also finds fonts for names in any script.
    """

    _warned_of_fonts = False

    def draw(self, renderer: Any) -> None:
        if add_fallback_fonts(self):
            return super().draw(renderer)
        if not self._warned_of_fonts:
            self._warned_of_fonts = True
            warn(
                "No installed font has all the characters in your names, so figures show boxes "
                "for some. Install one that does, such as Noto Sans CJK, and delete the file "
                "fontlist*.json in matplotlib.get_cachedir().",
                BayesEmulWarning,
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            return super().draw(renderer)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def panels(
    count: int = 1, size: tuple[float, float] = (4.8, 3.8), columns: int = 4, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, each of `size` inches, in rows of at most `columns`."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = _Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).ravel())
    for spare in axes[count:]:
        spare.remove()
    for panel in axes[:count]:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes[:count]


def legend_below(figure: Figure, axes: list[Axes], fontsize: str | None = None) -> None:
    """Add one legend below all the panels, with each label once."""
    handles = {
        label: handle
        for panel in axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        handles.values(),
        handles,
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=fontsize,
    )


def plain(text: object) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")
