"""How much each cell, along each axis, looks like the middle of a corridor."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pipeline.streets.discover.grid import CELL, Raster

# Axes divide half a turn evenly, anticlockwise from east.
AXES = 16
# A lane is three cells wide. For corridors of 4, 6, 11 and 19 m: the offsets, in cells, of the
# lanes that cover it, and that of its flanks.
_PROFILES = (((0,), 3), ((-1, 1), 4), ((-3, 0, 3), 7), ((-6, -3, 0, 3, 6), 10))
_RIM = max(flank for _, flank in _PROFILES)
# The likeness of a place that no point tells of: possible, but no evidence of a corridor.
UNKNOWN = 0.3
# That guess weighs as much as half a cell.
_UNKNOWN_WEIGHT = 0.5
# The best of many lanes beats its flanks by this much by chance, and by more in a sparse survey.
_CHANCE = 0.13
# A corridor's middle should be mostly the surface sought, whatever its flanks are.
_MOSTLY = 0.55


class Likeness(NamedTuple):
    """How like the surface sought each cell is, from 0 to 1, and the weight of that opinion.

    `readings` has a layer for each way of reading the points; a corridor may show in any.
    `passable` says how well one could cross the cell, and `fill` is the share of the surveyed
    cells that hold a point.
    """

    readings: Raster
    weight: Raster
    passable: Raster
    fill: float


def corridor_evidence(likeness: Likeness, stretch: float, axes: int = AXES) -> Raster:
    """For each axis and cell, by how much the best strip there beats its worse flank and chance."""
    half_length = int(stretch / CELL / 2)
    pad = _RIM + half_length + 1
    layers = np.concatenate([likeness.readings * likeness.weight, [likeness.weight]])
    # Mirrored, or open ground along the edge would have an empty flank and pass for a corridor.
    layers = np.pad(layers, ((0, 0), (pad, pad), (pad, pad)), mode="symmetric")
    evidence = np.full((axes, *likeness.weight.shape), -np.inf, np.float32)
    for axis, best in enumerate(evidence):
        along = np.exp(1j * np.pi * axis / axes)
        sums = _summed(_summed(layers, along, half_length), 1j * along, 1)
        lanes = (sums[:-1] + UNKNOWN * _UNKNOWN_WEIGHT) / (sums[-1] + _UNKNOWN_WEIGHT)
        for offsets, flank in _PROFILES:
            inside = [shifted(lanes, 1j * along * offset, _RIM) for offset in offsets]
            left, right = (shifted(lanes, side * along * flank, _RIM) for side in (1j, -1j))
            np.maximum(best, _contrast(inside, np.maximum(left, right)).max(axis=0), out=best)
    return evidence - np.float32(_CHANCE / likeness.fill**0.4)


def smoothed(value: Raster, weight: Raster, cells: float = 0.9) -> Raster:
    """The weighted mean likeness about each cell."""
    total, count = (ndimage.gaussian_filter(part, cells) for part in (value * weight, weight))
    return (total + 0.01 * UNKNOWN) / (count + 0.01)


def _contrast(inside: list[Raster], flank: Raster) -> Raster:
    """The middle less the flank, and less again whatever the middle falls short of `_MOSTLY`."""
    # The worst lane counts for half, or two quays and the canal between would pass as one street.
    middle = inside[0]
    if len(inside) > 1:
        middle = reduce(np.add, inside)
        middle *= 0.5 / len(inside)
        middle += 0.5 * reduce(np.minimum, inside)
    contrast: Raster = np.minimum(middle, np.float32(_MOSTLY))
    contrast += middle
    contrast -= flank
    contrast -= _MOSTLY
    return contrast


def _summed(raster: Raster, step: complex, reach: int) -> Raster:
    total = shifted(raster, -reach * step, reach).copy()
    for count in range(1 - reach, reach + 1):
        total += shifted(raster, count * step, reach)
    return total


def shifted(raster: Raster, offset: complex, rim: int) -> Raster:
    """A view of `raster` less its `rim`, moved by the whole cells nearest to `offset`."""
    i, j = rim + round(offset.real), rim + round(offset.imag)
    return raster[..., i : i + raster.shape[-2] - 2 * rim, j : j + raster.shape[-1] - 2 * rim]
