"""Errors of files and clusters. Each message names the file, the cause and the remedy."""

from mcda.errors import McdaError


class UsageError(McdaError):
    """An option or a configuration is wrong (exit status 2)."""


class InputError(McdaError):
    """An input cannot be read or used."""


class OutputError(McdaError):
    """A result or a store cannot be written."""


class ClusterError(McdaError):
    """The cluster cannot do the work."""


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
    """A library's error as one line."""
    if isinstance(error, FileNotFoundError):
        return "no such file or folder"
    text = str(getattr(error, "strerror", None) or error) or type(error).__name__
    return " ".join(text.split()).rstrip(".")
