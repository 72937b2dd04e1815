"""What the search for strips reads and gives. Angles are radians clockwise from the y axis."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats


class Samples(NamedTuple):
    """Observations of a plane about a rough centre at the origin.

    `share` runs from 1, on the surface that strips are made of, to 0, off it. `weight` is how many
    independent observations a sample is worth.
    """

    x: Floats
    y: Floats
    weight: Floats
    share: Floats

    def about(self, center: Floats, bearing: float) -> tuple[Floats, Floats]:
        """Each sample's distance along a ray, and to the right of it."""
        east, north = self.x - center[0], self.y - center[1]
        sine, cosine = np.sin(bearing), np.cos(bearing)
        return east * sine + north * cosine, east * cosine - north * sine


class Shape(NamedTuple):
    """The strips sought: their least and greatest width, and least length as part of the radius."""

    narrowest: float
    widest: float
    shortest: float


class Strip(NamedTuple):
    """A spoke with a width. Its midline passes `offset` to the right of the centre."""

    bearing: float
    offset: float
    width: float
    length: float
    bearing_error: float = np.inf
    confidence: float = 0.0


class Star(NamedTuple):
    """A centre, its strips by bearing, and the median radius at evenly spaced bearings from 0."""

    center: Floats
    strips: list[Strip]
    profile: Floats


def turn(first: float, second: float) -> float:
    """The signed angle from one bearing to another, within half a turn."""
    return (second - first + np.pi) % (2 * np.pi) - np.pi
