"""Turn a site's cells into samples of the surface, learning its intensity if none is given."""

import math
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Mask
from pipeline.filters import PointFilter, Range
from pipeline.streets.strips.model import Samples, Sought
from pipeline.streets.surface import Role
from pipeline.streets.surface_cells import EMPTY, Cells, count_near

# For each role, then for a void: how much a cell counts, and how likely it is to be the surface.
_STREET_WEIGHTS = np.array([1.0, 1.0, 1.3, 1.0, 0.3, 0.3, 1.0])
_STREET_SHARES = np.array([1.0, 1.0, 0.0, 0.0, 0.3, 0.2, 0.0])
_STRUCTURE_WEIGHTS = np.array([1.0, 1.0, 1.0, 1.0, 1.0, 0.5, 1.0])
# Near cells err alike, so a disc holds at most about this many independent observations; but a
# large one still has one for every two square metres.
_OBSERVATIONS, _LEAST_DENSITY = 1000, 0.5
# A hole is a void, such as water, if this many points would be expected in it.
_VOID_POINTS = 8
# The survey's density is the median over patches this many metres wide.
_PATCH = 5.0
# Of the 25 cells about one, a fence beside it fills no more than this; a wing fills ten.
_THIN_CELLS = 8
# Obstacles among this part of a cell's surface points take this part off its share.
_CROWDED, _CROWDED_COST = 0.4, 0.7
# A split pulse returns only part of its energy: it counts for less, and says no more than "maybe".
_SHADED_GAIN, _SHADED_WEIGHT, _SHADED_SHARE = 0.6, 0.5, 0.6
# A given limit of intensity fades out over twice this part of the range, mostly outside it.
_GIVEN_SOFTNESS, _LEEWAY = 0.2, 0.6

# The street's intensity is this quantile near the rough centre, where a narrow lane is a sixth of
# the ground; and the verges' is this quantile of the window, or at least this many times more.
_DARK, _PALE, _LEAST_CONTRAST = 0.15, 0.85, 1.35
_NEAR, _ENOUGH_NEAR = 7.0, 8
# Limits to try between the two, the doubt of each, and how gradual they are.
_LIMITS, _LIMIT_DOUBTS, _LEARNED_SOFTNESS = (0.2, 0.45, 0.75), (0.0, 0.0, 0.5), 0.22
# The doubt that a street would add by being as pale as its verges.
_FAINT_DOUBT = 0.45
# When all ground counts as street, bushes are no edge to it: only walls and water are.
_BUSH_SHARE, _BARE_DOUBT = 0.4, 0.8
# Streets cover at most about this part of a window. The doubt that each part more adds.
_MOST_PAVED, _SPRAWL_DOUBT = 0.4, 2.5


class _Reading(NamedTuple):
    weight: Floats
    share: Floats
    doubt: float = 0.0


def read_surface(cells: Cells, point_filter: PointFilter, sought: Sought, reach: float) -> Samples:
    """One sample for each cell within `reach` metres that says anything."""
    weights = _weights(cells, sought)
    kept = np.flatnonzero((weights > 0) & (cells.x**2 + cells.y**2 < reach**2))
    x, y, intensity, weight = (r.take(kept) for r in (cells.x, cells.y, cells.intensity, weights))
    role, obstacles = cells.role.take(kept), cells.obstacles.take(kept)
    counts = cells.counts.reshape(len(Role), -1).take(kept, axis=1)
    surface = counts[Role.OPEN] + counts[Role.SHADED]
    if sought.run_on:
        share = surface / np.maximum(surface + counts[Role.BUILDING] + counts[Role.OTHER], 1)
        share *= 1 - _CROWDED_COST * np.minimum(obstacles / np.maximum(surface, 1) / _CROWDED, 1)
        ground = _Reading(weight, np.where(surface > 0, share, _STREET_SHARES[role]))
    else:
        ground = _Reading(weight, surface / np.maximum(surface + counts[Role.BUILDING], 1))

    lit, shaded = role == int(Role.OPEN), role == int(Role.SHADED)
    if point_filter.intensity is None:
        readings = [ground]
    elif point_filter.intensity == "auto":
        bare = np.where(role == int(Role.OTHER), _BUSH_SHARE, ground.share)
        readings = [_Reading(weight, bare, doubt=_BARE_DOUBT)]
        for limit, softness, doubt in _learn_limits(intensity[lit], np.hypot(x[lit], y[lit])):
            likeness = _below(intensity, shaded, limit, softness)
            readings.append(_narrowed(ground, lit, shaded, likeness)._replace(doubt=doubt))
        readings = [r._replace(doubt=r.doubt + _sprawl(r)) for r in readings]
    else:
        likeness = _within(intensity, shaded, point_filter.intensity)
        readings = [_narrowed(ground, lit, shaded, likeness)]

    votes = np.empty((len(kept), len(readings), 2), np.float32)
    for number, reading in enumerate(readings):
        votes[:, number, 0], votes[:, number, 1] = reading.weight, reading.weight * reading.share
    return Samples(x, y, votes, np.array([reading.doubt for reading in readings]))


def _find_voids(cells: Cells) -> tuple[Mask, float]:
    """The cells in holes too large for chance, and the part of other cells that hold points."""
    occupied = cells.role != EMPTY
    width = int(_PATCH / cells.size) | 1
    filled = _quantile(count_near(occupied, width)[occupied], 0.5) / width**2
    per_cell = filled * _quantile(cells.counts.sum(axis=0)[occupied], 0.5)
    return count_near(occupied, int(math.sqrt(_VOID_POINTS / per_cell)) | 1) == 0, filled


def _weights(cells: Cells, sought: Sought) -> Floats:
    """How many independent observations each cell is worth."""
    void, filled = _find_voids(cells)
    weights = (_STREET_WEIGHTS if sought.run_on else _STRUCTURE_WEIGHTS).take(cells.role)
    # Past the radius a void may as well be the survey's edge as a street's end.
    void &= cells.x**2 + cells.y**2 < sought.radius**2
    weights *= (cells.role != EMPTY) + void * filled
    density = max(_LEAST_DENSITY, _OBSERVATIONS / (math.pi * sought.radius**2))
    if not sought.run_on:
        # A fence is thinner than its cells, and pulses often miss it and hit the ground beside it.
        surface = cells.role <= int(Role.SHADED)
        is_thin = count_near(surface, 5) <= _THIN_CELLS * filled
        weights[~surface & is_thin & (count_near(surface, 3) > 0)] = 0
        density = max(density, 1 / sought.narrowest)
    return weights * min(1.0, density * cells.size**2 / filled)


def _learn_limits(intensity: Floats, distance: Floats) -> list[tuple[float, float, float]]:
    """Likely upper limits of the street's intensity, each with its softness and its doubt."""
    near = intensity[distance < _NEAR]
    if len(near) < _ENOUGH_NEAR:
        near = intensity[distance < 2 * _NEAR]
    if not len(near):
        return []
    dark = _quantile(near, _DARK)
    pale = max(_quantile(intensity, _PALE), dark * _LEAST_CONTRAST, dark + 1)
    span, faint = pale - dark, _FAINT_DOUBT * dark / pale
    return [
        (dark + part * span, _LEARNED_SOFTNESS * span, doubt + faint)
        for part, doubt in zip(_LIMITS, _LIMIT_DOUBTS, strict=True)
    ]


def _sprawl(reading: _Reading) -> float:
    """The doubt of a reading that takes too much for street: gaps between houses, and lawns."""
    paved = float(reading.weight @ reading.share) / max(reading.weight.sum(), 1e-9)
    return _SPRAWL_DOUBT * max(paved - _MOST_PAVED, 0)


def _within(intensity: Floats, shaded: Mask, limits: Range) -> Floats:
    """How surely each intensity lies in a range, given that single returns are noisy."""
    low, high = max(limits[0], 0), min(limits[1], np.iinfo(np.uint16).max)
    softness = _GIVEN_SOFTNESS * max(high - low, 1)
    likeness = _below(intensity, shaded, high + _LEEWAY * softness, softness)
    if low > 0:
        softness = _GIVEN_SOFTNESS * max(min(low, high - low), 1)
        too_dark = _below(intensity, shaded, low - _LEEWAY * softness, softness) * ~shaded
        likeness = np.minimum(likeness, 1 - too_dark)
    return likeness


def _below(intensity: Floats, shaded: Mask, limit: float, softness: float) -> Floats:
    excess = intensity - np.where(shaded, limit * _SHADED_GAIN, limit)
    return np.minimum(np.maximum(0.5 - excess / (2 * softness), 0), 1)


def _narrowed(ground: _Reading, lit: Mask, shaded: Mask, likeness: Floats) -> _Reading:
    """The reading in which the surface is only as much of the ground as has the right intensity."""
    factor = np.where(lit, likeness, np.where(shaded, likeness * _SHADED_SHARE, 1))
    return _Reading(np.where(shaded, _SHADED_WEIGHT, 1) * ground.weight, ground.share * factor)


def _quantile(values: np.ndarray, part: float) -> float:
    """The nearest order statistic, at a fraction of the cost of `np.quantile`."""
    rank = round(part * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
