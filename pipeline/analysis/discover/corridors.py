"""How much each cell, in each heading, looks like the middle of a corridor."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.analysis.discover.tally import Raster

# Lengths here are in cells. A lane is three cells wide and thirteen long.
_HALF_LENGTH = 6
# A corridor's half width, the offsets of the lanes that cover it, and that of its flanks.
_PROFILES = (
    (1, (0,), 3),
    (2, (-1, 1), 4),
    (4, (-3, 0, 3), 7),
    (7, (-6, -3, 0, 3, 6), 10),
    (10, (-9, -6, -3, 0, 3, 6, 9), 13),
)
_RIM = 13
# What a lane with no points is taken to be, and the weight of that guess.
_UNSEEN_WEIGHT = 0.5
_MARGIN = 0.07
_SPARSE_MARGIN = 0.1
_N_PROFILES = 4
_BARRIER_COST = 1.0
_PASSABLE = 0.4
_WORST_SHARE = 0.5
_WIDEST_WORST_SHARE = 1.0
_WIDEST_PENALTY = 0.0
_LEAST_CONTRAST = -0.15
_MIDDLE_WEIGHT = 1.0
_LEAST_MIDDLE = 0.55
_UNSEEN = 0.3


class Likeness(NamedTuple):
    """Rasters of how like the surface a cell is (0 to 1), how much that counts, and how well a
    corridor could pass there. `fill` is the share of cells that hold a point."""

    value: Raster
    weight: Raster
    passable: Raster
    fill: float


class Corridors(NamedTuple):
    """`evidence[axis, i, j]` is positive along corridors and negative elsewhere.

    The axes divide half a turn evenly, anticlockwise from east.
    """

    evidence: Raster
    half_width: NDArray[np.uint8]


def find_corridors(likeness: Likeness, axes: int = 16) -> Corridors:
    """Compare strips of every width and heading with their two flanks."""
    shape = (axes, *likeness.value.shape)
    evidence, half_width = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.uint8)
    pad = _RIM + _HALF_LENGTH + 1
    layers = np.stack([likeness.value * likeness.weight, likeness.weight])
    layers = np.pad(layers, ((0, 0), (pad, pad), (pad, pad)))
    # Sparse points give more contrast by chance.
    margin = _MARGIN + _SPARSE_MARGIN / likeness.fill**0.5
    for axis in range(axes):
        along = np.exp(1j * np.pi * axis / axes)
        lanes = _lanes(layers, along)
        for half, offsets, flank_offset in _PROFILES[:_N_PROFILES]:
            inside = [_shifted(lanes, 1j * along * offset, _RIM) for offset in offsets]
            flanks = [_shifted(lanes, side * along * flank_offset, _RIM) for side in (1j, -1j)]
            score = _score(inside, flanks, margin)
            np.putmask(half_width[axis], score > evidence[axis], half)
            np.maximum(evidence[axis], score, out=evidence[axis])
    evidence -= _BARRIER_COST * np.maximum(1 - likeness.passable / _PASSABLE, 0)
    return Corridors(evidence, half_width)


def _score(inside: list[Raster], flanks: list[Raster], margin: float) -> Raster:
    """Contrast with the worse flank, less a penalty for a middle that is no surface at all."""
    # The worst lane counts for half, or two streets and the canal between would pass as one.
    e = _WORST_SHARE if len(inside) < 7 else _WIDEST_WORST_SHARE
    middle = (
        (1 - e) * reduce(np.add, inside) / len(inside)
        + e * reduce(np.minimum, inside)
        - (_WIDEST_PENALTY if len(inside) == 7 else 0)
    )
    contrast = np.maximum(middle - np.maximum(*flanks) - margin, _LEAST_CONTRAST)
    return contrast + _MIDDLE_WEIGHT * np.minimum(middle - _LEAST_MIDDLE, 0)


def _lanes(layers: Raster, along: complex) -> Raster:
    """The weighted mean likeness in the lane about each cell."""
    lines = _summed(layers, along, _HALF_LENGTH)
    total, weight = _summed(lines, 1j * along, 1)
    return (total + _UNSEEN * _UNSEEN_WEIGHT) / (weight + _UNSEEN_WEIGHT)


def _summed(raster: Raster, step: complex, reach: int) -> Raster:
    total = _shifted(raster, -reach * step, reach).copy()
    for count in range(1 - reach, reach + 1):
        total += _shifted(raster, count * step, reach)
    return total


def _shifted(raster: Raster, offset: complex, rim: int) -> Raster:
    """A view of `raster` less its `rim`, moved by the whole cells nearest to `offset`."""
    i, j = rim + round(offset.real), rim + round(offset.imag)
    return raster[..., i : i + raster.shape[-2] - 2 * rim, j : j + raster.shape[-1] - 2 * rim]
