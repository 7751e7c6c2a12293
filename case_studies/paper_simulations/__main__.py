"""Repeat the paper's simulations, with its settings and with the defaults."""

from collections.abc import Sequence

from case_studies.common import argument_parser
from case_studies.paper_simulations import basis_size, calibration, emulation
from case_studies.replication import run_parts

PARTS = {
    "figure1": basis_size.pool_size,
    "figure2": basis_size.cap_on_terms,
    "table2": emulation.four_functions,
    "inert": emulation.inert_inputs,
    "table3": calibration.without_discrepancy,
    "table4": calibration.with_discrepancy,
}


def main(arguments: Sequence[str] | None = None) -> None:
    run_parts(argument_parser("paper_simulations", __doc__), PARTS, arguments)


if __name__ == "__main__":
    main()
