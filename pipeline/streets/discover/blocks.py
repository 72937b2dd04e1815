"""The blocks that an area is searched in, and what each one yields."""

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from mcda.arrays import Floats
from pipeline.results import Site
from pipeline.streets.site import Box
from pipeline.streets.site_picture import SitePicture

# In metres. The buffer holds a site's whole window, and enough of a street to recognise it.
BLOCK_SIZE = 500.0
BUFFER = 70.0
# Blocks overlap by this much, lest each think that a junction on the border is the other's.
OVERLAP = 6.0
# `grid_cells` starts its cells this early, and a window must start with them.
EARLY = 0.0055
VERTEX = "<c16"


class Block(Struct, frozen=True, order=True):
    """A square of a grid that is fixed in map coordinates, measured in metres."""

    column: int
    row: int

    @property
    def name(self) -> str:
        return f"{self.column}_{self.row}"

    @property
    def corner(self) -> complex:
        """The south-west corner, in metres."""
        return BLOCK_SIZE * complex(self.column, self.row)

    def window(self, unit_m: float) -> Box:
        """The box, in the cloud's CRS, outside which no point affects the block's result."""
        x, y = self.corner.real, self.corner.imag
        low, high = -BUFFER - EARLY, BLOCK_SIZE + BUFFER
        return (x + low) / unit_m, (y + low) / unit_m, (x + high) / unit_m, (y + high) / unit_m

    def depth(self, places: ArrayLike) -> Floats:
        """How many metres inside the block places in metres lie; negative outside it."""
        offsets = np.asarray(places) - self.corner - BLOCK_SIZE * (0.5 + 0.5j)
        return BLOCK_SIZE / 2 - np.maximum(abs(offsets.real), abs(offsets.imag))


class BlockResult(Struct, kw_only=True):
    """The junctions and street midlines in a block and just beyond it, in the cloud's CRS.

    `pictures` runs parallel to `sites`. A midline is its vertices as `VERTEX` numbers, x + iy;
    midlines that meet share a vertex.
    """

    block: Block
    sites: list[Site] = []
    pictures: list[SitePicture | None] = []
    midlines: list[bytes] = []
