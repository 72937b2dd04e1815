"""Counting a file's points as they pass."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from pipeline.errors import UnreadableFile
from pipeline.inputs.boxes import Box, Extent, enclose
from pipeline.inputs.points import COLORS, Packed, unpack_attribute
from pipeline.inputs.readers.reading import Reading, Reference
from pipeline.store.manifest import FORMAT_VERSION, Content
from pipeline.store.ordering import core_box

# In any unit of length in use, this is far beyond the Earth.
MAX_COORDINATE = 1e10
# No survey is this many times as tall as it is wide, unless x and y are in degrees.
_TALLEST = 10


class Summary:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._low, self._high = np.full(3, np.inf), np.full(3, -np.inf)
        self._classes = np.zeros(256, np.int64)
        self._withheld = 0
        self._first: dict[str, float] = {}
        self._varied: set[str] = set()
        self._cores: list[Box] = []

    def add(self, part: Packed) -> Box:
        """Count a part, and give the box of all but its stray points, in stored units."""
        low, high = part[:3].min(axis=1), part[:3].max(axis=1)
        self._low, self._high = np.minimum(self._low, low), np.maximum(self._high, high)
        farthest = np.abs(self._extent()).max()
        if not farthest <= MAX_COORDINATE:
            raise UnreadableFile(
                f"a coordinate is {farthest:.3g}, beyond the limit of {MAX_COORDINATE:.0e}; "
                "check its values, or its header's scale and offset"
            )
        column = partial(unpack_attribute, part.__getitem__, self._reading.extras)
        self._classes += np.bincount(column("classification"), minlength=256)
        self._withheld += int(np.count_nonzero(column("withheld")))
        for name in {"intensity", *self._reading.extras} - self._varied:
            values = column(name)
            if (values != self._first.setdefault(name, values[0])).any():
                self._varied.add(name)
        self._cores.append(core_box(part, (*low[:2].tolist(), *high[:2].tolist())))
        return self._cores[-1]

    def content(self, key: str) -> Content:
        reading = self._reading
        extent = core = None
        if self._cores:
            extent = self._extent()
            corners = np.reshape(enclose(self._cores), (2, 2))
            core = tuple((corners * reading.scale[:2] + reading.offset[:2]).ravel().tolist())
        date, date_source = reading.date()
        return Content(
            key=key,
            count=int(self._classes.sum()),
            extent=extent,
            core=core,
            classes={int(code): int(self._classes[code]) for code in np.flatnonzero(self._classes)},
            reference=_judged(reading.reference, extent),
            withheld=self._withheld,
            problems=tuple(reading.problems(extent)),
            format_version=FORMAT_VERSION,
            date=date,
            date_source=date_source,
            has_intensity="intensity" in self._varied,
            has_color=not self._varied.isdisjoint(COLORS),
        )

    def _extent(self) -> Extent:
        corners = np.array([self._low, self._high]) * self._reading.scale + self._reading.offset
        return tuple(corners.ravel().tolist())


def _judged(reference: Reference, extent: Extent | None) -> Reference:
    """Points with no unit that look like longitudes and latitudes are not taken as metres."""
    if extent is None or reference.unit_m or reference.unfit:
        return reference
    west, south, low, east, north, high = extent
    is_on_globe = west >= -180 and east <= 360 and south >= -90 and north <= 90
    width = max(east - west, north - south)
    if is_on_globe and 0 < width < min(1, (high - low) / _TALLEST):
        return replace(reference, unfit="its coordinates seem to be in degrees")
    return reference
