"""The labelled scenes that the street model learns from, in metres."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import laspy
import numpy as np
import shapely

from pipeline.filters import NOISE_CLASSES

LIDAR = Path(os.environ.get("MCDA_TEST_DATA", "../shared")) / "lidar"
# Each fold holds whole surveys. The model that scores a fold has seen none of them.
FOLDS = {
    "a": ("km1", "km2", "km3", "ign6", "ignbig", "reunion", "fusa"),
    "b": ("stuttgart2", "vaihingen5", "vaihingen6", "niederrhein", "quito", "muscatatuck"),
    "c": ("georgetown", "delft", "ams1", "ams2", "ams3", "barcelona", "autzen", "forest"),
}
NETWORKS = sorted(path.stem for path in (LIDAR / "networks").glob("*.geojson"))
FEET = {"georgetown": 1200 / 3937, "autzen": 0.3048}
USUAL_WIDTH = 6.0


@dataclass
class Scene:
    """Points, and the centre lines in the `area` that was labelled."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    brightness: np.ndarray
    lines: np.ndarray
    area: shapely.Geometry
    streets: list[tuple[shapely.LineString, float]]
    optional: list[shapely.LineString] = field(default_factory=list)


def fold_of(name: str) -> str:
    return next(fold for fold, names in FOLDS.items() if name in names)


def site_labels() -> dict[str, list[dict]]:
    """The labels of sites.json and more_sites.json, by scene."""
    scenes = {}
    for name in ("sites.json", "more_sites.json"):
        for label in json.loads((LIDAR / name).read_text()):
            scenes.setdefault(label["scene"], []).append(label)
    return scenes


def load_scene(name: str) -> Scene:
    """The points come ordered by x. A scene without a network is labelled about its sites."""
    unit = FEET.get(name, 1.0)
    roles = {role: [] for role in ("bounds", "street", "optional", "rail", "ignore")}
    if name in NETWORKS:
        for feature in json.loads((LIDAR / "networks" / f"{name}.geojson").read_text())["features"]:
            shape = shapely.transform(
                shapely.geometry.shape(feature["geometry"]), lambda p: p * unit
            )
            roles[feature["properties"]["role"]].append((shape, feature["properties"].get("width")))
    ignored = shapely.union_all([shapely.make_valid(shape) for shape, _ in roles["ignore"]])
    drawn = shapely.MultiLineString([line for line, _ in roles["street"]])
    for label in site_labels().get(name, []):
        middle, radius = np.array([label["x"], label["y"]]) * unit, label["radius"]
        roles["bounds"].append((shapely.Point(middle).buffer(radius), None))
        rays = [("street", arm["bearing"], arm.get("width")) for arm in label["arms"]]
        for role, bearing, width in rays + [("optional", b, None) for b in label["optional"]]:
            step = radius * np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))])
            if not drawn.dwithin(shapely.Point(middle + 0.7 * step), 6):
                roles[role].append((shapely.LineString([middle, middle + step]), width))
    columns = []
    for path in sorted((LIDAR / "scenes" / name).glob("*.la?")):
        tile = laspy.read(path)
        brightness = np.asarray(tile.intensity, np.float32)
        if not brightness.any() and "red" in tile.point_format.dimension_names:
            brightness = sum(np.asarray(tile[c], np.float32) for c in ("red", "green", "blue"))
        kept = ~np.isin(tile.classification, NOISE_CLASSES)
        xyz = [np.asarray(tile[axis]) * unit for axis in "xyz"]
        columns.append([c[kept] for c in (*xyz, brightness, np.asarray(tile.point_source_id))])
    joined = [np.concatenate(parts) for parts in zip(*columns, strict=True)]
    order = np.argsort(joined[0])
    return Scene(
        *(column[order] for column in joined),
        area=shapely.union_all([shape for shape, _ in roles["bounds"]]).difference(ignored),
        streets=[(shape, width or USUAL_WIDTH) for shape, width in roles["street"]],
        optional=[shape for shape, _ in roles["optional"]],
    )
