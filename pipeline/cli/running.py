"""The course that every analysis command takes: check, open, analyse, write, tell."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import click

from mcda.errors import DataError
from pipeline.cli.messages import finish, printable, say
from pipeline.cli.options import Job
from pipeline.errors import InputError, UsageError
from pipeline.outputs import CHANGES_FILE, CLOUD_FILES, MAP_FILE, SITE_FILES
from pipeline.wording import counted, name_some
lazy from pipeline.analysis.cloud import OpenedCloud, open_cloud
lazy from pipeline.analysis.paper_input import open_paper_cloud
lazy from pipeline.api import survey_streets
lazy from pipeline.cluster import Cluster, open_cluster
lazy from pipeline.filters import PointFilter
lazy from pipeline.inputs.site_list import SiteList
lazy from pipeline.outputs.changes import ChangeReport, describe_change
lazy from pipeline.outputs.folder import ResultFolder
lazy from pipeline.results import SitesResult

MAX_ROWS_PRINTED, MAX_LINES_SHOWN = 30, 20
PAPER_PREFIX = "paper:"


def run_site_job(job: Job, site_list: SiteList | None = None, against: str | None = None) -> None:
    """Write and print the sites of `site_list`, or else the whole network."""
    more = [MAP_FILE] * (site_list is None) + [CHANGES_FILE] * (against is not None)
    folder = _checked_folder(job, (*SITE_FILES, *more))

    found = survey_streets(
        job.inputs,
        job.point_filter,
        job.execution,
        site_list,
        against=against,
        area=job.area,
        crs=job.crs,
        columns=job.columns,
        store=job.store,
        scratch=_scratch(job, folder),
    )
    folder.publish(found.render())
    result = found.record
    _print_sites(result)
    if found.change_report:
        say_changes(found.change_report, f"against {found.change_report.against}")
    say(f"Report: {folder.locate('report.html')}")
    finish(result.skipped, result.warnings)


@contextmanager
def open_job_cloud(
    job: Job, weights: str | None = None, groups: str | None = None
) -> Iterator[tuple[ResultFolder, Cluster, OpenedCloud]]:
    """The job's inputs as one cloud, with a cluster for it and a folder for `CLOUD_FILES`."""
    folder = _checked_folder(job, CLOUD_FILES)

    with open_cluster(job.execution) as cluster:
        try:
            with _open_cloud(job, folder, cluster, weights, groups) as opened:
                yield folder, cluster, opened
        except DataError as error:
            # The mathematics knows of rows, and not of the files that they came from.
            raise InputError(f"{name_some(job.inputs).rstrip(':')}: {error}") from error


def _open_cloud(
    job: Job, folder: ResultFolder, cluster: Cluster, weights: str | None, groups: str | None
) -> AbstractContextManager[OpenedCloud]:
    if not any(name.startswith(PAPER_PREFIX) for name in job.inputs):
        scratch = _scratch(job, folder)
        return open_cloud(
            job.inputs,
            cluster,
            job.point_filter,
            job.crs,
            scratch,
            job.columns,
            weights=weights,
            groups=groups,
        )

    if (
        job.inputs[1:]
        or job.crs
        or job.columns
        or weights
        or groups
        or job.point_filter != PointFilter()
    ):
        raise UsageError(
            f"A {PAPER_PREFIX} cloud takes no other input, filter, --crs, --columns, --weights "
            "or --groups; remove them."
        )
    return nullcontext(open_paper_cloud(job.inputs[0].removeprefix(PAPER_PREFIX)))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print the first rows on standard output, in aligned columns."""
    lines = [[printable(cell) for cell in row] for row in (headings, *rows[:MAX_ROWS_PRINTED])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines if rows else ():
        click.echo("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())
    if len(rows) > MAX_ROWS_PRINTED:
        click.echo(f"and {len(rows) - MAX_ROWS_PRINTED:,} more")


def say_changes(report: ChangeReport, since: str) -> None:
    for note in report.notes:
        say(note)
    say(f"Changes {since}: {len(report.changes):,}.")
    lines = []
    for change in report.ranked():
        name = ", ".join(change.map_ids) or change.site
        what = f"{describe_change(change, report.is_map)}, at {change.x:.0f}, {change.y:.0f}"
        lines.append(f"{name}: {what}" if name else what)
    say_some(lines)
    if report.not_compared:
        say(f"Not compared: {len(report.not_compared):,}; the report names them.")


def say_some(lines: Sequence[str]) -> None:
    for line in lines[:MAX_LINES_SHOWN]:
        say(f"  {line}")
    if len(lines) > MAX_LINES_SHOWN:
        say(f"  and {len(lines) - MAX_LINES_SHOWN:,} more")


def _checked_folder(job: Job, names: Iterable[str]) -> ResultFolder:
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
