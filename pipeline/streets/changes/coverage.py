"""The ground that only one of two surveys covers."""

import numpy as np
import shapely

from mcda.arrays import Mask
from pipeline.streets.changes.ground import View
from pipeline.streets.grids import dilate, erode
from pipeline.streets.street_map import Square, StreetMap

# A survey's edge wavers with its points, so a band is no change unless it is twice this wide.
_SLIVER = 4.0
# In square metres; a smaller gap comes and goes with a dark roof or a puddle.
_LEAST_AREA = 400.0


def covered_only_by(first: StreetMap, second: StreetMap, block: Square) -> shapely.Geometry:
    """The part of a block that `first` covers and `second` does not, in metres."""
    box = block.box(2 * _SLIVER)
    view, other = View(first, box), View(second, box)
    reach = round(_SLIVER / view.cell)
    only = dilate(erode((view.surveyed & ~other.surveyed).astype(np.float32), reach), reach) > 0
    inner = only[2 * reach : -2 * reach, 2 * reach : -2 * reach]
    return shapely.box(*block.box()) if inner.all() else _outline(inner, block, view.cell)


def join_areas(parts: list[shapely.Geometry]) -> list[shapely.Polygon]:
    """The blocks' parts as whole areas, the largest first."""
    areas = [a for a in shapely.get_parts(shapely.union_all(parts)) if a.area >= _LEAST_AREA]
    return sorted(shapely.simplify(areas, _SLIVER / 2), key=lambda area: -area.area)


def _outline(cells: Mask, block: Square, cell: float) -> shapely.Geometry:
    rows, columns = np.nonzero(np.diff(cells, prepend=False, append=False))
    west, south, _, _ = block.box()
    x, y = west + columns * cell, south + rows[::2] * cell
    return shapely.union_all(shapely.box(x[::2], y, x[1::2], y + cell))
