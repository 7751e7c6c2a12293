"""Calibrate a spot-weld simulator from its two tables."""

import sys
from collections.abc import Sequence

import rdata

from bayes_emul.io.tables import csv_text
from case_studies.common import argument_parser, calibrate_problem, parse_arguments
from case_studies.data import data_file

TABLES = {"runs.csv": "spotweldmodel", "field.csv": "spotweldfield"}


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse_arguments(argument_parser("spot_weld", __doc__), arguments)
    for name, table in TABLES.items():  # published in R's own format
        frame = rdata.read_rda(data_file("spotweld", f"{table}.rda"), default_encoding="ascii")
        (options.output / name).write_text(csv_text(frame[table]), encoding="utf-8")
    return calibrate_problem("spot_weld", options, ["--method=gaussian_process", "--draws=100"])


if __name__ == "__main__":
    sys.exit(main())
