"""Faults of single files, which a run survives."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.credentials import redact
from pipeline.errors import InputError, OutputError


class UnreadableFile(InputError):
    """A file's content is wrong. The message is the reason alone: the catcher names the file."""


class NotPoints(UnreadableFile):
    """A file is something other than points, such as notes or a list of sites."""


class DamagedTile(InputError):
    """A tile's files in the store are not what was written."""


class LostTile(InputError):
    """A stored tile is damaged and cannot be rebuilt. See `repair.run_on_intact`."""


class Locked(OutputError):
    """Another run that is still alive holds the lock."""


def miscounted(promised: int, held: int | str) -> UnreadableFile:
    return UnreadableFile(f"header promises {promised} points, file holds {held}")


def cause_of(error: BaseException) -> str:
    """A library's error as one line without credentials."""
    if isinstance(error, FileNotFoundError):
        return "no such file or folder"
    text = str(getattr(error, "strerror", None) or error) or type(error).__name__
    return redact(" ".join(text.split())).rstrip(".")


@contextmanager
def writing(location: str) -> Iterator[None]:
    """Tell a failure to write, which ends the run, from a failure to read one file."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {redact(location)}: {cause_of(error)}; put that right and run again."
        ) from None
