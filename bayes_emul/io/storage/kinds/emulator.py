"""Emulators."""

from bayes_emul.data.fidelity import CheaperRuns
from bayes_emul.data.options import FitOptions
from bayes_emul.data.outputs import OutputSpace
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.members.linked import Linked
from bayes_emul.emulators.members.wrapped import Censored, NoiseLaw, Noisy
from bayes_emul.emulators.methods.failures import FailureModel
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.io.storage.schema import Field, Kind

_MEASUREMENTS = {
    "points": Field("The standardised runs", "point input"),
    "values": Field("The measurement that stands for each", "point"),
    "variances": Field("The variance of its error", "point"),
}

KINDS = [
    Kind(
        "emulator",
        FittedEmulator,
        "A fitted emulator, with its runs.",
        {
            "inputs": Field("The `inputs`"),
            "outputs": Field("The `outputs`"),
            "latents": Field("A `mixture` for each latent output", attribute="surrogates"),
            "method": Field("The settings with which validation fits it again"),
            "x": Field("The runs' inputs, in the user's units", "run input", read_only=True),
            "y": Field("Their outputs, never transformed", "run output", read_only=True),
            "groups": Field("Labels shared by the rows of one run", "run", read_only=True),
            "stochastic": Field("Whether the nugget is the simulator's noise, not emulation error"),
            "seed": Field("Repeats the fit"),
            "nugget_correlation": Field("Of the latent outputs' nuggets", "latent other_latent"),
            "failed": Field("The inputs of runs that failed", "failed_run input", read_only=True),
            "units": Field("The unit of an input or output, by name"),
            "remarks": Field("What was done to the table before fitting"),
            "options": Field("The `fit_options`"),
            "notes": Field("Warnings about values that were set aside", absent=()),
            "wild": Field("Values left out as wild, or null", "run output", absent=None),
            "missing": Field("Gaps that `y` has filled in, or null", "run output", absent=None),
            "failure_model": Field("The `failure_model`, or null", absent=None),
            "cheaper": Field("The `cheaper_runs`, or null", absent=None),
            "level_matching": Field(
                "Each cheaper level's modelled outputs are `offset + factor` times those that "
                "the `outputs` make of its latent ones; or null",
                "level offset_or_factor output",
                absent=None,
            ),
        },
    ),
    Kind(
        "outputs",
        OutputSpace,
        "The transformed outputs are `centre + latent @ loadings`, plus a truncation error.",
        {
            "names": Field("Their names"),
            "transform": Field("The `transform`", attribute="mapping"),
            "centre": Field("Their means", "output"),
            "scales": Field("Their sizes; 0 for a constant output", "output"),
            "loadings": Field("The effect of one unit of each latent output", "latent output"),
            "truncation": Field("`T`, where `T'T` is that error's covariance", "direction output"),
            "reduced": Field("Whether the latent outputs are principal components"),
            "coordinate": Field("Where each lies on a curve or in a field, or null", "output axis"),
            "coordinate_names": Field("The name of each axis"),
        },
    ),
    Kind(
        "transform",
        Transform,
        "An output is `origin + width g(v)` of its modelled value `v`, held between its floor and "
        "ceiling. `g` is `exp(v)` for log, `-exp(-v)` for log_below, the logistic function for "
        "logit and `sinh` for asinh. For none, the output is `v` within those limits.",
        {
            "kinds": Field("For each output"),
            "origins": Field("Their origins", "output"),
            "widths": Field("Their widths", "output"),
            "floors": Field("Their floors, or minus infinity", "output"),
            "ceilings": Field("Their ceilings, or infinity", "output"),
        },
    ),
    Kind(
        "fit_options",
        FitOptions,
        "What a fit was told of its outputs. Validation and updates fit with these again.",
        {
            "transform": Field('"auto", "log", or null'),
            "bounds": Field("The stated lower and upper bounds, or null", "end output"),
            "robust": Field("Whether wild runs are looked for"),
            "varying_noise": Field("Whether the noise varies; null if the runs decide"),
            "placeholders": Field("The numbers stated to mark a failed run, or null", absent=None),
        },
    ),
    Kind(
        "noisy",
        Noisy,
        "A member whose noise has a law of its own.",
        {
            "member": Field("The member that gives the function"),
            "law": Field("The `noise_law`"),
            "nugget": Field("The noise's variance, averaged over the runs"),
        },
    ),
    Kind(
        "noise_law",
        NoiseLaw,
        "A variance of `floor + level exp(g(z))`.",
        {
            "level": Field("The factor"),
            "floor": Field("The constant"),
            "log_variance": Field("The member whose mean is `g`; null if `g` is 0"),
            "lowest": Field("`g` is held above this"),
            "highest": Field("And below this"),
        },
    ),
    Kind(
        "censored",
        Censored,
        "A member, conditioned as a Gaussian process on measurements that stand for the runs at "
        "a floor or a ceiling.",
        {"member": Field("The member that was fitted to the other runs"), **_MEASUREMENTS},
    ),
    Kind(
        "cheaper_runs",
        CheaperRuns,
        "The runs below the top fidelity. The emulator's own `x` and `y` are the top's.",
        {
            "name": Field("The column of the levels"),
            "values": Field("Its values, rising to the top's", listed=float),
            "x": Field("The runs' inputs", "run input"),
            "y": Field("Their outputs", "run output"),
            "groups": Field("Labels shared by the rows of one run", "run"),
            "levels": Field("Each run's position in `values`", "run"),
        },
    ),
    Kind(
        "linked",
        Linked,
        "An equal mixture of Gaussian processes, each conditioned on `y`. With `m` the mean of "
        "`cheap`, each is a priori the sum of a factor times `cheap`, of a regression on `m^0` to "
        "`m^4` and on `m^0` to `m^2` times each input, of a quadratic form, and of a stationary "
        "process. In powers above the first, `m` is held within its range at the `points`, "
        "widened by a quarter at each end.",
        {
            "cheap": Field("The `mixture` of the level below"),
            "factors": Field("The factors on it", "process"),
            "feature_sds": Field("The prior sds of the coefficients", "process feature"),
            "curvatures": Field(
                "The `c` of the quadratic form's covariance, `(sum of c z z')^2`", "process input"
            ),
            "kernels": Field("The `kernel` of each stationary process"),
            "variances": Field("Their factors", "process"),
            "nuggets": Field("The variance of a run's error", "process"),
            "points": Field("The standardised runs", "point input"),
            "y": Field("Their standardised outputs", "point"),
            "anchors": Field("The points at which paths are drawn", "anchor input"),
        },
    ),
    Kind(
        "failure_model",
        FailureModel,
        "A run fails where a Gaussian process plus a standard normal error is positive. The "
        "process has mean 0 and covariance `4 + variance k`, given the measurements.",
        {
            "kernel": Field("The `kernel`, `k`"),
            "variance": Field("Its factor"),
            **_MEASUREMENTS,
            "log_odds": Field("Is added to the log odds of failure"),
        },
    ),
]
