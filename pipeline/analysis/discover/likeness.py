"""How much each cell of a block looks like the surface sought, learning its intensity if asked."""

import numpy as np
from scipy import ndimage

from mcda.arrays import Mask
from pipeline.analysis.discover.corridors import Likeness, find_corridors
from pipeline.analysis.discover.tally import Raster, Tally
from pipeline.analysis.surface import Role
from pipeline.filters import PointFilter, within

# A gap where this many points were due is water or shadow, and not chance.
_VOID_POINTS = 7
_FEWEST_EXAMPLES = 30
_PALE_VALUE = 0.3
_PLAIN_EVIDENCE = 0.2
_DARK_RATIO = 1.25
_PALE_RATIO = 1.7
_SHADED_SAY = 0.5
_SHADED_VALUE = 0.6
_OTHER_VALUE = 0.1
_VEHICLE_VALUE = 0.35
_COVER_SAY = 0.3
_COVER_VALUE = 0.3
_DENSE_COVER = 12.0
_PALE_PASSABLE = 0.35


def street_likeness(tally: Tally, point_filter: PointFilter) -> Likeness:
    """With `auto`, streets are as dark as the plainest corridors of darker ground."""
    is_open = tally.counts[Role.OPEN] > 0
    intensity = tally.means()[0]
    if isinstance(point_filter.intensity, tuple):
        return _street(tally, within(intensity, point_filter.intensity).astype(np.float32))
    if point_filter.intensity is None or not is_open.any() or not np.ptp(intensity[is_open]):
        return _street(tally, np.ones_like(intensity))
    palest = float(np.quantile(intensity[is_open], 0.95))
    dry = intensity > 0.04 * palest
    rough = _street(
        tally,
        dry * (_PALE_VALUE + (1 - _PALE_VALUE) * _fade(intensity, 0.45 * palest, 0.95 * palest)),
    )
    plain = find_corridors(rough, axes=8).evidence.max(axis=0) > _PLAIN_EVIDENCE
    examples = intensity[is_open & plain & dry]
    if len(examples) < _FEWEST_EXAMPLES:
        return rough
    dark = _DARK_RATIO * float(np.median(examples))
    return _street(tally, dry * _fade(intensity, dark, _PALE_RATIO * dark))


def structure_likeness(tally: Tally, point_filter: PointFilter) -> Likeness:
    """A cell belongs to a structure if any of its points does."""
    chosen = tally.counts[Role.OPEN] + tally.counts[Role.SHADED] > 0
    if isinstance(point_filter.intensity, tuple):
        chosen &= within(tally.means()[0], point_filter.intensity)
    occupied = tally.counts.sum(axis=0) > 0
    fill, void = _coverage(occupied)
    weight = (occupied + fill * void).astype(np.float32)
    value = chosen.astype(np.float32)
    return Likeness(value, weight, _smoothed(value, weight), fill)


def _street(tally: Tally, open_value: Raster) -> Likeness:
    counts = tally.counts
    votes = {
        Role.OPEN: (1.0, open_value),
        Role.SHADED: (_SHADED_SAY, _SHADED_VALUE),
        Role.BUILDING: (1.0, 0.0),
        Role.OTHER: (1.0, _OTHER_VALUE),
        Role.VEHICLE: (1.0, _VEHICLE_VALUE),
        Role.COVER: (
            _COVER_SAY,
            _COVER_VALUE
            / (
                1
                + (counts[Role.OPEN] + counts[Role.SHADED] == 0) * counts[Role.COVER] / _DENSE_COVER
            ),
        ),
    }
    total = sum(counts[role] * say for role, (say, _) in votes.items())
    value = sum(counts[role] * say * value for role, (say, value) in votes.items())
    fill, void = _coverage(np.greater(total, 0))
    weight = (np.minimum(total, 1) + fill * void).astype(np.float32)
    value, open_share = (part / np.maximum(total, 1e-6) for part in (value, counts[Role.OPEN]))
    # Pale ground is no sign of a street, but a street may be paved with it for a stretch.
    return Likeness(
        value, weight, _smoothed(np.maximum(value, _PALE_PASSABLE * open_share), weight), fill
    )


def _smoothed(value: Raster, weight: Raster) -> Raster:
    total, count = (ndimage.gaussian_filter(part, 0.9) for part in (value * weight, weight))
    return (total + 0.003) / (count + 0.01)


def _coverage(occupied: Mask) -> tuple[float, Mask]:
    """The share of surveyed cells that hold a point, and the gaps too wide for that share."""
    fill = float(np.median(ndimage.uniform_filter(occupied.astype(np.float32), 9)[occupied]))
    points_a_cell = -np.log1p(-min(fill, 0.999))
    side = int(np.ceil(np.sqrt(_VOID_POINTS / points_a_cell))) | 1
    return fill, ndimage.maximum_filter(~ndimage.maximum_filter(occupied, side), side)


def _fade(intensity: Raster, dark: float, pale: float) -> Raster:
    return np.interp(intensity, (dark, pale), (1, 0)).astype(np.float32)
