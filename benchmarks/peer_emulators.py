"""Other packages' emulators, each with the best ordinary settings that were found for it."""

from typing import Any, Protocol

import numpy as np
import openturns as ot
import pyBASS
from scipy.special import ndtri
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from bayes_emul._numerics.arrays import Floats
from benchmarks.measuring import sample_scores, timed

_MOST_CANDIDATE_TERMS = 12_000
_NORMAL_SCORES = ndtri((np.arange(1000) + 0.5) / 1000)


class Problem(Protocol):
    """What the peers need of a `problems.Problem`."""

    @property
    def name(self) -> str: ...

    @property
    def ranges(self) -> tuple[tuple[float, float], ...]: ...

    def training(self) -> tuple[Floats, Floats]: ...

    def test(self) -> tuple[Floats, Floats, Floats]: ...


def scikit_learn_starts(problem: Problem) -> int:
    """One start finds a poor optimum on Ishigami's function."""
    return 10 if problem.name == "ishigami" else 1


def scikit_learn(problem: Problem, matern: bool) -> dict[str, float]:
    """A GP with a length per input and a white-noise term."""
    (x, y), (x_test, noisy, truth) = problem.training(), problem.test()
    low, high = np.array(problem.ranges).T
    lengths = np.ones(len(low)), (1e-2, 1e4)
    shape = Matern(*lengths, nu=2.5) if matern else RBF(*lengths)
    kernel = ConstantKernel(1.0, (1e-3, 1e7)) * shape + WhiteKernel(1e-3, (1e-10, 1.0))
    model = GaussianProcessRegressor(
        kernel,
        normalize_y=True,
        n_restarts_optimizer=scikit_learn_starts(problem) - 1,
        random_state=0,
    )
    _, seconds = timed(model.fit, (x - low) / (high - low), y)
    mean, sd = model.predict((x_test - low) / (high - low), return_std=True)
    scores = sample_scores(mean + sd * _NORMAL_SCORES[:, None], mean, noisy, truth)
    return scores | {"seconds": seconds, "likelihood": model.log_marginal_likelihood_value_}


def fit_bass(x: Floats, y: Floats, quick: bool) -> Any:
    """pyBASS with its defaults: one chain of 10,000 steps."""
    np.random.seed(0)  # noqa: NPY002 - pyBASS draws from numpy's global state
    return pyBASS.bass(x, y, verbose=False, **({"nmcmc": 400, "nburn": 300} if quick else {}))


def bass(problem: Problem, quick: bool) -> dict[str, float]:
    """Bayesian adaptive spline surfaces."""
    x_test, noisy, truth = problem.test()
    model, seconds = timed(fit_bass, *problem.training(), quick)
    mean, draws = model.predict(x_test).mean(axis=0), model.predict(x_test, nugget=True)
    return sample_scores(draws, mean, noisy, truth) | {"seconds": seconds}


def openturns(problem: Problem, quick: bool) -> dict[str, float]:
    """Sparse chaos by LARS, of rising degree until the leave-one-out error stops falling."""
    ot.Log.Show(ot.Log.NONE)
    ot.TBB.Disable()
    x_test, _, truth = problem.test()
    model, seconds = timed(_best_sparse_chaos, problem, 3 if quick else 30)
    return {"MAE": np.abs(np.ravel(model(x_test)) - truth).mean(), "seconds": seconds}


def _best_sparse_chaos(problem: Problem, most_degree: int) -> Any:
    x, y = problem.training()
    law = ot.JointDistribution([ot.Uniform(float(a), float(b)) for a, b in problem.ranges])
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * x.shape[1])
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    best, least, setbacks = None, np.inf, 0
    for degree in range(1, most_degree + 1):
        size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
        # One setback is allowed, since an odd or even function gains only at every other degree.
        if size > _MOST_CANDIDATE_TERMS or setbacks == 2:
            break
        algorithm = ot.FunctionalChaosAlgorithm(
            x, y[:, None], law, ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
        )
        algorithm.run()
        result = algorithm.getResult()
        error = min(result.getErrorHistory())
        best, least, setbacks = (result, error, 0) if error < least else (best, least, setbacks + 1)
    return best.getMetaModel()
