"""A quick, rough sample of a posterior that is a little unlike the last one.

Each wave of a campaign needs only a few hundred points to choose runs by, and one short warm-up
of the sampler gives those.
"""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.interpolation import farthest_first
from bayes_emul.mcmc.samplers.climbing import find_modes, modes_near
from bayes_emul.mcmc.samplers.moves import Moves
from bayes_emul.mcmc.samplers.proposal import Components, Proposal
from bayes_emul.mcmc.samplers.target import Target
from bayes_emul.mcmc.samplers.warm_up import tune

PARTICLES = 200
_EFFORT, _FOLLOWED = 0.5, 6
"""Of the search for new modes; and how many of the earlier points climb, so that none is lost."""


@np.errstate(all="ignore")
def track_posterior(target: Target, earlier: Floats, rng: np.random.Generator) -> Floats:
    """Equally weighted points. `earlier` are those of a similar posterior, or of the prior."""

    def advance() -> None:
        """It is too short to need a progress bar."""

    modes = [find_modes(target, rng, _EFFORT, advance)]
    followed = earlier[farthest_first(earlier, _FOLLOWED)]
    if len(followed := followed[np.isfinite(target.log_likelihood(followed))]):
        modes.append(modes_near(target, followed, advance))
    tuning = tune(target, Proposal(Components.joined(modes)), rng, advance)
    walkers = tuning.starts.take(np.arange(PARTICLES) % len(tuning.starts.u))
    moves = Moves(target, tuning.proposal, tuning.steps)
    for move in (moves.jump, moves.drift):  # these part the points that were drawn twice
        walkers = move(walkers, rng)[0]
    return walkers.u
