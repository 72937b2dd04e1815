"""Which files lie under `--area`, found from their headers and the manifest."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from msgspec.structs import replace

from mcda.threads import thread_map
from pipeline.errors import InputError
from pipeline.inputs.area import Area, read_area
from pipeline.inputs.boxes import enclose, plan_of
from pipeline.inputs.crs import GEOCENTRIC, Reference
from pipeline.inputs.fetching import stamp_of
from pipeline.inputs.listing import Source
from pipeline.store.frame import choose_input, group_by_crs, kept_grids, labeled, plan_crs
from pipeline.store.manifest import Content, Entry, Grids, Manifest, as_listed
lazy from pipeline.inputs.readers.las import read_claim


class AreaSelection(NamedTuple):
    """`outside` names the files known not to touch `area`. `input` is judged by all the files."""

    area: Area
    input: Reference
    outside: frozenset[str]
    remark: str

    def select(self, entries: Sequence[Entry]) -> list[Entry]:
        """The `labeled` entries under the area, and those that may lie anywhere."""
        # Where a table lies is known only once it has been read.
        common = self.input if self.input.crs else choose_input(group_by_crs(entries), Grids())
        under = _under(self.area, common, entries)
        chosen = [entry for entry in entries if entry.name in under or not entry.content]
        if not under and not any(entry.failure and not entry.is_ignored for entry in chosen):
            remark = self.remark or _span(group_by_crs(entries), common)
            raise InputError(f"No tile lies under --area{remark}.")
        return chosen


def select_by_area(
    given: Any, manifest: Manifest, sources: Mapping[str, Source] | None, crs: str | None
) -> AreaSelection:
    """Of the `sources`, or if they are None of the stored tiles.

    A file that has changed counts both where it lay and where it now lies.
    """
    area = read_area(given)
    stored = {entry.name: entry for entry in manifest.entries}
    earlier = [labeled(entry, crs) for entry in manifest.entries]
    current = earlier
    if sources is not None:
        claims = thread_map(lambda s: _claim(s, stored.get(s.name)), list(sources.values()))
        current = [labeled(replace(claim, crs=crs)) for claim in claims]
    groups = group_by_crs(current)
    common = choose_input(groups, kept_grids(manifest, current))
    unknown = {entry.name for entry in current if not entry.content}
    known = {entry.name for entry in (*earlier, *current) if entry.content}
    under = _under(area, common, current) | _under(area, common, earlier)
    return AreaSelection(area, common, frozenset(known - under - unknown), _span(groups, common))


def _span(groups: Mapping[Reference, Mapping[str, Content]], common: Reference) -> str:
    if common not in groups:
        return ""
    box = enclose([plan_of(c.extent) for c in groups[common].values() if c.extent])
    return (
        f"; the tiles span {','.join(f'{edge:.10g}' for edge in box)} in "
        f"{common.title or 'their own coordinates'}, the CRS of an area that states none"
    )


def _claim(source: Source, stored: Entry | None) -> Entry:
    """The file as far as it is known. A table has no content until it is read."""
    if stored and stored.content and stored.stamp and stored.stamp == stamp_of(source):
        return as_listed(stored, source)
    claim = (Reference(), source.box) if source.box and source.prj else None
    if claim is None and source.kind == "las":
        claim = read_claim(source.location)
    entry = as_listed(Entry(name=source.name, origin=source.origin, kind=source.kind), source)
    if claim is None:
        return entry
    reference, (west, south, east, north) = claim
    extent = (west, south, 0.0, east, north, 0.0)
    return replace(entry, content=Content(key="", count=1, reference=reference, extent=extent))


def _under(area: Area, common: Reference, entries: Sequence[Entry]) -> set[str]:
    """A tile that only shares an edge with the area is not under it."""
    names: set[str] = set()
    for own, contents in group_by_crs(entries).items():
        if own.unfit == GEOCENTRIC:
            names.update(contents)
            continue
        shape = area.drawn_in(own.crs or plan_crs(common), plan_crs(common))
        edges = np.array([plan_of(c.extent) for c in contents.values() if c.extent])
        if not own.crs and own.unit_m and common.unit_m:
            edges *= own.unit_m / common.unit_m
        shapely.prepare(shape)
        boxes = shapely.box(*edges.T)
        is_under = shapely.intersects(shape, boxes) & ~shapely.touches(shape, boxes)
        names.update(name for name, flag in zip(contents, is_under, strict=True) if flag)
    return names
