"""How much each cell of a block looks like the surface sought, learning its intensity if asked."""

import numpy as np
from scipy import ndimage

from pipeline.analysis.discover.corridors import Likeness, find_corridors
from pipeline.analysis.discover.tally import Raster, Tally
from pipeline.analysis.discover.tune import R
from pipeline.analysis.surface import Role
from pipeline.filters import PointFilter, within

# A gap where this many points were due is water or shadow, and not chance.
_VOID_POINTS = 7
_FEWEST_EXAMPLES = 30


def street_likeness(tally: Tally, point_filter: PointFilter) -> Likeness:
    """With `auto`, streets are as dark as the plainest corridors of darker ground."""
    is_open = tally.counts[Role.OPEN] > 0
    intensity = tally.means()[0]
    if isinstance(point_filter.intensity, tuple):
        return _street(tally, within(intensity, point_filter.intensity).astype(np.float32))
    if point_filter.intensity is None or not is_open.any() or not np.ptp(intensity[is_open]):
        return _street(tally, np.ones_like(intensity))
    palest = float(np.quantile(intensity[is_open], 0.95))
    rough = _street(tally, R["pale"] + (1 - R["pale"]) * _fade(intensity, 0.45 * palest, 0.95 * palest))
    plain = find_corridors(rough, axes=8).evidence.max(axis=0) > R["top"]
    examples = intensity[is_open & plain]
    if len(examples) < _FEWEST_EXAMPLES:
        return rough
    dark = R["up"] * float(np.median(examples))
    return _street(tally, _fade(intensity, dark, R["fade"] * dark))


def structure_likeness(tally: Tally, point_filter: PointFilter) -> Likeness:
    """A cell belongs to a structure if any of its points does."""
    chosen = tally.counts[Role.OPEN] + tally.counts[Role.SHADED] > 0
    if isinstance(point_filter.intensity, tuple):
        chosen &= within(tally.means()[0], point_filter.intensity)
    occupied = tally.counts.any(axis=0)
    fill, void = _coverage(occupied)
    weight = (occupied + fill * void).astype(np.float32)
    value = chosen.astype(np.float32)
    return Likeness(value, weight, _smoothed(value, weight), fill)


def _street(tally: Tally, open_value: Raster) -> Likeness:
    counts = tally.counts
    votes = {
        Role.OPEN: (1.0, open_value),
        Role.SHADED: (R["ws"], R["shade"]),
        Role.BUILDING: (1.0, 0.0),
        Role.OTHER: (1.0, R["other"]),
        Role.VEHICLE: (1.0, R["veh"]),
        Role.COVER: (R["wc"], R["cover"] / (1 + (counts[Role.OPEN] + counts[Role.SHADED] == 0) * counts[Role.COVER] / R["Lc"])),
    }
    total = sum(counts[role] * say for role, (say, _) in votes.items())
    value = sum(counts[role] * say * value for role, (say, value) in votes.items())
    fill, void = _coverage(total > 0)
    weight = (np.minimum(total, 1) + fill * void).astype(np.float32)
    value, open_share = (part / np.maximum(total, 1e-6) for part in (value, counts[Role.OPEN]))
    # Pale ground is no sign of a street, but a street may be paved with it for a stretch.
    return Likeness(value, weight, _smoothed(np.maximum(value, R["Lp"] * open_share), weight), fill)


def _smoothed(value: Raster, weight: Raster) -> Raster:
    total, count = (ndimage.gaussian_filter(part, 0.9) for part in (value * weight, weight))
    return (total + 0.003) / (count + 0.01)


def _coverage(occupied):
    """The share of surveyed cells that hold a point, and the gaps too wide for that share."""
    fill = float(np.median(ndimage.uniform_filter(occupied.astype(np.float32), 9)[occupied]))
    points_a_cell = -np.log1p(-min(fill, 0.999))
    side = int(np.ceil(np.sqrt(_VOID_POINTS / points_a_cell))) | 1
    return fill, ndimage.maximum_filter(~ndimage.maximum_filter(occupied, side), side)


def _fade(intensity: Raster, dark: float, pale: float) -> Raster:
    return np.interp(intensity, (dark, pale), (1, 0)).astype(np.float32)
