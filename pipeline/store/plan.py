"""What an ingest has to do, found from file stamps, without decoding a point."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

import mcda
from mcda.threads import thread_map
from pipeline import files
from pipeline.errors import InputError
from pipeline.inputs.boxes import Box, plan_of
from pipeline.inputs.fetching import digest_of, stamp_of, status_of
from pipeline.inputs.readers.las_header import read_claimed_box
from pipeline.inputs.sources import Given, Listing, Source, find_sources
from pipeline.store.manifest import FORMAT_VERSION, Entry, Manifest, content_key, names_for
from pipeline.store.store import DamagedManifest, read_manifest


class Change(Struct, frozen=True):
    """Bounds are in the file's own coordinates, and None where they are not known."""

    name: str
    old_bounds: Box | None = None
    new_bounds: Box | None = None


@dataclass
class Plan:
    """How the inputs differ from the store."""

    added: list[Change] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    removed: list[Change] = field(default_factory=list)
    unreadable: list[Change] = field(default_factory=list)
    unchanged: int = 0


@dataclass
class Work:
    """The entries that are settled without reading points, and the files that must be read.

    `gone` are stored tiles whose files were seen to go, and `others` those from other inputs.
    """

    settled: list[Entry] = field(default_factory=list)
    unread: list[Source] = field(default_factory=list)
    gone: list[Entry] = field(default_factory=list)
    others: list[Entry] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)


def plan_update(
    inputs: Iterable[Given] | Listing, store: Given, columns: Sequence[str] | None = None
) -> Plan:
    """Say what an ingest would do, and write nothing. New bounds come from the files' headers."""
    before = previous_manifest(files.locate(store)) or Manifest()
    listing = find_sources(inputs)
    work = divide_work(listing, before, columns)
    spare_emptied_inputs(work, listing)
    plan = compare(before.entries, work.settled)
    old = {entry.name: entry for entry in before.entries if entry.content}
    unread = {source.name for source in work.unread}
    plan.removed = [change for change in plan.removed if change.name not in unread]
    for source in work.unread:
        claimed = read_claimed_box(source.location) if source.kind == "las" else None
        change = Change(source.name, _bounds(old.get(source.name)), claimed)
        (plan.changed if source.name in old else plan.added).append(change)
    return plan


def previous_manifest(store: str) -> Manifest | None:
    """A damaged manifest counts as none: the stored tiles are found again by their digests."""
    try:
        return read_manifest(store)
    except DamagedManifest:
        return None


def divide_work(listing: Listing, before: Manifest, columns: Sequence[str] | None) -> Work:
    if listing.stores:
        raise InputError("An input is a store already; analyse it as it is, or ingest its files.")
    old = {entry.name: entry for entry in before.entries}
    work = Work()
    # Another version may well read a file that failed.
    is_retrying = before.version != mcda.__version__
    touched = []
    for source in listing.sources.values():
        entry = old.pop(source.name, None)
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


def as_listed(entry: Entry, source: Source) -> Entry:
    """The entry with what depends on the way its file was found this time."""
    is_ignored = entry.is_not_points and source.is_incidental
    return replace(entry, origin=source.origin, is_ignored=is_ignored)


def spare_emptied_inputs(work: Work, listing: Listing) -> None:
    """Keep the tiles of an input that has no points left: it may be a disk that is not mounted."""
    holding = {entry.name for entry in work.settled if entry.content and entry.content.count}
    holding.update(source.name for source in work.unread)
    emptied = {origin for origin, names in listing.found.items() if holding.isdisjoint(names)}
    work.settled += (
        replace(entry, failure=f"{entry.origin}: it holds no points any more", stamp=None)
        for entry in (*work.gone, *work.others)
        if entry.origin in emptied
    )
    work.others = [entry for entry in work.others if entry.origin not in emptied]


def compare(before: Iterable[Entry], after: Iterable[Entry]) -> Plan:
    old = {entry.name: entry for entry in before if entry.content}
    plan = Plan()
    for entry in after:
        if entry.is_ignored and entry.name not in old:
            continue
        earlier = old.pop(entry.name, None)
        change = Change(entry.name, _bounds(earlier), _bounds(entry))
        if entry.failure:
            plan.unreadable.append(change)
        elif earlier is None:
            plan.added.append(change)
        elif _identity(earlier) != _identity(entry):
            plan.changed.append(change)
        else:
            plan.unchanged += 1
    plan.removed = [Change(name, _bounds(entry)) for name, entry in old.items()]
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
            key = content_key(digest_of(source.location), source.kind, entry.columns)
            if key == entry.content.key:
                return replace(
                    entry, origin=source.origin, size=size, stamp=stamp, failure=None, claimed=None
                )
    return None


def _account_for_absent(work: Work, listing: Listing, absent: list[Entry]) -> None:
    """A file that is not listed was removed, unless the place where it lay cannot be looked at."""
    faults = listing.missing | listing.unreachable
    origins = {source.origin for source in listing.sources.values()}
    folders = {posixpath.dirname(name) for name in listing.sources}
    excused = set()
    for entry in absent:
        if not entry.is_ignored and (place := _fault_over(entry, faults)):
            excused.add(place)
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
