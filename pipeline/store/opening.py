"""From a command's inputs to an `Archive`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from pipeline import files
from pipeline.cluster import Cluster
from pipeline.errors import InputError
from pipeline.inputs.boxes import plan_of
from pipeline.inputs.fetching import short_digest
from pipeline.inputs.sources import Given, Listing, Source, find_sources
from pipeline.inputs.stores import MARKER_FILE
from pipeline.results import Skipped
from pipeline.scratch import scratch_folder
from pipeline.store.archive import Archive, Gap, Tile
from pipeline.store.frame import Frame, choose_frame, given_reference, relabeled, scale_box
from pipeline.store.ingest import prepare_update
from pipeline.store.manifest import Entry, Manifest
from pipeline.store.store import open_store, read_manifest
from pipeline.urls import redact
from pipeline.wording import name_some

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
) -> Iterator[Archive]:
    """Open a store, or bring `store` up to date with input files and hold its lock.

    Without a `store`, files are ingested to a temporary one in `scratch`. The archive holds
    only the inputs. Tiles stored from other inputs are dropped, unless `keep_others`.
    """
    given_reference(crs)
    listing = find_sources(inputs)
    location = None if store is None else files.locate(store)
    if (ready := listing.only_store()) and location in (None, ready):
        listing.require_inputs()
        cluster.require_paths([f"{ready}/{MARKER_FILE}"])
        yield _require_points(listing, read_archive(ready, crs))
        return
    if listing.missing and not (location and files.names_in(location)):
        listing.require_inputs()
    with ExitStack() as stack:
        if location is None:
            location = f"{stack.enter_context(scratch_folder(scratch))}/points.zarr"
        opened = stack.enter_context(open_store(location))
        with opened.removed_if_refused():
            update = prepare_update(opened, listing, cluster, crs, columns, keep_others)
            archive = _assemble(location, update.own, None, listing.sources)
            _require_points(listing, archive)
        opened.commit(update.after, update.before)
        cluster.require_paths([f"{location}/{MARKER_FILE}"])
        yield replace(archive, changes=update.changes)


def read_archive(store: str, crs: str | None = None) -> Archive:
    """A store as its last complete ingest left it."""
    return _assemble(store, finished_manifest(store), crs, {})


def finished_manifest(store: str) -> Manifest:
    if (manifest := read_manifest(store)) is None:
        raise InputError(f"The store {redact(store)} is unfinished; run mcda ingest again.")
    return manifest


def _assemble(
    store: str, manifest: Manifest, crs: str | None, sources: Mapping[str, Source]
) -> Archive:
    entries, warnings = _without_copies([relabeled(entry, crs) for entry in manifest.entries])
    frame = choose_frame({entry.name: entry.content for entry in entries if entry.content})
    tiles = [_tile(e, frame, sources.get(e.name)) for e in entries if e.name in frame.factors]
    gaps = [Gap(Skipped(name, reason)) for name, reason in manifest.missing.items()]
    gaps += filter(None, (_gap(entry, frame) for entry in entries))
    for entry in entries:
        problems = entry.content.problems if entry.content else ()
        warnings += [f"{entry.name}: {p}" for p in problems]
    if len(warnings) > MAX_WARNINGS:
        more = len(warnings) - MAX_WARNINGS
        warnings[MAX_WARNINGS:] = [f"{more:,} more remarks on files; mcda check lists them all"]
    if ignored := [entry.name for entry in entries if entry.is_ignored]:
        warnings.append(f"ignored, as it holds no x, y and z: {name_some(ignored)}")
    return Archive(
        store=store,
        crs_name=frame.reference.crs,
        unit_m=frame.reference.unit_m or 1.0,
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
    content, factors = entry.content, frame.factors[entry.name]
    assert content and content.extent and content.core
    return Tile(
        name=entry.name,
        digest=short_digest(content.key, factors, frame.reference.crs),
        bounds=scale_box(plan_of(content.extent), factors[0]),
        core=scale_box(content.core, factors[0]),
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
        factors=factors,
    )


def _gap(entry: Entry, frame: Frame) -> Gap | None:
    if entry.name in frame.refused:
        reason, boxes = frame.refused[entry.name]
        return Gap(Skipped(entry.name, entry.failure or reason), boxes)
    if not entry.failure or entry.is_ignored:
        return None
    if entry.content and entry.content.extent:
        box = scale_box(plan_of(entry.content.extent), frame.factors[entry.name][0])
        reason = f"{entry.failure}; the points stored from it earlier are kept"
        return Gap(Skipped(entry.name, reason), [box], is_stale=True)
    return Gap(Skipped(entry.name, entry.failure), [entry.claimed] if entry.claimed else [])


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
