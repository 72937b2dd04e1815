"""The evidence that stays in force at a place until a change is listed there."""

import numpy as np
import shapely

from pipeline.streets.grids import enlarge
from pipeline.streets.street_map import MapBlock, StreetMap

# A listed change settles the ground this many metres about it.
SETTLED_METRES = 30.0


def settle(old: MapBlock, new: MapBlock, listed: shapely.Geometry) -> MapBlock:
    """`old`, but `new` within the area `listed`, and wherever `new` sees more of the ground."""
    before, after, box = StreetMap([old]), StreetMap([new]), new.block.box()
    seen = after.window("seen", box)
    is_new = seen.values > before.window("seen", box).values
    if not (inside := shapely.clip_by_rect(listed, *box)).is_empty:
        north, east = (np.indices(is_new.shape) + 0.5) * seen.cell
        is_new |= shapely.contains_xy(inside, seen.west + east, seen.south + north)
    if not is_new.any():
        return old
    layers = {}
    for name in new.layers:
        was, now = (street_map.window(name, box).values for street_map in (before, after))
        layers[name] = np.where(
            enlarge(is_new.astype(np.float32), len(now) // len(is_new)), now, was
        )
    return MapBlock.pack(new.block, new.cell, layers, new.remarks)
