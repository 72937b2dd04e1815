"""`mcda sites`: the arms at given places."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from pipeline.cli import options
from pipeline.cli.running import run_site_job

if TYPE_CHECKING:
    from pipeline.cli.running import Findings
    from pipeline.cluster import Cluster
    from pipeline.store.archive import Archive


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
    from pipeline.inputs.site_list import load_sites

    site_list = load_sites(sites_file, radius)

    def analyze(archive: Archive, cluster: Cluster) -> Findings:
        from pipeline.streets.sites import analyze_sites

        requests = site_list.place(archive.crs, archive.bounds)
        sites, pictures = analyze_sites(archive, requests, job.point_filter, cluster)
        return sites, [], pictures

    run_site_job(job, analyze, sites_file)
