"""The parts of a page, and their HTML. The template escapes all text."""

import base64
import io
from dataclasses import dataclass, field
from typing import Any, ClassVar

import jinja2
import pandas as pd
from matplotlib.figure import Figure

MOST_ROWS = 60
_DOTS_PER_INCH = 130
_PIXELS_PER_INCH = 90


@dataclass(frozen=True)
class Text:
    """A paragraph, or with `style` "heading" or "code" one of those."""

    kind: ClassVar[str] = "text"
    text: str
    style: str = "paragraph"


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already text. `numeric` says which columns to align right."""

    kind: ClassVar[str] = "table"
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    left_out: int

    @classmethod
    def of(cls, table: pd.DataFrame) -> TextTable:
        """The first rows of `table`, with its index as the first columns."""
        flat = table.head(MOST_ROWS).reset_index(allow_duplicates=True)
        return cls(
            [str(name) for name in flat.columns],
            [[_cell(value) for value in row] for row in flat.itertuples(index=False)],
            [pd.api.types.is_numeric_dtype(dtype) for dtype in flat.dtypes],
            len(table) - len(flat),
        )


@dataclass(frozen=True)
class Picture:
    """A figure as an embedded PNG."""

    kind: ClassVar[str] = "picture"
    data: str
    width: int
    caption: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> Picture:
        """Draw the figure."""
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
        width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
        return cls(base64.b64encode(image.getvalue()).decode(), width, caption)


Block = Text | TextTable | Picture


@dataclass
class Page:
    """A report. `status` is "good", "caution" or "bad", and sections are found by their titles."""

    title: str
    facts: list[str] = field(default_factory=list)
    status: str = "good"
    verdict: str = ""
    warnings: list[str] = field(default_factory=list)
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def add(self, section: str, *blocks: Block) -> None:
        """Append to a section, which is started if need be."""
        self.sections.setdefault(section, []).extend(blocks)

    def html(self) -> str:
        """The whole page."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, ""),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        return environment.get_template("page.html").render(page=self)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if value != value:
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
