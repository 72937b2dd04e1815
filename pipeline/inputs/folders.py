"""What lies in a folder, be that on a disk, in a bucket, on a web server or a zip."""

import glob
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from pipeline import files
from pipeline.inputs.packed import split_zip, zip_members
from pipeline.urls import is_web, split_url

UNSEEN = files.Status(0, None)
"""The status of a file that is known only by name."""

Members = dict[str, files.Status | OSError | None]
"""Each member's status: None for a folder, or the error that keeps it from being looked at."""


class Folders(NamedTuple):
    """`members` lists a folder, and `identity` is the same for all the paths that lead to one."""

    members: Callable[[str], Members]
    identity: Callable[[str], str] = str
    is_zip: bool = False


def look(location: str) -> files.Status | None:
    """A file's status, or None for a folder."""
    if inside := split_zip(location):
        archive, name = inside
        members = zip_members(archive)
        if name not in members and not any(path.startswith(f"{name}/") for path in members):
            raise FileNotFoundError(name)
        return members.get(name)
    if files.is_remote(location):
        with files.filesystem(location) as (system, path):
            info = system.info(path)
        return None if info["type"] == "directory" else files.remote_status(info)
    return _look_locally(location)


def folders_under(root: str) -> Folders:
    """The way to list `root`, which may be a zip, and every folder under it."""
    if inside := split_zip(files.join(root, "")):
        archive = inside[0]
        return Folders(_tree(archive, zip_members(archive)).__getitem__, is_zip=True)
    if not files.is_remote(root):
        return Folders(_local_members, os.path.realpath)
    if is_web(root):
        return Folders(_web_members)
    # One listing of a whole bucket is far quicker than one for each folder.
    with files.filesystem(root) as (system, path):
        found = system.find(path, detail=True)
    paths = {name.removeprefix(path): files.remote_status(info) for name, info in found.items()}
    return Folders(_tree(root, paths).__getitem__)


def matches_of(pattern: str) -> list[str]:
    if inside := split_zip(pattern):
        archive, wanted = inside
        names = (name for name in zip_members(archive) if fnmatchcase(name, wanted))
        return [files.join(archive, name) for name in sorted(names)]
    if not files.is_remote(pattern):
        # A folder that exists is no part of the pattern, whatever brackets its name holds.
        folder = next(parent for parent in Path(pattern).parents if os.path.isdir(parent))
        rest = str(Path(pattern).relative_to(folder))
        return sorted(str(folder / m) for m in glob.glob(rest, root_dir=folder, recursive=True))
    url = split_url(pattern)
    with files.filesystem(pattern) as (system, path):
        return [url.at(url.place.removesuffix(path) + m) for m in sorted(system.glob(path))]


def _look_locally(path: str) -> files.Status | None:
    found = os.stat(path)
    if stat.S_ISDIR(found.st_mode):
        return None
    if not stat.S_ISREG(found.st_mode):
        raise OSError("it is not a regular file; save the points to a file first")
    return files.local_status(found)


def _local_members(folder: str) -> Members:
    members: Members = {}
    for name in os.listdir(folder):
        try:
            members[name] = _look_locally(os.path.join(folder, name))
        except OSError as error:
            members[name] = error
    return members


def _web_members(folder: str) -> Members:
    with files.filesystem(folder) as (system, path):
        entries = system.ls(path)
    return {
        unquote(entry["name"].rpartition("/")[2]): UNSEEN if entry["type"] == "file" else None
        for entry in entries
    }


def _tree(root: str, paths: Mapping[str, files.Status]) -> dict[str, Members]:
    tree: dict[str, Members] = defaultdict(dict)
    for path, status in paths.items():
        *steps, name = path.lstrip("/").split("/")
        folder = root
        for step in steps:
            tree[folder][step] = None
            folder = files.join(folder, step)
        if name:
            tree[folder].setdefault(name, status)
    return tree
