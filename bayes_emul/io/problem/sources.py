"""The tables that a problem names. Several files stand side by side, paired row by row."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_emul.data.errors import DataError
from bayes_emul.io.problem.section import Section
from bayes_emul.io.tables import Table, open_table
from bayes_emul.io.tables.names import expand_names, find_name, folded, match_name
from bayes_emul.io.tables.table import errors_from, split_sheet

_FILE_KEYS = ("file", "columns", "rename", "scale", "header", "decimal")


@dataclass(frozen=True)
class Source:
    """Tables of equal length, each with the factors that convert its columns' units."""

    tables: tuple[Table, ...]
    factors: tuple[dict[str, float], ...]

    @property
    def label(self) -> str:
        """The files' names, for messages."""
        return " and ".join(table.source for table in self.tables)

    @property
    def names(self) -> list[str]:
        """Every column. One that several files share counts once."""
        names = self.tables[0].names
        for table in self.tables[1:]:
            seen = set(map(folded, names))
            names += [name for name in table.names if folded(name) not in seen]
        return names

    def find(self, name: str) -> str:
        """The column's name as its file spells it."""
        with errors_from(self.label):
            return find_name(name, self.names, "column")

    def expand(self, patterns: Iterable[str]) -> list[str]:
        """The names, with each one that holds a `*` replaced by the columns that it matches."""
        return expand_names(patterns, self.names)

    def spellings(self, names: Iterable[str]) -> dict[str, str]:
        """From the file's spelling to the one in `names`, for those names that are columns."""
        own, names = self.names, list(names)
        exact = set(own).intersection(names)
        rest = [name for name in own if name not in exact]
        loose = ((match_name(name, rest), name) for name in names if name not in exact)
        return {name: name for name in exact} | {found: name for found, name in loose if found}

    def select(self, names: Sequence[str], text: Collection[str] = ()) -> pd.DataFrame:
        """These columns, spelled as in `names`, and indexed by the first file's row numbers."""
        rows = pd.Index(self.tables[0].layout.rows, name="row")
        columns: dict[str, np.ndarray] = {}
        for table, factors in zip(self.tables, self.factors, strict=True):
            held = Source((table,), ()).spellings(names)
            frame = table.select(list(held.values()), text)
            for own, name in held.items():
                values = frame[name].to_numpy()
                if own in factors and frame[name].dtype.kind in "Mm":
                    raise DataError(
                        f"{table.source}: column {own!r} holds times, which have their own unit "
                        "and take no scale. Give scale by name, for the columns of numbers."
                    )
                if own in factors and values.dtype == float:
                    values = values * factors[own]
                self._check_agreement(name, columns.setdefault(name, values), values, rows)
        for name in names:
            if name not in columns:
                raise DataError(
                    f"{self.label}: {name!r} needs a column other than {self.find(name)!r}."
                )
        return pd.DataFrame({name: columns[name] for name in names}, index=rows)

    def check_pairing(self) -> None:
        """Refuse files of different lengths, or whose shared columns show different rows."""
        first = self.tables[0]
        for table in self.tables[1:]:
            if len(table.layout.rows) != len(first.layout.rows):
                raise DataError(
                    f"{first.source} has {len(first.layout.rows):,} rows and {table.source} "
                    f"{len(table.layout.rows):,}. Files are paired row by row, so make them equal."
                )
            self.select([name for name in table.names if match_name(name, first.names)])

    def _check_agreement(
        self, name: str, one: np.ndarray, other: np.ndarray, rows: pd.Index
    ) -> None:
        differs = one is not other and (one != other) & pd.notna(one) & pd.notna(other)
        if np.any(differs):
            raise DataError(
                f"{self.label} both have a column {name!r}, which differs in row "
                f"{rows[int(np.argmax(differs))]}. Files are paired row by row: sort them alike, "
                "or rename one column."
            )


def read_source(section: Section, key: str) -> Source:
    """The files at `key`: a path, a table with `file` and its options, or a list of either."""
    section.require(key, str, dict, list)
    files = _file_sections(section, key)
    if not files:
        raise DataError(f"{section.where(key)} is empty. Name a file.")
    tables = [_open(file) for file in files]
    source = Source(tuple(tables), tuple(map(_factors, files, tables, strict=True)))
    source.check_pairing()
    return source


def source_files(section: Section, key: str) -> list[Path]:
    """The files that `read_source` opens."""
    return [split_sheet(file.path("file"))[0] for file in _file_sections(section, key)]


def _file_sections(section: Section, key: str) -> list[Section]:
    files = section.items_of(key, str, dict)
    return [section.nested(key, item, "file").allow(_FILE_KEYS) for item in files]


def _open(file: Section) -> Table:
    header = file.get("header", int, list)
    table = open_table(file.path("file"), header=header, decimal=file.get("decimal", str))
    rename = file.section("rename")
    renamed = {table.find(old): rename.get(old, str) for old in rename}
    kept = [table.find(name) for name in file.items_of("columns", str)] or table.names
    for name in renamed.keys() - set(kept):
        raise DataError(f"{rename.place} names {name!r}, which columns leaves out. Add it there.")
    columns = {renamed.get(name, name): table.layout.columns[name] for name in kept}
    if len(columns) < len(kept):
        raise DataError(f"{file.place} leaves two columns with one name. Rename one.")
    return replace(table, layout=table.layout._replace(columns=columns))


def _factors(file: Section, table: Table) -> dict[str, float]:
    scale = file.get("scale", float, dict, default={})
    if not isinstance(scale, dict):
        return dict.fromkeys(table.names, scale)
    for name in scale:
        if table.select([name])[name].dtype != float:
            raise DataError(f"{file.where('scale')} names {name!r}, which holds no numbers.")
    return {table.find(name): file.section("scale").get(name, float) for name in scale}
