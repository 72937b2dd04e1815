"""What every reader gives."""

from collections.abc import Iterator
from datetime import date
from typing import Literal, Protocol

from pipeline.inputs.boxes import Extent
from pipeline.inputs.crs import Reference
from pipeline.inputs.points import Packed, Triple

DateSource = Literal["gps", "header"]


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
