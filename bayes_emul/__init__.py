"""Bayesian emulation and calibration of expensive simulators.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that
`import bayes_emul` and `bayes-emul --help` stay fast.
"""

import lazy_loader

__version__ = "0.2.0.dev0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
