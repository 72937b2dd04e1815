"""`mcda compare`: MCDA beside the PCA methods, on one cloud."""

import click

from pipeline.cli import method_options, options
from pipeline.cli.messages import finish, say
from pipeline.cli.running import open_job_cloud, print_table
lazy from mcda.spokes.settings import Settings
lazy from pipeline.analysis.compare import Comparison, compare_methods
lazy from pipeline.outputs.compare_report import render_comparison


@click.command("compare")
@click.option(
    "--components",
    type=click.IntRange(min=1),
    default=2,
    show_default=True,
    metavar="K",
    help="Components to ask of each PCA method.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(min=0),
    default=120.0,
    show_default=True,
    metavar="SECONDS",
    help="Leave out projection pursuit or L1-PCA* if it would take longer on one core.",
)
@method_options.method
@options.cloud_job
def command(job: options.Job, settings: Settings, components: int, time_limit: float) -> None:
    """Run MCDA beside four kinds of PCA on one cloud.

    INPUT is lidar, a table or an array: a file, folder, glob, .vpc or Zarr store, local or a URL.
    A PCA method sees every point that passes the filters, or is left out with the reason.
    The options from --center to --random-state are MCDA's, as in `mcda analyze`.
    """
    with open_job_cloud(job) as (folder, cluster, opened):
        result, star = compare_methods(
            opened, cluster, settings, job.point_filter, components, time_limit
        )
    folder.publish(render_comparison(result, star, job.inputs))
    _print_methods(result)
    say(f"Report: {folder.locate('report.html')}")
    finish(result.skipped, result.warnings)


def _print_methods(result: Comparison) -> None:
    rows = [
        (
            method.name,
            "-" if method.seconds is None else f"{method.seconds:.3f}",
            " ".join(f"{angle:.1f}" for angle in method.degrees_from_spokes) or "-",
            method.note,
        )
        for method in result.methods
    ]
    print_table(("method", "seconds", "degrees from a spoke", "note"), rows)
