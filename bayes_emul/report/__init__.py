"""One self-contained HTML page about a fit."""

from bayes_emul.report.writing import write_report

__all__ = ["write_report"]
