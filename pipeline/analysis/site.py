"""One site, from points in memory: its centre, its arms and its kind."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mcda.strips.corridors import MAX_SHIFT
from mcda.strips.model import Shape, Star, Strip
from mcda.strips.search import find_strips
from pipeline.analysis.site_list import SiteRequest
from pipeline.analysis.site_picture import SitePicture, draw_site
from pipeline.analysis.surface import assign_roles, seeks_streets
from pipeline.analysis.surface_cells import thin
from pipeline.analysis.surface_readings import read_surface
from pipeline.archive.points import LidarPoints
from pipeline.filters import PointFilter
from pipeline.results import NO_DATA, OK, Arm, Site

Box = tuple[float, float, float, float]

_STREETS = Shape(narrowest=2.5, widest=16.0, shortest=0.7)
_STRUCTURES = Shape(narrowest=0.5, widest=24.0, shortest=0.25)
# Two arms run on from one another if they bend by less than this many degrees.
_STRAIGHT = 20.0
_SQUARE = 30.0


def site_window(request: SiteRequest, unit_m: float) -> Box:
    """The box, in the cloud's CRS, outside which no point affects a site."""
    reach = _reach(request) / unit_m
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
    streets = seeks_streets(point_filter)
    cells = thin(
        points.x * unit_m,
        points.y * unit_m,
        assign_roles(points, point_filter, unit_m),
        points.intensity,
        np.array([request.x, request.y]) * unit_m,
        _reach(request),
        _cell_size(request.radius, streets),
    )
    if not cells.counts.any():
        return _site(request, request.x, request.y, [], NO_DATA, "No points lie here."), None
    readings = read_surface(cells, point_filter, streets, _reach(request))
    shape = _STREETS if streets else _STRUCTURES
    star = find_strips(readings, request.radius, shape, np.radians(leads).tolist())
    x, y = np.round(star.center / unit_m + (request.x, request.y), 3).tolist()
    site = _site(request, x, y, _arms(star), OK, "")
    return site, draw_site(cells, request, unit_m, star.profile) if picture else None


def kind_of(bearings: Sequence[float]) -> str:
    """Name the figure that arms with these bearings, in degrees, make."""
    angles = sorted(180 - abs(abs(a - b) - 180) for a, b in combinations(bearings, 2))
    if len(bearings) == 2:
        return "straight" if angles[0] > 180 - _STRAIGHT else "corner"
    if len(bearings) == 3:
        return "T" if angles[2] > 180 - _STRAIGHT and angles[0] > 90 - _SQUARE else "Y"
    return {0: "none", 1: "dead end", 4: "cross"}.get(len(bearings), "more")


def _reach(request: SiteRequest) -> float:
    return request.radius + MAX_SHIFT + 2


def _cell_size(radius: float, streets: bool) -> float:
    finest = 1.0 if streets and radius > 16 else 0.5
    return max(finest, radius // 50 / 2)


def _arms(star: Star) -> list[Arm]:
    return sorted(map(_arm, star.strips), key=lambda arm: arm.bearing)


def _arm(strip: Strip) -> Arm:
    bearing = round(float(np.degrees(strip.bearing)) % 360, 2) % 360
    measures = (round(float(v), 2) for v in (strip.length, strip.width, strip.confidence))
    return Arm(bearing, *measures)


def _site(
    request: SiteRequest, x: float, y: float, arms: list[Arm], status: str, note: str
) -> Site:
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
