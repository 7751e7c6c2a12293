"""Where a command's work runs, and how it is judged."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bayes_emul.cli.messages import say
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage


class FailedChecks(DataError):
    """The results were written, but `--strict` does not accept them."""

    exit_code = 3


def enforce_checks(fit: Any, how: dict[str, Any], failed: Sequence[str] | None = None) -> None:
    """Fail if the fit's report lists a warning, or would. `failed` has those already found."""
    if failed is None:
        from bayes_emul.report.checks import failed_checks

        failed = failed_checks(fit, how)
    if failed:
        count = "a check" if len(failed) == 1 else f"{len(failed)} checks"
        raise FailedChecks(f"The fit failed {count} (--strict). {' '.join(failed)}")


@contextmanager
def execution(scheduler: str | None, **settings: Any) -> Iterator[dict[str, Any]]:
    """The arguments that say how to run, with a client of the Dask `scheduler` if there is one."""
    if scheduler is None:
        yield settings
        return
    if settings.get("workers") is not None:
        raise DataError("--workers counts local threads, and --scheduler has its own. Keep one.")
    try:
        from distributed import Client
    except ImportError:
        raise DataError('--scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        with stage(f"Connecting to {scheduler}"):
            client = Client(scheduler, set_as_default=False)
    except OSError, ValueError:
        raise DataError(f"No Dask scheduler answers at {scheduler}. Check its address.") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {scheduler}")
        yield settings | {"executor": client}
