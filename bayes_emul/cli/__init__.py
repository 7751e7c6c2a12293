"""The `bayes-emul` command. Nothing heavy is imported until a command runs."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Any

import typer
from typer.core import TyperCommand

from bayes_emul.cli import calibration, campaigns, emulation, matching
from bayes_emul.cli.messages import describe_failure, say, speaking

_INTERRUPTED = 130


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            may_repeat = option.multiple or getattr(option, "is_flag", False)
            if given.count(option) > 1 and not may_repeat:
                ctx.fail(f"{option.opts[0]} takes one value, and is given more than once.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Bayesian emulation and calibration of expensive simulators.",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    calibration.demo,
    emulation.design,
    campaigns.run,
    emulation.emulate,
    emulation.predict,
    emulation.validate,
    emulation.sobol,
    emulation.shapley,
    campaigns.propose,
    matching.match,
    calibration.calibrate,
    calibration.extend,
    calibration.report,
):
    app.command(cls=_Command)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from bayes_emul import __version__

        print(f"bayes-emul {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Options that come before the command."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status. A failure is one line on stderr."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # so that redirected tables read back anywhere
    try:
        with speaking():
            command = typer.main.get_command(app)
            status = command.main(arguments, prog_name="bayes-emul", standalone_mode=False)
    except KeyboardInterrupt, typer.Abort:
        status = _INTERRUPTED
    except Exception as error:
        if os.environ.get("BAYES_EMUL_DEBUG"):
            raise
        say(f"error: {describe_failure(error)}")
        return getattr(error, "exit_code", 1)
    if status == _INTERRUPTED:
        say("Interrupted.")
    return status or 0
