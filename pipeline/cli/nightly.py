"""`mcda nightly`: an unattended run that does only the work that is needed."""

import sys
from dataclasses import asdict
from typing import TextIO

import click
from click.core import ParameterSource

from pipeline.cli import messages, options
from pipeline.cli.running import say_changes, say_some
lazy from pipeline.cluster import Execution
lazy from pipeline.config import Config, read_config
lazy from pipeline.nightly.forecast import forecast_night
lazy from pipeline.nightly.night import run_night
lazy from pipeline.nightly.summary import Summary, as_recorded, versions


@click.command("nightly")
@click.argument("config_file", metavar="CONFIG.toml")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and write nothing.")
@click.option(
    "--keep-runs",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many runs to keep under runs/.  [default: 30]",
)
@click.option(
    "--json",
    "json_stream",
    is_flag=True,
    # Eager, so that standard output is taken before --quiet discards it.
    is_eager=True,
    callback=lambda _, __, is_given: sys.stdout if is_given else None,
    help="Print the run's summary as JSON.",
)
@options.execution
@options.quiet
def command(
    config_file: str,
    dry_run: bool,
    keep_runs: int | None,
    json_stream: TextIO | None,
    execution: Execution,
) -> None:
    """Update a store, analyse what changed, and list the differences.

    The configuration's keys are the options of `mcda sites`, and its paths are relative to it.
    An option given here replaces its key.

    \b
        inputs = ["tiles"]
        store = "city.zarr"
        out = "results"
        sites = "junctions.csv"   # leave out to discover them
    """
    source = click.get_current_context().get_parameter_source
    given = {k: v for k, v in asdict(execution).items() if source(k) != ParameterSource.DEFAULT}
    summary = Summary(versions=versions())
    try:
        config = read_config(config_file, keep_runs=keep_runs, **given)
        summary.settings = as_recorded(config)
        (_forecast if dry_run else _run)(config, summary)
    except BaseException as error:
        summary.fail(error, messages.explain(error))
        raise
    finally:
        if json_stream:
            click.echo(summary.render(), json_stream, nl=False)
    messages.finish(summary.skipped, summary.warnings)


def _run(config: Config, summary: Summary) -> None:
    report = run_night(config, summary, messages.explain)
    _say_work(summary, "analysed")
    statuses = ", ".join(f"{count:,} {status}" for status, count in summary.sites.items())
    messages.say(f"Results: {statuses or 'no junctions'}.")
    if summary.previous_run:
        say_changes(report, f"since run {summary.previous_run}")
    messages.say(f"Report of run {summary.run}: {config.out.rstrip('/')}/report.html")


def _forecast(config: Config, summary: Summary) -> None:
    plan = forecast_night(config, summary)
    for change in ("added", "changed", "removed", "unreadable"):
        say_some([f"{change}: {tile.name}" for tile in getattr(plan, change)])
    _say_work(summary, "to analyse")
    messages.say("This was a dry run: nothing was written.")


def _say_work(summary: Summary, verb: str) -> None:
    tiles, work = summary.tiles, summary.work
    messages.say(
        f"Tiles: {tiles.total:,} ({tiles.added:,} added, {tiles.changed:,} changed, "
        f"{tiles.removed:,} removed, {tiles.skipped:,} skipped)."
    )
    if work.analyzed or work.reused:
        messages.say(f"{work.unit.title()}: {work.analyzed:,} {verb}, {work.reused:,} reused.")
    if summary.differs_in:
        messages.say(f"Not as in the last run: {', '.join(summary.differs_in)}.")
