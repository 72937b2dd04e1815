"""The sign patterns that can be optimal (Markopoulos, Karystinos and Pados), in polynomial time.

Each optimal column of signs is sgn(Xq) for some q: a cell among the hyperplanes x·q = 0. Every cell
touches a hyperplane, so the search restricts q to each in turn, and again within it, until a plane
is left. There one sort by angle gives all the patterns: O(N^(r−1) log N) for rank r.

The points that vanish in a restriction are parallel, so they change sign together, as one group.
That is all that repeated, collinear and lattice points need.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Indices
from mcda.pca.selection import distinct
from mcda.threads import thread_map

# Normals closer than this angle are parallel.
PARALLEL = 1e-12
BATCH_VALUES = 1 << 16


class Flats(NamedTuple):
    """F subspaces of dimension d, each the meeting of some of the hyperplanes."""

    normals: Floats
    """(F, N, d): every hyperplane's normal within each subspace; zero if it contains it."""
    groups: Floats
    """(F, r − d, r): the aligned sum of the points that vanished at each restriction."""
    limits: Indices
    """(F,): only earlier hyperplanes restrict further, so that no order is visited twice."""


def merge_parallel(points: Floats) -> Floats:
    """Replace exact multiples of a non-zero point by their aligned sum: the same objective."""
    largest = points[np.arange(len(points)), np.abs(points).argmax(axis=1)]
    lines, line_of = np.unique(points / largest[:, None], axis=0, return_inverse=True)
    return lines * np.bincount(line_of, np.abs(largest))[:, None]


def cell_sums(points: Floats, normals: Floats, longest_only: bool) -> Floats:
    """Xᵀb for the signs b of every cell, up to sign; or only the longest of them, as one row.

    `points` is (N, r), of rank r ≥ 2, and `normals` is the same with its columns scaled alike.
    """
    whole = Flats(normals[None], np.empty((1, 0, points.shape[1])), np.array([len(points)]))
    if points.shape[1] == 2:
        return _sums_within(whole, points, longest_only)
    visit = partial(_sums_below, flats=whole, points=points, longest_only=longest_only)
    return _join(list(thread_map(visit, _restrictions(whole))), longest_only)


def _restrictions(flats: Flats) -> Iterator[Indices]:
    """Batches of (subspace, hyperplane) pairs."""
    _, n_points, width = flats.normals.shape
    pivots = np.arange(n_points)
    useful = flats.normals.any(axis=2) & (pivots < flats.limits[:, None]) & (pivots >= width - 2)
    pairs = np.ascontiguousarray(np.argwhere(useful))
    size = max(1, BATCH_VALUES // n_points)
    return (pairs[start : start + size] for start in range(0, len(pairs), size))


def _sums_below(pairs: Indices, *, flats: Flats, points: Floats, longest_only: bool) -> Floats:
    normals, vanished = _restrict(flats.normals, points, pairs)
    groups = np.concatenate([flats.groups[pairs[:, 0]], vanished[:, None]], axis=1)
    return _sums_within(Flats(normals, groups, pairs[:, 1]), points, longest_only)


def _sums_within(flats: Flats, points: Floats, longest_only: bool) -> Floats:
    if flats.normals.shape[2] > 2:
        visit = partial(_sums_below, flats=flats, points=points, longest_only=longest_only)
        return _join([points[:0], *map(visit, _restrictions(flats))], longest_only)
    angles, signs = _fold_angles(flats.normals)
    fills = np.zeros((len(signs), 1, points.shape[1]))
    for group in flats.groups.transpose(1, 0, 2):
        fills = np.concatenate([fills + group[:, None], fills - group[:, None]], axis=1)
    sums = _sweep(points, signs, np.argsort(angles, axis=1), fills, longest_only)
    return _join([sums], longest_only)


def _join(parts: list[Floats], longest_only: bool) -> Floats:
    sums = np.concatenate(parts)
    if len(sums) < 2:
        return sums
    return sums[[(sums**2).sum(axis=1).argmax()]] if longest_only else distinct(sums)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _restrict(normals: Floats, points: Floats, pairs: Indices) -> tuple[Floats, Floats]:
    """The normals within each pair's hyperplane, and the aligned sum of the points that vanish."""
    _, n_points, width = normals.shape
    inside = np.empty((len(pairs), n_points, width - 1))
    vanished = np.zeros((len(pairs), points.shape[1]))
    ratios = np.empty(width)
    for f in range(len(pairs)):
        outside, pivot = normals[pairs[f, 0]], normals[pairs[f, 0], pairs[f, 1]]
        # Cells survive any linear change of coordinates, so elimination serves as projection.
        lead = 0
        for j in range(width):
            if abs(pivot[j]) > abs(pivot[lead]):
                lead = j
        for j in range(width):
            ratios[j] = pivot[j] / pivot[lead]
        for i in range(n_points):
            along, largest = outside[i, lead], 0.0
            for j in range(width - 1):
                source = j + (j >= lead)
                inside[f, i, j] = outside[i, source] - along * ratios[source]
                largest = max(largest, abs(inside[f, i, j]))
            if along != 0 and largest <= PARALLEL * abs(along):
                for j in range(width - 1):
                    inside[f, i, j] = 0.0
                for j in range(points.shape[1]):
                    vanished[f, j] += points[i, j] if along > 0 else -points[i, j]
    return inside, vanished


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fold_angles(normals: Floats) -> tuple[Floats, Floats]:
    """A key in the order of angle, and the sign that folds each normal into the upper half."""
    angles, signs = np.empty(normals.shape[:2]), np.empty(normals.shape[:2])
    for f in range(normals.shape[0]):
        for i in range(normals.shape[1]):
            x, y = normals[f, i, 0], normals[f, i, 1]
            size = abs(x) + abs(y)
            signs[f, i] = np.copysign(1.0, y) if size > 0 else 0.0
            angles[f, i] = signs[f, i] * x / size if size > 0 else 0.0
    return angles, signs


@numba.njit(nogil=True, cache=True)
def _sweep(
    points: Floats, signs: Floats, order: Indices, fills: Floats, longest_only: bool
) -> Floats:
    """Turn q through half of each plane, flipping the points in `order`, and add each fill."""
    (n_planes, n_fills, width), n_points = fills.shape, len(points)
    sums = np.zeros((1 if longest_only else n_planes * n_points * n_fills, width))
    total, count, longest = np.empty(width), 0, -1.0
    for f in range(n_planes):
        for j in range(width):
            running = 0.0
            for i in range(n_points):
                running += signs[f, i] * points[i, j]
            total[j] = running
        for i in order[f]:
            for j in range(width):
                total[j] -= 2 * signs[f, i] * points[i, j]
            for fill in range(n_fills):
                square = 0.0
                for j in range(width):
                    square += (total[j] + fills[f, fill, j]) ** 2
                if square > longest or not longest_only:
                    for j in range(width):
                        sums[count, j] = total[j] + fills[f, fill, j]
                    longest, count = square, count + (not longest_only)
    return sums
