"""`mcda demo`: the real pipeline on a generated town."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from pipeline.cli import options
from pipeline.cli.messages import say
from pipeline.errors import UsageError
lazy from pipeline.cli.running import run_site_job
lazy from pipeline.cluster import Execution
lazy from pipeline.filters import PointFilter
lazy from pipeline.outputs import SITE_FILES
lazy from pipeline.outputs.folder import ResultFolder
lazy from pipeline.town import write_town


@click.command("demo")
@click.option(
    "--out",
    metavar="DIR",
    default="mcda-demo",
    show_default=True,
    help="Folder for the town's tiles and the results.",
)
@options.quiet
def command(out: str) -> None:
    """Generate a small town as LAZ tiles, and find its junctions."""
    if "://" in out:
        raise UsageError(f"The demo writes its tiles on this machine; give a folder, not {out}.")
    ResultFolder(out).check(SITE_FILES)
    folder = ResultFolder(Path(out) / "demo-town")
    # Published like results, so that a user's file of the same name is never overwritten.
    with TemporaryDirectory() as scratch:
        town = write_town(scratch, seed=1, size=300, density=6)
        tiles = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    folder.publish(tiles)
    say(f"Generated a town with {len(town.junctions)} junctions in {folder.location}.")
    inputs = tuple(map(folder.locate, tiles))
    run_site_job(options.Job(inputs, out, PointFilter.parse(streets=True), Execution()))
