"""What a store holds, as written to its `manifest.json`."""

import datetime
import hashlib
from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct

from pipeline.inputs.boxes import Box, Extent
from pipeline.inputs.fetching import short_digest
from pipeline.inputs.readers.reading import DateSource, Reference

FORMAT_VERSION = 2
KEY_DIGITS = 32

T = TypeVar("T")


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
    format_version: int = 1
    date: datetime.date | None = None
    date_source: DateSource | None = None
    has_intensity: bool = True
    has_color: bool = False

    @property
    def identity(self) -> str:
        """The same for the same file, in whichever format version it was stored."""
        return self.key if self.format_version == FORMAT_VERSION else upgraded_key(self.key)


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


def names_for(kind: str, columns: Sequence[str] | None) -> tuple[str, ...] | None:
    """`--columns`, as far as it concerns this kind of file."""
    return None if kind == "las" or columns is None else tuple(columns)


def content_key(digest: str, kind: str, columns: Sequence[str] | None) -> str:
    """A stored tile is named after its file's content, wherever that file lies."""
    return upgraded_key(short_digest(digest, kind, names_for(kind, columns)))


def upgraded_key(key: str) -> str:
    """The key of a file that format 1 stored as `key`. It differs, so both can lie in the store."""
    return short_digest(key, FORMAT_VERSION)
