"""`mcda sites`: the arms at given places."""

import click

from pipeline.cli import options
from pipeline.cli.running import run_site_job
lazy from pipeline.inputs.site_list import load_sites


@click.command("sites")
@click.option(
    "--sites",
    "sites_file",
    metavar="FILE",
    required=True,
    help="A CSV with columns id,x,y and optionally radius, or points in GeoJSON or GeoPackage.",
)
@click.option(
    "--radius",
    type=float,
    metavar="M",
    help="Metres to look from each site that gives no radius of its own.  [default: 25]",
)
@options.street_job
def command(job: options.Job, sites_file: str, radius: float | None) -> None:
    """Find the arms of the junctions at given places.

    INPUT is lidar: a file, folder, glob, .vpc or Zarr store, local or a URL. A site's position may
    be a few metres out: it is moved to where the arms meet.
    """
    run_site_job(job, load_sites(sites_file, radius))
