"""`mcda ingest`: files to a Zarr store, incrementally."""

import click

from pipeline.cli import messages, options
from pipeline.urls import redact
from pipeline.wording import counted
lazy from pipeline.cluster import Execution, open_cluster
lazy from pipeline.inputs.sources import find_sources
lazy from pipeline.store.opening import open_archive, read_archive
lazy from pipeline.store.repair import repair_archive


@click.command("ingest")
@options.inputs
@click.option("--store", metavar="STORE", required=True, help="Folder or URL of the Zarr store.")
@click.option(
    "--mirror", is_flag=True, help="Also drop stored tiles that are not among the inputs."
)
@click.option("--verify", is_flag=True, help="Check the inputs' stored chunks; rebuild damage.")
@options.area
@options.crs
@options.columns
@options.execution
@options.quiet
def command(
    inputs: tuple[str, ...],
    store: str,
    mirror: bool,
    verify: bool,
    area: str | None,
    crs: str | None,
    columns: tuple[str, ...] | None,
    execution: Execution,
) -> None:
    """Copy point files into a Zarr store, incrementally.

    Only new and changed files are read. A tile whose file was deleted from an input folder is
    dropped; one that is unreadable, or came from other inputs, is kept.
    """
    listing = find_sources(inputs)
    with (
        open_cluster(execution) as cluster,
        open_archive(
            listing, cluster, store, crs, columns=columns, keep_others=not mirror, area=area
        ) as archive,
    ):
        if verify:
            archive = repair_archive(archive, cluster)
        whole = read_archive(archive.store)
    changes = archive.changes
    # Only the whole store shows whether these tiles fit those that came from other inputs.
    skipped = {item.file: item for item in (*whole.skipped, *archive.skipped)}
    messages.say(
        f"{redact(store)}: {counted(whole.n_points, 'point')} "
        f"in {counted(len(whole.tiles), 'tile')} "
        f"({len(changes.added):,} added, {len(changes.changed):,} changed, "
        f"{len(changes.removed):,} removed, {changes.unchanged:,} unchanged)."
    )
    messages.finish(list(skipped.values()), [*whole.warnings, *listing.warnings])
