"""One input file becomes one stored tile. This is what workers do, and it is safe to repeat."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from pipeline import files
from pipeline.errors import (
    DamagedTile,
    InputError,
    NotPoints,
    OutputError,
    UnreadableFile,
    cause_of,
)
from pipeline.inputs.fetching import fetched, status_of
from pipeline.inputs.listing import Source
from pipeline.inputs.readers.choice import read_points
from pipeline.inputs.readers.las_header import read_claimed_box
from pipeline.store.folder import make_tile_folder, tile_folder
from pipeline.store.frame import Tile
from pipeline.store.layout import INDEX_FILE, verify_tile
from pipeline.store.manifest import Content, Entry, content_key, names_for, upgraded_key
from pipeline.store.writing import save, write_tile


def convert_sources(
    sources: list[Source], store: str, columns: Sequence[str] | None
) -> list[Entry]:
    return [_convert(source, store, columns) for source in sources]


def rebuild_tile(store: str, tile: Tile, damage: DamagedTile) -> str | None:
    """Write a stored tile again, if its file is still the same. Gives the reason if it is lost."""
    location, kind, key = tile.location, tile.kind, tile.key
    try:
        before = status_of(location, kind)
        with fetched(location, kind) as (path, digest):
            if content_key(digest, kind, tile.columns, location) not in (key, upgraded_key(key)):
                raise UnreadableFile("it has changed since it was stored")
            _store(store, key, path, kind, tile.columns, (location, before))
    except (OSError, InputError, OutputError) as error:
        return f"{damage}, and it cannot be rebuilt from this file ({cause_of(error)})"
    logging.getLogger(__name__).warning("Rebuilt %r in the store: %s.", tile.name, damage)
    return None


def _convert(source: Source, store: str, columns: Sequence[str] | None) -> Entry:
    location, kind = source.location, source.kind
    entry = Entry(
        name=source.name, origin=source.origin, kind=kind, columns=names_for(kind, columns)
    )
    try:
        before = status_of(location, kind)
        entry = replace(entry, size=before.size, stamp=before.stamp)
        with fetched(location, kind) as (path, digest):
            key = content_key(digest, kind, columns, location)
            return replace(
                entry, content=_store(store, key, path, kind, columns, (location, before))
            )
    except UnreadableFile as error:
        entry = replace(entry, failure=str(error), is_not_points=isinstance(error, NotPoints))
    except (OSError, MemoryError) as error:
        # The fault may pass, so no stamp is kept and the next run tries again.
        entry = replace(entry, failure=cause_of(error), stamp=None)
    return replace(entry, claimed=read_claimed_box(location) if kind == "las" else None)


def _store(
    store: str,
    key: str,
    path: str,
    kind: str,
    columns: Sequence[str] | None,
    original: tuple[str, files.Status],
) -> Content:
    folder = tile_folder(store, key)
    # A killed run, a copy of the file or another worker may have done the work already.
    with suppress(DamagedTile):
        return verify_tile(folder).index.content
    location, before = original
    with read_points(path, kind, columns, location) as reading:
        make_tile_folder(store, key)
        content, index = write_tile(folder, key, reading)
    if path == location and status_of(location, kind) != before:
        raise OSError("it changed while it was being read")
    save(folder, {INDEX_FILE: (index,)})
    return content
