"""One site, from points in memory: its centre, its arms and its kind."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mcda.arrays import Floats, Mask
from pipeline.filters import PointFilter
from pipeline.inputs.boxes import Box
from pipeline.inputs.points import LidarPoints
from pipeline.inputs.site_list import SiteRequest
from pipeline.results import NO_DATA, OK, PARTIAL, Arm, Site
from pipeline.streets.site_picture import SitePicture, draw_site
from pipeline.streets.strips.model import MAX_SHIFT, Sought, Strip
from pipeline.streets.strips.search import find_strips
from pipeline.streets.strips.verify import follow
from pipeline.streets.surface import Role, assign_roles, seeks_streets
from pipeline.streets.surface_cells import EMPTY, Cells, thin
from pipeline.streets.surface_readings import read_surface

# Arms are found within this many metres, beyond which few are straight, and then followed.
_MAX_SEARCH = 40.0
# Metres read beyond the radius: the centre may move, and a street should run on.
_MARGIN = MAX_SHIFT + 2
# The least width in metres; then, as parts of the radius, the greatest width and the least length.
_STREETS, _STRUCTURES = (2.5, 0.6, 0.7), (0.5, 0.8, 0.3)
# An avenue is sought up to this many metres wide, if the disc reaches `MAX_SHIFT` further.
_AVENUE = 22.0
# In degrees: two arms run on from one another if they bend by less than the first, and a third
# makes a T if it is within the second of square to them.
_STRAIGHT, _SQUARE = 20.0, 30.0
_WATER = 9
# The points' outline, taken in these directions, should enclose this part of a disc on land.
_COMPASS = np.array([(math.sin(a), math.cos(a)) for a in np.arange(16) * math.tau / 16])
_WELL_SURVEYED = 0.9


def site_window(request: SiteRequest, unit_m: float) -> Box:
    """The box, in the cloud's CRS, outside which no point affects a site."""
    reach = (request.radius + _MARGIN) / unit_m
    return request.x - reach, request.y - reach, request.x + reach, request.y + reach


def analyze_site(
    points: LidarPoints,
    request: SiteRequest,
    point_filter: PointFilter,
    unit_m: float,
    picture: bool = False,
    leads: Sequence[float] = (),
) -> tuple[Site, SitePicture | None]:
    """Find the arms about a rough position, from any points that include those of its window.

    `leads` are the rough bearings, in degrees, of arms known from other evidence. Each is measured
    and kept, with a low confidence if the site alone would not show it.
    """
    xmin, ymin, xmax, ymax = site_window(request, unit_m)
    inside = (points.x >= xmin) & (points.x <= xmax) & (points.y >= ymin) & (points.y <= ymax)
    inside &= point_filter.usable(points)
    points = points if inside.all() else points[inside]
    sought, reach = _sought(request.radius, seeks_streets(point_filter)), request.radius + _MARGIN
    place = np.array([request.x, request.y])
    roles = assign_roles(points, point_filter, unit_m)
    cells = thin(points, roles, unit_m, place * unit_m, reach, _cell_size(sought))

    disc = cells.x**2 + cells.y**2 <= max(request.radius, MAX_SHIFT) ** 2
    if (cells.role[disc] == EMPTY).all():
        return _site(request, place, [], NO_DATA, "No points lie here."), None
    samples = read_surface(cells, point_filter, sought, sought.radius + _MARGIN)
    center, strips, profile = find_strips(samples, sought, [math.radians(lead) for lead in leads])
    if strips and request.radius > sought.radius:
        further = sought._replace(radius=request.radius)
        samples = read_surface(cells, point_filter, further, reach)
        strips = [follow(samples, center, strip, further) for strip in strips]
    arms = sorted(map(_arm, strips), key=lambda arm: arm.bearing)
    status, note = _status(cells, disc, points)
    if not (arms or note) and point_filter.intensity == "auto" and not np.ptp(points.intensity):
        note = "These points have no intensity, so a street shows only by what stands beside it."
    site = _site(request, place + center / unit_m, arms, status, note)
    return site, draw_site(cells, request, unit_m, profile) if picture else None


def kind_of(bearings: Sequence[float]) -> str:
    """Name the figure that arms with these bearings, in degrees, make."""
    angles = sorted(180 - abs(abs(a - b) - 180) for a, b in combinations(bearings, 2))
    if len(bearings) == 2:
        return "straight" if angles[0] > 180 - _STRAIGHT else "corner"
    if len(bearings) == 3:
        return "T" if angles[2] > 180 - _STRAIGHT and angles[0] > 90 - _SQUARE else "Y"
    return {0: "none", 1: "dead end", 4: "cross"}.get(len(bearings), "more")


def _sought(radius: float, streets: bool) -> Sought:
    narrowest, widest, shortest = _STREETS if streets else _STRUCTURES
    radius = min(float(radius), _MAX_SEARCH)
    widest = max(widest * radius, min(radius - MAX_SHIFT, _AVENUE), narrowest)
    return Sought(radius, narrowest, widest, shortest * radius, streets)


def _cell_size(sought: Sought) -> float:
    """In metres: fine enough for the narrowest strip, and for bearings in a small disc."""
    return 1.0 if sought.narrowest > 2 and sought.radius > 16 else 0.5


def _status(cells: Cells, disc: Mask, points: LidarPoints) -> tuple[str, str]:
    """Tiles' bounds cannot show a survey's edge that runs aslant, but the points can."""
    if (cells.role[disc] == EMPTY).any() and not (points.classification == _WATER).any():
        places = np.stack([cells.x, cells.y])
        ends = (_COMPASS @ places[:, cells.role != EMPTY]).max(axis=1, keepdims=True)
        covered = (_COMPASS @ places[:, disc] <= ends).all(axis=0).mean()
        if covered < _WELL_SURVEYED:
            return PARTIAL, f"Arms may be missing: the points span {covered:.0%} of the disc."
    return OK, "" if cells.role[disc].min() <= Role.SHADED else "No points here pass the filter."


def _arm(strip: Strip) -> Arm:
    bearing = round(math.degrees(strip.bearing), 2) % 360
    return Arm(
        bearing, *(round(value, 2) for value in (strip.length, strip.width, strip.confidence))
    )


def _site(request: SiteRequest, center: Floats, arms: list[Arm], status: str, note: str) -> Site:
    x, y = np.round(center, 3).tolist() if arms else (request.x, request.y)
    kind = kind_of([arm.bearing for arm in arms])
    return Site(
        id=request.id,
        x=x,
        y=y,
        status=status,
        kind=kind,
        radius=request.radius,
        spokes=arms,
        note=note,
    )
