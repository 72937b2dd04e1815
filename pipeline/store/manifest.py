"""What a store holds, as written to its `manifest.json`."""

import datetime
import hashlib
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pipeline.inputs.boxes import Box, Extent
from pipeline.inputs.crs import Reference, reference_of
from pipeline.inputs.fetching import short_digest
from pipeline.inputs.headings import partition_values
from pipeline.inputs.listing import Source
from pipeline.inputs.readers.reading import DateSource

FORMAT_VERSION = 2
KEY_DIGITS = 32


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
    tiles. `crs` and `columns` are the options that it was last ingested with, and `prj` is what
    a file beside it states. `suspect` is the key of new content that a night did not yet accept.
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
    prj: Reference | None = None
    suspect: str | None = None
    is_nightly: bool = False


class Grids(Struct, frozen=True):
    """The CRS of a store's input, and the one in which its points are read."""

    input: str | None = None
    working: str | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    """`version` is the product's at the last ingest, and `missing` its unreachable inputs.

    `frame` is where the last run placed its tiles, and `frame_key` the digest of what decided that.
    """

    format_version: int = FORMAT_VERSION
    version: str = ""
    entries: tuple[Entry, ...] = ()
    missing: dict[str, str] = {}
    grids: Grids = Grids()
    frame_key: str = ""
    frame: msgspec.Raw = msgspec.Raw(b"null")


class Sealed(Struct):
    """JSON beside its digest, so that no damage passes for data."""

    sha256: str
    body: msgspec.Raw

    @classmethod
    def of(cls, value: object) -> Sealed:
        body = msgspec.json.encode(value)
        return cls(hashlib.sha256(body).hexdigest(), msgspec.Raw(body))

    def open[T](self, kind: type[T]) -> T:
        if hashlib.sha256(self.body).hexdigest() != self.sha256:
            raise msgspec.DecodeError("its digest does not match")
        return msgspec.json.decode(self.body, type=kind)


def as_listed(entry: Entry, source: Source) -> Entry:
    """The entry with what depends on the way its file was found this time."""
    is_ignored = entry.is_not_points and source.is_incidental
    prj = reference_of(source.prj) if source.prj else None
    return replace(entry, origin=source.origin, is_ignored=is_ignored, prj=prj)


def names_for(kind: str, columns: Sequence[str] | None) -> tuple[str, ...] | None:
    """`--columns`, as far as it concerns this kind of file."""
    return None if kind == "las" or columns is None else tuple(columns)


def content_key(digest: str, kind: str, columns: Sequence[str] | None, location: str) -> str:
    """A stored tile is named after its file's content, and any that its folders' names add."""
    added = partition_values(location, kind).items()
    return upgraded_key(short_digest(digest, kind, names_for(kind, columns), *added))


def upgraded_key(key: str) -> str:
    """The key of a file that format 1 stored as `key`. It differs, so both can lie in the store."""
    return short_digest(key, FORMAT_VERSION)
