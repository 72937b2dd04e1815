"""From a command's inputs to an `Archive`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace as replace_fields

import mcda
from pipeline import files
from pipeline.cluster import Cluster
from pipeline.errors import InputError
from pipeline.inputs.crs import given_reference
from pipeline.inputs.fetching import short_digest
from pipeline.inputs.listing import Given, Listing, Source
from pipeline.inputs.sources import find_sources
from pipeline.inputs.stores import MARKER_FILE
from pipeline.results import Skipped
from pipeline.scratch import scratch_folder
from pipeline.store.archive import Archive, Gap
from pipeline.store.folder import open_store, read_manifest
from pipeline.store.frame import (
    Frame,
    Tile,
    box_between,
    choose_frame,
    kept_grids,
    labeled,
    plan_crs,
)
from pipeline.store.ingest import IngestOptions, prepare_update
from pipeline.store.manifest import Entry, Grids, Manifest
from pipeline.store.plan import previous_manifest
from pipeline.urls import redact
from pipeline.wording import name_some
lazy from pipeline.store.selection import AreaSelection, select_by_area

MAX_WARNINGS = 20


@contextmanager
def open_archive(
    inputs: Iterable[Given] | Listing,
    cluster: Cluster,
    store: Given | None = None,
    crs: str | None = None,
    scratch: Given | None = None,
    columns: Sequence[str] | None = None,
    keep_others: bool = False,
    area: Any = None,
    nightly: bool = False,
) -> Iterator[Archive]:
    """Open a store, or bring `store` up to date with input files and hold its lock.

    Without a `store`, files are ingested to a temporary one in `scratch`. The archive holds
    only the inputs, and of those only the tiles under `area`, which is whatever `read_area` takes.
    Tiles stored from other inputs are dropped, unless `keep_others`. A `nightly` run drops only
    those that nights stored, and holds back a tile that has just lost most of its points.
    """
    given_reference(crs)
    listing = find_sources(inputs)
    location = None if store is None else files.locate(store)
    if (ready := listing.only_store()) and location in (None, ready):
        listing.require_inputs()
        cluster.require_paths([f"{ready}/{MARKER_FILE}"])
        yield _require_points(listing, read_archive(ready, crs, area))
        return
    if listing.missing and not (location and files.names_in(location)):
        listing.require_inputs()
    with ExitStack() as stack:
        if location is None:
            location = f"{stack.enter_context(scratch_folder(scratch))}/points.zarr"
        opened = stack.enter_context(open_store(location))
        with opened.removed_if_refused():
            found = previous_manifest(location)
            before = found or Manifest()
            selection = _selection(area, before, listing.sources, crs)
            outside = selection.outside if selection else frozenset()
            options = IngestOptions(crs, columns, keep_others, nightly)
            update = prepare_update(opened, before, listing, outside, cluster, options)
            used = _tiles_in_use(before, update.own, None, selection)
            archive = _require_points(listing, _assemble(location, used, listing.sources))
        grids = Grids(used.frame.input.crs, used.frame.working.crs)
        if len(update.after.entries) > len(update.own.entries):
            # A run on only some of a store's tiles leaves the store's CRSs as they are.
            kept = kept_grids(before, [labeled(entry) for entry in update.after.entries])
            grids = kept if kept.input else grids
        opened.commit(_remembering(update.after, used, grids), found)
        cluster.require_paths([f"{location}/{MARKER_FILE}"])
        warnings = [*archive.warnings, *listing.warnings]
        yield replace(archive, changes=update.changes, warnings=warnings)


def read_archive(store: str, crs: str | None = None, area: Any = None) -> Archive:
    """A store as its last complete ingest left it."""
    manifest = finished_manifest(store)
    selection = _selection(area, manifest, None, crs)
    return _assemble(store, _tiles_in_use(manifest, manifest, crs, selection), {})


def finished_manifest(store: str) -> Manifest:
    if (manifest := read_manifest(store)) is None:
        raise InputError(f"The store {redact(store)} is unfinished; run mcda ingest again.")
    return manifest


def _selection(
    area: Any, manifest: Manifest, sources: Mapping[str, Source] | None, crs: str | None
) -> AreaSelection | None:
    if area is None:
        return None
    return select_by_area(area, manifest, sources, crs)


class _TilesInUse(NamedTuple):
    """The entries that a run uses, labelled and placed, and remarks on those that are copies."""

    entries: list[Entry]
    frame: Frame
    copies: list[str]
    missing: dict[str, str]
    selection: AreaSelection | None


def _tiles_in_use(
    before: Manifest, own: Manifest, crs: str | None, selection: AreaSelection | None
) -> _TilesInUse:
    entries = [labeled(entry, crs) for entry in own.entries]
    entries, copies = _without_copies(selection.select(entries) if selection else entries)
    common = selection.input if selection and selection.input.crs else None
    # PROJ takes longer to load than a night on which nothing has changed.
    if before.frame_key == _frame_key(entries, before.grids, selection):
        frame = msgspec.json.decode(before.frame, type=Frame)
    else:
        frame = choose_frame(entries, kept_grids(before, entries), common)
    return _TilesInUse(entries, frame, copies, own.missing, selection)


def _frame_key(entries: list[Entry], grids: Grids, selection: AreaSelection | None) -> str:
    contents = [(entry.name, entry.content) for entry in entries]
    deciding = [mcda.__version__, grids, selection and selection.input, contents]
    return short_digest(msgspec.json.encode(deciding))


def _remembering(manifest: Manifest, used: _TilesInUse, grids: Grids) -> Manifest:
    frame = msgspec.Raw(msgspec.json.encode(used.frame))
    key = _frame_key(used.entries, grids, used.selection)
    return replace_fields(manifest, grids=grids, frame=frame, frame_key=key)


def _assemble(store: str, used: _TilesInUse, sources: Mapping[str, Source]) -> Archive:
    entries, frame, warnings, missing, selection = used
    tiles = [_tile(e, frame, sources.get(e.name)) for e in entries if e.name in frame.placed]
    gaps = [Gap(Skipped(name, reason)) for name, reason in missing.items()]
    gaps += filter(None, (_gap(entry, frame) for entry in entries))
    for entry in entries:
        problems = entry.content.problems if entry.content else ()
        warnings += [f"{entry.name}: {p}" for p in problems]
    if len(warnings) > MAX_WARNINGS:
        more = len(warnings) - MAX_WARNINGS
        warnings[MAX_WARNINGS:] = [f"{more:,} more remarks on files; mcda check lists them all"]
    if ignored := [entry.name for entry in entries if entry.is_ignored]:
        warnings.append(f"ignored, as it holds no x, y and z: {name_some(ignored)}")
    input_crs = plan_crs(frame.input)
    return Archive(
        store=store,
        crs_name=frame.working.crs,
        input_crs=input_crs,
        area=selection.area.drawn_in(frame.working.crs, input_crs) if selection else None,
        unit_m=frame.working.unit_m or 1.0,
        tiles=tiles,
        gaps=sorted(gaps, key=lambda gap: gap.skipped.file),
        warnings=[*frame.warnings, *warnings],
    )


def _without_copies(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """The same file under two names would count each point twice."""
    first: dict[str, str] = {}
    copies = {}
    for entry in sorted(entries, key=lambda entry: entry.failure is not None):
        if entry.content and entry.content.count:
            original = first.setdefault(entry.content.identity, entry.name)
            if original != entry.name:
                copies[entry.name] = f"{entry.name} is a copy of {original}, and is used once"
    return [entry for entry in entries if entry.name not in copies], list(copies.values())


def _tile(entry: Entry, frame: Frame, source: Source | None) -> Tile:
    content, (placement, bounds, core) = entry.content, frame.placed[entry.name]
    assert content
    return Tile(
        name=entry.name,
        digest=short_digest(content.key, placement, frame.working.crs),
        bounds=bounds,
        core=core,
        count=content.count,
        classes=content.classes,
        withheld=content.withheld,
        date=content.date,
        date_source=content.date_source,
        has_intensity=content.has_intensity,
        has_color=content.has_color,
        key=content.key,
        kind=entry.kind,
        location=source.location if source else entry.name,
        columns=entry.columns,
        placement=placement,
    )


def _gap(entry: Entry, frame: Frame) -> Gap | None:
    if entry.name in frame.refused:
        reason, boxes = frame.refused[entry.name]
        return Gap(Skipped(entry.name, entry.failure or reason), boxes)
    if not entry.failure or entry.is_ignored:
        return None
    if entry.name in frame.placed:
        box = frame.placed[entry.name][1]
        reason = f"{entry.failure}; the points stored from it earlier are kept"
        return Gap(Skipped(entry.name, reason), [box], is_stale=True)
    boxes = (
        [box_between(entry.claimed, frame.input.crs, frame.working.crs)] if entry.claimed else []
    )
    return Gap(Skipped(entry.name, entry.failure), [box for box in boxes if box[0] <= box[2]])


def _require_points(listing: Listing, archive: Archive) -> Archive:
    if not archive.tiles:
        raise nothing_readable(listing, archive.skipped)
    return archive


def nothing_readable(listing: Listing, skipped: Sequence[Skipped]) -> InputError:
    if not skipped:
        names = name_some([*listing.sources, *map(redact, listing.stores)] or listing.found)
        return InputError(f"Cannot use {names}: it is empty; give an input that holds points.")
    others = f" Nor can {len(skipped) - 1:,} more; see mcda check." if len(skipped) > 1 else ""
    return InputError(f"Cannot use {skipped[0].file}: {skipped[0].reason}.{others}")
