"""Where a block is surveyed, and how high its open surface lies."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mcda.arrays import Mask
from pipeline.streets.discover.grid import CELL, Raster
from pipeline.streets.discover.tally import Tally
from pipeline.streets.surface import Role

# Rise over run. Hardly any street is steeper; the drop from a bridge to what it crosses is.
STEEPEST = 0.3
# Cells. A gap wider than 50 m lies outside the survey; a narrower one is a canal or a dark roof.
_WIDEST_GAP = 41
# A cell's elevation is known if there is a point within about two cells.
_LEAST_WEIGHT = 0.03


class Terrain(NamedTuple):
    """`elevation` is in cells, so that differences are slopes, and NaN where it is unknown."""

    surveyed: Mask
    elevation: Raster

    def cliffs(self) -> Mask:
        """Where the surface breaks: it is twice as steep as any street."""
        east, north = (ndimage.correlate1d(self.elevation, [-0.5, 0, 0.5], axis) for axis in (0, 1))
        return np.hypot(east, north) > 2 * STEEPEST


def read_terrain(tally: Tally, on_ground: bool) -> Terrain:
    """Roofs and fences may rise and fall as they like, so only the ground has an elevation."""
    grown = ndimage.maximum_filter(np.pad(tally.occupied, _WIDEST_GAP), _WIDEST_GAP)
    inner = np.s_[_WIDEST_GAP:-_WIDEST_GAP]
    surveyed = ndimage.minimum_filter(grown, _WIDEST_GAP)[inner, inner]
    total, count = (
        ndimage.gaussian_filter(part, 1) for part in (tally.elevation, tally.counts[Role.OPEN])
    )
    count[(count < _LEAST_WEIGHT) | (not on_ground)] = np.nan
    return Terrain(surveyed, total / count / CELL)
