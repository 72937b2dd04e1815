"""Damage to the store: rebuilt where the tile's file still exists, and reported where not."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise

from pipeline.cluster import Cluster
from pipeline.errors import DamagedTile, LostTile
from pipeline.inputs.stores import MARKER_FILE
from pipeline.results import Skipped
from pipeline.store.archive import Archive, Gap
from pipeline.store.folder import tile_folder
from pipeline.store.frame import Tile
lazy from pipeline.store.conversion import rebuild_tile
lazy from pipeline.store.layout import verify_tile

_POINTS_A_TASK = 1 << 24
_POINTS_A_SECOND = 1e8


def run_on_intact[T](
    archive: Archive, cluster: Cluster, analyze: Callable[[Archive], T]
) -> tuple[Archive, T]:
    """Run `analyze`; if it meets a lost tile, run it again with every such tile skipped."""
    with suppress(LostTile):
        return archive, analyze(archive)
    archive = repair_archive(archive, cluster)
    return archive, analyze(archive)


def repair_archive(archive: Archive, cluster: Cluster) -> Archive:
    """Check every tile, rebuild the damaged ones, and skip those that cannot be rebuilt."""
    verdicts = list(
        zip(archive.tiles, map_tiles(_mend, archive, cluster, "Checking the store"), strict=True)
    )
    lost = [Gap(Skipped(tile.name, reason), [tile.bounds]) for tile, reason in verdicts if reason]
    names = {gap.skipped.file for gap in lost}
    return replace(
        archive,
        tiles=[tile for tile, reason in verdicts if not reason],
        gaps=[*(gap for gap in archive.gaps if gap.skipped.file not in names), *lost],
    )


def map_tiles[T](
    function: Callable[[Archive, Tile], T], archive: Archive, cluster: Cluster, label: str
) -> list[T]:
    """Apply `function` to each stored tile, several small ones to a task."""
    count = min(len(archive.tiles), archive.n_points // _POINTS_A_TASK + 8)
    edges = [len(archive.tiles) * number // count for number in range(count + 1)] if count else []
    batches = [archive.only(archive.tiles[start:stop]) for start, stop in pairwise(edges)]
    cluster.require_paths([f"{archive.store}/{MARKER_FILE}"])
    seconds = archive.n_points / _POINTS_A_SECOND
    done = cluster.map(partial(_each_tile, function), batches, label=label, seconds=seconds)
    return [result for results in done for result in results]


def find_damage(archive: Archive, tile: Tile) -> DamagedTile | None:
    try:
        verify_tile(tile_folder(archive.store, tile.key))
    except DamagedTile as damage:
        return damage
    return None


def _each_tile[T](function: Callable[[Archive, Tile], T], archive: Archive) -> list[T]:
    return [function(archive, tile) for tile in archive.tiles]


def _mend(archive: Archive, tile: Tile) -> str | None:
    damage = find_damage(archive, tile)
    return rebuild_tile(archive.store, tile, damage) if damage else None
