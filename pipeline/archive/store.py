"""The store: a Zarr group of tiles, and a manifest that says which of them count."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from pipeline.archive import files
from pipeline.archive.errors import cause_of, writing
from pipeline.archive.keys import KEY_DIGITS
from pipeline.archive.lock import LOCK_FILE, lock_store
from pipeline.archive.manifest import FORMAT_VERSION, Manifest, Sealed
from pipeline.credentials import redact
from pipeline.errors import InputError, OutputError

MARKER_FILE, MANIFEST_FILE, TILES = "zarr.json", "manifest.json", "tiles"
# Present from a run's first write until its sweep, so that a killed run's leavings are looked for.
UNSWEPT_FILE = "unswept"
_TILE_FOLDER = re.compile(f"[0-9a-f]{{{KEY_DIGITS}}}")
_TILE_FILE = re.compile(r"zarr\.json|thumbnail|c\.0\.\d+")


class _Group(msgspec.Struct):
    zarr_format: int
    node_type: str
    attributes: dict[str, object] = {}


class DamagedManifest(InputError):
    """The manifest must be made again from the input files."""


def tile_folder(store: str, key: str) -> str:
    return f"{store}/{TILES}/{key}"


def read_manifest(store: str) -> Manifest | None:
    """The manifest, or None if there is no store yet or its first ingest has not finished."""
    try:
        if not _is_ours(store):
            return None
        return msgspec.json.decode(files.read(f"{store}/{MANIFEST_FILE}"), type=Sealed).open(
            Manifest
        )
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeError):
        raise DamagedManifest(
            f"The manifest of the store {redact(store)} is damaged; ingest its files again."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read the store {redact(store)}: {cause_of(error)}.") from None


class Store:
    """A store that this run may change."""

    def __init__(self, location: str, confirm_lock: Callable[[], None]) -> None:
        self.location, self._confirm_lock = location, confirm_lock
        self._was_interrupted = UNSWEPT_FILE in files.names_in(location)

    def begin(self) -> None:
        """Call before writing tiles."""
        with writing(self.location):
            files.write(f"{self.location}/{UNSWEPT_FILE}", b"")

    def commit(self, manifest: Manifest, before: Manifest | None) -> None:
        """Write the manifest, and only then delete the tiles that it no longer names."""
        with writing(self.location):
            if manifest != before:
                self._confirm_lock()
                self.begin()
                sealed = msgspec.json.encode(Sealed.of(manifest))
                files.write(f"{self.location}/{MANIFEST_FILE}", sealed, durable=True)
            if UNSWEPT_FILE in files.names_in(self.location):
                self._sweep({entry.content.key for entry in manifest.entries if entry.content})
                files.delete(f"{self.location}/{UNSWEPT_FILE}")

    def _sweep(self, keys: set[str]) -> None:
        _delete_partial(self.location)
        _delete_partial(f"{self.location}/{TILES}")
        for key in filter(_TILE_FOLDER.fullmatch, files.names_in(f"{self.location}/{TILES}")):
            folder = tile_folder(self.location, key)
            if key not in keys:
                # The index goes first, so that half a tile is never taken for a whole one.
                for name in sorted(files.names_in(folder), reverse=True):
                    if _TILE_FILE.fullmatch(files.PARTIAL.sub("", name)):
                        files.delete(f"{folder}/{name}")
                with suppress(OSError):
                    os.rmdir(folder)
            elif self._was_interrupted:
                _delete_partial(folder)


@contextmanager
def open_store(location: str) -> Iterator[Store]:
    """Lock the store, making it if the place is free."""
    with writing(location):
        _is_ours(location)
        files.make_folder(location)
    with lock_store(location) as confirm:
        with writing(location):
            if not _is_ours(location):
                marker = _Group(3, "group", {"mcda_store": FORMAT_VERSION})
                files.write(f"{location}/{MARKER_FILE}", msgspec.json.encode(marker), durable=True)
            if MANIFEST_FILE not in files.names_in(location):
                files.make_folder(f"{location}/{TILES}")
                group = msgspec.json.encode(_Group(3, "group"))
                files.write(f"{location}/{TILES}/{MARKER_FILE}", group)
            store = Store(location, confirm)
        yield store


def _is_ours(store: str) -> bool:
    """Whether a store is there. Raises if anything else is."""
    try:
        names = {name for name in files.names_in(store) if not files.PARTIAL.search(name)}
    except NotADirectoryError:
        raise OutputError(f"The store {store} is a file; name a new or empty folder.") from None
    if not names - {LOCK_FILE, "lost+found"}:
        return False
    version = None
    if MARKER_FILE in names:
        with suppress(msgspec.DecodeError, UnicodeError):
            marker = msgspec.json.decode(files.read(f"{store}/{MARKER_FILE}"), type=_Group)
            version = marker.attributes.get("mcda_store")
    if version is None:
        raise OutputError(
            f"{redact(store)} is not empty and is not a store made by mcda, so it is left alone; "
            "name a new or empty folder."
        )
    if version != FORMAT_VERSION:
        raise InputError(
            f"The store {redact(store)} has format version {version}, and this mcda reads "
            f"version {FORMAT_VERSION}; ingest its files into a new store."
        )
    return True


def _delete_partial(folder: str) -> None:
    if not files.is_remote(folder):
        for name in filter(files.PARTIAL.search, files.names_in(folder)):
            files.delete(f"{folder}/{name}")
