"""What every figure shares: its colours, its grid of panels, and plain labels."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE = "#1f6fb2"
ORANGE = "#d9730d"
GREY = "#777777"


class _Figure(Figure):
    """Shows itself in a notebook, which a figure made without pyplot does not."""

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


def plain(text: object) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")
