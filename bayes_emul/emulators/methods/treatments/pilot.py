"""A cheap method that screens treatments, and the held-out predictions that judge every fit."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.mcmc.running.execution import Execution

SCREENED_RUNS = 300
"""A pilot fit to this many runs takes some hundredths of a second."""

_PROCESS = GaussianProcess(kernel="matern52", radial=True, starts=1)
_RECORDS = (("out_of_fold_errors", "out_of_fold_sd"), ("leave_one_out", "leave_one_out_sd"))
_BLOCK_ROWS = 2_000


@dataclass(frozen=True)
class Pilot:
    """One stationary process, fitted to `most_runs` of the runs, that predicts each from others."""

    most_runs: int = SCREENED_RUNS
    nugget: float | None = None

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """The posterior given some of `runs`."""
        used = np.zeros(len(runs.y), dtype=bool)
        used[some_rows(len(runs.y), self.most_runs, execution)] = True
        process = replace(_PROCESS, nugget=self.nugget)
        return extend_held_out(process.fit(runs.subset(used), execution), runs, used)


def some_rows(count: int, most: int, execution: Execution) -> Ints:
    """At most `most` positions among `count`, in order, and the same for the same execution."""
    return np.sort(execution.rng().permutation(count)[:most])


def held_out(surrogate: Surrogate, runs: Runs) -> tuple[Floats, Floats]:
    """Each run's error (rows,) when predicted from the others, and that error's sd.

    For a method that makes no such predictions, these are of the fit to all the runs.
    """
    for errors, sds in _RECORDS:
        if errors in surrogate.details and sds in surrogate.details:
            return surrogate.details[errors], surrogate.details[sds]
    return _predicted(surrogate, runs)


def with_held_out(surrogate: Surrogate, errors: Floats, sds: Floats) -> Surrogate:
    """The surrogate with other held-out errors, if its method records any."""
    details = dict(surrogate.details)
    for record in _RECORDS:
        details |= {
            key: new for key, new in zip(record, (errors, sds), strict=True) if key in details
        }
    return replace(surrogate, details=details)


def extend_held_out(surrogate: Surrogate, runs: Runs, used: Bools) -> Surrogate:
    """A fit to the `used` rows, with held-out errors for all the rows of `runs`."""
    if used.all():
        return surrogate
    figures = np.empty((2, len(used)))
    figures[:, used] = held_out(surrogate, runs.subset(used))
    figures[:, ~used] = _predicted(surrogate, runs.subset(~used))
    return with_held_out(surrogate, *figures)


def _predicted(surrogate: Surrogate, runs: Runs) -> tuple[Floats, Floats]:
    blocks = np.array_split(runs.z, 1 + len(runs.z) // _BLOCK_ROWS)
    variance = np.concatenate([surrogate.variance(z) for z in blocks])
    noise = surrogate.noise(runs.z) / runs.root_precisions**2
    return runs.y - surrogate.mean(runs.z), np.sqrt(variance + noise)
