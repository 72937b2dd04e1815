"""From what a user names (files, folders, globs, virtual point clouds) to the files to read."""

import glob
import os
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urljoin

import msgspec

from pipeline import files
from pipeline.errors import InputError, cause_of
from pipeline.inputs.stores import MANIFEST_FILE, MARKER_FILE, is_store
from pipeline.urls import redact

Kind = Literal["las", "text", "ply", "parquet", "npy", "zarr"]
Given = str | os.PathLike[str]

KINDS: dict[str, Kind] = {
    **dict.fromkeys((".las", ".laz"), "las"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xyz", ".asc", ".pts"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".ply": "ply",
    ".npy": "npy",
}
_ZARR_MARKERS = {"zarr.json", ".zarray", ".zgroup"}
_STORE_MARKERS = {MARKER_FILE, MANIFEST_FILE}
_RESULT_MARKERS = {"spokes.gpkg", "result.json"}
# In a chained URL such as zip://tiles::all.zip, a member's name cannot simply be appended.
_WITHIN_ARCHIVE = re.compile(r"\w+://[^\[]*::")


@dataclass(frozen=True, slots=True)
class Source:
    """A file of points. `location` may hold credentials; `name` and `origin` never do.

    `origin` is the input that led here. An `is_incidental` file is a table that lay among
    lidar tiles, and may well be something else.
    """

    name: str
    location: str
    origin: str
    kind: Kind
    status: files.Status
    is_incidental: bool = False


@dataclass
class Listing:
    """What the inputs hold.

    `missing` gives the reason for each input that led to nothing, and `unreachable` for each
    file or folder within an input that could not be looked at. `found` names each input's files.
    """

    sources: dict[str, Source] = field(default_factory=dict)
    found: dict[str, list[str]] = field(default_factory=dict)
    stores: list[str] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    unreachable: dict[str, str] = field(default_factory=dict)

    def require_inputs(self, excused: Iterable[str] = ()) -> None:
        for name in sorted(self.missing.keys() - set(excused)):
            raise InputError(f"Cannot read {name}: {self.missing[name]}.")

    def leave_out(self, given: Given) -> None:
        """Pass over a file that may lie among the inputs but is not points, as a sites file."""
        self.sources.pop(_name(files.locate(given)), None)

    def only_store(self) -> str | None:
        """The store that is the input, if one is."""
        if self.stores and (self.sources or len(self.stores) > 1):
            raise InputError(
                f"{redact(self.stores[0])} is a store, and cannot be combined with other inputs; "
                "ingest all the files into one store."
            )
        return self.stores[0] if self.stores else None


def find_sources(inputs: Iterable[Given] | Listing) -> Listing:
    """List the inputs, in order of name, reading no points."""
    if isinstance(inputs, Listing):
        return inputs
    listing = Listing()
    for given in inputs:
        if not os.fspath(given).strip():
            raise InputError("An input is empty; name a file, a folder or a URL.")
        location = files.locate(given)
        search = _Search(_name(location), listing)
        try:
            found = list(search.expand(location))
            if not found and not search.explained:
                raise OSError(f"it holds no point files ({', '.join(KINDS)}, Zarr)")
        except OSError as error:
            listing.missing[search.origin] = cause_of(error)
            continue
        listing.found[search.origin] = [source.name for source in found]
        for source in found:
            if source.name not in listing.sources or not source.is_incidental:
                listing.sources[source.name] = source
    listing.sources = dict(sorted(listing.sources.items()))
    return listing


class _Asset(msgspec.Struct):
    href: str


class _Feature(msgspec.Struct):
    assets: dict[str, _Asset]


class _VirtualCloud(msgspec.Struct):
    features: list[_Feature]


class _Search:
    """The search through one input."""

    def __init__(self, origin: str, listing: Listing) -> None:
        self.origin, self.listing = origin, listing
        self.explained = False
        self._visited: set[str] = set()

    def expand(self, location: str) -> Iterator[Source]:
        if _WITHIN_ARCHIVE.match(location):
            raise OSError("it lies within an archive; unpack that first")
        try:
            status = _look(location)
        except OSError:
            if not glob.has_magic(redact(location)):
                raise
            if not (matches := _glob(location)):
                raise OSError("no file matches this pattern") from None
            yield from _mark_incidental([s for m in matches for s in self._member(m, False)])
        else:
            yield from self._named(location, status)

    def _named(self, location: str, status: files.Status | None) -> Iterator[Source]:
        if status is None:
            yield from self._folder(location)
        elif _suffix(location) == ".vpc":
            yield from self._virtual_cloud(location)
        elif kind := KINDS.get(_suffix(location)):
            yield Source(_name(location), location, self.origin, kind, status)
        else:
            raise OSError(f"its type is not known; give {', '.join(KINDS)}, .vpc or Zarr")

    def _member(self, location: str, is_promised: bool) -> Iterator[Source]:
        """A match of a pattern, or a file that a virtual cloud promises."""
        if location in self._visited:
            return
        try:
            status = _look(location)
            if is_promised or status is None or _suffix(location) in (*KINDS, ".vpc"):
                yield from self._named(location, status)
        except OSError as error:
            self._unreachable(location, error)

    def _unreachable(self, location: str, error: OSError) -> None:
        self.listing.unreachable[_name(location)] = cause_of(error)
        self.explained = True

    def _virtual_cloud(self, location: str) -> Iterator[Source]:
        self._visited.add(location)
        try:
            text = files.read(location).decode("utf-8-sig", errors="replace")
            features = msgspec.json.decode(text, type=_VirtualCloud).features
        except msgspec.DecodeError as error:
            raise OSError(f"it is not a virtual point cloud ({error})") from None
        for feature in features:
            if asset := feature.assets.get("data") or next(iter(feature.assets.values()), None):
                yield from self._member(_resolve(asset.href, location), True)

    def _folder(self, location: str) -> Iterator[Source]:
        if _STORE_MARKERS.intersection(files.names_in(location)) and is_store(location):
            self.listing.stores.append(location)
            self.explained = True
            return
        tree = _remote_tree(location) if files.is_remote(location) else None
        virtual: list[str] = []
        found = _mark_incidental(list(self._walk(location, tree, virtual)))
        yield from found
        # Beside its tiles, a virtual cloud would only list them again.
        for path in () if found else virtual:
            yield from self._member(path, True)

    def _walk(
        self,
        folder: str,
        tree: dict[str, dict[str, files.Status | None]] | None,
        virtual: list[str],
    ) -> Iterator[Source]:
        real = folder if tree is not None else os.path.realpath(folder)
        if real in self._visited:
            return
        self._visited.add(real)
        members = tree[folder] if tree is not None else self._local_members(folder)
        if _STORE_MARKERS.intersection(members) and is_store(folder):
            return
        if _ZARR_MARKERS.intersection(members):
            # Its chunks may be millions, and only an ingest needs their status.
            yield Source(_name(folder), folder, self.origin, "zarr", files.Status(0, None))
            return
        for name, status in sorted(members.items()):
            location = f"{folder.rstrip('/')}/{name}"
            is_our_result = name == "arms.csv" and not _RESULT_MARKERS.isdisjoint(members)
            if name.startswith((".", "~$")) or name == "lost+found" or is_our_result:
                continue
            if status is None:
                try:
                    yield from self._walk(location, tree, virtual)
                except OSError as error:
                    self._unreachable(location, error)
            elif kind := KINDS.get(_suffix(name)):
                yield Source(_name(location), location, self.origin, kind, status)
            elif _suffix(name) == ".vpc":
                virtual.append(location)

    def _local_members(self, folder: str) -> dict[str, files.Status | None]:
        members = {}
        for name in os.listdir(folder):
            path = os.path.join(folder, name)
            try:
                members[name] = _look(path)
            except OSError as error:
                # A broken link without a suffix may have been a folder of tiles.
                if _suffix(name) in (*KINDS, "") and not name.startswith("."):
                    self._unreachable(path, error)
        return members


def _look(location: str) -> files.Status | None:
    """A file's status, or None for a folder."""
    if files.is_remote(location):
        with files.filesystem(location) as (system, path):
            info = system.info(path)
        return None if info["type"] == "directory" else files.remote_status(info)
    found = os.stat(location)
    if stat.S_ISDIR(found.st_mode):
        return None
    if not stat.S_ISREG(found.st_mode):
        raise OSError("it is not a regular file; save the points to a file first")
    return files.local_status(found)


def _remote_tree(root: str) -> dict[str, dict[str, files.Status | None]]:
    """The members of every folder under `root`, from one listing."""
    tree: dict[str, dict[str, files.Status | None]] = defaultdict(dict)
    with files.filesystem(root) as (system, path):
        found = system.find(path, detail=True)
    for name, info in found.items():
        *folders, last = name.removeprefix(path).lstrip("/").split("/")
        folder = root
        for step in folders:
            tree[folder][step] = None
            folder = f"{folder}/{step}"
        tree[folder][last] = files.remote_status(info)
    return tree


def _glob(pattern: str) -> list[str]:
    if not files.is_remote(pattern):
        # A folder that exists is no part of the pattern, whatever brackets its name holds.
        folder = next(parent for parent in Path(pattern).parents if os.path.isdir(parent))
        rest = str(Path(pattern).relative_to(folder))
        return sorted(str(folder / m) for m in glob.glob(rest, root_dir=folder, recursive=True))
    with files.filesystem(pattern) as (system, path):
        prefix = pattern.removesuffix(path)
        return [prefix + match for match in sorted(system.glob(path))]


def _resolve(href: str, cloud: str) -> str:
    """A virtual cloud's link, which is relative to the cloud's own folder."""
    href = href.replace("\\", "/")
    if files.is_remote(href):
        return files.locate(unquote(href) if href.startswith("file:") else href)
    if cloud.startswith("http"):
        return urljoin(cloud, href)
    scheme, separator, path = cloud.rpartition("://")
    return scheme + separator + posixpath.normpath(posixpath.join(posixpath.dirname(path), href))


def _mark_incidental(found: list[Source]) -> list[Source]:
    if not any(source.kind == "las" for source in found):
        return found
    return [s if s.kind == "las" else replace(s, is_incidental=True) for s in found]


def _name(location: str) -> str:
    if files.is_remote(location):
        return redact(location)
    # A name that is not UTF-8 could be written to no manifest or result.
    return os.fsencode(location).decode(errors="backslashreplace")


def _suffix(location: str) -> str:
    return posixpath.splitext(_name(location))[1].lower()
