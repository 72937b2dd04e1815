"""What an analysis finds, as written to `result.json`."""

from typing import Literal

from msgspec import Struct

import mcda

FORMAT_VERSION = 1

# A site's status. Only OK says that the whole window was seen, whether or not it holds streets.
OK = "ok"
PARTIAL = "partial"
NO_DATA = "no_data"
SKIPPED_TILE = "skipped_tile"


class Skipped(Struct, frozen=True):
    """An input that could not be used."""

    file: str
    reason: str


class Arm(Struct, frozen=True):
    """A spoke of a site. `bearing` is in degrees clockwise from grid north; lengths are metres."""

    bearing: float
    radius: float
    width: float
    confidence: float


class Site(Struct, kw_only=True):
    """A place and its arms. `x` and `y` are the refined centre, in the result's CRS.

    `z` is in metres. `skew` is how many degrees its sharpest pair of arms falls short of 90°.
    """

    id: str
    x: float
    y: float
    z: float | None = None
    status: str
    kind: str
    radius: float
    spokes: list[Arm]
    skew: float | None = None
    note: str = ""


class Link(Struct, frozen=True, kw_only=True):
    """A street between two sites, by their identifiers and the indices of their arms.

    `gradient` is the rise from source to target over the length. `divided` marks one carriageway
    of a divided road. Results of version 0.1.0 have none of the fields with a default.
    """

    id: str = ""
    source: str
    target: str
    source_arm: int
    target_arm: int
    length: float
    width: float | None = None
    gradient: float | None = None
    bridge: bool = False
    divided: bool = False
    confidence: float | None = None
    path: list[tuple[float, float]]


class Change(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One event, at (`x`, `y`) in the result's CRS.

    `covered` and `uncovered` are changes in the survey's extent, and `listed` and `unlisted` edits
    of the sites file. `site` and `link` are identifiers, `sites` those of all that it touches, and
    `map_ids` those of the user's own streets.

    `path` is the street's line, or the outline of the ground covered or uncovered.
    """

    subject: Literal["junction", "arm", "site", "link"]
    change: Literal[
        "appeared", "vanished", "turned", "moved", "covered", "uncovered", "listed", "unlisted"
    ]
    site: str
    x: float
    y: float
    confidence: float | None = None
    bearing: float | None = None
    previous_bearing: float | None = None
    sites: tuple[str, ...] = ()
    link: str | None = None
    map_ids: tuple[str, ...] = ()
    length: float | None = None
    path: tuple[tuple[float, float], ...] = ()


class Result(Struct, kw_only=True):
    """What every `result.json` starts with. `n_points` counts the points before filters."""

    format_version: int = FORMAT_VERSION
    version: str = mcda.__version__
    crs: str | None
    unit_m: float | None
    n_points: int
    settings: dict[str, str] = {}
    skipped: list[Skipped] = []
    warnings: list[str] = []


class SitesResult(Result, kw_only=True):
    """The result of `sites`, `discover`, `demo` and `nightly`."""

    unit_m: float
    sites: list[Site]
    links: list[Link] = []
