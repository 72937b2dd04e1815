"""What the search for strips reads and gives.

Lengths are metres, and bearings are radians clockwise from the y axis.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Mask

Votes = NDArray[np.float32]
Angle = TypeVar("Angle", float, Floats)

# How far the centre may lie from the rough one.
MAX_SHIFT = 5.0
# The band beside a strip that it is compared with: a pavement or a verge.
FLANK = 3.0


class Samples(NamedTuple):
    """Observations of a plane about a rough centre at the origin, under several readings.

    A reading is one opinion of what strips are made of; the first is the broadest. `votes[i, r]`
    holds how many independent observations sample `i` is worth under reading `r`, then how many of
    those are on that surface.
    `doubts[r]` runs from 0, for a reading to trust, to 1, for one that often shows false strips.
    """

    x: Floats
    y: Floats
    votes: Votes
    doubts: Floats

    def about(self, center: Floats, strip: "Strip") -> tuple[Floats, Floats]:
        """Each sample's distance along a strip, and to the right of its midline."""
        sine, cosine = math.sin(strip.bearing), math.cos(strip.bearing)
        start, midline = (
            center[0] * sine + center[1] * cosine,
            strip.offset_of(center) + strip.offset,
        )
        return self.x * sine + self.y * cosine - start, self.x * cosine - self.y * sine - midline

    def under(self, center: Floats, strip: "Strip") -> Mask:
        """The samples that a strip covers, or would cover if it ran on."""
        along, across = self.about(center, strip)
        return (along > -strip.width / 4) & (np.abs(across) < strip.width / 2)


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


class Strip(NamedTuple):
    """A spoke with a width, as one of the readings shows it.

    Its midline starts `offset` to the right of the centre.
    `odds` is the logarithm of the odds that it is real.
    """

    bearing: float
    offset: float
    width: float
    length: float
    reading: int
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


def angle_between(first: Angle, second: float) -> Angle:
    """The lesser angle between two bearings."""
    return abs((second - first + math.pi) % math.tau - math.pi)
