"""`mcda discover`: the street network, with its junctions and their arms."""

import click

from pipeline.cli import options
from pipeline.cli.running import run_site_job


@click.command("discover")
@click.option(
    "--against",
    metavar="FILE",
    help="List how the streets differ from a layer of lines, or from an earlier result.",
)
@options.street_job
def command(job: options.Job, against: str | None) -> None:
    """Find an area's streets, their junctions and the junctions' arms.

    INPUT is lidar: a file, folder, glob, .vpc or Zarr store, local or a URL. With --classes 6 it
    finds where the wings of buildings meet, and with --height the corners of walls and fences.
    """
    run_site_job(job, against=against)
