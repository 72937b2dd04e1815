"""What a stretch of street is like: its width, and whether it is a bridge or a carriageway."""

import numpy as np
import shapely
from msgspec import Struct

from mcda.arrays import Floats
from pipeline.streets.graph import Edge
from pipeline.streets.layers import Layers
from pipeline.streets.levels import HEADROOM
from pipeline.streets.paths import across, distances_along
from pipeline.streets.rasters import STOREY
from pipeline.streets.street_map import SEEN

End = tuple[int, int]
"""A site's number, and its arm's."""

# A path departs from its centre line by at most this many metres.
_TOLERANCE = 0.15
# A deck's edge lies within these many metres of the carriageway's.
_BESIDE_DECK = np.array([2.0, 4.0, 6.0])
# The other carriageway of a divided road lies this many metres away, for half of the way.
_MEDIANS = np.arange(2.0, 25.0, 2.0)
_SHORTEST_CARRIAGEWAY = 30.0


class Stretch(Struct, frozen=True, kw_only=True, array_like=True):
    """A street, or its part in one district, in metres. An end at a border is None."""

    source: End | None
    target: End | None
    path: list[tuple[float, float]]
    length: float
    width: float
    rise: float
    bridge: bool
    divided: float
    confidence: float


def describe_stretch(
    edge: Edge, path: Floats, source: End | None, target: End | None, layers: Layers
) -> Stretch:
    widths, levels = layers.width.at(path), layers.elevation.at(path, 0)
    width = float(np.median(widths[widths > 0])) if widths.any() else 0.0
    # A roof or a crown over the street is not its level.
    known = levels[layers.seen.at(path, 0) == SEEN] if layers.of_streets else levels
    return Stretch(
        source=source,
        target=target,
        path=list(shapely.LineString(path).simplify(_TOLERANCE).coords),
        length=float(distances_along(path)[-1]),
        width=width,
        rise=float(known[-1] - known[0]) if len(known) else 0.0,
        bridge=layers.of_streets and _is_bridge(path, width, levels, layers),
        divided=_paired_share(path, layers) if edge.length > _SHORTEST_CARRIAGEWAY else 0.0,
        confidence=edge.confidence,
    )


def _is_bridge(path: Floats, width: float, levels: Floats, layers: Layers) -> bool:
    """Whether somewhere the street runs level, with water or a sheer drop on both sides."""
    offsets = width / 2 + _BESIDE_DECK
    sides = across(path, np.r_[offsets, -offsets])
    is_low = layers.is_void(sides) | (levels[:, None] - layers.elevation.at(sides, 0) > HEADROOM)
    left, right = (side.any(axis=1) for side in np.hsplit(is_low, 2))
    spans = left & right & ~layers.is_void(path)
    if not (spans[1:] & spans[:-1]).any():
        return False
    # The street under a bridge climbs its side, in the map, and falls off the other.
    steps = np.abs(np.diff(levels, prepend=levels[0])) > HEADROOM / 2
    spans &= np.convolve(steps, np.ones(17))[8:-8] == 0
    return bool((spans[1:] & spans[:-1]).any())


def _paired_share(path: Floats, layers: Layers) -> float:
    """The part of the way that has another centre line beside it, with open ground between."""
    if not layers.of_streets:
        return 0.0
    shares = []
    for side in (1, -1):
        places = across(path, side * _MEDIANS)
        chances = layers.street.at(places)
        is_other = (chances > 0.5) & (chances - np.minimum.accumulate(chances, axis=1) > 0.2)
        if is_other.any(axis=1).mean() > 0.3:
            is_parted = layers.is_void(places) | (layers.raised.at(places) > 2 * STOREY)
            is_other &= ~np.logical_or.accumulate(is_parted, axis=1)
        shares.append(is_other.any(axis=1).mean())
    return float(max(shares))
