"""Counting a file's points as they pass."""

import numpy as np

from pipeline.archive.errors import UnreadableFile
from pipeline.archive.layout import WITHHELD_BIT, Packed, flags_of
from pipeline.archive.manifest import Box, Content, Extent, enclose
from pipeline.archive.ordering import core_box
from pipeline.archive.readers.reading import Reading

# In any unit of length in use, this is far beyond the Earth.
MAX_COORDINATE = 1e10


class Summary:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._low, self._high = np.full(3, np.inf), np.full(3, -np.inf)
        self._classes = np.zeros(256, np.int64)
        self._withheld = 0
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
        flags = flags_of(part)
        self._classes += np.bincount(flags & 255, minlength=256)
        self._withheld += int(np.count_nonzero(flags >= WITHHELD_BIT))
        self._cores.append(core_box(part, (*low[:2].tolist(), *high[:2].tolist())))
        return self._cores[-1]

    def content(self, key: str) -> Content:
        reading = self._reading
        extent = core = None
        if self._cores:
            extent = self._extent()
            corners = np.reshape(enclose(self._cores), (2, 2))
            core = tuple((corners * reading.scale[:2] + reading.offset[:2]).ravel().tolist())
        return Content(
            key=key,
            count=int(self._classes.sum()),
            extent=extent,
            core=core,
            classes={int(code): int(self._classes[code]) for code in np.flatnonzero(self._classes)},
            reference=reading.reference,
            withheld=self._withheld,
            problems=tuple(reading.problems(extent)),
        )

    def _extent(self) -> Extent:
        corners = np.array([self._low, self._high]) * self._reading.scale + self._reading.offset
        return tuple(corners.ravel().tolist())
