"""Sites, arms, links and changes as map layers, ready for any vector format."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import shapely
lazy from numpy.typing import NDArray
lazy from pyproj import Transformer

from pipeline.outputs.changes import CHANGE_LAYER, CHANGE_PATH_LAYER, ChangeReport, describe_change
from pipeline.results import Arm, Site, SitesResult

Point = tuple[float, float]
Value = str | int | float | None

_DTYPES: dict[type, type] = {str: object, int: np.int64, float: np.float64, bool: np.bool_}
_SITE_FIELDS: dict[str, type] = {
    "id": str,
    "status": str,
    "kind": str,
    "n_arms": int,
    "radius": float,
    "note": str,
    "z": float,
    "skew": float,
}
_LINK_FIELDS: dict[str, type] = {
    "id": str,
    "source": str,
    "target": str,
    "source_arm": int,
    "target_arm": int,
    "length": float,
    "width": float,
    "gradient": float,
    "bridge": bool,
    "divided": bool,
    "confidence": float,
}
_CHANGE_FIELDS: dict[str, type] = {
    "number": int,
    "description": str,
    "map_ids": str,
    "subject": str,
    "change": str,
    "confidence": float,
    "site": str,
    "link": str,
    "length": float,
    "bearing": float,
    "previous_bearing": float,
    "x": float,
    "y": float,
}


class Layer(NamedTuple):
    """Features of one kind. Each shape is a list of vertices in the result's CRS."""

    name: str
    geometry_type: str
    fields: dict[str, type]
    rows: list[tuple[Value, ...]]
    shapes: list[Sequence[Point]]

    def columns(self) -> dict[str, NDArray[Any]]:
        """An array a field, in which a missing number is NaN."""
        values = zip(*self.rows, strict=True) if self.rows else [()] * len(self.fields)
        return {
            name: np.array(column, _DTYPES[kind])
            for (name, kind), column in zip(self.fields.items(), values, strict=True)
        }

    def geometries(self, projection: Transformer | None = None) -> NDArray[np.object_]:
        """Shapely's, with None for a shape that lies outside the `projection`'s reach."""
        vertices = np.array([point for shape in self.shapes for point in shape]).reshape(-1, 2)
        if projection:
            vertices = np.column_stack(projection.transform(*vertices.T.tolist()))
        owners = np.repeat(np.arange(len(self.shapes)), [len(shape) for shape in self.shapes])
        is_placed = ~np.isin(owners, owners[~np.isfinite(vertices).all(axis=1)])
        build = shapely.points if self.geometry_type == "Point" else shapely.linestrings
        geometries = np.full(len(self.shapes), None)
        if is_placed.any():
            build(vertices[is_placed], indices=owners[is_placed], out=geometries)
        return geometries


def arm_end(site: Site, arm: Arm, unit_m: float) -> Point:
    """Where an arm ends, in the result's CRS, whose unit is `unit_m` metres long."""
    length, angle = arm.radius / unit_m, math.radians(arm.bearing)
    return site.x + length * math.sin(angle), site.y + length * math.cos(angle)


def site_layer(result: SitesResult) -> Layer:
    return Layer(
        "sites",
        "Point",
        _SITE_FIELDS,
        [
            (s.id, s.status, s.kind, len(s.spokes), s.radius, s.note, s.z, s.skew)
            for s in result.sites
        ],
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
    return Layer(
        "links",
        "LineString",
        _LINK_FIELDS,
        [tuple(getattr(link, name) for name in _LINK_FIELDS) for link in result.links],
        [link.path for link in result.links],
    )


def change_layers(change_report: ChangeReport) -> tuple[Layer, Layer]:
    """Every change as a point, and those that have a path as lines. Numbers are the report's."""
    changes = change_report.ranked()
    copied = list(_CHANGE_FIELDS)[3:]
    rows = [
        (
            number,
            describe_change(change, change_report.is_map),
            ", ".join(change.map_ids) or None,
            *(getattr(change, name) for name in copied),
        )
        for number, change in enumerate(changes, 1)
    ]
    with_path = [index for index, change in enumerate(changes) if len(change.path) > 1]
    return (
        Layer(CHANGE_LAYER, "Point", _CHANGE_FIELDS, rows, [[(c.x, c.y)] for c in changes]),
        Layer(
            CHANGE_PATH_LAYER,
            "LineString",
            _CHANGE_FIELDS,
            [rows[index] for index in with_path],
            [changes[index].path for index in with_path],
        ),
    )
