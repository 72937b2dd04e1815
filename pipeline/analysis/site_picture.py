"""A compact record of what a site looked like, for the report."""

from msgspec import Struct

# Codes of a picture's pixels. From SHADES upward: ground, from dark to pale.
NOTHING, BUILDING, COVER, SHADES = 0, 1, 2, 8


class SitePicture(Struct, frozen=True, kw_only=True):
    """A north-up square plan view about (`x`, `y`), and the radius profile about the centre.

    `pixels` holds `size` × `size` codes, one byte each, row by row from the north-west corner; the
    square reaches `half_width` metres from (`x`, `y`), which is in the cloud's CRS. `profile[i]` is
    the median radius in metres at the bearing `360 * i / len(profile)`; it may be empty.
    """

    x: float
    y: float
    half_width: float
    size: int
    pixels: bytes
    profile: list[float]
