"""Calibrate a strength model of Al-5083 against three flyer-plate shots."""

import shutil
import sys
from collections.abc import Sequence

from case_studies.common import argument_parser, calibrate_problem, parse_arguments
from case_studies.data import SOURCES, data_file


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse_arguments(argument_parser("al5083", __doc__), arguments)
    for name in SOURCES["al5083_flyer"].checksums:
        shutil.copyfile(data_file("al5083_flyer", name), options.output / name)
    quick = ["--method=polynomial_chaos", "--output=V6", "--ignore=V*", "--draws=100"]
    return calibrate_problem("al5083", options, quick)


if __name__ == "__main__":
    sys.exit(main())
