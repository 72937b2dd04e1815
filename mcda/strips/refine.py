"""Fit each strip to its two edges, and put the centre where the midlines meet."""

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from mcda.strips.corridors import FLANK, MAX_SHIFT, hub_radius
from mcda.strips.model import Samples, Shape, Strip

_TURNS = np.radians(np.arange(-12.0, 12.1, 1.0))
_STEP = 0.25
# Log-odds for lying inside a strip, given by one observation on its surface and one off it.
_ON, _OFF = 0.9, -1.5
# How far real midlines pass from their common centre, in metres.
_MISS = 1.2


def footprints(samples: Samples, center: Floats, strips: list[Strip]) -> Mask:
    """Which samples (columns) each strip (row) covers."""
    covered = np.zeros((len(strips), len(samples.x)), bool)
    for row, strip in zip(covered, strips, strict=True):
        along, across = samples.about(center, strip.bearing)
        row[:] = (along > 0) & (np.abs(across - strip.offset) < strip.width / 2)
    return covered


def fit_strip(
    samples: Samples, center: Floats, strip: Strip, taken: Mask, radius: float, shape: Shape
) -> Strip:
    """Average bearing, offset and width over all pairs of parallel edges, by their likelihood.

    Sparse samples leave a range of edges equally likely: the mean finds its middle, where the
    maximum would land on either end. Samples `taken` by other strips have no say.
    """
    along, across = samples.about(center, strip.bearing)
    span = min(strip.width / 2 + FLANK, shape.widest / 2 + 1)
    near = ~taken & (along > hub_radius(radius) / 2) & (along < strip.length)
    near &= np.abs(across) < span + along * _TURNS[-1]
    odds = samples.weight[near] * (_OFF + (_ON - _OFF) * samples.share[near])
    narrowest = int(shape.narrowest / _STEP)
    turn, squared, offset, width = _edge_means(
        along[near], across[near], odds, _TURNS, int(span / _STEP), narrowest
    )
    error = np.sqrt(max(squared - turn**2, 0.0) + (_TURNS[1] - _TURNS[0]) ** 2 / 12)
    return Strip(strip.bearing + turn, offset, width, strip.length, error)


def meet(center: Floats, strips: list[Strip]) -> tuple[Floats, list[Strip]]:
    """Move the centre to where the midlines meet; along a lone street it stays at the origin."""
    bearings = np.array([strip.bearing for strip in strips])
    normals = np.column_stack([np.cos(bearings), -np.sin(bearings)])
    offsets = normals @ center + [strip.offset for strip in strips]
    moved = np.linalg.solve(normals.T @ normals + 0.04 * np.eye(2), normals.T @ offsets)
    moved *= min(1.0, (MAX_SHIFT + 1) / max(np.hypot(*moved), 1e-9))
    misses = offsets - normals @ moved
    return moved, [s._replace(offset=float(m)) for s, m in zip(strips, misses, strict=True)]


@numba.njit(nogil=True, cache=True)
def _edge_means(
    along: Floats, across: Floats, odds: Floats, turns: Floats, span: int, narrowest: int
) -> tuple[float, float, float, float]:
    """Posterior means of the turn, its square, the offset and the width."""
    count = 2 * span + 1
    sums = np.zeros((len(turns), count + 1))
    best = 0.0
    for row in range(len(turns)):
        sine, cosine = np.sin(turns[row]), np.cos(turns[row])
        for i in range(len(along)):
            place = (across[i] * cosine - along[i] * sine) / _STEP + span + 0.5
            if 0 <= place < count:
                column = int(place)
                sums[row, column] += odds[i] * (column + 1 - place)
                sums[row, column + 1] += odds[i] * (place - column)
        lowest = sums[row, 0]
        for column in range(1, count):
            sums[row, column] += sums[row, column - 1]
            lowest = min(lowest, sums[row, column])
            best = max(best, sums[row, column] - lowest)
    total, turn, squared, offset, width = 1e-300, 0.0, 0.0, 0.0, 0.0
    for row in range(len(turns)):
        for left in range(span + 1):
            for right in range(max(span, left + narrowest), count):
                middle = ((left + right) / 2 - span) * _STEP
                log = sums[row, right] - sums[row, left] - best - 0.5 * (middle / _MISS) ** 2
                if log > -25:
                    chance = np.exp(log)
                    total += chance
                    turn += chance * turns[row]
                    squared += chance * turns[row] ** 2
                    offset += chance * middle
                    width += chance * (right - left) * _STEP
    return turn / total, squared / total, offset / total, width / total
