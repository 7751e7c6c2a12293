"""Time bayes_emul beside its peers, and print Markdown tables with each target.

The peers come from `pip install --group peers`. Use a machine that is doing nothing else.
"""

import argparse
import importlib
import os
import platform
import sys
import warnings
from importlib.metadata import PackageNotFoundError, version

SECTIONS = (
    "wide",
    "emulation",
    "fresh",
    "further",
    "calibration",
    "sizes",
    "flyer_plates",
    "parallel",
    "scaling",
    "startup",
    "calls",
    "campaigns",
)
PACKAGES = (
    *("bayes-emul", "numpy", "numba", "scikit-learn", "openturns", "pybass-emu"),
    *("surmise", "impala-calib", "pymc", "nutpie"),
)


def describe_machine() -> str:
    """The hardware and the versions."""
    versions = []
    for package in PACKAGES:
        try:
            versions.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            versions.append(f"{package} (not installed)")
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return f"{system}; Python {platform.python_version()}; {', '.join(versions)}."


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument(
        "--quick", action="store_true", help="tiny sizes, which only check the code"
    )
    options = parser.parse_args()
    for name in set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}")
    # Before numpy loads. Idle BLAS threads spin, which would count against the peers.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

    from benchmarks.measuring import Results

    results = Results(options.quick)
    print(f"{describe_machine()} Times are CPU seconds, compilation apart, unless marked.\n")
    for name in options.sections or SECTIONS:
        print(f"Running {name}", file=sys.stderr)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            importlib.import_module(f"benchmarks.{name}").run(results)
    results.print_targets()


if __name__ == "__main__":
    main()
