"""Decide what each lidar point says about the surface sought: a street, a wing or a wall."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pipeline.filters import STREET_CLASSES, PointFilter, within
from pipeline.inputs.points import LidarPoints
from pipeline.streets.ground import ON_GROUND, heights_above_ground

TALLEST_VEHICLE = 2.5

# Never classified, left unassigned, and set aside as overlap.
_UNCLASSIFIED = [0, 1, 12]
_BUILDING = 6
# Trees, wires and the like; and ground that was set aside, which says nothing against its place.
_SILENT = [5, 13, 14, 16, 19, 8, 20]
# With this part of the points unclassified and no buildings, heights must tell what they are.
_MUCH_UNCLASSIFIED = 0.2


class Role(IntEnum):
    """What a point says of its place, from the most telling to the least."""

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
    return classes is None or max(classes) <= 1 or not set(classes).isdisjoint(STREET_CLASSES)


def assign_roles(
    points: LidarPoints, point_filter: PointFilter, unit_m: float
) -> NDArray[np.uint8]:
    """Give each of these usable points its `Role`, whatever its intensity.

    Where no ground is classified, the lowest surface stands in for it.
    """
    split = (points.number_of_returns > 1).view(np.uint8)
    kinds = points.classification + split * np.uint16(256)
    chosen, refused = _tables(point_filter)
    roles = chosen.take(kinds)
    if point_filter.height is not None:
        outside = ~within(heights_above_ground(points, unit_m), point_filter.height)
        roles[outside] = refused.take(kinds[outside])
    elif seeks_streets(point_filter):
        _sort_unclassified(points, point_filter, unit_m, split, roles)
    if point_filter.z is not None:
        outside = ~within(points.z, point_filter.z) & (roles <= Role.SHADED)
        roles[outside] = refused.take(kinds[outside])
    return roles


def _tables(point_filter: PointFilter) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Roles by splitting (row) and class: of points that pass the rest of a filter, and others."""
    refused = np.full((2, 256), Role.OTHER, np.uint8)
    refused[:, _SILENT] = Role.COVER
    refused[:, _BUILDING] = Role.BUILDING
    if seeks_streets(point_filter):
        refused[:, _UNCLASSIFIED] = [[Role.VEHICLE], [Role.COVER]]
    classes = point_filter.classes
    chosen = refused.copy()
    chosen[:, slice(None) if classes is None else list(classes)] = [[Role.OPEN], [Role.SHADED]]
    return chosen, refused


def _sort_unclassified(
    points: LidarPoints,
    point_filter: PointFilter,
    unit_m: float,
    split: NDArray[np.uint8],
    roles: NDArray[np.uint8],
) -> None:
    """Tell ground, vehicles, buildings and trees apart by height, where no class does."""
    codes, classes = points.classification, point_filter.classes
    unknown = (codes <= 1) | (codes == _UNCLASSIFIED[-1])
    if np.count_nonzero(unknown) <= _MUCH_UNCLASSIFIED * len(codes):
        return
    has_ground = any((codes == code).any() for code in STREET_CLASSES)
    if has_ground and (codes == _BUILDING).any():
        return
    heights = heights_above_ground(points, unit_m)
    found = np.where(heights > TALLEST_VEHICLE, np.uint8(Role.BUILDING), np.uint8(Role.VEHICLE))
    found[split.view(bool)] = Role.COVER
    # Many surveys classify only some of the ground, so the default takes the rest as well.
    wanted = (
        classes is None or min(classes) <= (1 if has_ground else 2) or classes == STREET_CLASSES
    )
    np.copyto(found, split if wanted else np.uint8(Role.COVER), where=heights < ON_GROUND)
    np.copyto(roles, found, where=unknown & (roles > Role.SHADED) if has_ground else unknown)
