"""Emulate and calibrate the H2D simulator of shock breakout times."""

from collections.abc import Sequence
from pathlib import Path

from case_studies.common import argument_parser
from case_studies.radiative_shock.calibration import leave_shots_out, parameters
from case_studies.radiative_shock.emulation import random_splits
from case_studies.replication import run_parts

PARTS = {"table5": random_splits, "table6": leave_shots_out, "table7": parameters}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argument_parser("radiative_shock", __doc__)
    parser.add_argument(
        "--shots",
        type=Path,
        help="a table of the eight shots' true thickness and laser.energy, in the data's order",
    )
    run_parts(parser, PARTS, arguments)


if __name__ == "__main__":
    main()
