"""Telling a store from any other folder among the inputs."""

from contextlib import suppress

import msgspec

from pipeline import files

MARKER_FILE, MANIFEST_FILE = "zarr.json", "manifest.json"
STORE_KEY = "mcda_store"


def is_store(folder: str) -> bool:
    """Whether mcda made this folder, in any format version."""
    return store_version(folder) is not None


def store_version(folder: str) -> object:
    """The group and the manifest both state it, so that damage to one does not lose the store."""
    for name, part, key in (
        (MARKER_FILE, "attributes", STORE_KEY),
        (MANIFEST_FILE, "body", "format_version"),
    ):
        with suppress(FileNotFoundError, ValueError, msgspec.DecodeError, KeyError, TypeError):
            return msgspec.json.decode(files.read(files.join(folder, name)))[part][key]
    return None
