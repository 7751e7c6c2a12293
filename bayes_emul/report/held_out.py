"""An emulator's validation, from the cross-validation that its fit made, if there was one."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.analysis.validation import Validation, validate
from bayes_emul.api.emulator import Emulator
from bayes_emul.emulators.methods.latents import held_out_moments
from bayes_emul.emulators.results.prediction import MixtureSource, Prediction


def held_out_validation(emulator: Emulator, **execution: Any) -> Validation:
    """Validate on the predictions that the fit recorded out of fold, or else by refitting.

    Refitting a stack in five folds would take five times as long as the fit itself.
    """
    if not all("out_of_fold_sd" in surrogate.details for surrogate in emulator.surrogates):
        return validate(emulator, **execution)
    fits, rows = (cast(Emulator, _RecordedFit(emulator)),), (np.arange(len(emulator.y)),)
    runs = emulator.x, emulator.y, emulator.groups
    return _RecordedValidation(emulator, *runs, fits, rows, 0.9, skipped=emulator.set_aside)


class _RecordedValidation(Validation):
    @property
    def title(self) -> str:
        return (
            "Each run is predicted from other runs, in the cross-validation that weighed the "
            "stack's members. Those predictions also set the intervals' width, so for an "
            f"independent check of the 90% intervals run the validate command{self._skipping}"
        )

    def _design_notes(self) -> list[str]:
        return []


@dataclass(frozen=True)
class _RecordedFit:
    """Predicts the emulator's own runs, as Gaussians with their recorded out-of-fold moments."""

    emulator: Emulator
    needs_test_runs = False

    def predict_coded(self, x: Floats) -> Prediction:
        outputs, y = self.emulator.outputs, self.emulator.y
        details = [surrogate.details for surrogate in self.emulator.surrogates]
        errors, sds = (
            np.reshape([each[key] for each in details], (-1, len(y))).T
            for key in ("out_of_fold_errors", "out_of_fold_sd")
        )
        mean, variance = held_out_moments(outputs, y, errors, sds)

        def draw(count: int, rng: np.random.Generator) -> Floats:
            return rng.normal(mean, np.sqrt(variance), (count, *y.shape))

        law = MixtureSource(Mixture.gaussian(mean.ravel(), variance.ravel()), y.shape, draw)
        return Prediction(law, outputs.names, transform=outputs.mapping)
