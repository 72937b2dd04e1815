"""What a store holds, as written to its `manifest.json`."""

import hashlib
from typing import TypeVar

import msgspec
from msgspec import Struct

FORMAT_VERSION = 1
KEY_DIGITS = 32
DEGREES = "its coordinates are in degrees"

Box = tuple[float, float, float, float]
"""xmin, ymin, xmax, ymax."""
Extent = tuple[float, float, float, float, float, float]
"""The three minima, then the three maxima."""
T = TypeVar("T")


class Reference(Struct, frozen=True, omit_defaults=True):
    """What a file says of its coordinates. `crs` is the horizontal CRS, as a code or as WKT.

    Units are in metres, and None when unknown. `unfit` says why the coordinates are not a plan.
    """

    crs: str | None = None
    title: str | None = None
    unit_m: float | None = None
    z_unit_m: float | None = None
    unfit: str | None = None


class Content(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A file's points, in its own coordinates. `key` names their folder in the store.

    `core` is the box that holds all but stray points; it and `extent` are None without points.
    """

    key: str
    count: int
    reference: Reference
    extent: Extent | None = None
    core: Box | None = None
    classes: dict[int, int] = {}
    withheld: int = 0
    problems: tuple[str, ...] = ()


class Entry(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """An input file. With both `content` and `failure`, the content is that of an earlier run.

    `stamp` is the file's when it was last read to a verdict, and `claimed` the box in the header
    of a file that failed. A file that `is_not_points` at all `is_ignored` while it lies among lidar
    tiles. `crs` and `columns` are the options that it was last ingested with.
    """

    name: str
    origin: str
    kind: str
    size: int = 0
    stamp: str | None = None
    content: Content | None = None
    failure: str | None = None
    claimed: Box | None = None
    is_not_points: bool = False
    is_ignored: bool = False
    crs: str | None = None
    columns: tuple[str, ...] | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    """`version` is the product's at the last ingest, and `missing` its unreachable inputs."""

    format_version: int = FORMAT_VERSION
    version: str = ""
    entries: tuple[Entry, ...] = ()
    missing: dict[str, str] = {}


class Sealed(Struct):
    """JSON beside its digest, so that no damage passes for data."""

    sha256: str
    body: msgspec.Raw

    @classmethod
    def of(cls, value: object) -> "Sealed":
        body = msgspec.json.encode(value)
        return cls(hashlib.sha256(body).hexdigest(), msgspec.Raw(body))

    def open(self, kind: type[T]) -> T:
        if hashlib.sha256(self.body).hexdigest() != self.sha256:
            raise msgspec.DecodeError("its digest does not match")
        return msgspec.json.decode(self.body, type=kind)


def plan_of(extent: Extent) -> Box:
    return extent[0], extent[1], extent[3], extent[4]


def enclose(boxes: list[Box]) -> Box:
    west, south, east, north = zip(*boxes, strict=True)
    return min(west), min(south), max(east), max(north)


def overlap(a: Box, b: Box, margin: float = 0.0) -> bool:
    return max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]) <= margin
