"""Bringing a store up to date with its input files."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from mcda.threads import limit_threads, thread_count
from pipeline.archive.manifest import Entry, Manifest
from pipeline.archive.plan import Plan, compare, divide_work, previous_manifest
from pipeline.archive.sources import Listing, Source
from pipeline.archive.store import MARKER_FILE, Store
from pipeline.cluster import Cluster

T = TypeVar("T")

# Rough speeds on one core, which decide how tasks are cut and where they run. Decompressing
# LAZ is left out, since it uses every core even in one process.
_BYTES_A_SECOND = {"text": 50e6, "ply": 100e6}
_LAZ_BYTES_A_SECOND = 100e6
_PLAIN_BYTES_A_SECOND = 400e6
_SECONDS_A_FILE = 0.003
_SECONDS_A_TASK = 0.1
_FEWEST_TASKS = 16


def update_store(
    store: Store,
    listing: Listing,
    cluster: Cluster,
    crs: str | None,
    columns: Sequence[str] | None,
    keep_others: bool = False,
) -> tuple[Manifest, Plan]:
    """Read the files that are new or changed. The cluster is not touched if there are none."""
    before = previous_manifest(store.location)
    old = {entry.name: entry for entry in before.entries} if before else {}
    work = divide_work(listing, before or Manifest(), columns, keep_others)
    entries = work.settled
    if work.unread:
        from pipeline.archive.conversion import convert_sources

        store.begin()
        cluster.require_paths([f"{store.location}/{MARKER_FILE}"])
        convert = partial(convert_sources, store=store.location, columns=columns)
        for entry in map_sources(convert, work.unread, cluster, "Reading tiles"):
            entries.append(_settle(entry, old.get(entry.name), listing.sources[entry.name]))
    manifest = Manifest(
        crs=crs,
        columns=None if columns is None else tuple(columns),
        entries=tuple(sorted(entries, key=lambda entry: entry.name)),
        missing=work.missing,
    )
    store.commit(manifest, before)
    return manifest, compare(old.values(), manifest.entries)


def map_sources(
    function: Callable[[list[Source]], list[T]], sources: list[Source], cluster: Cluster, label: str
) -> Iterator[T]:
    """Apply `function` to the files in order, several small ones to a task."""
    seconds = sum(map(_seconds, sources))
    share = min(_SECONDS_A_TASK, seconds / _FEWEST_TASKS)
    batches: list[list[Source]] = []
    filled = share
    for source in sources:
        if filled + _seconds(source) > share:
            batches.append([])
            filled = 0.0
        batches[-1].append(source)
        filled += _seconds(source)
    cluster.require_paths(batch[0].location for batch in batches)
    cores = 1 if cluster.execution.scheduler else thread_count()
    task = partial(_with_cores, function, os.getpid(), cores, max(cores // max(len(batches), 1), 1))
    # A lone file gains nothing from processes.
    for results in cluster.map(task, batches, label, seconds if len(batches) > 1 else 0.0):
        yield from results


def _with_cores(
    function: Callable[[list[Source]], list[T]],
    client: int,
    cores: int,
    share: int,
    batch: list[Source],
) -> list[T]:
    """Threads take turns at the LAZ decoder, each with all the cores. Processes get a share."""
    with limit_threads(cores if os.getpid() == client else share):
        return function(batch)


def _settle(entry: Entry, earlier: Entry | None, source: Source) -> Entry:
    """A file that has turned unreadable keeps its stored points."""
    kept = earlier.content if earlier and entry.failure else None
    is_ignored = entry.is_ignored and source.is_incidental and not kept
    return replace(entry, content=entry.content or kept, is_ignored=is_ignored)


def _seconds(source: Source) -> float:
    is_compressed = source.name.lower().endswith(".laz")
    speed = _LAZ_BYTES_A_SECOND if is_compressed else _PLAIN_BYTES_A_SECOND
    return _SECONDS_A_FILE + source.status.size / _BYTES_A_SECOND.get(source.kind, speed)
