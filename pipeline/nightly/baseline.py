"""What a night leaves for later nights to compare with, and the folder that keeps it.

A run's summary names its baseline, and all of that is written before the run is published. So a
night that is killed leaves the last baseline in force, and its changes are found by the next.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from mcda.threads import thread_map
from pipeline import files
from pipeline.files import writing
from pipeline.inputs.boxes import Box
from pipeline.inputs.site_list import SiteRequest
from pipeline.nightly.answers import digest_of
from pipeline.results import Link, Site
from pipeline.store.manifest import Sealed
from pipeline.streets.street_map import MapBlock, Square

# Matches the start of a name, so that what a killed write leaves is ours too.
_OWN_NAME = re.compile(r"[0-9a-f]{32}\.block|[\w-]+\.baseline")


class Baseline(Struct, frozen=True, kw_only=True):
    """A night's survey. Without a `method`, only its sites and links are known.

    `known` holds every site ever named, where it was first seen and with the arms last agreed on.
    `blocks` is the street map, by digest. `settled` holds those blocks whose evidence is older:
    it stays until a change is listed there, so that neither a slow drift nor a change made while
    the place was hidden is lost. `tiles` gives each file's content and bounds.
    """

    run: str
    crs: str | None
    unit_m: float
    sites: list[Site]
    links: list[Link]
    known: list[Site]
    method: str = ""
    requests: list[SiteRequest] = []
    tiles: dict[str, tuple[str, Box]] = {}
    blocks: list[tuple[Square, str]] = []
    settled: list[tuple[Square, str]] = []


class Baselines:
    """The folder `location`. Blocks are named after their content, so nights share them."""

    def __init__(self, location: str) -> None:
        self._location = location

    def read(self, name: str) -> Baseline | None:
        """None if it is missing or damaged."""
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
            content = files.read(f"{self._location}/{name}")
            return msgspec.json.decode(content, type=Sealed).open(Baseline)
        return None

    def read_blocks(self, digests: Iterable[str]) -> list[MapBlock]:
        """Those that are intact."""
        return list(filter(None, thread_map(self._read_block, list(digests))))

    def write(self, name: str, baseline: Baseline, blocks: Mapping[str, MapBlock]) -> None:
        """`blocks`, by their digests, must hold all of the baseline's that are not here yet."""

        def write_block(digest: str) -> None:
            content = msgspec.msgpack.encode(blocks[digest])
            files.write(f"{self._location}/{digest}.block", content, durable=True)

        with writing(self._location):
            files.make_folder(self._location)
            present = set(files.names_in(self._location))
            list(thread_map(write_block, [d for d in blocks if f"{d}.block" not in present]))
            content = msgspec.json.encode(Sealed.of(baseline))
            files.write(f"{self._location}/{name}", content, durable=True)

    def keep_only(self, names: set[str]) -> None:
        """Delete the other baselines, and the blocks that only they held."""
        with writing(self._location):
            present = set(filter(_OWN_NAME.match, files.names_in(self._location)))
            others = {name for name in present - names if not name.endswith(".block")}
            if not others:
                return
            kept = filter(None, map(self.read, names))
            needed = {f"{digest}.block" for b in kept for _, digest in (*b.blocks, *b.settled)}
            # The baselines go last, so that a kill leaves a reason to look again.
            for name in (*(present - names - needed - others), *others):
                files.delete(f"{self._location}/{name}")

    def _read_block(self, digest: str) -> MapBlock | None:
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
            content = files.read(f"{self._location}/{digest}.block")
            found = msgspec.msgpack.decode(content, type=MapBlock)
            if digest_of(found) == digest:
                return found
        return None
