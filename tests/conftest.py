import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets. Their tests skip without them, except in CI."""
    folder = os.environ.get("BAYES_EMUL_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    reason = "Set BAYES_EMUL_DATA to the folder of public data sets (see case_studies/README.md)."
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
