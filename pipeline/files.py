"""Bytes at a location: an absolute path or an fsspec URL. Every failure is an `OSError`."""

import os
import posixpath
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote

lazy from fsspec.core import url_to_fs

from pipeline.errors import OutputError, cause_of
from pipeline.urls import is_web, redact, redact_within, split_url
lazy from pipeline.web import WebFileSystem

PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial$")
_BLOCK_BYTES = 1 << 20
_REMOTE_BLOCK_BYTES = 16 << 20
_VERSION_KEYS = ("ETag", "etag", "md5Hash", "generation")
_S3 = ("s3://", "s3a://")
_S3_LOGINS = {"": {}, "anonymous": {"anon": True}, "requester-pays": {"requester_pays": True}}
_S3_ADVICE = (
    "check the AWS_* settings, or write s3://anonymous@BUCKET for a public bucket and "
    "s3://requester-pays@BUCKET for one that charges its readers"
)


class Status(NamedTuple):
    """`stamp` differs whenever the content may have; it is None if the storage cannot tell."""

    size: int
    stamp: str | None


def is_remote(location: str) -> bool:
    return "://" in location


def locate(given: str | os.PathLike[str]) -> str:
    """The location of what a user named, valid from any working directory."""
    text = os.fspath(given).removeprefix("file://")
    if not is_remote(text):
        return os.path.abspath(os.path.expanduser(text))
    url = split_url(text.strip())
    return url.at(url.place.rstrip("/"))


def join(folder: str, name: str) -> str:
    """The location of `name`, which may lead upwards, under the folder's login and query."""
    url = split_url(folder)
    place = f"{url.place.rstrip('/')}/{quote(name) if is_web(folder) else name}"
    return url.at(posixpath.normpath(place) if name.startswith("..") else place)


@contextmanager
def filesystem(location: str) -> Iterator[tuple[Any, str]]:
    """The location's fsspec file system and its path there. No error quotes a secret."""
    try:
        yield _connect(location)
    except Exception as error:  # each driver has its own errors for credentials and networks
        cause = redact_within(cause_of(error), [location])
        is_denied = isinstance(error, PermissionError) or "CredentialsError" in type(error).__name__
        if is_denied and location.startswith(_S3):
            raise PermissionError(f"{cause}; {_S3_ADVICE}") from None
        if isinstance(error, OSError) and redact(location) == location:
            raise
        kinds = (FileNotFoundError, FileExistsError, PermissionError)
        raise next((kind for kind in kinds if isinstance(error, kind)), OSError)(cause) from None


def _connect(location: str) -> tuple[Any, str]:
    url = split_url(location)
    if is_web(location):
        return WebFileSystem(url.prefix, url.login, url.query), url.place
    if not location.startswith(_S3):
        return url_to_fs(location)
    if url.login not in _S3_LOGINS:
        raise OSError(
            "S3 takes its keys from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not from the URL"
        )
    # A cached listing would hide changes.
    return url_to_fs(url.public + url.query, use_listings_cache=False, **_S3_LOGINS[url.login])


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
    with filesystem(location) as (system, path), suppress(FileNotFoundError):
        return system.info(path)["type"] == "file"
    return False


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
    with filesystem(location) as (system, path):
        if (info := system.info(path)).get("is_unsettled"):
            time.sleep(1)
            info = system.info(path)
    return remote_status(info)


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
            found = [name.rstrip("/") for name in system.ls(path, detail=False)]
        # An object store may keep an empty object under the folder's own name.
        return [name.rpartition("/")[2] for name in found if name != path.rstrip("/")]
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


def blocks(location: str) -> Iterator[bytes]:
    """A file's content, a piece at a time."""
    if not is_remote(location):
        with open(location, "rb", buffering=0) as file:
            yield from iter(lambda: file.read(_BLOCK_BYTES), b"")
        return
    with filesystem(location) as (system, path):
        if is_web(location):
            yield from system.stream(path)
            return
        with system.open(path, "rb", block_size=_REMOTE_BLOCK_BYTES) as file:
            yield from iter(lambda: file.read(_BLOCK_BYTES), b"")


def open_seekable(location: str) -> IO[bytes] | None:
    """The file for reading here and there, or None if its server only sends it whole."""
    if not is_remote(location):
        return open(location, "rb")
    with filesystem(location) as (system, path):
        if not system.info(path).get("has_ranges", True):
            return None
        return system.open(path, "rb", block_size=4 * _BLOCK_BYTES)
