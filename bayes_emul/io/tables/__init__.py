"""Tables in files: reading them as people save them, and writing them safely."""

from bayes_emul.io.tables.table import Table, open_table, read_table
from bayes_emul.io.tables.writing import csv_text

__all__ = ["Table", "csv_text", "open_table", "read_table"]
