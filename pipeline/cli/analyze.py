"""`mcda analyze`: the spokes of one cloud about one centre."""

import click

from pipeline.cli import method_options, options
from pipeline.cli.messages import finish, say
from pipeline.cli.running import open_job_cloud, print_table
lazy from mcda.spokes.settings import Settings
lazy from pipeline.analysis.whole_cloud import CloudResult, analyze_cloud
lazy from pipeline.outputs.cloud_report import render_cloud_files
lazy from pipeline.outputs.cloud_tables import (
    describe_coverage,
    direction_table,
    spoke_table,
    summarize,
)


@click.command("analyze")
@method_options.method
@click.option(
    "--radius-at",
    metavar="DIRECTION",
    type=method_options.DIRECTION,
    multiple=True,
    help="Also give the median radius in this direction, as in 1,0,0. May be repeated.",
)
@click.option("--weights", metavar="COLUMN", help="The column that holds each point's weight.")
@click.option(
    "--groups",
    metavar="COLUMN",
    help="A column of labels, such as a track's name. Rows with one label depend on each other.",
)
@options.cloud_job
def command(
    job: options.Job,
    settings: Settings,
    radius_at: tuple[tuple[float, ...], ...],
    weights: str | None,
    groups: str | None,
) -> None:
    """Find the spokes of one cloud about one centre.

    INPUT is lidar, or a table or array in any dimension with a point a row: a file, folder, glob,
    .vpc or Zarr store, local or a URL. It may be larger than memory. To try one of the paper's
    clouds, give paper:axes=4,tails=student,clutter=0.1,n_features=10.
    """
    with open_job_cloud(job, weights, groups) as (folder, cluster, opened):
        result, star = analyze_cloud(opened, cluster, settings, job.point_filter, radius_at)
        columns = {"weights": weights, "groups": groups}
        result.settings |= {option: name for option, name in columns.items() if name is not None}
        files = render_cloud_files(result, star, job.inputs)
    folder.publish(files)
    _print_result(result)
    say(f"Report: {folder.locate('report.html')}")
    finish(result.skipped, result.warnings)


def _print_result(result: CloudResult) -> None:
    spokes, others = spoke_table(result), direction_table(result)
    print_table(*spokes)
    if spokes.rows and others.rows:
        click.echo()
    print_table(*others)
    say(summarize(result))
    if result.n_sampled < result.n_used:
        say(describe_coverage(result))
