"""What the results say of a comparison with an earlier survey or with a user's map.

An unchanged night needs only this module, so it imports nothing slow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from pipeline.outputs import CHANGES_FILE, SITE_FILES
from pipeline.outputs.geopackage_edits import empty_layers
from pipeline.results import Change, Skipped
lazy from pipeline.streets.street_map import StreetMap

# A dataclass looks its annotations up, which would import numba. An alias is left alone.
type EarlierMap = StreetMap | None
CHANGE_LAYER, CHANGE_PATH_LAYER = "changes", "change_paths"
ON_THE_GROUND = ("appeared", "vanished", "turned", "moved")

_START, _END = b'<script id="changes-data" type="application/json">', b"</script>"
_AGAINST_A_MAP = {
    "appeared": "is missing from the map",
    "vanished": "is not shown by the lidar",
    "moved": "is drawn in the wrong place",
}
_NOT_ON_THE_GROUND = {
    "covered": "ground newly covered",
    "uncovered": "ground no longer covered",
    "listed": "site added to the sites file",
    "unlisted": "site removed from the sites file",
}


class NotCompared(NamedTuple):
    """A site, tile or area that could not be compared, with its place if it has one."""

    what: str
    why: str
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True, kw_only=True)
class ChangeReport:
    """`against` names what the survey was compared with; it is None if there was nothing yet.

    That is a user's map if `is_map`. Of `earlier_map`, only the pictures about the changes are
    used. `earlier_lines` are the earlier links, or the map's streets, in the result's CRS.
    `json` is the content of `changes.json`.
    """

    against: str | None
    is_map: bool = False
    changes: Sequence[Change] = ()
    earlier_map: EarlierMap = None
    earlier_lines: Sequence[Sequence[tuple[float, float]]] = ()
    tiles_added: Sequence[str] = ()
    tiles_changed: Sequence[str] = ()
    tiles_removed: Sequence[str] = ()
    tiles_suspect: Sequence[Skipped] = ()
    not_compared: Sequence[NotCompared] = ()
    notes: Sequence[str] = ()
    json: bytes | None = None

    def ranked(self) -> list[Change]:
        """Those on the ground first, and the surest of them first."""
        return sorted(
            self.changes, key=lambda c: (c.change not in ON_THE_GROUND, -(c.confidence or 0.0))
        )

    def for_page(self) -> dict[str, Any]:
        """What the report shows beside the changes themselves."""
        return {
            "against": self.against,
            "isMap": self.is_map,
            "tiles": {
                "suspect": [(tile.file, tile.reason) for tile in self.tiles_suspect],
                "removed": [(name, "") for name in self.tiles_removed],
                "added": [(name, "") for name in self.tiles_added],
                "changed": [(name, "") for name in self.tiles_changed],
            },
            "notCompared": self.not_compared,
            "notes": self.notes,
            "changes": [],
            "lines": [],
        }

    def files(self) -> dict[str, bytes]:
        return {} if self.json is None else {CHANGES_FILE: self.json}


def describe_change(change: Change, is_map: bool = False) -> str:
    """As in "street vanished" and "arm turned from 90° to 104°"."""
    if change.change in _NOT_ON_THE_GROUND:
        return _NOT_ON_THE_GROUND[change.change]
    subject: str = "street" if change.subject == "link" else change.subject
    bearings = [
        f"{round(bearing) % 360}°"
        for bearing in (change.previous_bearing, change.bearing)
        if bearing is not None
    ]
    if change.change == "turned" and len(bearings) == 2:
        return f"{subject} turned from {bearings[0]} to {bearings[1]}"
    if change.subject == "arm" and bearings:
        subject = f"arm at {bearings[-1]}"
    return f"{subject} {(_AGAINST_A_MAP if is_map else {}).get(change.change, change.change)}"


def republish(files: Mapping[str, bytes], change_report: ChangeReport) -> dict[str, bytes]:
    """A run's files as those of a later run in which nothing changed, without drawing again."""
    if change_report.changes:
        raise ValueError("Changes must be drawn, so render the result again.")
    redone = {
        "spokes.gpkg": empty_layers(files["spokes.gpkg"], (CHANGE_LAYER, CHANGE_PATH_LAYER)),
        "report.html": with_changes(files["report.html"], change_report.for_page()),
    }
    return change_report.files() | {name: files[name] for name in SITE_FILES} | redone


def with_changes(report: bytes, data: object) -> bytes:
    """The report, with `data` as all that it says of a comparison. None says nothing."""
    start = report.index(_START) + len(_START)
    page = memoryview(report)
    return b"".join((page[:start], script_json(data), page[report.index(_END, start) :]))


def script_json(value: object) -> bytes:
    """JSON without "<", so that no text in it can close the script element that holds it."""
    return msgspec.json.encode(value).replace(b"<", b"\\u003c")
