"""The sizes past which a problem is refused before anything is allocated."""

from bayes_emul.data.errors import DataError

MAX_RUNS = 1_000_000
MAX_INPUTS = 1_000
MAX_JOINT_INPUTS = 100
MAX_OUTPUTS = 100_000
MAX_OBSERVATIONS = 100_000
MAX_FIELD_VALUES = 200_000
MAX_CORRELATED_VALUES = 5_000
MAX_PARAMETERS = 200
MAX_UNCERTAIN_VALUES = 2_000
MAX_LEVELS = 200
MAX_DEGREE = 100


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `count` of `what` (a plural noun) when it exceeds `limit`."""
    if count > limit:
        raise DataError(f"There are {count:,} {what}, and the limit is {limit:,}. {remedy}")
