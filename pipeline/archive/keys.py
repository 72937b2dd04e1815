"""A stored tile is named after its file's content, wherever that file lies."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.archive import files
from pipeline.archive.sources import zarr_files, zarr_status

KEY_DIGITS = 32


def short_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:KEY_DIGITS]


def content_key(digest: str, kind: str, columns: Sequence[str] | None) -> str:
    return short_digest(digest, kind, None if kind == "las" or columns is None else tuple(columns))


def status_of(location: str, kind: str) -> files.Status:
    return zarr_status(location) if kind == "zarr" else files.settled_status(location)


@contextmanager
def fetched(location: str, kind: str) -> Iterator[tuple[str, str]]:
    """What to hand to the file's reader, and the digest of its content."""
    if kind == "zarr":
        members = [(name, files.digest(location + name)) for name in zarr_files(location)]
        yield location, short_digest(members)
    else:
        with files.local_copy(location) as copy:
            yield copy


@contextmanager
def readable(location: str, kind: str) -> Iterator[str]:
    """Like `fetched`, where no digest is needed."""
    if kind == "zarr" or not files.is_remote(location):
        yield location
    else:
        with files.local_copy(location) as (path, _):
            yield path
