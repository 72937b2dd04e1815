"""What a command tells its user on standard error, and its exit status."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout

import click

from mcda.errors import McdaError
from pipeline.urls import redact_within
lazy from pipeline.results import Skipped

FAILED, WRONG_USAGE, SKIPPED_INPUTS = 1, 2, 3
MAX_SKIPPED_SHOWN = 20

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNSILENCED = "mcda.stderr"


def printable(text: str) -> str:
    """`text` without what would break a line, command the terminal, or fail to print."""
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL_CHARACTERS.sub(" ", text).encode(encoding, "replace").decode(encoding)


def say(message: str) -> None:
    """Print a line that `--quiet` hides."""
    click.echo(printable(message), err=True)


def warn(message: str) -> None:
    """Print a line even under `--quiet`."""
    context = click.get_current_context(silent=True)
    stream = context.meta.get(_UNSILENCED) if context else None
    click.echo(printable(message), file=stream, err=True)


def explain(error: BaseException) -> str:
    """Why a command failed, in one line and without credentials."""
    return " ".join(redact_within(_describe(error), sys.argv).split())


def _describe(error: BaseException) -> str:
    match error:
        case click.UsageError(ctx=click.Context() as ctx):
            return f"{error.format_message()} See `{ctx.command_path} --help`."
        case click.ClickException():
            return error.format_message()
        case McdaError():
            return str(error)
        case KeyboardInterrupt() | click.Abort():
            return "Interrupted."
        case MemoryError():
            return "Out of memory; use fewer --workers, or a machine with more."
        case OSError(strerror=str(cause)):
            return f"{error.filename}: {cause}." if error.filename else f"{cause}."
    return f"Unexpected {type(error).__name__}: {error} (set MCDA_DEBUG=1 to see where)."


def silence(context: click.Context) -> None:
    """Discard progress and summaries until the command ends."""
    context.meta[_UNSILENCED] = sys.stderr
    nowhere = context.with_resource(open(os.devnull, "w"))  # noqa: SIM115
    context.with_resource(redirect_stderr(nowhere))
    context.with_resource(redirect_stdout(nowhere))


def finish(skipped: Sequence[Skipped], warnings: Sequence[str] = ()) -> None:
    """End a command whose work is done: with status 3 if it had to skip inputs."""
    for warning in warnings:
        warn(f"Warning: {warning}")
    for item in skipped[:MAX_SKIPPED_SHOWN]:
        warn(f"Skipped {item.file}: {item.reason}")
    if len(skipped) > MAX_SKIPPED_SHOWN:
        warn(f"Skipped {len(skipped) - MAX_SKIPPED_SHOWN} more.")
    if skipped:
        raise click.exceptions.Exit(SKIPPED_INPUTS)
