"""What an ingest has to do, found from file stamps, without decoding a point."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

import mcda
from mcda.threads import thread_map
from pipeline import files
from pipeline.errors import InputError
from pipeline.inputs.boxes import Box, plan_of
from pipeline.inputs.fetching import digest_of, stamp_of, status_of
from pipeline.inputs.listing import Given, Listing, Source
from pipeline.inputs.readers.las_header import read_claimed_box
from pipeline.inputs.sources import find_sources
from pipeline.store.folder import DamagedManifest, read_manifest
from pipeline.store.manifest import (
    FORMAT_VERSION,
    Entry,
    Manifest,
    as_listed,
    content_key,
    names_for,
)
lazy from pipeline.store.selection import select_by_area


class TileChange(Struct, frozen=True):
    """Bounds are in the file's own coordinates, and None where they are not known."""

    name: str
    old_bounds: Box | None = None
    new_bounds: Box | None = None


@dataclass
class Plan:
    """How the inputs differ from the store. A `suspect` tile has lost points, and is held back."""

    added: list[TileChange] = field(default_factory=list)
    changed: list[TileChange] = field(default_factory=list)
    removed: list[TileChange] = field(default_factory=list)
    unreadable: list[TileChange] = field(default_factory=list)
    suspect: list[TileChange] = field(default_factory=list)
    unchanged: int = 0


@dataclass
class Triage:
    """The entries that are settled without reading points, and the files that must be read.

    `gone` are stored tiles whose files were seen to go, and `others` those from other inputs.
    The files named in `outside` lie beyond `--area`, and are left as they are.
    """

    settled: list[Entry] = field(default_factory=list)
    unread: list[Source] = field(default_factory=list)
    gone: list[Entry] = field(default_factory=list)
    others: list[Entry] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    outside: frozenset[str] = frozenset()


def plan_update(
    inputs: Iterable[Given] | Listing,
    store: Given,
    columns: Sequence[str] | None = None,
    area: Any = None,
    crs: str | None = None,
) -> Plan:
    """Say what a night would do, and write nothing. New bounds come from the files' headers."""
    before = previous_manifest(files.locate(store)) or Manifest()
    listing = find_sources(inputs)
    outside: frozenset[str] = frozenset()
    if area is not None:
        outside = select_by_area(area, before, listing.sources, crs).outside
    work = divide_work(listing, before, columns, outside)
    spare_emptied_folders(work, listing)
    plan = compare(before.entries, work.settled)
    kept = outside | {entry.name for entry in work.others if not entry.is_nightly}
    old = {entry.name: entry for entry in before.entries if entry.content}
    kept |= {source.name for source in work.unread}
    plan.removed = [change for change in plan.removed if change.name not in kept]
    for source in work.unread:
        claimed = read_claimed_box(source.location) if source.kind == "las" else None
        change = TileChange(source.name, _bounds(old.get(source.name)), claimed)
        (plan.changed if source.name in old else plan.added).append(change)
    return plan


def previous_manifest(store: str) -> Manifest | None:
    """A damaged manifest counts as none: the stored tiles are found again by their digests."""
    try:
        return read_manifest(store)
    except DamagedManifest:
        return None


def divide_work(
    listing: Listing, before: Manifest, columns: Sequence[str] | None, outside: frozenset[str]
) -> Triage:
    if listing.stores:
        raise InputError("An input is a store already; analyse it as it is, or ingest its files.")
    old = {entry.name: entry for entry in before.entries}
    work = Triage(outside=outside)
    # Another version may well read a file that failed.
    is_retrying = before.version != mcda.__version__
    touched = []
    for source in listing.sources.values():
        entry = old.pop(source.name, None)
        if source.name in outside:
            continue
        if entry is None or entry.columns != names_for(source.kind, columns) or _is_outdated(entry):
            work.unread.append(source)
        elif (
            entry.stamp and entry.stamp == stamp_of(source) and not (entry.failure and is_retrying)
        ):
            work.settled.append(as_listed(entry, source))
        else:
            touched.append((source, entry))
    verdicts = thread_map(lambda pair: _if_only_touched(*pair), touched)
    for (source, _), same in zip(touched, verdicts, strict=True):
        if same:
            work.settled.append(same)
        else:
            work.unread.append(source)
    _account_for_absent(work, listing, list(old.values()))
    return work


def spare_emptied_folders(work: Triage, listing: Listing) -> None:
    """Keep the tiles of an input or folder with no points left: its disk may not be mounted."""
    kept = [entry for entry in work.settled if entry.content and entry.content.count]
    holding = {entry.name for entry in kept} | {source.name for source in work.unread}
    holding |= listing.sources.keys() & work.outside
    emptied = {origin for origin, names in listing.found.items() if holding.isdisjoint(names)}
    moved = set(map(_identity, kept))
    filled = {str(p) for name in holding for p in PurePath(name).parents} if work.gone else set()
    gone = {entry.name for entry in work.gone}
    for entry in (*work.gone, *work.others):
        if entry.origin in emptied:
            failure = f"{entry.origin}: it holds no points any more"
        elif (
            entry.name in gone
            and _identity(entry) not in moved
            and (folder := _nearest_folder(entry.name))
            and folder not in filled
        ):
            failure = f"{folder}: it holds no points any more (delete it to drop its tiles)"
        else:
            continue
        work.settled.append(replace(entry, failure=failure, stamp=None))
    work.others = [entry for entry in work.others if entry.origin not in emptied]


def _nearest_folder(name: str) -> str | None:
    """What is left of the path to a file that has gone from a disk."""
    if files.is_remote(name) or os.path.lexists(name):
        return None
    return next((str(folder) for folder in PurePath(name).parents if os.path.isdir(folder)), None)


def compare(before: Iterable[Entry], after: Iterable[Entry]) -> Plan:
    old = {entry.name: entry for entry in before if entry.content}
    plan = Plan()
    for entry in after:
        if entry.is_ignored and entry.name not in old:
            continue
        earlier = old.pop(entry.name, None)
        change = TileChange(entry.name, _bounds(earlier), _bounds(entry))
        if entry.suspect:
            plan.suspect.append(change)
        elif entry.failure:
            plan.unreadable.append(change)
        elif earlier is None:
            plan.added.append(change)
        elif (_identity(earlier), earlier.prj) != (_identity(entry), entry.prj):
            plan.changed.append(change)
        else:
            plan.unchanged += 1
    plan.removed = [TileChange(name, _bounds(entry)) for name, entry in old.items()]
    return plan


def _is_outdated(entry: Entry) -> bool:
    """Format 1 kept neither colour nor dates, so its tiles are read again while they exist."""
    return bool(entry.content and entry.content.format_version < FORMAT_VERSION)


def _identity(entry: Entry) -> str | None:
    return entry.content.identity if entry.content else None


def _if_only_touched(source: Source, entry: Entry) -> Entry | None:
    """The entry under its new stamp, if its content is unchanged. Workers hash remote files."""
    is_worth_hashing = source.kind != "zarr" and not files.is_remote(source.location)
    if entry.content and is_worth_hashing and (entry.failure or entry.size == source.status.size):
        with suppress(OSError):
            size, stamp = status_of(source.location, source.kind)
            key = content_key(
                digest_of(source.location), source.kind, entry.columns, source.location
            )
            if key == entry.content.key:
                return replace(
                    as_listed(entry, source),
                    size=size,
                    stamp=stamp,
                    failure=None,
                    claimed=None,
                    suspect=None,
                )
    return None


def _account_for_absent(work: Triage, listing: Listing, absent: list[Entry]) -> None:
    """A file that is not listed was removed, unless the place where it lay cannot be looked at."""
    faults = listing.missing | listing.unreachable
    origins = {source.origin for source in listing.sources.values()}
    folders = {posixpath.dirname(name) for name in listing.sources}
    excused: set[str] = set()
    for entry in absent:
        place = None if entry.is_ignored else _fault_over(entry, faults)
        excused |= {place} if place else set()
        if entry.name in work.outside:
            continue
        if place:
            failure = faults[place] if place == entry.name else f"{place}: {faults[place]}"
            work.settled.append(replace(entry, failure=failure, stamp=None))
        elif entry.content:
            (work.gone if _was_removed(entry, origins, folders) else work.others).append(entry)
    listing.require_inputs(excused)
    work.missing = {name: why for name, why in listing.unreachable.items() if name not in excused}


def _fault_over(entry: Entry, faults: dict[str, str]) -> str | None:
    place = entry.name
    while place and place not in faults:
        place = place.rpartition("/")[0]
    return place or (entry.origin if entry.origin in faults else None)


def _was_removed(entry: Entry, origins: set[str], folders: set[str]) -> bool:
    if entry.origin in origins:
        return True
    # A shell expands tiles/*.laz, so a deleted tile shows only as a file gone from among the rest.
    if posixpath.dirname(entry.name) in folders:
        try:
            files.status(entry.name)
        except OSError as error:
            return isinstance(error, FileNotFoundError)
    return False


def _bounds(entry: Entry | None) -> Box | None:
    return (
        plan_of(entry.content.extent) if entry and entry.content and entry.content.extent else None
    )
