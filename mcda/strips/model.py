"""What the search for strips reads and gives.

Lengths are metres, and bearings are radians clockwise from the y axis.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats

Votes = NDArray[np.float32]

# How far the centre may lie from the rough one.
MAX_SHIFT = 5.0
# The band beside a strip that it is compared with: a pavement or a verge.
FLANK = 3.0


class Samples(NamedTuple):
    """Observations of a plane about a rough centre at the origin, under several readings.

    A reading is one opinion of what strips are made of. `votes[i, r]` holds how many independent
    observations sample `i` is worth under reading `r`, then how many of those are on that surface.
    `doubts[r]` runs from 0, for a reading to trust, to 1, for one that often shows false strips.
    """

    x: Floats
    y: Floats
    votes: Votes
    doubts: Floats


class Sought(NamedTuple):
    """The strips to look for within `radius`: their range of widths, and their least length.

    Strips that `run_on`, as streets do, are expected to leave the disc; others may end within it.
    """

    radius: float
    narrowest: float
    widest: float
    shortest: float
    run_on: bool

    @property
    def hub(self) -> float:
        """Within this distance of the centre the strips overlap, and none has flanks."""
        return min(0.2 * self.radius, 5.0)

    @property
    def chord(self) -> float:
        """A curved strip's bearing is that of its chord over this distance."""
        return 0.85 * self.radius


class Strip(NamedTuple):
    """A spoke with a width, as one of the readings shows it.

    Its midline starts `offset` to the right of the centre, and bows `bend` to the right of its
    chord. `odds` is the logarithm of the odds that it is real.
    """

    bearing: float
    offset: float
    width: float
    length: float
    reading: int
    bend: float = 0.0
    offset_error: float = 0.0
    odds: float = 0.0

    @property
    def confidence(self) -> float:
        """The chance that the strip is real."""
        return 0.5 + 0.5 * math.tanh(self.odds / 2)

    def offset_of(self, point: Floats) -> float:
        """How far to the right of the origin a point lies, looking along the strip."""
        return float(point[0] * math.cos(self.bearing) - point[1] * math.sin(self.bearing))


class StripStar(NamedTuple):
    """A centre, its strips by bearing, and the median radius at evenly spaced bearings from 0."""

    center: Floats
    strips: list[Strip]
    profile: Floats


def angle_between(first: float, second: float) -> float:
    """The lesser angle between two bearings."""
    return abs((second - first + math.pi) % math.tau - math.pi)
