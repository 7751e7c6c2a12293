"""A calibration's result folder, which only ever holds the files of one run."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayes_emul.cli.messages import print_summary, say
from bayes_emul.cli.outputs import Reads, claimed, emit
from bayes_emul.cli.running import enforce_checks
from bayes_emul.data.atomic import partial_path, put_in_place
from bayes_emul.data.stages import stage

if TYPE_CHECKING:
    from bayes_emul import Posterior

# The last is where `bayes-emul report` puts its page by default.
_FILES = ("posterior.nc", "summary.csv", "report.html", "posterior.html")


@dataclass(frozen=True)
class ResultFolder:
    """Where the results go, whether they include a report, and whether checks must pass."""

    path: Path
    report: bool
    strict: bool

    @property
    def files(self) -> list[Path]:
        """The posterior, then all that is derived from it."""
        return [self.path / name for name in _FILES]

    def claimed(self, reads: Reads, force: bool) -> AbstractContextManager[None]:
        """Hold the folder's files for this run."""
        return claimed(self.files, reads, force)

    def write(self, posterior: Posterior, appendix: dict[str, str], how: dict[str, Any]) -> None:
        """Write the draws first, so that they are safe whatever happens to the rest."""
        saved, summary, page, _ = self.files
        with stage(f"Saving the posterior in {saved}"):
            self._replace_earlier_run(posterior)
        try:
            with stage("Summarising the posterior"):
                emit(posterior.summary().reset_index(), summary)
                print_summary(posterior)
            with stage(f"Adding ArviZ's groups to {saved}"):
                posterior.save(saved)
            failed = None
            if self.report:
                from bayes_emul.report.writing import write_page

                failed = write_page(posterior, page, appendix, how)
        except BaseException:
            say(f"The posterior is safe in {saved}.")
            raise
        say(f"Wrote {saved}, {summary} and {page}" if self.report else f"Wrote {saved}, {summary}")
        if self.strict:
            enforce_checks(posterior, how, failed)

    def _replace_earlier_run(self, posterior: Posterior) -> None:
        """Nothing goes until the new draws are on the disk, and the old draws go last."""
        from bayes_emul.io.storage import save

        saved, *derived = (file.resolve() for file in self.files)
        new = partial_path(saved)
        try:
            save(posterior, new, {})
            put_in_place(new, saved, outdated=[file for file in derived if file.is_file()])
        finally:
            new.unlink(missing_ok=True)
