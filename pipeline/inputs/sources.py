"""From what a user names (files, folders, globs, zips, catalogs) to the files to read."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count

from pipeline import files
from pipeline.errors import InputError, cause_of
from pipeline.inputs.entwine import ENTWINE_FILE, list_nodes
from pipeline.inputs.folders import UNSEEN, Folders, Members, folders_under, look, matches_of
from pipeline.inputs.listing import Given, Listing, Source, name_of
from pipeline.inputs.packed import NESTED, read_whole, split_zip
from pipeline.inputs.stores import MANIFEST_FILE, MARKER_FILE, is_store
from pipeline.inputs.suffixes import KINDS, UNREAD, holds_no_points, is_gzip, stem_of, suffix_of
from pipeline.inputs.virtual_cloud import read_virtual_cloud
from pipeline.urls import is_web, redact, split_url

MAX_PRJ_BYTES = 1 << 20
MAX_DEPTH = 64
_ZARR_MARKERS = {"zarr.json", ".zarray", ".zgroup"}
_ZARR_CHUNKS = re.compile(r"c|(c\.)?\d+(\.\d+)*")
_RESULT_MARKERS = {"spokes.gpkg", "result.json"}
_RESULTS = re.compile(r"arms\.csv|spokes\.(gpkg|geojson|graphml)")
_NOTES = re.compile(r"(?i)(read_?me|licen[cs]e|metadata)\.txt")
_CHAINED = re.compile(r"\w+://[^\[]*::")
_IN_A_STORE = "it lies in a store; move it out"
_REQUESTS_AT_ONCE = 8
# About what a point takes in LAZ. A node's size only decides how the work is shared out.
_NODE_BYTES_A_POINT = 8


def find_sources(inputs: Iterable[Given] | Listing) -> Listing:
    """List the inputs, in order of name, reading no points."""
    if isinstance(inputs, Listing):
        return inputs
    listing = Listing()
    for given in inputs:
        if not os.fspath(given).strip():
            raise InputError("An input is empty; name a file, a folder or a URL.")
        location = files.locate(given)
        search = _Search(name_of(location), listing)
        try:
            found = [_named_apart(source, listing) for source in search.run(location)]
        except OSError as error:
            listing.missing[search.origin] = cause_of(error)
            continue
        listing.found.setdefault(search.origin, []).extend(source.name for source in found)
    listing.sources = dict(sorted(listing.sources.items()))
    return listing


def _named_apart(source: Source, listing: Listing) -> Source:
    """Enter a source. Links that differ only in their query may well be different files."""
    own_name = source.name
    for number in count(2):
        other = listing.sources.get(source.name)
        if not other or split_url(other.location).query == split_url(source.location).query:
            break
        source = replace(source, name=f"{own_name} ({number})")
    if not other or not source.is_incidental:
        listing.sources[source.name] = source
    return source


class _Search:
    """The search through one input."""

    def __init__(self, origin: str, listing: Listing) -> None:
        self.origin, self.listing = origin, listing
        self._n_explained = 0
        self._visited: set[str] = set()
        self._overviews: set[str] = set()
        # The `.prj` of each source that has one; for a file that was named, those that it may have.
        self._prj_files: dict[str, list[str]] = {}

    def run(self, location: str) -> list[Source]:
        try:
            found = list(self._expand(location))
        except PermissionError as refusal:
            found = self._expand_anonymously(location, refusal)
        found = [source for source in found if name_of(source.location) not in self._overviews]
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            is_slow = any(files.is_remote(s.location) and not s.box for s in found)
            each = threads.map if is_slow else map
            found = [source for source in each(self._complete, found) if source]
        if not found and not self._n_explained:
            others = "".join(f"; {warning}" for warning in self.listing.warnings)
            raise OSError(f"it holds no point files ({', '.join(KINDS)}, Zarr){others}")
        return found

    def _expand_anonymously(self, location: str, refusal: PermissionError) -> list[Source]:
        """A public bucket answers those who have no keys, or keys that it does not know."""
        url = split_url(location)
        if url.prefix.startswith("s3") and not url.login:
            self._visited.clear()
            with suppress(PermissionError):
                return list(self._expand(url._replace(login="anonymous").at(url.place)))
        raise refusal

    def _expand(self, location: str) -> Iterator[Source]:
        if _CHAINED.match(location):
            raise OSError("name a file within a zip as all.zip/tiles/a.laz, or unpack the archive")
        try:
            status = look(location)
        except OSError:
            if not glob.has_magic(redact(location)):
                if marker := _unlisted_marker(location):
                    yield from self._folder(location, Folders(lambda _: {marker: UNSEEN}))
                    return
                raise
            if not (matches := matches_of(location)):
                raise OSError("no file matches this pattern") from None
            yield from _mark_incidental([s for m in matches for s in self._linked(m, False)])
        else:
            yield from self._named(location, status)

    def _named(self, location: str, status: files.Status | None) -> Iterator[Source]:
        suffix = suffix_of(location)
        if status is None:
            yield from self._folder(location)
        elif _is_nested(location):
            raise OSError(NESTED)
        elif suffix == ".zip":
            yield from self._folder(location)
        elif _last_name(location) == ENTWINE_FILE:
            yield from self._entwine(location)
        elif suffix == ".vpc":
            yield from self._virtual_cloud(location)
        elif suffix in KINDS:
            self._prj_files[location] = _possible_prj_files(location)
            yield Source(name_of(location), location, self.origin, KINDS[suffix], status)
        else:
            known = f"{', '.join(KINDS)}, .zip, .vpc, {ENTWINE_FILE} or Zarr"
            raise OSError(UNREAD.get(suffix, f"its type is not known; give {known}"))

    def _linked(self, location: str, is_promised: bool) -> Iterator[Source]:
        """A match of a pattern, or a file that a virtual cloud promises."""
        if location in self._visited:
            return
        with self._noting_faults(location):
            status = look(location)
            name = _last_name(location)
            if is_promised or status is None or _may_hold_points(name):
                yield from self._named(location, status)
            elif not holds_no_points(name):
                self.listing.unknown.append(name_of(location))

    def _virtual_cloud(self, location: str) -> Iterator[Source]:
        self._visited.add(location)
        cloud = read_virtual_cloud(location)
        self._overviews.update(map(name_of, cloud.overviews))
        for tile in cloud.tiles:
            yield from self._linked(tile, True)

    def _entwine(self, location: str) -> list[Source]:
        return [
            Source(
                name_of(node.location),
                node.location,
                self.origin,
                node.kind,
                files.Status(node.n_points * _NODE_BYTES_A_POINT, None),
                prj=node.crs,
                box=node.box,
            )
            for node in list_nodes(location)
        ]

    def _folder(self, location: str, folders: Folders | None = None) -> Iterator[Source]:
        if folders is None and suffix_of(location) != ".zip" and not split_zip(location):
            # Neither needs the listing of all that lies under it, which may be millions of files.
            names = files.names_in(location)
            if _is_store(location, names):
                self.listing.stores.append(location)
                self._n_explained += 1
                return
            if {name for name in names if not name.startswith("ept-")} == {ENTWINE_FILE}:
                folders = Folders(lambda _: {ENTWINE_FILE: UNSEEN})
        virtual: list[str] = []
        found = list(self._walk(location, folders or folders_under(location), virtual, 0))
        yield from _mark_incidental(found)
        listed = {source.name for source in found}
        unmatched = [path for path in virtual if not self._lists_only(path, listed)]
        if listed - self._overviews:
            self.listing.unknown += map(name_of, unmatched)
        else:
            yield from (source for path in unmatched for source in self._linked(path, True))

    def _lists_only(self, virtual_cloud: str, names: set[str]) -> bool:
        """Beside its tiles, a virtual cloud only lists them again, and names their overviews."""
        with suppress(OSError):
            cloud = read_virtual_cloud(virtual_cloud)
            self._overviews.update(map(name_of, cloud.overviews))
            return names.issuperset(map(name_of, cloud.tiles))
        return False

    def _walk(
        self, folder: str, folders: Folders, virtual: list[str], depth: int
    ) -> Iterator[Source]:
        if (identity := folders.identity(folder)) in self._visited:
            self._n_explained += depth > 0
            return
        self._visited.add(identity)
        if depth > MAX_DEPTH:
            raise OSError(f"it lies more than {MAX_DEPTH} folders deep, which is the limit")
        members = folders.members(folder)
        if not folders.is_zip and _is_store(folder, members):
            strays = (name for name in members if KINDS.get(suffix_of(name)) == "las")
            for name in strays:
                self.listing.unreachable[name_of(files.join(folder, name))] = _IN_A_STORE
            return
        if not _ZARR_MARKERS.isdisjoint(members):
            others = _without_zarr(folder, members, folders)
            own = {name for name in members.keys() - others.keys() if name[0] != "."}
            if own - _ZARR_MARKERS or not others:
                yield self._zarr(folder, folders)
            members = others
        prj_files = {stem_of(name): name for name in members if suffix_of(name) == ".prj"}
        for name, status in sorted(members.items()):
            if _is_passed_over(name, members):
                continue
            location = files.join(folder, name)
            if prj := prj_files.get(stem_of(name)) or prj_files.get(stem_of(stem_of(name))):
                self._prj_files[location] = [files.join(folder, prj)]
            with self._noting_faults(location):
                if status is None:
                    yield from self._subfolder(location, folders, virtual, depth + 1)
                else:
                    yield from self._file(location, status, virtual)

    def _subfolder(
        self, folder: str, folders: Folders, virtual: list[str], depth: int
    ) -> list[Source]:
        n_explained = self._n_explained
        found = list(self._walk(folder, folders, virtual, depth))
        if not found and self._n_explained == n_explained and not folders.is_zip:
            self.listing.empty.append(name_of(folder))
        return found

    def _file(
        self, location: str, status: files.Status | OSError, virtual: list[str]
    ) -> Iterator[Source]:
        name, suffix = _last_name(location), suffix_of(location)
        if isinstance(status, OSError):
            # A broken link without a suffix may have been a folder of tiles.
            if _may_hold_points(name) or not suffix:
                raise status
        elif _is_nested(location) and not holds_no_points(name):
            raise OSError(NESTED)
        elif suffix in KINDS and not _NOTES.fullmatch(name):
            yield Source(name_of(location), location, self.origin, KINDS[suffix], status)
        elif suffix == ".zip":
            yield from self._walk(location, folders_under(location), virtual, 0)
        elif suffix == ".vpc":
            virtual.append(location)
        elif name == ENTWINE_FILE:
            yield from self._entwine(location)
        elif suffix in UNREAD:
            raise OSError(UNREAD[suffix])
        elif not holds_no_points(name):
            self.listing.unknown.append(name_of(location))

    def _zarr(self, folder: str, folders: Folders) -> Source:
        if folders.is_zip:
            raise OSError("it is a Zarr array within a zip; unpack it")
        # Its chunks may be millions, and only an ingest needs their status.
        return Source(name_of(folder), folder, self.origin, "zarr", UNSEEN)

    def _complete(self, source: Source) -> Source | None:
        """Add what takes a request for each file: the `.prj`, and the status on a web server."""
        with self._noting_faults(source.location):
            if source.status is UNSEEN and source.kind != "zarr":
                source = replace(source, status=files.status(source.location))
            for location in self._prj_files.get(source.location, ()):
                try:
                    # Only the names in a CRS can be other than ASCII, and they decide nothing.
                    text = read_whole(location, MAX_PRJ_BYTES).decode("utf-8-sig", "replace")
                    return replace(source, prj=text.strip() or None)
                except OSError as error:
                    if not _is_absent(error, location):
                        raise OSError(f"its .prj cannot be read: {cause_of(error)}") from None
            return source
        return None

    @contextmanager
    def _noting_faults(self, location: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.listing.unreachable[name_of(location)] = cause_of(error)
            self._n_explained += 1


def _may_hold_points(name: str) -> bool:
    return suffix_of(name) in (*KINDS, *UNREAD, ".zip", ".vpc") or name == ENTWINE_FILE


def _is_nested(location: str) -> bool:
    is_zip = suffix_of(location) == ".zip"
    packings = is_zip + is_gzip(location)
    return packings > 1 or (packings == 1 and split_zip(location) is not None)


def _is_passed_over(name: str, members: Members) -> bool:
    is_our_result = bool(_RESULTS.fullmatch(name)) and not _RESULT_MARKERS.isdisjoint(members)
    is_entwines = name.startswith("ept-") and ENTWINE_FILE in members
    is_hidden = name.startswith((".", "~$")) or name in ("lost+found", "__MACOSX")
    return is_our_result or is_entwines or is_hidden


def _is_store(folder: str, names: Iterable[str]) -> bool:
    """A store's marker alone, strayed among tiles or their folders, makes no store."""
    names = set(names)
    others = names - {"tiles", "unswept", "lost+found"}
    is_unfinished = MARKER_FILE in names and all(
        holds_no_points(files.PARTIAL.sub("", name)) or name[0] == "." for name in others
    )
    return (MANIFEST_FILE in names or is_unfinished) and is_store(folder)


def _without_zarr(folder: str, members: Members, folders: Folders) -> Members:
    """The members of a Zarr node's folder that are not its own, and so may be tiles."""

    def is_own(name: str) -> bool:
        if members[name] is not None:
            return name in _ZARR_MARKERS or name[0] == "." or bool(_ZARR_CHUNKS.fullmatch(name))
        within = folders.members(inner := files.join(folder, name))
        if not _ZARR_MARKERS.isdisjoint(within):
            return not _without_zarr(inner, within, folders)
        is_chunks = name == "c" or (name.isdecimal() and ".zarray" in members)
        return is_chunks and not any(map(_may_hold_points, within))

    return {name: status for name, status in members.items() if not is_own(name)}


def _unlisted_marker(location: str) -> str | None:
    """A web server may show no index, and still serve a data set that names its own files."""
    if is_web(location) and suffix_of(location) in ("", ".zarr"):
        for marker in (ENTWINE_FILE, *sorted(_ZARR_MARKERS)):
            with suppress(FileNotFoundError, PermissionError):
                if files.exists(files.join(location, marker)):
                    return marker
    return None


def _possible_prj_files(location: str) -> list[str]:
    url = split_url(location)
    folder, slash, name = url.place.rpartition("/")
    stems = dict.fromkeys(name[: len(stem)] for stem in (stem_of(name), stem_of(stem_of(name))))
    return [url.at(folder + slash + stem + end) for stem in stems for end in (".prj", ".PRJ")]


def _is_absent(error: OSError, location: str) -> bool:
    """A link signed for one file, or a bucket that cannot be listed, refuses every other name."""
    is_refused = isinstance(error, PermissionError) and files.is_remote(location)
    return is_refused or isinstance(error, FileNotFoundError)


def _mark_incidental(found: list[Source]) -> list[Source]:
    if not any(source.kind == "las" for source in found):
        return found
    return [s if s.kind == "las" else replace(s, is_incidental=True) for s in found]


def _last_name(location: str) -> str:
    return name_of(location).rpartition("/")[2]
