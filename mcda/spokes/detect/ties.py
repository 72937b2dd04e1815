"""Ties among the points: coarse grids, and copies of a row. Neither is evidence of a spoke."""

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.spokes.steps.polar import Polar

INSPECTED_ROWS = 1024
FEWEST_STEPS = 3
# A grid is coarse if its step is at least this share of the points' median distance.
COARSE = 1 / 500
# A row is a placeholder if it has this many copies, this share of the points, and this many
# times the copies of the usual row.
FEWEST_COPIES, LEAST_SHARE, UNUSUAL = 7, 0.002, 10


def grid_steps(points: Floats) -> Floats:
    """Each column's step if it is on a coarse grid, and otherwise zero."""
    steps = np.zeros(points.shape[1])
    few = points[:: max(1, len(points) // INSPECTED_ROWS) | 1]
    repeats = (np.diff(np.sort(few, axis=0), axis=0) == 0).sum(axis=0)
    for index in np.flatnonzero(repeats > len(few) / 4):
        gaps = np.diff(np.unique(points[:, index]))
        if len(gaps := gaps[gaps > 0]) >= FEWEST_STEPS:
            step = np.median(gaps)
            is_even = np.mean(np.abs(gaps - step) < 1e-3 * step) > 0.5
            steps[index] = step * is_even
    if steps.any():
        steps[steps < COARSE * np.median(np.fmax.reduce(np.abs(few), axis=1))] = 0
    return steps


def order_by_radius(polar: Polar, with_copies: bool) -> Indices:
    """Farthest first, with ties broken alike in any order of the rows."""
    directions, radii, _ = polar
    order = np.argsort(-radii)
    if not (np.diff(radii[order]) == 0).any():
        return order
    keys = _fingerprints(directions)
    order = np.lexsort((keys, -radii))
    is_new = (np.diff(radii[order]) != 0) | (np.diff(keys[order]) != 0)
    return order if with_copies else order[np.append(True, is_new)]


def placeholders(centered: Floats) -> Indices:
    """The rows that recur far more than others, as a code for no data does."""
    keys = _fingerprints(centered)
    _, rows, copies = np.unique(keys, return_index=True, return_counts=True, equal_nan=False)
    least = max(FEWEST_COPIES, LEAST_SHARE * len(keys), UNUSUAL * np.median(copies))
    return rows[copies >= least]


def _fingerprints(points: Floats) -> Floats:
    """Any direction that no lattice is aligned with tells different points apart."""
    return np.einsum("ij,j", points, np.cos(np.arange(1.0, points.shape[1] + 1)))
