"""Find the public data sets, which their licences keep out of this repository.

A file is read from the folder that `BAYES_EMUL_DATA` names, at `<data set>/<file>`. Without that
variable it is downloaded once from a pinned commit, checked against its sha256, and cached.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

HOST = "https://raw.githubusercontent.com"


class MissingDataError(SystemExit):
    """A data file is not to be had. Uncaught, it ends a study with its message alone."""


@dataclass(frozen=True)
class Source:
    """A public folder, as `owner/repository/commit/path`, and the sha256 of each file in it.

    `subfolders` has the place of any file that lies deeper.
    """

    folder: str
    checksums: dict[str, str]
    subfolders: dict[str, str] = field(default_factory=dict)


SOURCES = {
    "al5083_flyer": Source(
        "lanl/SEPIA/309890423a121919dc09a678c65a21748bbefb4b/examples/Al_5083/data",
        {
            "Al.trial5.design.txt": (
                "5d92af405873933547769f3375e1f3a55d7812964df157da4c917ffd0e6e5887"
            ),
            "features_cdf104S.csv": (
                "100d50c87cafd7a508c8f4bb06efce9c7ce0ab60940703bec4ba1de59131e6e6"
            ),
            "features_cdf105S.csv": (
                "c3fcba29d0905e00ace6898033aedd0024ccecc19486f007671acf4143229fd5"
            ),
            "features_cdf106S.csv": (
                "8c786f03d8c17b613326548ba2588585a760dae75926f0f4a2f51231dc698a5f"
            ),
            "features_cdf_obs104S.csv": (
                "075a25bd8c1363387f2f848282c362edbbcbcd2ae5df30e012c41342e2811113"
            ),
            "features_cdf_obs105S.csv": (
                "28c2bfd8313bb6a596afc5d4bc802d98fb63cf08a998948bee257e7a7cea153c"
            ),
            "features_cdf_obs106S.csv": (
                "40c4121d7f67f7729b781425142ec6742ebf99b03ec715ddb9252cf7bc10ed98"
            ),
        },
    ),
    "crash_breakout": Source(
        "ndcbe/cbe67701-uncertainty-quantification/78d19263ff5f913817e54e4240f437416376e01b/notebooks/data",
        {
            "CRASHBreakout.csv": (
                "8ecbc2843888ea694ab9dbfad9912d9eada89082819180993709701beb742664"
            ),
        },
    ),
    "crash_shock_location": Source(
        "gglee4ai/study-surrogates-2020/f1ad364a013508c94c9acb31bc235cc59ec9a4a0/input/crash",
        {
            "CRASHExpt_clean.csv": (
                "d0d705b9fa77fdf32a01fee188677e0b776df8ede27ebd631c49ec03b5daf91f"
            ),
            "RS12_SLwithUnnormalizedInputs.csv": (
                "17e11deb719fb06aeb48a518e32049e8577aeba6258e14f5ccebb480a23d814d"
            ),
            "RS13Minor_SLwithUnnormalizedInputs.csv": (
                "cf4302786c573168201779639f88cb821de37904bee746acae1ee67ece6c60e0"
            ),
        },
    ),
    "lynx_hare": Source(
        "stan-dev/posteriordb/28f8d3d6e975315f42aa274a8399f21e07a43b30/posterior_database",
        {
            "hudson_lynx_hare.json.zip": (
                "36d116efc116fee9c9e7286df5545cbf11d08171c4f48b84476740464a4e33ec"
            ),
            "hudson_lynx_hare-lotka_volterra.json.zip": (
                "1d2124d283c104fb8faeb8c65b68e3fa22e39665accdac95979238587f85314b"
            ),
        },
        {
            "hudson_lynx_hare.json.zip": "data/data",
            "hudson_lynx_hare-lotka_volterra.json.zip": "reference_posteriors/draws/draws",
        },
    ),
    "spotweld": Source(
        "cran/SAVE/c59892f2db42057e6be88aa895673257c7751f66/data",
        {
            "spotweldfield.rda": (
                "c35cb7ead860189df48a92dbcf48acf7fe32e5a293aa17c1e8b6e86da1d00f79"
            ),
            "spotweldmodel.rda": (
                "06178fe38c91c332f7b3d4a2d55145ba67dfe1ec3ab88e13c6fe8e956fa6d75b"
            ),
        },
    ),
}


def data_file(data_set: str, name: str) -> Path:
    """The path of one file, such as `data_file("crash_breakout", "CRASHBreakout.csv")`."""
    source = SOURCES[data_set]
    address = f"{HOST}/{PurePosixPath(source.folder, source.subfolders.get(name, ''), name)}"
    remedy = (
        f"Download {address}, put it at <folder>/{data_set}/{name}, "
        "and set BAYES_EMUL_DATA to <folder>."
    )
    if folder := os.environ.get("BAYES_EMUL_DATA"):
        path = Path(folder, data_set, name)
        if not path.is_file():
            raise MissingDataError(f"{path} does not exist. {remedy}")
        return path
    try:
        import pooch

        cache = pooch.os_cache("bayes_emul") / data_set
        return Path(pooch.retrieve(address, f"sha256:{source.checksums[name]}", name, cache))
    except ImportError:
        raise MissingDataError(
            f'To download {name}, first run: pip install ".[case-studies]". Or: {remedy}'
        ) from None
    except (OSError, ValueError) as error:
        raise MissingDataError(f"{name} could not be downloaded ({error}). {remedy}") from None
