import numpy as np

import bayes_emul as be
from bayes_emul.mcmc.running.diagnostics import ess_bulk


def test_the_flat_prior_agrees_with_its_pymc_statement():
    from models import polynomial_chaos as stated

    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, (20, 2))
    y = x[:, 0] + 0.5 * x[:, 0] * x[:, 1] + 0.2 * x[:, 1] ** 2 + 0.2 * rng.standard_normal(20)
    terms = stated.list_pool(2, 2)
    theirs = stated.sample(stated.chaos_model(x, y, terms, mean_terms=2), draws=1500)

    def standard_errors_apart(mean_terms):
        method = be.AdaptiveChaos(
            prior="flat", max_total_degree=2, mean_terms=mean_terms, draws=1000
        )
        emulator = be.emulate(x, y, inputs={"x1": (-1, 1), "x2": (-1, 1)}, method=method, seed=1)
        for name in ("n_terms", "noise_sd"):
            both = [emulator.idata_groups["posterior"][name].to_numpy(), theirs[name]]
            error = np.sqrt(sum(draws.var() / ess_bulk(draws) for draws in both))
            yield abs(both[0].mean() - both[1].mean()) / error

    assert max(standard_errors_apart(2)) < 4
    assert max(standard_errors_apart(4)) > 6
