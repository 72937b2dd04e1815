"""Damage to the store: rebuilt where the tile's file still exists, and reported where not."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from pipeline.cluster import Cluster
from pipeline.errors import DamagedTile, InputError, LostTile, OutputError, cause_of
from pipeline.inputs.stores import MARKER_FILE
from pipeline.results import Skipped
from pipeline.store.archive import Archive, Gap, Tile
from pipeline.store.store import tile_folder
from pipeline.urls import redact

if TYPE_CHECKING:
    from pipeline.store.tile_reader import StoredTile

T = TypeVar("T")

_POINTS_A_TASK = 1 << 24
_POINTS_A_SECOND = 1e8


def read_intact(archive: Archive, tile: Tile, read: Callable[[StoredTile], T]) -> T:
    """Apply `read` to a stored tile, rebuilding the tile first if it proves damaged.

    Several workers may rebuild one tile at once: they write the same bytes, a whole file at a time.
    """
    from pipeline.store.tile_reader import open_tile

    folder = tile_folder(archive.store, tile.key)
    try:
        try:
            return read(open_tile(folder))
        except DamagedTile as damage:
            if reason := _rebuild(archive, tile, damage):
                raise LostTile(f"{tile.name}: {reason}") from None
        open_tile.cache_clear()
        return read(open_tile(folder))
    except OSError as error:
        raise InputError(f"Cannot read the store {redact(folder)}: {cause_of(error)}.") from None


def run_on_intact(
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


def map_tiles(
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
    from pipeline.store.tile_reader import verify_tile

    try:
        verify_tile(tile_folder(archive.store, tile.key))
    except DamagedTile as damage:
        return damage
    return None


def _each_tile(function: Callable[[Archive, Tile], T], archive: Archive) -> list[T]:
    return [function(archive, tile) for tile in archive.tiles]


def _mend(archive: Archive, tile: Tile) -> str | None:
    damage = find_damage(archive, tile)
    return _rebuild(archive, tile, damage) if damage else None


def _rebuild(archive: Archive, tile: Tile, damage: DamagedTile) -> str | None:
    """Gives the reason if the tile is lost."""
    from pipeline.store.conversion import rebuild_tile

    try:
        rebuild_tile(archive.store, tile.key, tile.location, tile.kind, tile.columns)
    except (OSError, InputError, OutputError) as error:
        return f"{damage}, and it cannot be rebuilt from this file ({cause_of(error)})"
    logging.getLogger(__name__).warning("Rebuilt %r in the store: %s.", tile.name, damage)
    return None
