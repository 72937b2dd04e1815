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

import msgspec
from filelock import FileLock

from pipeline import files
from pipeline.errors import OutputError, cause_of
from pipeline.urls import redact, redact_within

_PRIVATE = ".mcda"
_RECORD, _LOCK, _STAGED = (f"{_PRIVATE}/{name}" for name in ("files.json", "lock", "new."))
_RECORD_VERSION = 1
_LOCK_SECONDS = 60
_SQLITE_HEADER_BYTES = 100


class _Record(msgspec.Struct, kw_only=True):
    """Digests by name, of the newest files and of those that they replace."""

    format_version: int = _RECORD_VERSION
    files: dict[str, str] = {}
    replaced: dict[str, str] = {}


class ResultFolder:
    """The folder or fsspec URL that `--out` names. `location` is without any secret."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = redact(os.fspath(location))
        if not self.location.strip():
            raise OutputError("--out is empty; name a folder.")
        self._root = files.locate(location)
        self._is_remote = files.is_remote(self._root)

    def locate(self, name: str) -> str:
        """Where the file `name` is, as the user would write it."""
        return f"{self.location.rstrip('/')}/{name}"

    def nearby(self) -> str:
        """A place for temporary files that a cluster's workers are likely to see too."""
        place = self._root
        while not self._is_remote and not os.path.exists(place):
            place = os.path.dirname(place)
        return place

    def check(self, names: Iterable[str]) -> None:
        """Fail now, before any work, if files of these names could not be published here."""
        with self._explained():
            self._probe()
            if not files.exists(self._at(_RECORD)):
                self._own_files(_Record(), names)
                return
            with self._locked():
                self._own_files(self._settle(), names)

    def publish(self, contents: Mapping[str, bytes]) -> None:
        """Replace our earlier results by these files, which come into place in the order given."""
        with self._explained(), self._created(), self._locked():
            replaced = self._own_files(self._settle(), contents)
            digests = {name: _digest(content) for name, content in contents.items()}
            record = _Record(files=digests, replaced=replaced)
            try:
                for name, content in contents.items():
                    files.write(self._at(_STAGED + name), content, durable=True)
                files.write(self._at(_RECORD), msgspec.json.encode(record), durable=True)
            finally:
                self._settle()

    def _settle(self) -> _Record:
        """Move committed files into place, and delete uncommitted and stale ones."""
        record = self._read_record()
        if unsettled := self._unsettled():
            ready = [
                name
                for name, digest in record.files.items()
                if _STAGED + name in unsettled and self._digest_of(_STAGED + name) == digest
            ]
            for name in self._own_files(record, ready).keys() - record.files.keys():
                files.delete(self._at(name))
            for name in ready:
                files.move(self._at(_STAGED + name), self._at(name))
            for name in self._unsettled():
                files.delete(self._at(name))
        return record

    def _unsettled(self) -> list[str]:
        names = (f"{_PRIVATE}/{name}" for name in files.names_in(self._at(_PRIVATE)))
        return [name for name in names if name.startswith(_STAGED) or files.PARTIAL.search(name)]

    def _read_record(self) -> _Record:
        if not files.exists(self._at(_RECORD)):
            return _Record()
        with suppress(msgspec.DecodeError):
            record = msgspec.json.decode(files.read(self._at(_RECORD)), type=_Record)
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
            if not files.exists(self._at(name)):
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

    def _at(self, name: str) -> str:
        return f"{self._root}/{name}"

    def _digest_of(self, name: str) -> str:
        return _digest(files.read(self._at(name)))

    def _probe(self) -> None:
        """Write a little, and leave no trace."""
        place = self.nearby()
        if files.is_file(place):
            raise NotADirectoryError(f"{redact(place)} is a file, not a folder")
        if self._is_remote:
            files.make_folder(self._at(_PRIVATE))
            files.write(self._at(f"{_PRIVATE}/probe"), b"mcda")
            files.delete(self._at(f"{_PRIVATE}/probe"))
        else:
            with tempfile.TemporaryFile(dir=place, buffering=0) as file:
                file.write(b"mcda")

    @contextmanager
    def _created(self) -> Iterator[None]:
        """Make the folder and, on a disk, remove it again if nothing gets committed."""
        private = self._at(_PRIVATE)
        lineage = () if self._is_remote else (Path(private), *Path(private).parents)
        missing = [path for path in lineage if not path.exists()]
        try:
            files.make_folder(private)
            yield
        finally:
            if missing and not files.exists(self._at(_RECORD)):
                with suppress(OSError):
                    files.delete(self._at(_LOCK))
                    for path in missing:
                        path.rmdir()

    def _locked(self) -> AbstractContextManager[object]:
        return nullcontext() if self._is_remote else FileLock(self._at(_LOCK), _LOCK_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = redact_within(cause_of(error), [self._root])
            raise OutputError(
                f"Cannot write results to {self.location}: {cause}; "
                "put that right or choose another --out."
            ) from error


def _digest(content: bytes) -> str:
    # Merely viewing a GeoPackage in QGIS can change the counters in its header.
    start = _SQLITE_HEADER_BYTES if content.startswith(b"SQLite format 3\0") else 0
    return hashlib.sha256(memoryview(content)[start:]).hexdigest()
