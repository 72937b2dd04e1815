"""`mcda check`: what the inputs hold and what is wrong with them, from a full read."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pipeline.cluster import Cluster
from pipeline.errors import InputError, NotPoints, UnreadableFile, cause_of
from pipeline.inputs.crs import Reference, given_reference
from pipeline.inputs.fetching import readable
from pipeline.inputs.listing import Given, Source
from pipeline.inputs.readers.choice import read_points, read_table
from pipeline.inputs.readers.columns import Columns
from pipeline.inputs.sources import find_sources
from pipeline.store.frame import Frame, choose_frame, labeled
from pipeline.store.ingest import map_sources
from pipeline.store.manifest import Content, Entry, Grids, as_listed
from pipeline.store.opening import finished_manifest, read_archive
from pipeline.store.repair import find_damage, map_tiles
from pipeline.store.writing import Census
from pipeline.urls import redact


class FileReport(Struct, kw_only=True):
    """`bounds` is the three minima, then the three maxima, in the file's own coordinates.

    `status` is "ok", "ignored" for a file that is not points, or "skipped" if it cannot be used.
    """

    file: str
    status: str = "ok"
    n_points: int | None = None
    bounds: Sequence[float] | None = None
    crs: str | None = None
    crs_title: str | None = None
    unit_m: float | None = None
    z_unit_m: float | None = None
    classes: dict[int, int] = {}
    withheld: int = 0
    problems: list[str] = []


def inspect_inputs(
    inputs: Iterable[Given],
    cluster: Cluster,
    crs: str | None = None,
    columns: Sequence[str] | None = None,
) -> list[FileReport]:
    """Report on each file, and on each tile of a store. Writes nothing."""
    given_reference(crs)
    listing = find_sources(inputs)
    read = partial(_read_all, columns=columns)
    entries = list(map_sources(read, list(listing.sources.values()), cluster, "Reading files"))
    surveys = [entries + _failures(listing.missing | listing.unreachable)]
    surveys += (_stored_entries(store, cluster, crs) for store in listing.stores)
    reports = [report for survey in surveys for report in _report_survey(survey, crs)]
    unknown = ["it is not a tile of a known type"]
    reports += (
        FileReport(file=name, status="ignored", problems=unknown) for name in listing.unknown
    )
    return sorted(reports, key=lambda report: report.file)


def _failures(reasons: dict[str, str]) -> list[Entry]:
    return [Entry(name=name, origin=name, kind="", failure=why) for name, why in reasons.items()]


def _stored_entries(store: str, cluster: Cluster, crs: str | None) -> list[Entry]:
    try:
        manifest = finished_manifest(store)
    except InputError as error:
        return _failures({redact(store): cause_of(error)})
    archive = read_archive(store, crs)
    faults = map_tiles(find_damage, archive, cluster, "Checking the store")
    damaged = {
        tile.name: f"{fault}; run mcda ingest --verify"
        for tile, fault in zip(archive.tiles, faults, strict=True)
        if fault
    }
    entries = [replace(e, failure=damaged.get(e.name, e.failure)) for e in manifest.entries]
    return entries + _failures(manifest.missing)


def _report_survey(entries: list[Entry], crs: str | None) -> list[FileReport]:
    """Report on files that would be used together, and so are brought into one CRS."""
    entries = [labeled(entry, crs) for entry in entries]
    frame = choose_frame(entries, Grids())
    return [_report(entry, frame) for entry in entries]


def _read_all(sources: list[Source], columns: Sequence[str] | None) -> list[Entry]:
    entries = []
    for source in sources:
        entry = Entry(name=source.name, origin=source.origin, kind=source.kind)
        try:
            entry = replace(entry, content=_summarize(source, columns))
        except (UnreadableFile, OSError, MemoryError) as error:
            is_not_points = isinstance(error, NotPoints)
            entry = replace(entry, failure=cause_of(error), is_not_points=is_not_points)
        entries.append(as_listed(entry, source))
    return entries


def _summarize(source: Source, columns: Sequence[str] | None) -> Content:
    with readable(source.location, source.kind) as path:
        try:
            with read_points(path, source.kind, columns, source.location) as reading:
                census = Census(reading)
                for part in reading.parts():
                    census.add(part)
                return census.content("")
        except NotPoints as error:
            if source.is_incidental:
                raise
            remark = f"only analyze and compare can use it, since {error}"
        with read_table(path, source.kind, source.location) as table:
            count = sum(map(len, table.batches(Columns(table, columns).coordinates())))
    return Content(key="", count=count, reference=Reference(), problems=(remark,))


def _report(entry: Entry, frame: Frame) -> FileReport:
    refusal = frame.refused.get(entry.name, ("",))[0]
    fatal = [reason for reason in (entry.failure, refusal) if reason]
    status = "ignored" if entry.is_ignored else "skipped" if fatal else "ok"
    report = FileReport(file=entry.name, status=status, problems=fatal)
    if not (content := entry.content):
        return report
    reference = content.reference
    problems = [*fatal, *content.problems, *frame.doubts.get(entry.name, ())]
    if not content.count:
        problems.append("it is empty: it holds no points")
    elif content.extent and not reference.crs and not any("CRS" in text for text in problems):
        problems.append("it has no CRS; give one with --crs")
    if reference.unit_m not in (None, 1.0) and not reference.z_unit_m:
        problems.append("its vertical unit is not stated; the horizontal one is assumed")
    return replace(
        report,
        n_points=content.count,
        bounds=content.extent,
        crs=reference.crs,
        crs_title=reference.title,
        unit_m=reference.unit_m,
        z_unit_m=reference.z_unit_m,
        classes=content.classes,
        withheld=content.withheld,
        problems=problems,
    )
