"""`discover --against`: what the survey is compared with, and the comparison."""

import os
import posixpath
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import shapely
from msgspec.structs import replace

from pipeline import files
from pipeline.cluster import Cluster
from pipeline.errors import InputError, cause_of
from pipeline.inputs.street_lines import StreetLines, read_street_file, read_street_frame
from pipeline.nightly.baseline import Baselines
from pipeline.nightly.runs import baseline_of
from pipeline.outputs import MAP_FILE
from pipeline.outputs.change_list import with_change_list
from pipeline.outputs.changes import ChangeReport, NotCompared
from pipeline.outputs.street_result import StreetResult
from pipeline.results import FORMAT_VERSION, SitesResult
from pipeline.store.archive import Archive
from pipeline.streets.changes.lines import compare_lines
from pipeline.streets.changes.map_file import decode_map
from pipeline.streets.changes.surveys import (
    HIDDEN_STREET,
    Terms,
    area_in_metres,
    compare_surveys,
    differing_blocks,
)
from pipeline.streets.findings import Findings
from pipeline.streets.street_map import StreetMap
from pipeline.urls import redact, split_url

_RESULT_FILE, _LAYER_FILES = "result.json", ("spokes.gpkg", "spokes.geojson")
# A shift of fewer metres is within the links' own error.
_LEAST_SHIFT = 0.5


@dataclass(frozen=True)
class Counterpart:
    """A user's streets, or an earlier result's links with its `record` and `street_map`."""

    streets: StreetLines
    record: SitesResult | None = None
    street_map: StreetMap | None = None

    def place(self, archive: Archive) -> np.ndarray:
        """The lines in the archive's CRS. Refuses a map that lies elsewhere."""
        streets = self.streets
        if streets.crs and not archive.crs_name:
            raise InputError(
                f"{streets.name} has a CRS and the points have none, so its streets cannot be "
                "placed; give theirs with --crs."
            )
        lines = shapely.transform(
            streets.lines, lambda xy: archive.bring(xy[:, 0], xy[:, 1], streets.crs).T
        )
        places, owners = shapely.get_coordinates(lines, return_index=True)
        lines[owners[~np.isfinite(places).all(axis=1)]] = None
        if len(lines) and not shapely.intersects(lines, shapely.box(*archive.bounds)).any():
            remedy = "check its CRS" if streets.crs else "it states no CRS, so give it one"
            raise InputError(f"No street of {streets.name} lies on the survey; {remedy}.")
        return lines


def read_counterpart(given: Any) -> Counterpart:
    """From a layer of lines, a result's folder or file, a GeoDataFrame or a `StreetResult`."""
    if isinstance(given, StreetResult):
        return _of_result("the earlier result", given.record, given.findings.street_map)
    if hasattr(given, "geometry"):
        return Counterpart(read_street_frame(given))
    if not os.fspath(given).strip():
        raise InputError("--against is empty; name a layer of streets or an earlier result.")
    location = files.locate(given)
    try:
        found = _read_result(location)
    except OSError as error:
        raise InputError(f"Cannot read {redact(location)}: {cause_of(error)}.") from None
    return found or Counterpart(read_street_file(location))


def compare_with(
    other: Counterpart, result: StreetResult, archive: Archive, cluster: Cluster
) -> ChangeReport:
    obstacle = other.record and _obstacle(other, result.record)
    if other.record and other.street_map and not obstacle:
        report = _by_evidence(
            other.streets.name, other.record, other.street_map, result, archive, cluster
        )
    else:
        notes = [
            f"The earlier result {obstacle}, so only its lines were compared, and a difference "
            "need not be a change on the ground. Run discover on the earlier survey again."
        ]
        report = _by_lines(other, result, archive, notes if obstacle else [])
    return with_change_list(report)


def _read_result(location: str) -> Counterpart | None:
    """None if this is no result."""
    url = split_url(location)
    parent, name = posixpath.split(url.place)
    is_file = files.is_file(location)
    folder = url.at(parent) if is_file else location
    if is_file and name.lower().endswith(".json"):
        content = files.read(location)
    elif (not is_file or name in _LAYER_FILES) and files.is_file(files.join(folder, _RESULT_FILE)):
        content = files.read(files.join(folder, _RESULT_FILE))
    else:
        return None
    try:
        record = msgspec.json.decode(content, type=SitesResult)
    except msgspec.DecodeError, UnicodeError:
        if is_file and name != _RESULT_FILE:
            return None
        record = None
    if record is None or record.format_version != FORMAT_VERSION:
        raise InputError(
            f"{redact(location)} is damaged, or no result of mcda discover; name one that is."
        )
    return _of_result(redact(location), record, _map_in(folder, content))


def _map_in(folder: str, result_json: bytes) -> StreetMap | None:
    """The street map that `discover` wrote in a folder, or that the nights keep for it."""
    with suppress(FileNotFoundError):
        return decode_map(files.read(files.join(folder, MAP_FILE)), result_json)
    if kept := baseline_of(folder, result_json):
        baselines = Baselines(kept[0])
        if (baseline := baselines.read(kept[1])) and not baseline.requests:
            blocks = baselines.read_blocks(digest for _, digest in baseline.blocks)
            return StreetMap(blocks) if len(blocks) == len(baseline.blocks) else None
    return None


def _of_result(name: str, record: SitesResult, street_map: StreetMap | None) -> Counterpart:
    if not record.links and (record.sites or street_map is None):
        raise InputError(f"There are no streets in {name}; name a result of mcda discover.")
    lines = np.array([shapely.LineString(link.path) for link in record.links], object)
    ids = [link.id or f"{link.source}-{link.target}" for link in record.links]
    return Counterpart(StreetLines(name, lines, ids, record.crs), record, street_map)


def _obstacle(other: Counterpart, now: SitesResult) -> str | None:
    """Why the two street maps cannot be compared."""
    assert other.record
    if other.record.version != now.version:
        return f"is of version {other.record.version}"
    if other.street_map is None:
        return f"has no intact {MAP_FILE}"
    if (other.record.crs, other.record.unit_m) != (now.crs, now.unit_m):
        return "is in another CRS"
    if other.record.settings | {"note": ""} != now.settings | {"note": ""}:
        return "has other settings"
    return None


def _by_evidence(
    name: str,
    record: SitesResult,
    street_map: StreetMap,
    result: StreetResult,
    archive: Archive,
    cluster: Cluster,
) -> ChangeReport:
    before = Findings(
        sites=record.sites, links=record.links, profiles=[], street_map=street_map, warnings=[]
    )
    blocks = differing_blocks(street_map, result.findings.street_map)
    terms = Terms(unit_m=archive.unit_m, blocks=blocks, area=area_in_metres(archive))
    found = compare_surveys(before, result.findings, terms, cluster)
    return ChangeReport(
        against=name,
        changes=[
            replace(c, map_ids=(c.link,)) if c.change == "vanished" and c.link else c
            for c in found.changes
        ],
        earlier_map=street_map,
        earlier_lines=[link.path for link in record.links],
        not_compared=[
            *(NotCompared(item.file, item.reason) for item in archive.skipped),
            *(NotCompared(*HIDDEN_STREET, x, y) for x, y in found.hidden),
        ],
    )


def _by_lines(
    other: Counterpart, result: StreetResult, archive: Archive, notes: list[str]
) -> ChangeReport:
    placed = other.place(archive)
    # A nation's streets may be given for one town.
    near = np.flatnonzero(shapely.dwithin(placed, shapely.box(*archive.bounds), 1000))
    found = compare_lines(
        shapely.transform(placed[near], lambda xy: xy * archive.unit_m),
        [other.streets.ids[i] for i in near],
        result.findings,
        archive.unit_m,
        area_in_metres(archive),
    )
    if np.hypot(*found.shift) >= _LEAST_SHIFT:
        east, north = found.shift
        notes.append(
            f"As a whole, the map lies {abs(east):.1f} m {'west' if east > 0 else 'east'} and "
            f"{abs(north):.1f} m {'south' if north > 0 else 'north'} of the lidar. "
            "That was allowed for."
        )
    unseen = [NotCompared(item.file, item.reason) for item in archive.skipped]
    unseen += (
        NotCompared(f"street {name}", "trees or water hide it from the lidar", x, y)
        for name, x, y in found.unseen
    )
    if found.beyond >= 1:
        unseen.append(NotCompared(f"{found.beyond:,.0f} m of streets", "they lie beyond the map"))
    return ChangeReport(
        against=other.streets.name,
        is_map=True,
        changes=found.changes,
        earlier_lines=[list(line.coords) for line in placed[near]],
        not_compared=unseen,
        notes=notes,
    )
