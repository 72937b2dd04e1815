"""Classical PCA of a cloud in one pass, and the limits that it sets on the L1 objective."""

from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from mcda.clouds import Block, Cloud
from mcda.errors import DataError
from mcda.pca.basis import Basis, extend, rescale, triangle

# A singular value below this share of the largest is rounding error.
RANK_TOLERANCE = 1e-13


class Spectrum(NamedTuple):
    """Singular values about a centre, largest first, and their axes as columns."""

    values: Floats
    axes: Basis

    @property
    def rank(self) -> int:
        return int((self.values > RANK_TOLERANCE * self.values[0]).sum())

    def leading(self, count: int) -> Basis:
        """The first `count` axes, completed with others if there are fewer points than that."""
        found = self.axes[:, :count]
        return np.hstack([found, extend(found, np.zeros((len(found), count - found.shape[1])))])


def find_spectrum(cloud: Cloud, center: NDArray[Any]) -> Spectrum:
    """Decompose the cloud by QR factors, which keep the digits that a covariance would lose."""
    factor = cloud.reduce(partial(_factor, center=center), _stack)
    # No sum of scores exceeds the factor's largest entry by more than this.
    growth = 4 * cloud.n_features**2 * cloud.n_points**0.5
    if not np.abs(factor).max() < np.finfo(float).max / growth:
        raise DataError(
            "The points are so far apart that their sums overflow; remove any placeholder values"
            " near 1e308, or divide the points by a constant."
        )
    _, values, axes = np.linalg.svd(factor, full_matrices=False)
    return Spectrum(values, axes.T)


def find_mean(cloud: Cloud) -> NDArray[Any]:
    """The centre of classical PCA."""
    return cloud.reduce(partial(_share_of_mean, n_points=cloud.n_points), add)


def bound_objective(cloud: Cloud, center: NDArray[Any], spectrum: Spectrum, count: int) -> float:
    """A sum of absolute scores that no `count` components can exceed.

    By Cauchy and Schwarz, (Σ|z|)² ≤ Σw · Σ|z|²/w for any weights, and classical PCA maximises the
    last sum. Equal weights suit light tails, and the points' lengths suit heavy ones.
    """
    factor, total = cloud.reduce(partial(_weighted_factor, center=center), _stack_weighted)
    weighted = np.linalg.svd(factor, compute_uv=False)
    return np.sqrt(count) * min(
        float(np.sqrt(cloud.n_points) * np.hypot.reduce(spectrum.values[:count])),
        float(np.sqrt(total) * np.hypot.reduce(weighted[:count])),
    )


def offsets_from(points: NDArray[Any], center: NDArray[Any]) -> NDArray[Any]:
    """`points - center`, refused unless finite."""
    with np.errstate(invalid="ignore", over="ignore"):
        offsets = points - center
    if not np.isfinite(offsets).all():
        raise DataError("The points contain NaN or infinity; remove those rows or fill them in.")
    return offsets


def _share_of_mean(block: Block, *, n_points: int) -> NDArray[Any]:
    return np.einsum("ij->j", block.points) / n_points


def _factor(block: Block, *, center: NDArray[Any]) -> NDArray[Any]:
    return _shorten(offsets_from(block.points, center))


def _weighted_factor(block: Block, *, center: NDArray[Any]) -> tuple[NDArray[Any], float]:
    if not len(block.points):
        return block.points, 0.0
    offsets, unit = rescale(block.points - center)
    lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets.conj()).real)
    offsets /= np.sqrt(np.where(lengths > 0, lengths, 1))[:, None]
    return _shorten(offsets) * np.sqrt(unit), lengths.sum() * unit


def _shorten(rows: NDArray[Any]) -> NDArray[Any]:
    # Factoring a short matrix would cost more than it saves.
    return triangle(rows) if len(rows) > 3 * rows.shape[1] else rows


def _stack(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    return _shorten(np.vstack([first, second]))


def _stack_weighted(
    first: tuple[NDArray[Any], float], second: tuple[NDArray[Any], float]
) -> tuple[NDArray[Any], float]:
    return _stack(first[0], second[0]), first[1] + second[1]
