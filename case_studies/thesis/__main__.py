"""Repeat the examples and the surrogate comparison of Owen's thesis, with our default added."""

import warnings

import bayes_emul as be
from case_studies.common import argument_parser, parse_arguments
from case_studies.thesis import comparison, examples, quadrature

PARTS = {"examples": examples, "comparison": comparison, "quadrature": quadrature}


def main(arguments=None):
    parser = argument_parser("thesis", __doc__)
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument("--replicates", type=int, default=3, help="designs per size in chapter 4")
    options = parse_arguments(parser, arguments)
    with warnings.catch_warnings():
        # The designs are too small on purpose, and the tables show what that costs.
        warnings.simplefilter("ignore", be.BayesEmulWarning)
        for name in [options.only] if options.only else PARTS:
            PARTS[name].run(options)


if __name__ == "__main__":
    main()
