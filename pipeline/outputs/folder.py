"""A folder of result files, local or remote, that is replaced whole or not at all.

New files are first written in full under `.mcda/`. Replacing the record there, which lists their
digests, commits them; then they are renamed into place. A run that dies before the commit changes
nothing, and the next run completes the renames of one that dies after it. A file whose digest the
record does not list is someone else's, and is never touched.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import fsspec
import msgspec
from filelock import FileLock

from pipeline.errors import OutputError

_PRIVATE = ".mcda"
_RECORD = f"{_PRIVATE}/files.json"
_STAGED = f"{_PRIVATE}/new."
_RECORD_VERSION = 1
_SQLITE_HEADER_BYTES = 100


class _Record(msgspec.Struct, kw_only=True):
    """Digests by name, of the newest files and of those that they replace."""

    format_version: int = _RECORD_VERSION
    files: dict[str, str] = {}
    replaced: dict[str, str] = {}


class ResultFolder:
    """The folder or fsspec URL that `--out` names."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        with self._explained():
            self._files = _open_files(self.location)

    def locate(self, name: str) -> str:
        """Where the file `name` is, as the user would write it."""
        return f"{self.location.rstrip('/')}/{name}"

    def nearby(self) -> str:
        """A place for temporary files that a cluster's workers are likely to see too."""
        return str(self._files.nearest()) if isinstance(self._files, _LocalFiles) else self.location

    def check(self, names: Iterable[str]) -> None:
        """Fail now, before any work, if files of these names could not be published here."""
        with self._explained():
            self._files.probe()
            if not self._files.exists(_RECORD):
                self._own_files(_Record(), names)
                return
            with self._files.lock():
                self._own_files(self._settle(), names)

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Replace our earlier results by `files`, which come into place in the order given."""
        with self._explained(), self._files.created(), self._files.lock():
            replaced = self._own_files(self._settle(), files)
            digests = {name: _digest(content) for name, content in files.items()}
            record = _Record(files=digests, replaced=replaced)
            try:
                for name, content in files.items():
                    self._files.write(_STAGED + name, content)
                self._files.write(f"{_RECORD}.new", msgspec.json.encode(record))
                self._files.move(f"{_RECORD}.new", _RECORD)
            finally:
                self._settle()

    def _settle(self) -> _Record:
        """Move committed files into place, and delete uncommitted and stale ones."""
        record = self._read_record()
        if staged := [path for path in self._files.private() if path.startswith(_STAGED)]:
            ready = [
                name
                for name, digest in record.files.items()
                if _STAGED + name in staged and self._digest_of(_STAGED + name) == digest
            ]
            stale = self._own_files(record, ready).keys() - record.files.keys()
            for name in stale:
                self._files.delete(name)
            for name in ready:
                self._files.move(_STAGED + name, name)
        for path in self._files.private():
            if path.startswith(_STAGED) or path == f"{_RECORD}.new":
                self._files.delete(path)
        return record

    def _read_record(self) -> _Record:
        if not self._files.exists(_RECORD):
            return _Record()
        with suppress(msgspec.DecodeError):
            record = msgspec.json.decode(self._files.read(_RECORD), type=_Record)
            if record.format_version == _RECORD_VERSION:
                return record
        raise OutputError(
            f"{self.locate(_RECORD)} is damaged or from another version of mcda; "
            "delete it and the results beside it, or choose another --out."
        )

    def _own_files(self, record: _Record, needed: Iterable[str]) -> dict[str, str]:
        """The digests of our files that are in place. Refuses a `needed` name that is not ours."""
        needed = set(needed)
        own = {}
        for name in sorted(needed | record.files.keys() | record.replaced.keys()):
            if not self._files.exists(name):
                continue
            known = {record.files.get(name), record.replaced.get(name)} - {None}
            if known and (digest := self._digest_of(name)) in known:
                own[name] = digest
            elif name in needed:
                cause = "has changed since mcda wrote it" if known else "was not written by mcda"
                raise OutputError(
                    f"{self.locate(name)} {cause}, so it will not be overwritten; "
                    "move it away or choose another --out."
                )
        return own

    def _digest_of(self, name: str) -> str:
        return _digest(self._files.read(name))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OutputError:
            raise
        # Each remote file system raises its own kinds of error.
        except Exception as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise OutputError(
                f"Cannot write results to {self.location}: {cause}; "
                "put that right or choose another --out."
            ) from error


def _digest(content: bytes) -> str:
    # Merely viewing a GeoPackage in QGIS can change the counters in its header.
    start = _SQLITE_HEADER_BYTES if content.startswith(b"SQLite format 3\0") else 0
    return hashlib.sha256(memoryview(content)[start:]).hexdigest()


def _open_files(location: str) -> "_LocalFiles | _RemoteFiles":
    if not location.strip():
        raise OutputError("--out is empty; name a folder.")
    if "://" not in location:
        return _LocalFiles(Path(location).expanduser())
    filesystem, root = fsspec.core.url_to_fs(location)
    if "local" in filesystem.protocol:
        return _LocalFiles(Path(root))
    return _RemoteFiles(filesystem, root.rstrip("/"))


class _LocalFiles:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def nearest(self) -> Path:
        return next(path for path in (self.root, *self.root.parents) if path.exists())

    def probe(self) -> None:
        nearest = self.nearest()
        if not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is a file, not a folder")
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"mcda")

    @contextmanager
    def created(self) -> Iterator[None]:
        """Make the folder, and remove it again if nothing gets committed."""
        private = self.root / _PRIVATE
        missing = [path for path in (private, *private.parents) if not path.exists()]
        try:
            private.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            if missing and not self.exists(_RECORD):
                with suppress(OSError):
                    (private / "lock").unlink(missing_ok=True)
                    for path in missing:
                        path.rmdir()

    def lock(self) -> AbstractContextManager[object]:
        return FileLock(self.root / _PRIVATE / "lock", timeout=60)

    def private(self) -> list[str]:
        return [f"{_PRIVATE}/{path.name}" for path in (self.root / _PRIVATE).iterdir()]

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        with open(self.root / name, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def move(self, source: str, target: str) -> None:
        os.replace(self.root / source, self.root / target)

    def delete(self, name: str) -> None:
        (self.root / name).unlink()


class _RemoteFiles:
    def __init__(self, filesystem: fsspec.AbstractFileSystem, root: str) -> None:
        self.filesystem = filesystem
        self.root = root

    def probe(self) -> None:
        self.filesystem.invalidate_cache()
        if self.filesystem.isfile(self.root):
            raise NotADirectoryError("it is a file, not a folder")
        with self.created():
            self.write(f"{_PRIVATE}/probe", b"mcda")
            self.delete(f"{_PRIVATE}/probe")

    def created(self) -> AbstractContextManager[object]:
        self.filesystem.invalidate_cache()
        # An object store needs no folders, and asking for one would make a mistyped bucket.
        if not self.filesystem.async_impl:
            self.filesystem.makedirs(f"{self.root}/{_PRIVATE}", exist_ok=True)
        return nullcontext()

    def lock(self) -> AbstractContextManager[object]:
        return nullcontext()

    def private(self) -> list[str]:
        paths = self.filesystem.find(f"{self.root}/{_PRIVATE}")
        return [f"{_PRIVATE}/{path.rpartition('/')[2]}" for path in paths]

    def exists(self, name: str) -> bool:
        return self.filesystem.exists(f"{self.root}/{name}")

    def read(self, name: str) -> bytes:
        return self.filesystem.cat_file(f"{self.root}/{name}")

    def write(self, name: str, content: bytes) -> None:
        self.filesystem.pipe_file(f"{self.root}/{name}", content)

    def move(self, source: str, target: str) -> None:
        self.filesystem.cp_file(f"{self.root}/{source}", f"{self.root}/{target}")
        self.delete(source)

    def delete(self, name: str) -> None:
        self.filesystem.rm_file(f"{self.root}/{name}")
