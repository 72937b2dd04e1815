"""What an analysis finds, as written to `result.json`."""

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
    """A place and its arms. `x` and `y` are the refined centre, in the cloud's CRS."""

    id: str
    x: float
    y: float
    status: str
    kind: str
    radius: float
    spokes: list[Arm]
    note: str = ""


class Link(Struct, frozen=True, kw_only=True):
    """A street between two sites, by their identifiers and the indices of their arms."""

    source: str
    target: str
    source_arm: int
    target_arm: int
    length: float
    path: list[tuple[float, float]]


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
