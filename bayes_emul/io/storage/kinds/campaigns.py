"""Chosen runs and history matching."""

from bayes_emul.campaigns.focus.across_settings import AcrossSettings
from bayes_emul.campaigns.focus.record import Campaign
from bayes_emul.campaigns.matching.implausibility import MatchWave
from bayes_emul.campaigns.matching.match import MatchedSet
from bayes_emul.io.storage.schema import Field, Kind

KINDS = [
    Kind(
        "campaign",
        Campaign,
        "How the runs behind a posterior were made.",
        {
            "settled": Field("Whether the posterior settled before the budget was spent"),
            "emulator_share": Field("The largest share of a parameter's sd that is the emulator's"),
            "budget": Field("The most runs that were allowed"),
            "experiment": Field("The name of the experiment whose simulator was run"),
            "inputs": Field("The runs' inputs by name, in the user's units", "call"),
            "output_names": Field("The names of their outputs"),
            "outputs": Field("Their outputs; NaN where one failed", "call call_output"),
            "statuses": Field('"ok", "crashed", "timed out" or "bad output"', "call"),
            "wave_of_run": Field("Each run's wave, from 1", "call"),
            "purposes": Field('Of each wave: "start", "refine" or "explore"'),
            "errors": Field("The emulator's error after each wave, in measurement sds", "wave"),
            "surprises": Field("Its error as each wave's runs showed it", "wave"),
            "parameters": Field("The parameters' names"),
            "intervals": Field("Their 5%, 50% and 95% points", "wave parameter quantile"),
        },
    ),
    Kind(
        "across_settings",
        AcrossSettings,
        "A member that is `profile_0(x)` plus the sum of `profile_k(x) part_k(parameters)`.",
        {
            "parts": Field("Members that depend on the parameters alone"),
            "design": Field("Which inputs are the design variables `x`", "input"),
            "settings": Field("Where the profiles are known, standardised", "setting variable"),
            "profiles": Field("Their values there", "setting profile"),
            "typical": Field("A `process` whose kernel interpolates them, with that error"),
            "noisy": Field(
                "Whether the parts' nuggets are noise; if not, they add to the covariance"
            ),
            "nugget": Field("The mean variance of that noise and of what the parts leave out"),
        },
    ),
    Kind(
        "match",
        MatchedSet,
        "The parameters that history matching has not ruled out. Points are normal scores under "
        "the first wave's laws.",
        {
            "waves": Field("A `match_wave` for each, from the first"),
            "fractions": Field("The share of the whole space that each left"),
            "points": Field("Even draws from what is left", "point score"),
            "seen": Field("Points from the whole space down to that set", "seen_point score"),
            "scores": Field("Their implausibility", "seen_point"),
            "seed": Field("Repeats the search"),
        },
    ),
    Kind(
        "match_wave",
        MatchWave,
        "One emulator against the measurements.",
        {
            "statement": Field("The problem, as for a calibration with no discrepancy"),
            "discrepancy_sd": Field("For each measured output, on the link's scale", "output"),
            "cutoff": Field("The implausibility above which parameters are ruled out"),
            "nth": Field("Which of the measurements' implausibilities counts, from the largest"),
        },
    ),
]
