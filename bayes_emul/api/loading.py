"""Reading a saved fit."""

from bayes_emul.io.storage import load

__all__ = ["load"]
