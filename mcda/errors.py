"""Errors that a user can act on. Each message names the cause and the remedy."""


class McdaError(Exception):
    """Base of every error that the command prints as one line."""


class DataError(McdaError, ValueError):
    """The points cannot be analysed as they are."""


class ParameterError(McdaError, ValueError):
    """A parameter is invalid, or asks for more than the method can do on these points."""
