"""Sites, arms and links as map layers, ready for any vector format."""

import math
from typing import NamedTuple

from pipeline.results import Arm, Site, SitesResult

Point = tuple[float, float]
Value = str | int | float


class Layer(NamedTuple):
    """Features of one kind. Each shape is a list of vertices in the cloud's CRS."""

    name: str
    geometry: str
    fields: dict[str, type]
    rows: list[tuple[Value, ...]]
    shapes: list[list[Point]]


def arm_end(site: Site, arm: Arm, unit_m: float) -> Point:
    """Where an arm ends, in the cloud's CRS, whose unit is `unit_m` metres long."""
    length, angle = arm.radius / unit_m, math.radians(arm.bearing)
    return site.x + length * math.sin(angle), site.y + length * math.cos(angle)


def site_layer(result: SitesResult) -> Layer:
    return Layer(
        "sites",
        "Point",
        {"id": str, "status": str, "kind": str, "n_arms": int, "radius": float, "note": str},
        [(s.id, s.status, s.kind, len(s.spokes), s.radius, s.note) for s in result.sites],
        [[(site.x, site.y)] for site in result.sites],
    )


def arm_layer(result: SitesResult) -> Layer:
    measures = ("bearing", "radius", "width", "confidence")
    arms = [(site, number, arm) for site in result.sites for number, arm in enumerate(site.spokes)]
    return Layer(
        "arms",
        "LineString",
        {"site": str, "arm": int, **dict.fromkeys(measures, float), "status": str, "kind": str},
        [
            (site.id, number, *(getattr(arm, name) for name in measures), site.status, site.kind)
            for site, number, arm in arms
        ],
        [[(site.x, site.y), arm_end(site, arm, result.unit_m)] for site, _, arm in arms],
    )


def link_layer(result: SitesResult) -> Layer:
    fields = {"source": str, "target": str, "source_arm": int, "target_arm": int, "length": float}
    return Layer(
        "links",
        "LineString",
        fields,
        [tuple(getattr(link, name) for name in fields) for link in result.links],
        [link.path for link in result.links],
    )
