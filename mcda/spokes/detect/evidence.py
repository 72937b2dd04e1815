"""Reduce a sample to rows that the tests may take as independent and equally weighted.

Rounding lines points up, and copies of a row repeat its chance direction. Neither is a spoke.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.special import digamma

from mcda.arrays import Floats, Indices, Mask
from mcda.clouds import Block
from mcda.norms import lengths
from mcda.spokes.detect.clutter import Clump

INSPECTED_ROWS = 1024
FEWEST_STEPS = 3
# A grid is coarse if its step is at least this share of the points' median distance.
COARSE = 1 / 500
# A row is a placeholder if it has this many copies, this share of the points, and this many
# times the copies of the usual row.
FEWEST_COPIES, LEAST_SHARE, UNUSUAL = 7, 0.002, 10
# Near copies are sought about these many points, among these many of their neighbours.
PROBES, NEIGHBORS, MOST_INSPECTED = 48, 128, 1 << 15
# The distance to the k-th neighbour grows as k^(1/d), which is 0.5 in a plane and 1 on a line.
# A jump is growth faster than that at greater k, or than any line gives.
LEAST_GROWTH, MOST_GROWTH = 0.55, 1.5
# So many of the greatest weights may be outliers.
HEAVIEST = 16


class Evidence(NamedTuple):
    """What a sample offers to the tests, and to the fit.

    Attributes
    ----------
    sample : Block
        Every row by radius, moved anywhere within its cell if the data `is_rounded`.
    independent : Block
        The rows to test on, with no weights.
    copies : float
        How many rows there are for each distinct one.
    placeholders : list of Clump
        The rows that recur far more than others, as a code for no data does.
    """

    sample: Block
    independent: Block
    is_rounded: bool
    copies: float
    placeholders: list[Clump]


def gather_evidence(sample: Block, median: Floats, seed: int) -> Evidence:
    """The result does not depend on the order of the rows."""
    rng, centered = np.random.default_rng([seed, 1]), sample.points - median
    rows, repeats = _by_radius(centered)
    placeholders: list[Clump] = []
    if is_rounded := bool((steps := _grid_steps(centered)).any()):
        offsets = np.empty(centered.shape)
        offsets[rows] = steps * rng.uniform(-0.5, 0.5, centered.shape)
        sample = sample._replace(points=sample.points + offsets)
        centered += offsets
        rows, repeats = _by_radius(centered)
    sample, centered, rows = sample.take(rows), centered.take(rows, axis=0), np.arange(len(rows))
    if sample.weights is not None:
        rows = rows[_drawn_by_weight(sample.weights[rows], rng)]
        order, repeats = _by_radius(centered[rows])
        rows = rows[order]
    count = len(rows)
    if repeats.any():
        firsts = np.flatnonzero(~repeats)
        rows, copies = rows[firsts], np.diff(firsts, append=count)
        is_code = copies >= max(FEWEST_COPIES, LEAST_SHARE * count, UNUSUAL * np.median(copies))
        count -= (copies[is_code] - 1).sum()
        is_code &= 2 * copies[is_code].sum() < len(centered)
        placeholders = _clumps_at(sample.points[rows[is_code]], median)
    points = centered.take(rows, axis=0)
    while distance := _copy_distance(points):
        if (is_kept := _keep_apart(points, lengths(points), distance)).all():
            break
        rows, points = rows[is_kept], points[is_kept]
    independent = sample._replace(weights=None).take(rows)
    return Evidence(sample, independent, is_rounded, count / max(len(rows), 1), placeholders)


def _grid_steps(points: Floats) -> Floats:
    """Each column's step if it is on a coarse grid, and otherwise zero."""
    steps = np.zeros(points.shape[1])
    few = points[:: max(1, len(points) // INSPECTED_ROWS) | 1]
    repeats = (np.diff(np.sort(few, axis=0), axis=0) == 0).sum(axis=0)
    for index in np.flatnonzero(repeats > len(few) / 4):
        # The values that recur are those of the body, where no step of the grid is empty.
        values, counts = np.unique(points[:, index], return_counts=True, equal_nan=False)
        if len(gaps := np.diff(values[counts > 1])) >= FEWEST_STEPS:
            step = np.median(gaps)
            steps[index] = step * (np.mean(np.abs(gaps - step) < 1e-3 * step) > 0.5)
    if steps.any():
        steps[steps < COARSE * np.median(np.fmax.reduce(np.abs(few), axis=1))] = 0
    return steps


def _by_radius(centered: Floats) -> tuple[Indices, Mask]:
    """The rows by radius, with ties broken alike in any order; and which repeat the one before."""
    known = np.nan_to_num(centered) if np.isnan(centered.sum()) else centered
    order = np.argsort(radii := lengths(known))
    repeats = np.append(False, np.diff(radii[order]) == 0)
    if repeats.any():
        # Any direction that no lattice is aligned with tells different points apart.
        keys = np.einsum("ij,j", known, np.cos(np.arange(1.0, known.shape[1] + 1)))
        order = np.lexsort((keys, radii))
        repeats[1:] &= np.diff(keys[order]) == 0
    return order, repeats


def _drawn_by_weight(weights: Floats, rng: np.random.Generator) -> Mask:
    """Keep rows in proportion to their weights: about as many as Kish's effective size."""
    rank = min(HEAVIEST, len(weights) // 2)
    relative = np.minimum(weights / np.partition(weights, -1 - rank)[-1 - rank], 1)
    return rng.random(len(weights)) * (relative @ relative) < relative * relative.sum()


def _clumps_at(places: Floats, origin: Floats) -> list[Clump]:
    pairs = zip(places, lengths(places - origin).tolist(), strict=True)
    return [
        Clump(origin, place, 1e-9 * radius, radius / 2) for place, radius in pairs if radius > 0
    ]


def _copy_distance(points: Floats) -> float:
    """The distance that holds a point's near copies, or zero if points have none.

    Beyond its copies, the distance to a point's next neighbours jumps. `points` are by radius.
    """
    if np.isnan(points.sum()):
        points = points[~np.isnan(points).any(axis=1)]
    ranks = 2 ** np.arange(int(np.log2(max(min(NEIGHBORS, len(points) // 4), 1))) + 1)
    if len(ranks) < 4 or not (unit := lengths(points[None, len(points) // 2])[0]):
        return 0.0
    squares = _neighbor_squares(np.ascontiguousarray(points.T), 1 / unit, ranks)
    logs = 0.5 * np.log(np.clip(squares, 1e-28, 1e28)).mean(axis=0)
    growth = np.diff(logs) / np.diff(digamma(ranks))
    later = np.minimum.accumulate(growth[::-1])[::-1]
    usual = np.clip(1.1 * later, LEAST_GROWTH, MOST_GROWTH) * (1 + 3 / np.sqrt(PROBES * ranks[:-1]))
    jump = int(np.argmax(growth / usual))
    return unit * np.exp(logs[jump : jump + 2].mean()) if growth[jump] > usual[jump] else 0.0


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _neighbor_squares(columns: Floats, scale: float, ranks: Indices) -> Floats:
    """The squared distances from evenly spaced points to their neighbours of these `ranks`.

    They are good to 3%, being read from a histogram of the floats' leading bits.
    """
    size = columns.shape[1]
    window = min(size, MOST_INSPECTED)
    codes, squares = np.zeros((PROBES, len(ranks)), np.uint32), np.empty(window, np.float32)
    for probe in range(PROBES):
        row = (2 * probe + 1) * size // (2 * PROBES)
        start = min(max(row - window // 2, 0), size - window)
        squares[:] = 0
        for column in columns:
            part, own = column[start : start + window], column[row]
            for i in range(window):
                squares[i] += np.float32(((part[i] - own) * scale) ** 2)
        counts = np.zeros(1 << 13, np.int32)
        for bits in squares.view(np.uint32):
            counts[bits >> 19] += 1
        code, seen = 0, counts[0]
        for k in range(len(ranks)):
            while seen <= ranks[k]:
                code += 1
                seen += counts[code]
            codes[probe, k] = code << 19
    return codes.view(np.float32).astype(np.float64)


@numba.njit(nogil=True, cache=True)
def _keep_apart(points: Floats, radii: Floats, distance: float) -> Mask:
    """Keep each point, by radius, that is not within `distance` of one kept before."""
    is_kept, kept, count = np.ones(len(points), np.bool_), np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        for other in kept[:count][::-1]:
            if not radii[i] - radii[other] <= distance:
                break
            square = 0.0
            for j in range(points.shape[1]):
                square += ((points[i, j] - points[other, j]) / distance) ** 2
                if square > 1:
                    break
            if square <= 1:
                is_kept[i] = False
                break
        if is_kept[i] and not np.isnan(radii[i]):
            kept[count] = i
            count += 1
    return is_kept
