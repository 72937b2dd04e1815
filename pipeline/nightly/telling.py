"""What every night's report says of the tiles, whether or not anything was analysed."""

from pipeline.outputs.changes import ChangeReport, NotCompared
from pipeline.store.archive import Archive


def report_on(archive: Archive, previous_run: str | None) -> ChangeReport:
    """A report with no changes yet."""
    suspects = {tile.name for tile in archive.changes.suspect}
    return ChangeReport(
        against=previous_run and f"the run {previous_run}",
        tiles_suspect=[item for item in archive.skipped if item.file in suspects],
        not_compared=[NotCompared(item.file, item.reason) for item in archive.skipped],
    )
