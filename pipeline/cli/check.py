"""`mcda check`: what is there, and what is wrong."""

from collections import Counter

import click
lazy import msgspec

from pipeline.cli import messages, options
from pipeline.wording import counted
lazy from pipeline.cluster import Execution, open_cluster
lazy from pipeline.store.inspection import FileReport, inspect_inputs

FORMAT_VERSION = 1


@click.command("check")
@options.inputs
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@options.crs
@options.columns
@options.execution
def command(
    inputs: tuple[str, ...],
    as_json: bool,
    crs: str | None,
    columns: tuple[str, ...] | None,
    execution: Execution,
) -> None:
    """Say what the inputs hold, and what is wrong with them.

    Every point is read, and nothing is written. The exit status is 3 if some files cannot be
    used, and 1 if none can.
    """
    with open_cluster(execution) as cluster:
        reports = inspect_inputs(inputs, cluster, crs, columns)
    if as_json:
        document = msgspec.json.encode({"format_version": FORMAT_VERSION, "files": reports})
        click.echo(msgspec.json.format(document))
    else:
        for line in (*(line for report in reports for line in _lines(report)), _total(reports)):
            click.echo(messages.printable(line))
    statuses = Counter(report.status for report in reports)
    if statuses["skipped"]:
        messages.warn(f"{statuses['skipped']:,} of {len(reports):,} files cannot be used.")
        raise click.exceptions.Exit(messages.SKIPPED_INPUTS if statuses["ok"] else messages.FAILED)


def _lines(report: FileReport) -> list[str]:
    facts = [] if report.n_points is None else [counted(report.n_points, "point")]
    facts += [report.crs_title] if report.crs_title else []
    facts += [f"unit {report.unit_m:.7g} m"] if report.unit_m not in (None, 1) else []
    facts += [report.status] if report.status != "ok" else []
    lines = [f"{report.file}: {', '.join(facts)}"]
    if bounds := report.bounds:
        spans = (f"{axis} {bounds[i]:.10g} to {bounds[i + 3]:.10g}" for i, axis in enumerate("xyz"))
        lines.append(f"    {', '.join(spans)}")
    return lines + [f"  ! {problem}" for problem in report.problems]


def _total(reports: list[FileReport]) -> str:
    usable = [report for report in reports if report.status == "ok"]
    classes = sum((Counter(report.classes) for report in usable), Counter())
    listed = ", ".join(f"{code}: {count:,}" for code, count in sorted(classes.items()))
    withheld = sum(report.withheld for report in usable)
    total = (
        f"{len(usable):,} of {len(reports):,} files can be used, with {classes.total():,} points"
    )
    return f"{total} (classes {listed}; withheld: {withheld:,})." if classes else f"{total}."
