"""Where an experiment's cells lie among an emulator's inputs, and whether runs fail there."""

from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.model.experiment import Site
from bayes_emul.calibration.model.unknowns import Values, count_of
from bayes_emul.calibration.statement.design import Recoding

_SETTINGS_TRIED = 8
_PARAMETERS_TRIED = 128


class EmulatorInputs:
    """`held` (S, inputs) has the coded values that do not depend on the unknowns."""

    def __init__(self, site: Site) -> None:
        self.model, self.cells = model, cells = site
        assert model.emulator is not None
        self.space = space = model.emulator.inputs
        self.recodings = {
            name: Recoding.of(model.laws[name], space, name)
            for name in model.experiment.parameters
            if name not in cells.given
        }
        self.held = np.tile(model.emulator.x[0], (len(cells.design), 1))
        self.held[:, [space.names.index(name) for name in model.space.names]] = cells.design
        for name, value in (model.experiment.fixed | cells.given).items():
            j, what = space.names.index(name), "the new inputs" if name in cells.given else "fixed="
            self.held[:, j] = space.encode_column(j, value, what)

    @cached_property
    def held_z(self) -> Floats:
        """`held`, standardised."""
        return self.space.standardise(self.held)

    def coded(self, values: Values) -> Floats:
        """(B, S, inputs) like the emulator's runs."""
        x = np.repeat(self.held[None], count_of(values), axis=0)
        for j, column in self._unknown(values).items():
            x[:, :, j] = column
        return x

    def standardised(self, values: Values) -> Floats:
        """(B, S, inputs) as its members take them."""
        z = np.repeat(self.held_z[None], count_of(values), axis=0)
        for j, column in self._unknown(values).items():
            z[:, :, j] = self.space.standardise_column(j, column)
        return z

    def _unknown(self, values: Values) -> dict[int, Floats]:
        model, names = self.model, self.space.names
        columns = {
            names.index(name): recode(model.parameter(values, name))[:, None]
            for name, recode in self.recodings.items()
        }
        design = model.design_at(values, self.cells)
        sampled = self.cells.sampled
        return columns | {names.index(n): design[:, :, model.space.names.index(n)] for n in sampled}


class Failures:
    """Judges parameters by the chance that a run succeeds, against the best at the same setting.

    So runs that fail at random, or for their design variables alone, rule out no parameters.
    """

    def __init__(self, site: Site) -> None:
        model, cells = site
        assert model.emulator is not None
        self.emulator, order = (
            model.emulator,
            np.lexsort([cells.setting, *cells.design[cells.setting].T]),
        )
        spaced = np.linspace(0, len(cells) - 1, _SETTINGS_TRIED).astype(np.int64)
        self.inputs = EmulatorInputs(Site(model, cells.take(order[spaced])))
        x, runs = np.repeat(self.inputs.held[None], _PARAMETERS_TRIED, axis=0), self.emulator.x
        columns = [self.emulator.inputs.names.index(name) for name in self.inputs.recodings]
        rows = np.linspace(0, len(runs) - 1, _PARAMETERS_TRIED).astype(np.int64)
        x[:, :, columns] = runs[rows][:, None, columns]
        self.best = np.maximum(self._success(x).max(axis=0), 1e-12)

    def chance(self, values: Values) -> Floats:
        """(B,) the relative chance of success, at the setting where it is least."""
        return np.min(self._success(self.inputs.coded(values)) / self.best, axis=1)

    def possible(self, values: Values) -> Bools:
        """(B,) whether a run is likelier to succeed than not."""
        return self.chance(values) >= 0.5

    def _success(self, x: Floats) -> Floats:
        return 1 - self.emulator.failure_coded(x.reshape(-1, x.shape[2])).reshape(x.shape[:2])
