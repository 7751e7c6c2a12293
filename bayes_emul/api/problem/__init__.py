"""Problem files: an emulation or a calibration stated in TOML."""

from bayes_emul.api.problem.problem import Problem, read_problem

__all__ = ["Problem", "read_problem"]
