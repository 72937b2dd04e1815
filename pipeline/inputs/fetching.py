"""An input's bytes, wherever they lie: on a disk, on a server, in a zip or gzipped."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from pipeline import files
from pipeline.inputs.entwine import node_as_npy
from pipeline.inputs.listing import Source
from pipeline.inputs.packed import is_packed, split_zip, unpacked_blocks, zip_members
from pipeline.inputs.suffixes import KINDS, suffix_of
from pipeline.scratch import scratch_folder


def short_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def status_of(location: str, kind: str) -> files.Status:
    """A status that any later change of the input will alter."""
    if kind == "zarr":
        members = _zarr_files(location)
        stamp = short_digest(members) if all(member.stamp for member in members.values()) else None
        return files.Status(sum(member.size for member in members.values()), stamp)
    if not (inside := split_zip(location)):
        return files.settled_status(location)
    archive, name = inside
    if status := zip_members(archive, files.settled_status(archive)).get(name):
        return status
    raise FileNotFoundError(name)


def stamp_of(source: Source) -> str | None:
    """Zarr arrays and Entwine's nodes are listed without a stamp, which takes work to find."""
    if source.status.stamp is None:
        with suppress(OSError):
            return status_of(source.location, source.kind).stamp
    return source.status.stamp


def digest_of(location: str) -> str:
    """The SHA-256 of a file's unpacked content."""
    return _digest(unpacked_blocks(location))


def read_start(location: str, size: int) -> bytes:
    """A file's first `size` bytes, unpacked, or all of a shorter one."""
    if not is_packed(location):
        return files.read_ranges(location, [(0, size)])[0]
    start = bytearray()
    for block in unpacked_blocks(location):
        start += block
        if len(start) >= size:
            break
    return bytes(start[:size])


@contextmanager
def fetched(location: str, kind: str) -> Iterator[tuple[str, str]]:
    """What to hand to the file's reader, and the digest of its content."""
    if kind == "zarr":
        names = _zarr_files(location)
        yield location, short_digest([(n, digest_of(files.join(location, n[1:]))) for n in names])
    elif _is_in_place(location, kind):
        yield location, digest_of(location)
    else:
        with scratch_folder(None) as folder:
            with open(f"{folder}/copy", "wb") as copy:
                digest = _digest(_content(location, kind), copy)
            yield copy.name, digest


@contextmanager
def readable(location: str, kind: str) -> Iterator[str]:
    """Like `fetched`, where no digest is needed."""
    if kind == "zarr" or _is_in_place(location, kind):
        yield location
    else:
        with fetched(location, kind) as (path, _):
            yield path


def _is_in_place(location: str, kind: str) -> bool:
    return not (kind == "ept" or files.is_remote(location) or is_packed(location))


def _content(location: str, kind: str) -> Iterable[bytes]:
    return [node_as_npy(location)] if kind == "ept" else unpacked_blocks(location)


def _digest(blocks: Iterable[bytes], copy: BinaryIO | None = None) -> str:
    hasher = hashlib.sha256()
    for block in blocks:
        hasher.update(block)
        if copy:
            copy.write(block)
    return hasher.hexdigest()


def _zarr_files(location: str) -> dict[str, files.Status]:
    """The status of every file of a Zarr array, by its path within. Tiles beside it are not its."""
    with files.filesystem(location) as (system, path):
        found = sorted(system.find(path, detail=True).items())
    if not found:
        raise FileNotFoundError(location)
    look = files.remote_status if files.is_remote(location) else lambda i: files.status(i["name"])
    return {
        name.removeprefix(path): look(info) for name, info in found if suffix_of(name) not in KINDS
    }
