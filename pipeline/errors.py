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
