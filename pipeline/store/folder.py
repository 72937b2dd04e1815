"""The store: a Zarr group of tiles, and a manifest that says which of them count."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from pipeline import files
from pipeline.errors import InputError, OutputError, cause_of
from pipeline.files import writing
from pipeline.inputs.stores import MANIFEST_FILE, MARKER_FILE, STORE_KEY, store_version
from pipeline.store.lock import LOCK_FILE, lock_store
from pipeline.store.manifest import FORMAT_VERSION, KEY_DIGITS, Manifest, Sealed
from pipeline.urls import redact

TILES = "tiles"
# Present from a run's first write until its sweep, so that a killed run's leavings are looked for.
UNSWEPT_FILE = "unswept"
_TILE_FOLDER = re.compile(f"[0-9a-f]{{{KEY_DIGITS}}}")
# Tiles of format 1 have thumbnails, which nothing reads.
_TILE_FILE = re.compile(r"zarr\.json|thumbnail\.\d|c\.0\.\d+")


class _ZarrGroup(msgspec.Struct):
    zarr_format: int
    node_type: str
    attributes: dict[str, object] = {}


class DamagedManifest(InputError):
    """The manifest must be made again from the input files."""


def tile_folder(store: str, key: str) -> str:
    return f"{store}/{TILES}/{key}"


def make_tile_folder(store: str, key: str) -> None:
    """Never makes the store's own folder, which an interrupted run may just have removed."""
    folder = tile_folder(store, key)
    with writing(folder):
        if files.is_remote(store):
            files.make_folder(folder)
            return
        for path in (f"{store}/{TILES}", folder):
            with suppress(FileExistsError):
                os.mkdir(path)


def read_manifest(store: str) -> Manifest | None:
    """The manifest, or None if there is no store yet or its first ingest has not finished."""
    try:
        return _open_manifest(store) if _is_ours(store) else None
    except FileNotFoundError:
        return None
    except msgspec.DecodeError, UnicodeError:
        raise DamagedManifest(
            f"The manifest of the store {redact(store)} is damaged; ingest its files again."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read the store {redact(store)}: {cause_of(error)}.") from None


class Store:
    """A store that this run may change."""

    def __init__(self, location: str, confirm_lock: Callable[[], None], is_new: bool) -> None:
        self.location, self._confirm_lock, self._is_new = location, confirm_lock, is_new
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

    @contextmanager
    def removed_if_refused(self) -> Iterator[None]:
        """Leave no store behind if the inputs of its very first ingest prove useless."""
        try:
            yield
        except InputError:
            if self._is_new:
                with suppress(OSError):
                    self._remove()
            raise

    def _remove(self) -> None:
        self._sweep(set())
        for name in (MANIFEST_FILE, UNSWEPT_FILE, f"{TILES}/{MARKER_FILE}"):
            files.delete(f"{self.location}/{name}")
        files.delete_empty_folder(f"{self.location}/{TILES}")
        files.delete(f"{self.location}/{MARKER_FILE}")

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
                files.delete_empty_folder(folder)
            elif self._was_interrupted:
                _delete_partial(folder)


@contextmanager
def open_store(location: str) -> Iterator[Store]:
    """Lock the store, making it if the place is free."""
    with writing(location):
        _is_ours(location)
        had_folder = files.is_remote(location) or os.path.isdir(location)
        files.make_folder(location)
    with lock_store(location) as confirm:
        with writing(location):
            is_new = not _is_ours(location)
            _write_group(location, {STORE_KEY: FORMAT_VERSION})
            _write_group(f"{location}/{TILES}", {})
            store = Store(location, confirm, is_new)
        try:
            yield store
        finally:
            with suppress(OSError):
                if not had_folder and files.names_in(location) == [LOCK_FILE]:
                    files.delete(f"{location}/{LOCK_FILE}")
                    files.delete_empty_folder(location)


def _write_group(folder: str, attributes: dict[str, object]) -> None:
    data = msgspec.json.encode(_ZarrGroup(3, "group", attributes))
    with suppress(FileNotFoundError):
        if files.read(f"{folder}/{MARKER_FILE}") == data:
            return
    files.make_folder(folder)
    files.write(f"{folder}/{MARKER_FILE}", data, durable=True)


def _open_manifest(store: str) -> Manifest:
    return msgspec.json.decode(files.read(f"{store}/{MANIFEST_FILE}"), type=Sealed).open(Manifest)


def _is_ours(store: str) -> bool:
    """Whether a store is there. Raises if anything else is."""
    try:
        names = {name for name in files.names_in(store) if not files.PARTIAL.search(name)}
    except NotADirectoryError:
        raise OutputError(f"The store {store} is a file; name a new or empty folder.") from None
    if not names - {LOCK_FILE, "lost+found"}:
        return False
    if (version := store_version(store)) is None:
        raise OutputError(
            f"{redact(store)} is not empty and is not a store made by mcda, so it is left alone; "
            "name a new or empty folder."
        )
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"The store {redact(store)} has format version {version}, and this mcda reads "
            f"versions up to {FORMAT_VERSION}; ingest its files into a new store."
        )
    return True


def _delete_partial(folder: str) -> None:
    if not files.is_remote(folder):
        for name in filter(files.PARTIAL.search, files.names_in(folder)):
            files.delete(f"{folder}/{name}")
