"""Events as the entries of a list of changes: what each is about, and where."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from pipeline.results import Arm, Change, Link, Site
from pipeline.streets.changes.names import SAME_SITE_METRES, points_of
from pipeline.streets.changes.pieces import Event
from pipeline.streets.changes.turns import FAR, NEAR, Turn

# An event is on an arm or a link if it comes within this many metres of its line.
_ON_LINE = 5.0
# A street has moved if most of it now runs within this many metres of where it did.
MOVE_METRES = 20.0
_PATH_TOLERANCE = 0.5


class Network:
    """One survey's sites and links, found by their place in metres."""

    def __init__(self, sites: Sequence[Site], links: Sequence[Link], unit_m: float) -> None:
        self.sites, self.links, self.unit_m = sites, links, unit_m

    @cached_property
    def lines(self) -> shapely.STRtree:
        paths = [shapely.LineString(np.multiply(link.path, self.unit_m)) for link in self.links]
        return shapely.STRtree(paths)

    @cached_property
    def points(self) -> shapely.STRtree:
        return shapely.STRtree(points_of(self.sites, self.unit_m))

    def sites_near(self, shape: shapely.Geometry, metres: float) -> list[Site]:
        """The nearest first."""
        found = np.sort(self.points.query(shape, "dwithin", metres))
        gaps = shapely.distance(self.points.geometries[found], shape)
        return [self.sites[i] for i in found[np.argsort(gaps, kind="stable")]]

    def sites_watching(self, shape: shapely.Geometry) -> list[Site]:
        """Those whose discs the shape enters, the nearest first."""
        near = self.sites_near(shape, max((site.radius for site in self.sites), default=0))
        return [site for site in near if self.point(site).distance(shape) < site.radius]

    def nearest_name(self, shape: shapely.Geometry) -> str:
        return self.sites[int(self.points.nearest(shape))].id if self.sites else ""

    def link_along(self, path: shapely.LineString) -> Link | None:
        """The link that shares most of this path, if one shares a third of it."""
        band = path.buffer(_ON_LINE, cap_style="flat")
        found = np.sort(self.lines.query(band, "intersects"))
        shares = shapely.length(shapely.intersection(self.lines.geometries[found], band))
        is_shared = len(found) and shares.max() > path.length / 3
        return self.links[found[shares.argmax()]] if is_shared else None

    def arms_on(self, site: Site, lines: shapely.Geometry) -> list[Arm]:
        """The arms along which these lines run."""
        rays = [self.ray(site, arm.bearing, max(site.radius, 2 * NEAR)) for arm in site.spokes]
        return [
            arm
            for arm, ray in zip(site.spokes, rays, strict=True)
            if ray.distance(lines) < _ON_LINE
        ]

    def point(self, site: Site) -> shapely.Point:
        return shapely.Point(site.x * self.unit_m, site.y * self.unit_m)

    def ray(self, site: Site, bearing: float, reach: float) -> shapely.LineString:
        """An arm's line, but for the junction itself."""
        ahead = np.sin(np.radians(bearing)), np.cos(np.radians(bearing))
        return shapely.LineString(self.point(site).coords[0] + np.outer([NEAR, reach], ahead))

    def place(self, point: shapely.Point) -> dict[str, Any]:
        """As the `x` and `y` of a change."""
        return {"x": round(point.x / self.unit_m, 2), "y": round(point.y / self.unit_m, 2)}

    def path(self, line: shapely.LineString) -> tuple[tuple[float, float], ...]:
        corners = shapely.get_coordinates(line.simplify(_PATH_TOLERANCE)) / self.unit_m
        return tuple((x, y) for x, y in corners.round(2).tolist())


def confidence_of(excess: float) -> float:
    """One half for evidence that is just enough, and nearer 1 the more times enough it is."""
    return round(min(excess**2 / (1 + excess**2), 0.99), 2)


def pair_moves(events: Sequence[Event]) -> list[tuple[Event, Event | None]]:
    """Each event alone, or a street that vanished with the one that appeared beside it."""
    gained = [event for event in events if event.kind == "appeared"]
    tree = shapely.STRtree([event.lines for event in gained])
    taken: set[int] = set()
    pairs: list[tuple[Event, Event | None]] = []
    for lost in (event for event in events if event.kind == "vanished"):
        near = set(tree.query(lost.lines, "dwithin", MOVE_METRES).tolist()) - taken
        shares = {i: _share_beside(lost.path, gained[i].path) for i in sorted(near)}
        if max(shares.values(), default=0) > 0.5:
            taken.add(best := max(shares, key=shares.__getitem__))
            pairs.append((lost, gained[best]))
        else:
            pairs.append((lost, None))
    return pairs + [(event, None) for i, event in enumerate(gained) if i not in taken]


def street_entry(event: Event, change: Any, network: Network, **fields: Any) -> Change:
    """An event as a change of a street. `network` is the survey that shows the street."""
    middle = event.path.interpolate(0.5, normalized=True)
    link = network.link_along(event.path)
    touched = [site.id for site in network.sites_near(event.lines, SAME_SITE_METRES)]
    return Change(
        **{
            "subject": "link",
            "change": change,
            "site": touched[0] if touched else network.nearest_name(middle),
            "sites": tuple(touched),
            "link": (link.id or None) if link else None,
            "length": round(max(event.lines.length, event.path.length), 1),
            "path": network.path(event.path),
            **network.place(middle),
            **fields,
        }
    )


def whole_junction(event: Event, network: Network) -> dict[str, Any]:
    """The fields that make an entry a junction's, if the event takes in all the arms of one."""
    for site in network.sites_near(event.lines, _ON_LINE):
        if len(network.arms_on(site, event.lines)) == len(site.spokes) > 2:
            return {"subject": "junction", "site": site.id, "x": site.x, "y": site.y, "link": None}
    return {}


def at_listed_site(event: Event, network: Network, other: Network) -> dict[str, Any] | None:
    """The fields that make an entry that of a site in a user's list; None if it concerns none."""
    if not (sites := network.sites_watching(event.lines)):
        return None
    fields: dict[str, Any] = {"site": sites[0].id, "sites": tuple(site.id for site in sites)}
    for site in sites:
        if arms := network.arms_on(site, event.lines):
            fields |= {"site": site.id, "x": site.x, "y": site.y}
            has_none = any(o.id == site.id and not o.spokes for o in other.sites)
            if has_none or len(arms) == len(site.spokes) > 1:
                return fields | {"subject": "junction"}
            key = "bearing" if event.kind == "appeared" else "previous_bearing"
            return fields | {"subject": "arm", key: arms[0].bearing}
    return fields


def turn_entry(turn: Turn, network: Network) -> Change:
    return Change(
        subject="arm",
        change="turned",
        site=turn.site.id,
        sites=(turn.site.id,),
        x=turn.site.x,
        y=turn.site.y,
        confidence=confidence_of(turn.score),
        bearing=turn.now.bearing,
        previous_bearing=turn.was.bearing,
        path=network.path(network.ray(turn.site, turn.now.bearing, FAR)),
    )


def area_entries(
    areas: Iterable[shapely.Polygon], change: Any, network: Network, is_listed: bool
) -> Iterator[Change]:
    """One entry for each area or, with a list of sites, for each site that one reaches."""
    for area in areas:
        if is_listed:
            for site in network.sites_watching(area):
                yield Change(
                    subject="site", change=change, site=site.id, x=site.x, y=site.y, confidence=1.0
                )
            continue
        middle = area.point_on_surface()
        inside = tuple(sorted(site.id for site in network.sites_near(area, 0)))
        yield Change(
            subject="site",
            change=change,
            site=network.nearest_name(middle) if inside else "",
            sites=inside,
            confidence=1.0,
            path=network.path(shapely.LineString(area.exterior)),
            **network.place(middle),
        )


def _share_beside(first: shapely.LineString, second: shapely.LineString) -> float:
    """How much of the longer line the shorter runs beside."""
    short, long = sorted((first, second), key=lambda line: line.length)
    near = short.intersection(long.buffer(MOVE_METRES, cap_style="flat"))
    along = shapely.line_locate_point(long, shapely.points(shapely.get_coordinates(near)))
    return float(np.ptp(along)) / (long.length + 1e-9) if len(along) else 0.0
