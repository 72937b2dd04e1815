"""Bytes at a location: an absolute path or an fsspec URL. Every failure is an `OSError`."""

import hashlib
import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pipeline.errors import OutputError, cause_of
from pipeline.urls import redact, redact_within

PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial$")
_BLOCK_BYTES = 1 << 20
_REMOTE_BLOCK_BYTES = 16 << 20
_VERSION_KEYS = ("ETag", "etag", "md5Hash", "generation")


class Status(NamedTuple):
    """`stamp` differs whenever the content may have; it is None if the storage cannot tell."""

    size: int
    stamp: str | None


def is_remote(location: str) -> bool:
    return "://" in location


def locate(given: str | os.PathLike[str]) -> str:
    """The location of what a user named, valid from any working directory."""
    text = os.fspath(given).removeprefix("file://")
    return text.rstrip("/") if is_remote(text) else os.path.abspath(os.path.expanduser(text))


@contextmanager
def filesystem(location: str) -> Iterator[tuple[Any, str]]:
    """The location's fsspec file system and its path there."""
    from fsspec.core import url_to_fs

    # A cached listing would hide changes.
    options = {"use_listings_cache": False} if location.startswith(("s3:", "s3a:")) else {}
    try:
        yield url_to_fs(location, **options)
    except OSError:
        raise
    except Exception as error:  # each driver has its own errors for credentials and networks
        raise OSError(redact_within(cause_of(error), [location])) from None


@contextmanager
def writing(location: str) -> Iterator[None]:
    """Tell a failure to write, which ends the run, from a failure to read one file."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {redact(location)}: {cause_of(error)}; put that right and run again."
        ) from None


def exists(location: str) -> bool:
    """A broken link counts, since writing there would replace it."""
    if not is_remote(location):
        return os.path.lexists(location)
    with filesystem(location) as (system, path):
        return system.exists(path)


def is_file(location: str) -> bool:
    if not is_remote(location):
        return os.path.isfile(location)
    with filesystem(location) as (system, path):
        return system.isfile(path)


def status(location: str) -> Status:
    if not is_remote(location):
        return local_status(os.stat(location))
    with filesystem(location) as (system, path):
        return remote_status(system.info(path))


def local_status(stat: os.stat_result) -> Status:
    # Unlike the modification time, the change time cannot be set back.
    stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"
    return Status(stat.st_size, stamp)


def remote_status(info: dict[str, Any]) -> Status:
    size = info.get("size") or 0
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), None)
    return Status(size, version and f"{size}:{version}")


def settled_status(location: str) -> Status:
    """A status that any later write will change, although file times advance in ticks."""
    if not is_remote(location):
        changed = os.stat(location).st_ctime_ns
        tick = 0.02 if changed % 10**9 else 2.0
        time.sleep(min(max(changed / 1e9 + tick - time.time(), 0), tick))
    return status(location)


def read(location: str) -> bytes:
    if not is_remote(location):
        return Path(location).read_bytes()
    with filesystem(location) as (system, path):
        return system.cat_file(path)


def read_ranges(location: str, ranges: Sequence[Sequence[int]]) -> list[bytes]:
    """The bytes of each (start, length), or fewer where the file ends."""
    if not is_remote(location):
        descriptor = os.open(location, os.O_RDONLY)
        try:
            return [os.pread(descriptor, length, start) for start, length in ranges]
        finally:
            os.close(descriptor)
    # One request: an object store sends a megabyte in the time that it takes to answer.
    first, last = min(start for start, _ in ranges), max(map(sum, ranges))
    with filesystem(location) as (system, path):
        try:
            span = system.cat_file(path, start=first, end=last)
        except OSError:
            if system.size(path) > first:
                raise
            span = b""
    return [span[start - first : start - first + length] for start, length in ranges]


def write(location: str, *pieces: bytes, durable: bool = False) -> None:
    """Replace the file all at once. A `durable` file also survives a power cut."""
    if is_remote(location):
        with filesystem(location) as (system, path):
            system.pipe_file(path, b"".join(pieces))
        return
    partial = f"{location}.{uuid.uuid4().hex}.partial"
    try:
        with open(partial, "wb") as file:
            file.writelines(pieces)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, location)
    except BaseException:
        with suppress(OSError):
            os.unlink(partial)
        raise


def move(source: str, target: str) -> None:
    """Replace `target` all at once, by a file of the same file system."""
    if not is_remote(source):
        os.replace(source, target)
        return
    with filesystem(source) as (system, old), filesystem(target) as (_, new):
        system.cp_file(old, new)
        system.rm_file(old)


def make_folder(location: str) -> None:
    if not is_remote(location):
        os.makedirs(location, exist_ok=True)
        return
    with filesystem(location) as (system, path):
        # An object store needs no folders, and asking for one would make a mistyped bucket.
        if not system.async_impl:
            system.makedirs(path, exist_ok=True)


def names_in(folder: str) -> list[str]:
    """The names of a folder's files and folders; none if it does not exist."""
    try:
        if not is_remote(folder):
            return os.listdir(folder)
        with filesystem(folder) as (system, path):
            return [name.rstrip("/").rpartition("/")[2] for name in system.ls(path, detail=False)]
    except FileNotFoundError:
        return []


def delete(location: str) -> None:
    with suppress(FileNotFoundError):
        if not is_remote(location):
            os.unlink(location)
            return
        with filesystem(location) as (system, path):
            system.rm_file(path)


def delete_empty_folder(location: str) -> None:
    """A folder that holds anything stays."""
    if not is_remote(location):
        with suppress(OSError):
            os.rmdir(location)


def digest(location: str, copy: BinaryIO | None = None) -> str:
    """The SHA-256 of a file's content, which is also written to `copy`."""
    hasher = hashlib.sha256()
    for block in _blocks(location):
        hasher.update(block)
        if copy:
            copy.write(block)
    return hasher.hexdigest()


def _blocks(location: str) -> Iterator[bytes]:
    if not is_remote(location):
        with open(location, "rb", buffering=0) as file:
            while block := file.read(_BLOCK_BYTES):
                yield block
        return
    with filesystem(location) as (system, path):
        # A web server need not know ranges; a block size of 0 asks it for one stream.
        size = 0 if location.startswith("http") else _REMOTE_BLOCK_BYTES
        with system.open(path, "rb", block_size=size) as file:
            while block := file.read(_BLOCK_BYTES):
                yield block
