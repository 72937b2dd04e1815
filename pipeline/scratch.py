"""A temporary folder that workers can see, and that even a killed run does not leave for long."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from pipeline import files
from pipeline.files import writing

_PREFIX = ".mcda-scratch-"
_NAME = re.compile(re.escape(_PREFIX) + "[0-9a-f]{32}")
_LOCK, _READY = "scratch.lock", "ready"


@contextmanager
def scratch_folder(parent: str | os.PathLike[str] | None) -> Iterator[str]:
    """A new folder in `parent`, by default the system's temporary one."""
    place = files.locate(parent or tempfile.gettempdir())
    folder = f"{place}/{_PREFIX}{uuid.uuid4().hex}"
    if files.is_remote(place):
        try:
            with writing(place):
                files.make_folder(folder)
            yield folder
        finally:
            with suppress(OSError), files.filesystem(folder) as (system, path):
                system.rm(path, recursive=True)
        return
    lock = FileLock(f"{folder}/{_LOCK}")
    try:
        with writing(place):
            _remove_abandoned(place)
            # Workers may run as other users; the system's folder is shared by strangers.
            os.makedirs(folder, mode=0o777 if parent else 0o700)
            lock.acquire()
            files.write(f"{folder}/{_READY}", b"")
        yield folder
    finally:
        lock.release()
        _remove(folder)


def _remove(folder: str) -> None:
    """After Ctrl-C, tasks may still be writing. They fail once the folder has another name."""
    with suppress(OSError):
        os.rename(folder, moved := f"{os.path.dirname(folder)}/{_PREFIX}{uuid.uuid4().hex}")
        folder = moved
    # The second time is for a file that was being opened as the name changed.
    for _ in range(2):
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(place: str) -> None:
    for name in filter(_NAME.fullmatch, files.names_in(place)):
        folder = f"{place}/{name}"
        with suppress(OSError):
            if os.lstat(folder).st_uid == os.getuid() and os.path.exists(f"{folder}/{_READY}"):
                with FileLock(f"{folder}/{_LOCK}", timeout=0):
                    shutil.rmtree(folder)
