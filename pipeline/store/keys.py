"""A stored tile is named after its file's content, wherever that file lies."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline import files
from pipeline.scratch import scratch_folder


def short_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def status_of(location: str, kind: str) -> files.Status:
    if kind != "zarr":
        return files.settled_status(location)
    members = _zarr_files(location)
    stamp = short_digest(members) if all(member.stamp for member in members.values()) else None
    return files.Status(sum(member.size for member in members.values()), stamp)


@contextmanager
def fetched(location: str, kind: str) -> Iterator[tuple[str, str]]:
    """What to hand to the file's reader, and the digest of its content."""
    if kind == "zarr":
        members = [(name, files.digest(location + name)) for name in _zarr_files(location)]
        yield location, short_digest(members)
    elif not files.is_remote(location):
        yield location, files.digest(location)
    else:
        with scratch_folder(None) as folder:
            with open(f"{folder}/copy", "wb") as copy:
                digest = files.digest(location, copy)
            yield copy.name, digest


@contextmanager
def readable(location: str, kind: str) -> Iterator[str]:
    """Like `fetched`, where no digest is needed."""
    if kind == "zarr" or not files.is_remote(location):
        yield location
    else:
        with fetched(location, kind) as (path, _):
            yield path


def _zarr_files(location: str) -> dict[str, files.Status]:
    """The status of every file of a Zarr array, by its path within."""
    with files.filesystem(location) as (system, path):
        found = sorted(system.find(path, detail=True).items())
    if not found:
        raise FileNotFoundError(location)
    look = files.remote_status if files.is_remote(location) else lambda i: files.status(i["name"])
    return {name.removeprefix(path): look(info) for name, info in found}
