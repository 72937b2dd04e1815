"""What every reader gives."""

from collections.abc import Iterator
from datetime import date
from typing import Literal, Protocol

from msgspec import Struct

from pipeline.inputs.boxes import Extent
from pipeline.inputs.points import Packed, Triple

DEGREES = "its coordinates are in degrees"
GEOCENTRIC = "its coordinates are geocentric"
LONGITUDE_LATITUDE = "EPSG:4326"
DateSource = Literal["gps", "header"]


class Reference(Struct, frozen=True, omit_defaults=True):
    """What a file says of its coordinates. `crs` is the horizontal CRS, as a code or as WKT.

    Units are in metres, and None when unknown. `unfit` says why the coordinates are not a plan.
    """

    crs: str | None = None
    title: str | None = None
    unit_m: float | None = None
    z_unit_m: float | None = None
    unfit: str | None = None


class Reading(Protocol):
    """A file as lidar points, packed as the store holds them."""

    dtype: str
    scale: Triple
    offset: Triple
    reference: Reference
    extras: tuple[str, ...]

    def parts(self) -> Iterator[Packed]:
        """Parts of exactly `PART_POINTS` points, but for the last, which is never empty."""
        ...

    def date(self) -> tuple[date, DateSource] | tuple[None, None]:
        """The day of flight and where it came from, once all the parts are read."""
        ...

    def problems(self, extent: Extent | None) -> list[str]:
        """What was wrong but could be lived with, given the extent of all the parts.

        Raises `UnreadableFile` if that extent betrays damage.
        """
        ...
