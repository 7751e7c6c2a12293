"""The emulator that users hold."""

import os
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import pandas as pd
import xarray as xr

from bayes_emul.analysis import sensitivity
from bayes_emul.api.further_runs import GrowingEmulator
from bayes_emul.emulators.results import summaries
from bayes_emul.emulators.results.fitted import FittedEmulator, Outputs
from bayes_emul.interop.arviz import to_idata
from bayes_emul.interop.emulator_groups import emulator_groups
from bayes_emul.io.storage import save


class Emulator(GrowingEmulator):
    """A posterior over a simulator's outputs, made by `emulate`."""

    @classmethod
    def of(cls, fitted: FittedEmulator) -> Emulator:
        """The same fit, with all that users can ask of it."""
        return cls(**{field.name: getattr(fitted, field.name) for field in fields(fitted)})

    def moments(self, probability: float = 0.9, *, outputs: Outputs = None) -> pd.DataFrame:
        """The output's mean and variance under the inputs' laws: estimate, lower and upper.

        With several outputs, the rows are (output, moment).
        """
        return sensitivity.moments(self, probability, outputs)

    def sobol(
        self, probability: float = 0.9, *, pairs: bool = False, outputs: Outputs = None
    ) -> pd.DataFrame:
        """Sobol indices, a row per input: first and total, each with _lower and _upper.

        With `pairs`, a row per pair of inputs: second, second_lower and second_upper. With several
        outputs, the index starts with the output. `attrs["notes"]` says what the indices assume.
        """
        return sensitivity.sobol(self, probability, outputs, pairs)

    def shapley(self, probability: float = 0.9, *, outputs: Outputs = None) -> pd.DataFrame:
        """Shapley effects, a row per input: estimate, lower and upper.

        They share out the whole variance, whether or not the inputs are dependent. With several
        outputs, the index starts with the output.
        """
        return sensitivity.shapley(self, probability, outputs)

    def main_effects(
        self,
        probability: float = 0.9,
        *,
        output: str | int = 0,
        inputs: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The output's mean given each input's value: input, value, estimate, lower and upper."""
        return sensitivity.main_effects(self, probability, output, inputs)

    def terms(self) -> pd.DataFrame:
        """Polynomial terms, with their inclusion probabilities and coefficients."""
        return summaries.terms_table(self)

    def term_counts(self) -> pd.DataFrame:
        """The posterior of k, the number of terms: a row per k, a column per latent output."""
        return summaries.term_count_table(self)

    def weights(self) -> pd.DataFrame:
        """Each member's weight: a row per latent output, a column per member."""
        return summaries.weight_table(self)

    def summary(self) -> pd.DataFrame:
        """A row per latent output: its noise, size, held-out error and convergence."""
        return summaries.summary_table(self)

    @cached_property
    def convergence_notes(self) -> tuple[str, ...]:
        """Where the chains failed their check, and what to do."""
        return summaries.convergence_warnings(self)

    @property
    def model_notes(self) -> tuple[str, ...]:
        """Where the data and the model are at odds."""
        return summaries.model_warnings(self)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Everything that the fit warned of."""
        return self.model_notes + self.convergence_notes

    @cached_property
    def idata_groups(self) -> dict[str, xr.Dataset]:
        """The groups of `idata`, as plain datasets."""
        return emulator_groups(self)

    @property
    def idata(self) -> xr.DataTree:
        """The fit in the form that ArviZ takes."""
        return to_idata(self.idata_groups)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` and ArviZ both open."""
        save(self, path, self.idata_groups)

    def to_pytensor(self, *arguments: Any, **settings: Any) -> Any:
        """The mean and covariance as differentiable expressions, for a PyMC model of your own."""
        from bayes_emul.interop.pymc import to_pytensor

        return to_pytensor(self, *arguments, **settings)

    def __repr__(self) -> str:
        return summaries.as_text(self, self.warnings)

    def _repr_html_(self) -> str:
        return summaries.as_html(self, self.warnings)
