"""Emulators."""

from bayes_emul.data.outputs import OutputSpace
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.io.storage.schema import Field, Kind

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
        },
    ),
    Kind(
        "outputs",
        OutputSpace,
        "The transformed outputs are `centre + latent @ loadings`, plus a truncation error.",
        {
            "names": Field("Their names"),
            "transform": Field('"log", or null'),
            "centre": Field("Their means", "output"),
            "scales": Field("Their sizes; 0 for a constant output", "output"),
            "loadings": Field("The effect of one unit of each latent output", "latent output"),
            "truncation": Field("`T`, where `T'T` is that error's covariance", "direction output"),
            "reduced": Field("Whether the latent outputs are principal components"),
            "coordinate": Field("Where each lies on a curve or in a field, or null", "output axis"),
            "coordinate_names": Field("The name of each axis"),
        },
    ),
]
