"""Tells the user at the start if a calibration will take long. The clock decides nothing else."""

import time

import numpy as np

from bayes_emul.calibration.model.model import Model
from bayes_emul.data.errors import BayesEmulWarning, warn

LONG_SECONDS = 600.0


class Waiting:
    """Times a few evaluations of `model`, and warns once if those to come will take long."""

    def __init__(self, model: Model, threads: int) -> None:
        self.model, self.has_warned = model, False
        u = np.random.default_rng(0).standard_normal((5, model.size)) / 2
        model.log_likelihood(u[:1])  # this call may compile
        start = time.perf_counter()
        model.log_likelihood(u[1:])
        self.seconds = (time.perf_counter() - start) / (len(u[1:]) * threads)

    def expect(self, evaluations: float) -> None:
        """So many evaluations are still to come."""
        seconds = evaluations * self.seconds
        if seconds > LONG_SECONDS and not self.has_warned:
            self.has_warned = True
            warn(
                f"This calibration will take about {seconds / 60:,.0f} minutes: it needs some "
                f"{evaluations:,.0f} evaluations. To shorten it, {self._remedy()}.",
                BayesEmulWarning,
            )

    def _remedy(self) -> str:
        remedies = ["fix the parameters that have little effect"]
        if any(each.emulator is None for each in self.model.experiments):
            remedies.insert(0, "emulate the function, or make it take a batch (vectorized=True)")
        for each in self.model.likelihoods:
            if each.is_latent and each.obstacle and each.size > 300:
                remedies.insert(0, f"average neighbouring values, or do without {each.obstacle}")
        return "; or ".join(dict.fromkeys(remedies))
