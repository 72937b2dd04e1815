"""The course that every analysis command takes: check, open, analyse, write, tell."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

import click

from mcda.errors import DataError
from pipeline.cli.messages import finish, printable, say
from pipeline.cli.options import Job
from pipeline.errors import InputError, UsageError
from pipeline.outputs import CLOUD_FILES, SITE_FILES
from pipeline.wording import counted, name_some

if TYPE_CHECKING:
    from pipeline.analysis.cloud import OpenedCloud
    from pipeline.cluster import Cluster
    from pipeline.outputs.folder import ResultFolder
    from pipeline.results import Link, Site, SitesResult
    from pipeline.store.archive import Archive
    from pipeline.streets.site_picture import SitePicture

    Findings = tuple[list[Site], list[Link], Sequence[SitePicture | None]]

MAX_ROWS_PRINTED = 30
PAPER_PREFIX = "paper:"


def run_site_job(
    job: Job, analyze: Callable[[Archive, Cluster], Findings], sites_file: str | None = None
) -> None:
    """Write and print the sites, links and pictures that `analyze` finds in the job's inputs."""
    folder = _checked_folder(job, SITE_FILES)

    from pipeline.cluster import open_cluster
    from pipeline.inputs.sources import find_sources
    from pipeline.store.opening import open_archive
    from pipeline.store.overview import draw_overview
    from pipeline.store.repair import run_on_intact

    listing = find_sources(job.inputs)
    if sites_file:
        listing.leave_out(sites_file)
    with (
        open_cluster(job.execution) as cluster,
        open_archive(
            listing,
            cluster,
            store=job.store,
            crs=job.crs,
            scratch=_scratch(job, folder),
            columns=job.columns,
            keep_others=True,
        ) as opened,
    ):
        archive, findings = run_on_intact(opened, cluster, lambda intact: analyze(intact, cluster))
        overview = draw_overview(archive)

    from pipeline.outputs.site_files import describe_findings, render_site_files

    sites, links, pictures = findings
    result = describe_findings(archive, job.point_filter, sites, links)
    folder.publish(render_site_files(result, pictures, overview))
    _print_sites(result)
    say(f"Report: {folder.locate('report.html')}")
    finish(result.skipped, result.warnings)


@contextmanager
def open_job_cloud(job: Job) -> Iterator[tuple[ResultFolder, Cluster, OpenedCloud]]:
    """The job's inputs as one cloud, with a cluster for it and a folder for `CLOUD_FILES`."""
    folder = _checked_folder(job, CLOUD_FILES)

    from pipeline.cluster import open_cluster

    with open_cluster(job.execution) as cluster, _open_cloud(job, folder, cluster) as opened:
        try:
            yield folder, cluster, opened
        except DataError as error:
            # The mathematics knows of rows, and not of the files that they came from.
            raise InputError(f"{name_some(job.inputs).rstrip(':')}: {error}") from error


def _open_cloud(
    job: Job, folder: ResultFolder, cluster: Cluster
) -> AbstractContextManager[OpenedCloud]:
    if not any(name.startswith(PAPER_PREFIX) for name in job.inputs):
        from pipeline.analysis.cloud import open_cloud

        scratch = _scratch(job, folder)
        return open_cloud(job.inputs, cluster, job.point_filter, job.crs, scratch, job.columns)

    from pipeline.analysis.paper_input import open_paper_cloud
    from pipeline.filters import PointFilter

    if job.inputs[1:] or job.crs or job.columns or job.point_filter != PointFilter():
        raise UsageError(
            f"A {PAPER_PREFIX} cloud takes no other input, filter, --crs or --columns; remove them."
        )
    return nullcontext(open_paper_cloud(job.inputs[0].removeprefix(PAPER_PREFIX)))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print the first rows on standard output, in aligned columns."""
    lines = [[printable(cell) for cell in row] for row in (headings, *rows[:MAX_ROWS_PRINTED])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines if rows else ():
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())
    if len(rows) > MAX_ROWS_PRINTED:
        click.echo(f"and {len(rows) - MAX_ROWS_PRINTED:,} more")


def _checked_folder(job: Job, names: Iterable[str]) -> ResultFolder:
    from pipeline.outputs.folder import ResultFolder

    folder = ResultFolder(job.out)
    folder.check(names)
    return folder


def _scratch(job: Job, folder: ResultFolder) -> str | None:
    return job.scratch or (folder.nearby() if job.execution.scheduler else None)


def _print_sites(result: SitesResult) -> None:
    rows = [
        (
            site.id[:40],
            f"{site.x:.1f}",
            f"{site.y:.1f}",
            site.status,
            site.kind if site.spokes else "-",
            " ".join(f"{round(arm.bearing, 1) % 360:5.1f}" for arm in site.spokes),
        )
        for site in result.sites
    ]
    print_table(("site", "x", "y", "status", "kind", "arms' bearings"), rows)
    n_arms = sum(len(site.spokes) for site in result.sites)
    links = f", {counted(len(result.links), 'link')}" if result.links else ""
    say(f"{counted(len(rows), 'site')}, {counted(n_arms, 'arm')}{links}.")
