"""Errors that a user can act on. Each message names the cause and the remedy."""

import warnings

lazy from sklearn.exceptions import ConvergenceWarning


class McdaError(Exception):
    """Base of every error that the command prints as one line."""


class DataError(McdaError, ValueError):
    """The points cannot be analysed as they are."""


class ParameterError(McdaError, ValueError):
    """A parameter is invalid, or asks for more than the method can do on these points."""


class FitWarning(UserWarning):
    """The spokes that were found describe the cloud badly."""


def warn_unconverged(subject: str, limit: str) -> None:
    """Say that an iteration stopped at its limit."""
    warnings.warn(
        f"{subject} did not converge in {limit}; the result is the best point reached.",
        ConvergenceWarning,
        stacklevel=2,
    )
