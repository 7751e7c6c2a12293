"""Write CSV that spreadsheets open safely and `read_table` reads back."""

import re

import pandas as pd

from bayes_emul.io.tables.cells import escaped

_NEEDS_QUOTES = re.compile(r'[",;\t\r\n ]')


def csv_text(frame: pd.DataFrame) -> str:
    """The columns as CSV, without the index. Numbers keep every digit; text stays text."""
    header = [_field(str(name)) for name in frame.columns]
    columns = [map(_field, column.tolist()) for _, column in frame.items()]
    return "".join(",".join(row) + "\n" for row in (header, *zip(*columns, strict=True)))


def _field(value: object) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0") if value == value else "NA"
    if isinstance(value, int):
        return str(value)
    text = "NA" if value is None else escaped(str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
