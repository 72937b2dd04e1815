"""The `mcda` command. Each subcommand is the `command` of the module that bears its name."""

import atexit
import gc
import os
import signal
import sys
import threading
import traceback
from importlib import import_module
from typing import Any

import click

import mcda
from mcda.errors import ParameterError
from pipeline.cli.lean_imports import hide_frames_from_pyogrio
from pipeline.cli.messages import FAILED, WRONG_USAGE, explain, warn
from pipeline.errors import UsageError
from pipeline.urls import redact_within

COMMANDS = ("demo", "analyze", "sites", "discover", "compare", "ingest", "check", "nightly")


class _Commands(click.Group):
    """Loads only the subcommand asked for, and turns its failure into one line and a status."""

    def main(self, args: Any = None, *rest: Any, **options: Any) -> Any:
        # Without arguments of its own, the command is the whole process.
        if args is None:
            hide_frames_from_pyogrio()
        return super().main(args, *rest, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        _stop_cleanly_when_terminated(ctx)
        _spare_full_collections(ctx)
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit, BrokenPipeError:
            raise
        except (Exception, KeyboardInterrupt) as error:
            if os.environ.get("MCDA_DEBUG"):
                for line in redact_within(traceback.format_exc(), sys.argv).splitlines():
                    warn(line)
            warn(f"Error: {explain(error)}")
            is_usage = isinstance(error, click.UsageError | UsageError | ParameterError)
            ctx.exit(WRONG_USAGE if is_usage else FAILED)


def _stop_cleanly_when_terminated(ctx: click.Context) -> None:
    """Treat a job scheduler's SIGTERM as Ctrl-C, so that workers and temporary stores go too."""
    if threading.current_thread() is threading.main_thread():
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, before))


def _spare_full_collections(ctx: click.Context) -> None:
    """Searching the libraries for garbage, on loading and at exit, is a quarter of a short run."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 100)
    ctx.call_on_close(lambda: gc.set_threshold(young, middle, old))
    atexit.register(gc.freeze)


@click.group(
    "mcda",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 complete, 1 failed, 2 wrong usage, 3 finished but skipped some inputs.",
)
@click.version_option(mcda.__version__, prog_name="mcda")
def main() -> None:
    """Find the spokes of a point cloud, such as the arms of street junctions in lidar.

    New here? Try `mcda demo`.
    """
