"""Bringing a store up to date with its input files."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

import mcda
from mcda.threads import limit_threads, thread_count
from pipeline.cluster import Cluster
from pipeline.inputs.listing import Listing, Source
from pipeline.inputs.stores import MARKER_FILE
from pipeline.store.folder import Store
from pipeline.store.manifest import Entry, Manifest, as_listed
from pipeline.store.plan import Plan, compare, divide_work, spare_emptied_folders
lazy from pipeline.store.conversion import convert_sources

# Rough speeds on one core, which decide how tasks are cut and where they run. Decompressing
# LAZ is left out, since it uses every core even in one process.
_BYTES_A_SECOND = {"text": 50e6, "pts": 50e6, "ply": 100e6}
_LAZ_BYTES_A_SECOND = 200e6
_PLAIN_BYTES_A_SECOND = 400e6
_SECONDS_A_FILE = 0.003
_SECONDS_A_TASK = 0.1
_FEWEST_TASKS = 16
# A tile left with less than this share of its points is suspect.
_SUSPECT_SHARE = 0.5


@dataclass(frozen=True)
class IngestOptions:
    """`keep_others` keeps the tiles of other inputs. A night keeps only those ingested by hand."""

    crs: str | None = None
    columns: Sequence[str] | None = None
    keep_others: bool = False
    nightly: bool = False


class Update(NamedTuple):
    """A store's new manifest, and the part of it that the inputs cover."""

    after: Manifest
    own: Manifest
    changes: Plan


def prepare_update(
    store: Store,
    before: Manifest,
    listing: Listing,
    outside: frozenset[str],
    cluster: Cluster,
    options: IngestOptions,
) -> Update:
    """Store the files that are new or changed. The cluster is not touched if there are none.

    They count only once the new manifest is committed.
    """
    old = {entry.name: entry for entry in before.entries}
    work = divide_work(listing, before, options.columns, outside)
    if work.unread:
        store.begin()
        cluster.require_paths([f"{store.location}/{MARKER_FILE}"])
        convert = partial(convert_sources, store=store.location, columns=options.columns)
        for entry in map_sources(convert, work.unread, cluster, "Reading tiles"):
            listed = as_listed(entry, listing.sources[entry.name])
            work.settled.append(_settle(listed, old.get(entry.name), options.nightly))
        work.unread = []
    spare_emptied_folders(work, listing)
    entries = [replace(e, crs=options.crs, is_nightly=options.nightly) for e in work.settled]
    # A tile that turns up under a new name has moved, and must not outlive that file's changes.
    keys = {entry.content.identity for entry in entries if entry.content}
    others = [
        entry
        for entry in work.others
        if (not entry.is_nightly if options.nightly else options.keep_others)
        and entry.content
        and entry.content.identity not in keys
    ]
    others += (entry for entry in before.entries if entry.name in outside)
    for entry in others:
        del old[entry.name]
    own, after = _manifest(entries, work.missing), _manifest([*entries, *others], work.missing)
    return Update(after, own, compare(old.values(), own.entries))


def map_sources[T](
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


def _with_cores[T](
    function: Callable[[list[Source]], list[T]],
    client: int,
    cores: int,
    share: int,
    batch: list[Source],
) -> list[T]:
    """Threads take turns at the LAZ decoder, each with all the cores. Processes get a share."""
    with limit_threads(cores if os.getpid() == client else share):
        return function(batch)


def _manifest(entries: list[Entry], missing: dict[str, str]) -> Manifest:
    ordered = tuple(sorted(entries, key=lambda entry: entry.name))
    return Manifest(version=mcda.__version__, entries=ordered, missing=missing)


def _settle(entry: Entry, earlier: Entry | None, is_night: bool) -> Entry:
    """A file that has turned unreadable, or suspect, keeps its stored points."""
    if not earlier or not (stored := earlier.content):
        return entry
    if new := entry.content:
        # Text states no count, so one cut at a line's end can be told only by its loss.
        least = stored.count * (1 if entry.kind == "text" else _SUSPECT_SHARE)
        is_same = new.identity == stored.identity or entry.columns != earlier.columns
        if not is_night or is_same or new.count >= least or new.key == earlier.suspect:
            return entry
        failure = (
            f"it has shrunk from {stored.count:,} points to {new.count:,}, so it may be half "
            "copied, and is accepted if the next night finds it the same"
        )
        entry = replace(entry, failure=failure, suspect=new.key, stamp=None)
    return replace(
        entry, content=stored, columns=earlier.columns, is_not_points=False, is_ignored=False
    )


def _seconds(source: Source) -> float:
    is_compressed = source.name.lower().endswith(".laz")
    speed = _LAZ_BYTES_A_SECOND if is_compressed else _PLAIN_BYTES_A_SECOND
    return _SECONDS_A_FILE + source.status.size / _BYTES_A_SECOND.get(source.kind, speed)
