"""Roundabouts: an unbroken ring of street about an island."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pipeline.streets.discover.corridors import Likeness, shifted, smoothed
from pipeline.streets.discover.grid import Raster
from pipeline.streets.discover.tally import Tally
from pipeline.streets.surface import Role

# In cells: the radii of a carriageway's midline, 7.5 to 20 m, and the way from it onto the island.
_RADII, _KERB = (6, 8, 10, 12, 14, 16), 4
_RIM = max(_RADII)
_SECTORS = np.exp(2j * np.pi * np.arange(16) / 16)
# In cells: half a lane, which holds a few points of the sparsest survey.
_BLUR = 1.3
# A ring's likeness must beat its island's by nearly half of the way from grass to asphalt.
_CONTRAST = 0.45


class Ring(NamedTuple):
    """In cells from the corner of the likeness."""

    center: complex
    radius: int


def find_rings(likeness: Likeness, tally: Tally) -> list[Ring]:
    """The rings that do not overlap, plainest first."""
    values = np.pad(smoothed(likeness.readings.mean(axis=0), likeness.weight, _BLUR), _RIM)
    contrasts = np.array([_contrast(values, radius) for radius in _RADII])
    # A house in a yard is no island, and nor is a gap in the points.
    barred = (tally.counts[Role.BUILDING] > 0) | ((likeness.weight > 0) & ~tally.occupied)
    best = np.where(ndimage.maximum_filter(barred, 2 * _KERB - 1), 0, contrasts.max(axis=0))
    cells = np.argwhere(best > _CONTRAST)
    rings: list[Ring] = []
    for east, north in cells[np.argsort(-best[*cells.T], kind="stable")].tolist():
        ring = Ring(complex(east + 0.5, north + 0.5), _RADII[contrasts[:, east, north].argmax()])
        if all(abs(ring.center - other.center) > ring.radius + other.radius for other in rings):
            rings.append(ring)
    return rings


def _contrast(values: Raster, radius: int) -> Raster:
    """The ring, whose worst sector counts for half, less the island's edge or its middle."""
    ring = [shifted(values, radius * way, _RIM) for way in _SECTORS]
    edge = [shifted(values, (radius - _KERB) * way, _RIM) for way in _SECTORS[::2]]
    island = np.maximum(reduce(np.add, edge) / len(edge), shifted(values, 0j, _RIM))
    mean = reduce(np.add, ring) / len(ring)
    return np.asarray((mean + reduce(np.minimum, ring)) / 2 - island, np.float32)
