"""The paper's functions and settings."""

import bayes_emul as be
from benchmarks.problems import NINE

FUNCTIONS = {problem.name: problem for problem in NINE[:4]}
PAPER_CHAOS = be.AdaptiveChaos(
    max_degree=10, max_interaction=3, max_total_degree=10, max_terms=45, prior="flat"
)
METHODS = {"paper's settings": PAPER_CHAOS, "default": be.Stack()}
COUPLINGS = {"paper's settings": "joint", "default": "modular"}
