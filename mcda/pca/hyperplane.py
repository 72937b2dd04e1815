"""L1-PCA* (Brooks, Dulá and Boone): project onto the best-fit hyperplane, again and again."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.lad import fit_lad
from mcda.pca.basis import rescale, triangle
from mcda.pca.spectrum import RANK_TOLERANCE
from mcda.threads import thread_map


class Descent(NamedTuple):
    """All D components as rows, most important first, and the (D, D) map onto the leading ones."""

    components: Floats
    projection: Floats


def descent_seconds(n_points: int, n_features: int) -> float:
    """Roughly how long `descend` takes on one core."""
    widths = np.arange(2.0, n_features + 1)
    steps = 3 * np.minimum(widths, n_points)
    return float((widths * steps * (5e-5 + n_points * (1e-8 + 5e-10 * widths))).sum())


def descend(offsets: Floats, count: int) -> Descent:
    """Drop one dimension of the centred points at a time, noting the way down to `count`."""
    points = rescale(offsets)[0]
    basis = carried = projection = np.eye(points.shape[1])
    normals: list[Floats] = []
    for width in range(points.shape[1], 1, -1):
        flatten = _best_hyperplane(points, turned=bool(normals))
        points = points @ flatten
        axes = np.linalg.svd(triangle(points))[2].T
        normals.append(basis @ axes[:, -1])
        kept = axes[:, :-1]
        points, basis, carried = points @ kept, basis @ kept, carried @ flatten @ kept
        if width - 1 == count:
            projection = carried @ basis.T
    return Descent(np.array([basis[:, 0], *reversed(normals)]), projection)


def _best_hyperplane(points: Floats, turned: bool) -> Floats:
    """The matrix that moves points along one axis onto the hyperplane nearest to them in ℓ1."""
    flatten, sizes = np.eye(points.shape[1]), np.abs(points)
    # Points of low rank, once `turned` to their axes, have only rounding error in the last column.
    # A regression would take that for a signal, and give it huge coefficients.
    if turned and (sizes[:, -1] <= RANK_TOLERANCE * sizes.sum(axis=1)).all():
        flatten[-1, -1] = 0.0
        return flatten
    columns = range(points.shape[1])
    normals = list(thread_map(partial(_regress, points=points), columns))
    distances = np.array([np.abs(points @ normal).sum() for normal in normals])
    # The first of those that differ only by rounding.
    column = (distances <= distances.min() + 1e-14 * sizes.sum(axis=0)).argmax()
    flatten[:, column] -= normals[column]
    return flatten


def _regress(column: int, *, points: Floats) -> Floats:
    """The normal, with 1 at `column`, of that column's regression on the others."""
    return np.insert(-fit_lad(np.delete(points, column, axis=1), points[:, column]), column, 1.0)
