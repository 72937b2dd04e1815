"""How much each cell of a block looks like the surface sought, learning its intensity if asked."""

import numpy as np
from scipy import ndimage

from mcda.arrays import Mask
from pipeline.filters import PointFilter, within
from pipeline.streets.discover.corridors import (
    AXES,
    UNKNOWN,
    Likeness,
    corridor_evidence,
    smoothed,
)
from pipeline.streets.discover.grid import Raster
from pipeline.streets.discover.quarry import STREETS
from pipeline.streets.discover.tally import Tally
from pipeline.streets.surface import Role

# For each role but the open surface: how much a point counts, and how like a street it is.
_VOTES = {
    Role.SHADED: (0.5, 0.6),
    Role.BUILDING: (1.0, 0.0),
    Role.OTHER: (1.0, 0.1),
    Role.VEHICLE: (1.0, 0.35),
    Role.COVER: (0.15, UNKNOWN),
}
# With no intensity, trees are the only sign of a garden.
_BLIND_VOTES = _VOTES | {Role.COVER: (0.5, 0.1)}
# Grass returns two to three times as much as asphalt. Likeness fades between these multiples of
# the streets' own intensity: leniently, for worn or brick streets among lawns and houses, and
# strictly, for asphalt among pavements and bare fields.
_FADES = ((1.6, 3.2), (1.1, 2.0))
# Where the palest ground is darker than that, the fades shrink to fit, but not into the noise.
_LEAST_SPAN = 0.25
# Some sensors' scales do not start at zero. The weakest return is at most a tenth of a pale one.
_WEAKEST = 0.1
# Ground that returns less than this share of what pale ground does is water.
_WET = 0.04
# The contrast of a corridor plain enough to learn from, and the cells needed: about 10 m of street.
_PLAIN, _FEWEST_EXAMPLES = 0.2, 30
# A gap where this many points were due is water or shadow: chance leaves about one in a block.
_VOID_POINTS = 12
# What is learned is rounded to these steps, so that a change in one corner of a block seldom
# moves the junctions in the others.
_STEPS_AN_OCTAVE, _FILL_STEP = 8, 0.05


def street_likeness(tally: Tally, point_filter: PointFilter) -> Likeness:
    """With `auto`, streets are about as dark as the plainest corridors of darker ground."""
    is_open = tally.counts[Role.OPEN] > 0
    intensity = _mean_intensity(tally)
    if isinstance(point_filter.intensity, tuple):
        return _street(tally, within(intensity, point_filter.intensity).astype(np.float32))
    if point_filter.intensity is None or not is_open.any() or not np.ptp(intensity[is_open]):
        return _street(tally, np.ones(intensity.shape, np.float32), votes=_BLIND_VOTES)
    pale = float(np.quantile(intensity[is_open], 0.95))
    zero = max((tally.weakest - _WEAKEST * pale) / (1 - _WEAKEST), 0)
    intensity -= zero
    pale = _rounded(pale - zero)
    dry = intensity >= _WET * pale
    rough = _street(tally, np.where(dry, np.maximum(_fade(intensity, pale / 2, pale), UNKNOWN), 0))
    plain = corridor_evidence(rough, STREETS.stretch, AXES // 2).max(axis=0) > _PLAIN
    examples = intensity[is_open & dry & plain]
    if len(examples) < _FEWEST_EXAMPLES:
        return rough
    dark = _rounded(float(np.median(examples)))
    span = dark * np.clip((pale / dark - 1) / (_FADES[0][1] - 1), _LEAST_SPAN, 1)
    fades = dark + span * (np.array(_FADES, np.float32) - 1)
    return _street(tally, *(dry * _fade(intensity, *fade) for fade in fades.tolist()))


def structure_likeness(tally: Tally, point_filter: PointFilter) -> Likeness:
    """A cell belongs to a structure if any of its points does. Fences are widened to a lane."""
    chosen = tally.counts[Role.OPEN] + tally.counts[Role.SHADED] > 0
    if isinstance(point_filter.intensity, tuple):
        chosen &= within(_mean_intensity(tally), point_filter.intensity)
    fill, void = _coverage(tally.occupied)
    bulk = ndimage.maximum_filter(ndimage.minimum_filter(chosen | ~(tally.occupied | void), 3), 5)
    chosen |= ndimage.binary_dilation(chosen & ~bulk)
    weight = ((tally.occupied | chosen) + fill * void).astype(np.float32)
    value = chosen.astype(np.float32)
    return Likeness(value[None], weight, smoothed(value, weight), fill)


def _mean_intensity(tally: Tally) -> Raster:
    return tally.intensity / np.maximum(tally.counts[Role.OPEN], 1)


def _street(
    tally: Tally, *open_values: Raster, votes: dict[Role, tuple[float, float]] = _VOTES
) -> Likeness:
    """Let each cell's points vote, with a reading for each of `open_values`, most lenient first."""
    n_open = tally.counts[Role.OPEN]
    total, value = n_open.copy(), n_open * np.array(open_values, np.float32)
    for role, (say, opinion) in votes.items():
        total += say * tally.counts[role]
        value += say * opinion * tally.counts[role]
    fill, void = _coverage(tally.occupied)
    weight = (np.minimum(total, 1) + fill * void).astype(np.float32)
    total[total == 0] = 1
    # Pale ground is no sign of a street, but a street may be paved with it for a stretch.
    passable = smoothed(np.maximum(value[0], UNKNOWN * n_open) / total, weight)
    return Likeness(value / total, weight, passable, fill)


def _coverage(occupied: Mask) -> tuple[float, Mask]:
    """The share of surveyed cells that hold a point, and the gaps too wide for that share."""
    fill = float(np.median(ndimage.uniform_filter(occupied.astype(np.float32), 9)[occupied]))
    fill = max(round(fill / _FILL_STEP), 1) * _FILL_STEP
    points_a_cell = -np.log1p(-min(fill, 0.999))
    side = int(np.ceil(np.sqrt(_VOID_POINTS / points_a_cell))) | 1
    return fill, ndimage.maximum_filter(~ndimage.maximum_filter(occupied, side), side)


def _rounded(intensity: float) -> float:
    return 2 ** (round(_STEPS_AN_OCTAVE * np.log2(max(intensity, 1))) / _STEPS_AN_OCTAVE)


def _fade(intensity: Raster, dark: float, pale: float) -> Raster:
    return np.clip((pale - intensity) / (pale - dark), 0, 1)
