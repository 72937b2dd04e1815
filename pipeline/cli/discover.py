"""`mcda discover`: find the junctions, then their arms."""

import click

from pipeline.cli import options


@click.command("discover")
@options.street_job
def command(job: options.Job) -> None:
    """Find an area's junctions, their arms, and the streets between.

    INPUT is lidar: a file, folder, glob, .vpc or Zarr store, local or a URL. With --classes 6 it
    finds where the wings of buildings meet, and with --height the corners of walls and fences.
    """
    discover(job)


def discover(job: options.Job) -> None:
    from pipeline.cli.running import run_site_job
    from pipeline.streets.discover import discover_sites

    run_site_job(job, lambda archive, cluster: discover_sites(archive, job.point_filter, cluster))
