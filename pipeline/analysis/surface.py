"""Decide what each lidar point says about the surface sought: a street, a wing or a wall."""

from dataclasses import replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Mask
from pipeline.analysis.ground import ON_GROUND, heights_above_ground, is_unclassified, of_classes
from pipeline.archive.points import LidarPoints
from pipeline.filters import STREET_CLASSES, PointFilter, within

_HIGH_VEGETATION, _BUILDING, _ROAD = 5, 6, 11
_GROUND_CLASSES = (*STREET_CLASSES, _ROAD)
_OVERHEAD_CLASSES = (_HIGH_VEGETATION, 13, 14, 16)  # Trees and wires.
_TALLEST_VEHICLE = 2.5


class Role(IntEnum):
    """What a point says of its place."""

    OPEN = 0  # On the surface sought, if its intensity agrees.
    SHADED = 1  # The same, but from a split pulse, whose intensity says little.
    BUILDING = 2
    OTHER = 3  # On some other surface: water, a hedge, ground that the filter leaves out.
    VEHICLE = 4  # Or anything else that may stand on a street.
    COVER = 5  # Hides the place and says nothing of it.


def seeks_streets(point_filter: PointFilter) -> bool:
    """Whether a filter is about the ground, rather than about structures that stand on it."""
    if point_filter.height is not None and point_filter.height[0] > 0:
        return False
    classes = point_filter.classes
    return classes is None or max(classes) <= 1 or not set(classes).isdisjoint(_GROUND_CLASSES)


def surface_mask(points: LidarPoints, point_filter: PointFilter, unit_m: float) -> Mask:
    """The points that pass a filter, whatever their intensity.

    Where no ground is classified, the lowest surface stands in for it.
    """
    usable = point_filter.usable(points)
    if not usable.all():
        usable[usable] = surface_mask(points[usable], point_filter, unit_m)
        return usable
    chosen = replace(point_filter, intensity=None).mask(points)
    if point_filter.height is not None:
        chosen &= within(heights_above_ground(points, unit_m), point_filter.height)
    elif _lacks_ground(points, point_filter):
        chosen = replace(point_filter, intensity=None, classes=None).mask(points)
        chosen &= is_unclassified(points) & (heights_above_ground(points, unit_m) < ON_GROUND)
    return chosen


def assign_roles(
    points: LidarPoints, point_filter: PointFilter, unit_m: float
) -> NDArray[np.uint8]:
    """Give each of these usable points its `Role`."""
    split = points.number_of_returns > 1
    by_class = np.full(256, Role.OTHER, np.uint8)
    by_class[list(_OVERHEAD_CLASSES)] = Role.COVER
    by_class[_BUILDING] = Role.BUILDING
    roles = by_class[points.classification]
    if seeks_streets(point_filter):
        unknown = is_unclassified(points)
        roles[unknown] = Role.VEHICLE
        if unknown.any() and not (roles == Role.BUILDING).any():
            heights = heights_above_ground(points, unit_m)
            roles[unknown & (heights > _TALLEST_VEHICLE)] = Role.BUILDING
            roles[unknown & (heights < ON_GROUND)] = Role.COVER
        roles[unknown & split] = Role.COVER
    return np.where(surface_mask(points, point_filter, unit_m), split, roles)


def _lacks_ground(points: LidarPoints, point_filter: PointFilter) -> bool:
    classes = point_filter.classes
    wanted = classes is None or min(classes) <= 2
    return wanted and seeks_streets(point_filter) and not of_classes(points, _GROUND_CLASSES).any()
